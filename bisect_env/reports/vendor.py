"""What a vendor needs beyond the finding: versions, hashes, the project to tell, and how to run it again."""

import re
import shlex
from pathlib import PurePath
from urllib.parse import quote

from bisect_env import catalog
from bisect_env.model.package import MANAGERS
from bisect_env.model.plan import DEVICE, SYSTEM, Plan
from bisect_env.model.report import Change
from bisect_env.model.source import GithubSource, GitSource
from bisect_env.model.trial import Trial
from bisect_env.reports import sentences
from bisect_env.reports.answer import telling
from bisect_env.reports.document import Block, Cell, Detail, Fold, Heading, Table, Verbatim
from bisect_env.reports.evidence import Evidence
from bisect_env.reports.text import shown

_GITHUB = "https://github.com/"
_PROJECT = re.compile(r"(?:[\w+.-]+://(?:[^/@]*@)?|git@)github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?", re.ASCII)
_BUILD = "the probe's build"
_MOST_CHANGES = 8
_MOST_FACTORS = 40
_MOST_HASHES = 16
_FEW_HASHES = 4
_LONGEST_MATRIX = 16_000  # an issue holds 65,536 characters


def owner(change: Change, plan: Plan) -> tuple[str | None, str | None]:
    """The GitHub project of a changed component, and the link that compares its two values."""
    factor = plan.factor(change.factor)
    if factor.kind != "component":
        return None, None
    names = (change.passing, change.failing)
    order = sentences.direction(change, plan) or factor.position(names[1]) - factor.position(names[0])
    old, new = (factor.value(name) for name in (names if order > 0 else names[::-1]))
    known = catalog.load().components.get(factor.name)
    source = new.source
    versions = (old.version, new.version) if old.version and new.version and old.version != new.version else None
    if isinstance(source, GitSource) and (match := _PROJECT.fullmatch(source.repository)):
        project, tag = match[1], "{version}"
    elif known:
        return known.project, known.compare_link(*versions) if versions else None
    elif isinstance(source, GithubSource):
        project, tag = quote(source.repository), source.tag
    else:
        return None, None
    if versions is None or old.source != source:
        return project, None
    tags = (quote(tag.replace("{version}", version)) for version in versions)
    return project, f"{_GITHUB}{project}/compare/{'...'.join(tags)}"


def details(evidence: Evidence, level: int, detail: Detail) -> list[Block]:
    """For each change its versions, project and hashes; then the stack that failed."""
    blocks: list[Block] = []
    for change in evidence.changes[:_MOST_CHANGES]:
        blocks += [
            Heading(f"{change.factor}: {shown(change.passing)} passes, {shown(change.failing)} fails", level),
            _versions(evidence, change),
            *_hashes(evidence, change, detail),
        ]
    for judged in telling(evidence)[:1] or [end for end in evidence.ends() if end][-1:]:
        title = f"The whole stack of trial {judged.trial.id} ({judged.outcome})"
        blocks.append(Fold(title, (_fields(("factor", "value"), surroundings(judged.trial)),)))
    return blocks


def _fields(header: tuple[str, str], entries: dict[str, str]) -> Table:
    return Table(header, tuple((Cell(name), Cell(value)) for name, value in entries.items()))


def _versions(evidence: Evidence, change: Change) -> Table:
    step = sentences.exact_direction(change, evidence.plan)
    labels = (("Working", "Failing"), ("Last working", "First failing"), ("First working", "Last failing"))[step]
    found = [
        (Cell(label), Cell(f"{_real(judged.trial, change.factor)} (trial {judged.trial.id})", trial=judged.trial.id))
        for label, judged in zip(labels, evidence.pair(change), strict=True)
    ][:: step or 1]
    if moved := sentences.co_changes(change):
        found.append((Cell("Changed too"), Cell(moved.removeprefix("with "))))
    project, link = owner(change, evidence.plan)
    if project:
        found.append((Cell("Project"), Cell(project, link=_GITHUB + project)))
    if link:
        found.append((Cell("Compare"), Cell(link, link=link)))
    return Table(("", change.factor), tuple(found))


