"""Widens a plan whose one stack fails by what may fix it: other releases of what it used, and its switches."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from bisect_env import files
from bisect_env.matrix import settings as command_line
from bisect_env.matrix.spec import Matrix
from bisect_env.model.events import Notice, OnEvent
from bisect_env.model.plan import Plan
from bisect_env.model.trial import Trial
from bisect_env.plan.fixes import components, packages, switches
from bisect_env.plan.fixes.candidates import Candidate, Lead, leads
from bisect_env.sources import Sources

_MOST_TRIALS = 100
_MOST_BYTES = 5 * 10**9
_MOST_NAMED = 8
BOUNDS = (
    f"If it fails, `run` looks for a fix among what it used: up to {_MOST_TRIALS} other releases and switches, "
    f"of up to {_MOST_BYTES / 1e9:g} GB. It names them first."
)


def widened(
    matrix: Matrix,
    settings: Sequence[str],
    on_event: OnEvent,
    max_trials: int | None,
    plan: Plan,
    failed: Trial,
    owners: Iterable[tuple[str, str]],
) -> Plan:
    """A `max_trials` above the usual bound takes its place. `owners` are each file with its package's factor."""
    notes: list[str] = []
    with Sources(plan.known, files.cache_folder(), on_event) as sources:
        wide, of_packages = packages.widened(plan, failed, owners, sources, notes)
        matrix = command_line.apply(replace(matrix, factors=tuple(it for it in matrix.factors if it.active)), settings)
        wide, of_components = components.widened(wide, failed, matrix, sources, notes)
    wide, of_switches = switches.widened(wide, failed)
    candidates: list[Candidate] = [*of_packages, *of_components, *of_switches]
    chosen = list(_within_bounds(leads(candidates), max_trials))
    if not chosen:
        return plan
    names = list(dict.fromkeys(lead.factor for lead in chosen))
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    size = sum(lead.size for lead in chosen)
    said = (
        f"Looking for a fix among {', '.join(names[:_MOST_NAMED])}{more}: up to {len(chosen)} changes, which may "
        f"download about {size / 1e6:,.0f} MB and what those releases require."
    )
    on_event(Notice(said))
    return replace(wide, suspects=tuple({it.factor: it.value} for it in chosen), notes=(*wide.notes, *notes))


def _within_bounds(ordered: Iterable[Lead], max_trials: int | None) -> Iterator[Lead]:
    most = max(max_trials or 0, _MOST_TRIALS)
    room = _MOST_BYTES * most // _MOST_TRIALS
    for lead in ordered:
        if most and lead.size <= room:
            most, room = most - 1, room - lead.size
            yield lead
