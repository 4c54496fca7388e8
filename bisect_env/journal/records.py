"""The journal: an append-only SQLite table of checksummed JSON records.

    plan      the first record, and again whenever the run has learned of more releases; the last one counts
    witness   each distinct one, once
    trial     with its witness's checksum in place of the witness
    state     finished, paused or interrupted; the last one counts

It holds what was observed and no outcomes, since an outcome depends on the failing end and on later trials.
"""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from bisect_env import files
from bisect_env.errors import InputError, MachineError
from bisect_env.journal import schema
from bisect_env.journal.masking import Masking
from bisect_env.model.plan import Plan
from bisect_env.model.report import State
from bisect_env.model.trial import Library, Trial, Witness
from bisect_env.redact import redact

FORMAT = 1
NAME = "journal.sqlite"
_TABLE = "CREATE TABLE records (number INTEGER PRIMARY KEY, kind TEXT NOT NULL, checksum TEXT NOT NULL, body TEXT)"
_SCHEMAS = {Plan: schema.PLAN, Witness: schema.WITNESS, Trial: schema.TRIAL}


@dataclass(frozen=True)
class Run:
    plan: Plan
    state: State
    trials: tuple[Trial, ...]
    unmasked: bool = False  # its journal was written with no masking, and may hold secrets that this has lost


class Damaged(MachineError):
    """Some records cannot be read. `rest` is the run without them, if its plan could be."""

    def __init__(self, message: str, rest: Run | None) -> None:
        super().__init__(message, "Run the same `bisect-env run` command again: it keeps all that can be read.")
        self.rest = rest


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _dump(record: Any, **extra: str) -> str:
    data = _adapter(record.__class__).dump_python(record, exclude={"known", *extra}, warnings=False)
    stored = _SCHEMAS[record.__class__].to_disk({**data, **extra})
    return redact(json.dumps(stored, separators=(",", ":")))


def _load(kind: type, stored: Any) -> Any:
    return _adapter(kind).validate_python(_SCHEMAS[kind].from_disk(stored))


def _masked(run: Run) -> Run:
    if run.plan.masked:
        return run
    masking = Masking(run.plan)
    return Run(masking.plan(), run.state, tuple(map(masking.recorded_trial, run.trials)), unmasked=True)


def _checksum(kind: str, body: str) -> str:
    return hashlib.sha256(f"{kind} {body}".encode()).hexdigest()[:32]


class Journal:
    """Appends to a run's journal. A record is on disk by the time its method returns."""

    def __init__(self, folder: Path, name: str = NAME) -> None:
        self._path = folder / name
        self._witnesses: dict[str, Witness] = {}
        self._libraries: dict[Library, Library] = {}
        self._open()

    def _open(self) -> None:
        self._witnesses.clear()
        with self._errors():
            self._database = sqlite3.connect(self._path, timeout=60)
            # Unlike a write-ahead log, this works on network file systems and leaves a run in one file.
            self._database.execute("PRAGMA journal_mode = TRUNCATE")
            self._database.execute("PRAGMA synchronous = NORMAL")

    @classmethod
    def create(cls, folder: Path, run: Run) -> None:
        """Write a whole journal. It appears complete or not at all."""
        draft = f".{NAME}.part"
        for leftover in (draft, f"{draft}-journal", f"{NAME}-journal"):
            files.remove(folder / leftover)
        with closing(cls(folder, draft)) as journal, journal._errors():
            journal._database.execute(f"PRAGMA user_version = {FORMAT}")
            journal._database.execute(_TABLE)
            journal._append(("plan", _dump(Masking(run.plan).stored_plan())))
            for trial in run.trials:
                journal.add(trial)
        (folder / draft).replace(folder / NAME)

    def add(self, trial: Trial) -> Trial:
        """Returns the trial with its witness shared with the equal ones before it, which keeps a long run small."""
        body = _dump(trial.witness)
        key = _checksum("witness", body)
        new = [] if key in self._witnesses else [("witness", body)]
        self._append(*new, ("trial", _dump(trial, witness=key)))
        if new:
            self._witnesses[key] = _shared(trial.witness, self._libraries)
        return replace(trial, witness=self._witnesses[key])

    def revise(self, plan: Plan) -> None:
        """`plan` has the factors of the last one, and each of their values that a trial had."""
        self._append(("plan", _dump(Masking(plan).stored_plan())))

    def rewrite(self, run: Run) -> None:
        """For a plan with other factors than the last, and the trials so far restated in those."""
        self.close()
        try:
            self.create(self._path.parent, run)
        finally:
            self._open()

    def mark(self, state: State) -> None:
        self._append(("state", json.dumps(state)))

    def close(self) -> None:
        with self._errors():
            self._database.execute("PRAGMA journal_mode = DELETE")
            self._database.close()

    def _append(self, *records: tuple[str, str]) -> None:
        rows = [(kind, _checksum(kind, body), body) for kind, body in records]
        with self._errors(), self._database:
            self._database.executemany("INSERT INTO records (kind, checksum, body) VALUES (?, ?, ?)", rows)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            tip = "Make room or mend the disk, then run the same command again: finished trials are kept."
            raise MachineError(f"cannot write the journal {self._path}: {error}", tip) from error


def _shared(witness: Witness, known: dict[Library, Library]) -> Witness:
    return replace(witness, libraries=tuple(known.setdefault(library, library) for library in witness.libraries))


def read(folder: Path) -> Run:
    path = folder / NAME
    if not path.is_file():
        raise InputError(f"{folder} holds no run", "Name the folder that `bisect-env run` wrote: bisect-env-runs/NAME.")
    plan: Plan | None = None
    state: State = "interrupted"
    witnesses: dict[str, Witness] = {}
    libraries: dict[Library, Library] = {}
    trials: list[Trial] = []
    faults: list[str] = []
    for kind, key, data in _records(path, faults):
        if kind == "plan":
            plan = _load(Plan, data)
        elif kind == "state":
            state = data
        elif kind == "witness":
            witnesses[key] = _shared(_load(Witness, data), libraries)
        elif witness := witnesses.get(data.pop("witness")):
            trials.append(replace(_load(Trial, data), witness=witness))
    run = _masked(Run(plan, state, tuple(trials))) if plan else None
    if run is None or faults:
        raise Damaged(f"the journal {path} is damaged: {faults[0] if faults else 'it holds no plan'}", run)
    return run


def _records(path: Path, faults: list[str]) -> Iterator[tuple[str, str, Any]]:
    """The records that are whole; what is wrong with the others goes to `faults`."""
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database:
            database.text_factory = partial(str, encoding="utf-8", errors="replace")  # the checksum then tells
            if (found := database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                raise InputError(f"{path} has format {found}, which a later release wrote", "Upgrade bisect-env.")
            # In batches, so that a reader never holds up the run that is writing.
            last, query = 0, "SELECT number, kind, checksum, body FROM records WHERE number > ? ORDER BY number LIMIT ?"
            size = 200
            while True:
                try:
                    rows = database.execute(query, (last, size)).fetchall()
                except sqlite3.DatabaseError:
                    if size == 1:
                        raise
                    size = 1  # to save the records before the damage
                    continue
                if not rows or rows[-1][0] <= last:
                    return
                for last, kind, checksum, body in rows:
                    if checksum == _checksum(kind, body):
                        yield kind, checksum, json.loads(body)
                    else:
                        faults.append(f"record {last} does not match its checksum")
    except (sqlite3.Error, UnicodeError) as error:
        faults.append(str(error))