def _real(trial: Trial, factor: str) -> str:
    """A value's name, with the version behind it where the name is only a label."""
    name = trial.stack[factor]
    layer = trial.witness.layers.get(factor)
    version = layer.version if layer else trial.witness.system.get(factor) if name == SYSTEM else None
    return shown(name) + (f" = {version}" if version and version != name else "")


def surroundings(trial: Trial) -> dict[str, str]:
    """Every factor's value, then what else the witness saw."""
    witness = trial.witness
    # A virtual GPU's module is a stand-in, and no part of that kernel.
    real = witness.module and not (trial.stack.get(DEVICE) or "").startswith("virtual:")
    kernel = f"{witness.module}@{witness.kernel}" if real else witness.kernel
    seen = {"GPU": witness.gpu, "kernel": kernel, "firmware": witness.firmware, "glibc": witness.glibc}
    return {
        **{factor: _real(trial, factor) for factor in trial.stack if not _is_unused_package(trial, factor)},
        **{f"{name} (loaded)": version for name, version in witness.system.items() if name not in trial.stack},
        **{f"{name} (seen)": value for name, value in seen.items() if value},
        **{f"{name} (reported)": value for name, value in trial.output.facts.items()},
    }


def _is_unused_package(trial: Trial, factor: str) -> bool:
    """Two environments may differ in hundreds."""
    return (
        len(trial.stack) > _MOST_FACTORS
        and factor.partition(".")[0] in MANAGERS
        and factor not in (trial.witness.used or ())
    )


def _hashes(evidence: Evidence, change: Change, detail: Detail) -> list[Block]:
    """What the two trials did not have in common, the changed factor's own files first."""
    most = _MOST_HASHES if detail.libraries else _FEW_HASHES
    sides, foreign = [], set()
    for judged in evidence.pair(change):
        witness = judged.trial.witness
        own_first = sorted(witness.libraries, key=lambda library: library.owner != change.factor)
        foreign |= {it.path for it in own_first if it.owner != change.factor and not detail.libraries}
        sides.append(
            {
                **{f"layer of {name}": layer.digest for name, layer in witness.layers.items()},
                **({_BUILD: witness.build} if witness.build else {}),
                **{library.path: library.sha256 for library in own_first if not library.scratch},
            }
        )
    passing, failing = sides
    found = [
        (Cell(name.rpartition("/")[2]), label, Cell(side[name], code=True))
        for side, other, label in (
            (passing, failing, Cell("passes", "pass")),
            (failing, passing, Cell("fails", "fail")),
        )
        for name in [name for name in side if side[name] != other.get(name) and name not in foreign][:most]
    ]
    found.sort(key=lambda row: row[0].text)
    same = sum(passing[name] == failing.get(name) for name in passing)
    if _BUILD in passing and passing[_BUILD] == failing.get(_BUILD):
        found.append((Cell(_BUILD), Cell("both"), Cell(passing[_BUILD], code=True)))
    which = "Hashes" if detail.libraries else "Some hashes"
    title = f"{which} that differ in the pair ({same} others are equal)"
    return [Fold(title, (Table(("file", "trial", "sha256"), tuple(found)),))] if found else []


def command(plan: Plan) -> str:
    """The command that runs the matrix again, from its folder."""
    words = ["bisect-env", "run", _file_name(plan), *([f"--{plan.mode}"] if plan.mode != "full" else [])]
    return shlex.join([*words, *(word for setting in plan.settings for word in ("--set", setting))])


def _file_name(plan: Plan) -> str:
    return PurePath(plan.file).name if plan.file else f"{plan.name}.yaml"


def rerun(plan: Plan, level: int) -> list[Block]:
    """Nothing, for a plan that came from no matrix."""
    if not (plan.file or plan.text):
        return []
    blocks: list[Block] = [Heading("To run it again", level), Verbatim("", command(plan), "sh")]
    if 0 < len(plan.text) <= _LONGEST_MATRIX:
        blocks.append(Fold(_file_name(plan), (Verbatim("", plan.text.strip("\n"), "yaml"),)))
    return blocks
