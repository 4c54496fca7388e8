"""Each factor's verdict, and what was never varied."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from bisect_env.attribution.inert import why_inert, why_unseen
from bisect_env.model.plan import DEVICE, KERNEL_DRIVER, SYSTEM, Factor
from bisect_env.model.report import Verdict
from bisect_env.model.stack import Stack
from bisect_env.model.trial import Witness
from bisect_env.search.comparable import flaw
from bisect_env.search.deduction import Deduction
from bisect_env.search.history import History
from bisect_env.search.minimize import Explainer
from bisect_env.search.space import Point, apart, moved

_NO_MODULE = "opencl"  # what the witness has as the module on the OpenCL stand-in, which needs none


def verdicts(
    history: History, deduction: Deduction, causes: Collection[str], tied: Sequence[Sequence[str]], decided: bool
) -> dict[str, tuple[Verdict, str]]:
    """The first verdict that fits, with a remark. Nothing is cleared until the search is `decided`."""
    searched = [search.history for search in deduction.searches.values()]
    trials = [trial for tally in history.tallies.values() for trial in tally.passes]
    trials += [trial for it in searched for point in it.tallies for trial in it.failures(point)]
    stayed = _stayed(deduction) if decided else {}
    bystanders = _bystanders(history, deduction) if decided else {}
    asked = (factor for factor in history.plan.factors if not (factor.shared and factor.name in bystanders))
    inert = {factor.name: why for factor in asked if (why := why_inert(factor, trials))}

    tried = (
        {history.space.factors[axis].name for it in history.tallies for axis in apart(history.space.baseline, it)}
        if history.plan.fix
        else ()
    )

    def verdict(factor: Factor) -> tuple[Verdict, str]:
        name, leader = factor.name, history.space.leader(factor)
        if not leader.free or len(set(factor.pinned) or factor.values) == 1:
            return "held", ""
        if history.plan.fix and name not in causes and not any(name in group for group in tied) and leader is factor:
            return ("unknown", "no value that was tried fixes it") if name in tried else ("held", "")
        if factor.shared and len({trial.stack[name] for trial in trials}) < 2 and not _differs(history, name):
            return "held", ""
        if name in causes:
            return "cause", ""
        if group := next((group for group in tied if name in group), None):
            return "tied", f"moves with {', '.join(other for other in group if other != name)}"
        # What a factor's followers bring with them reaches the probe on its behalf.
        followers = (
            it for it in history.space.followers(factor) if len({trial.stack[it.name] for trial in trials}) > 1
        )
        if name in inert and all(it.name in inert for it in followers):
            return "inert", inert[name]
        if unseen := why_unseen(factor, trials):
            return "unknown", unseen
        if (pair := stayed.get(leader.name)) and pair[0][name] != pair[1][name]:
            return "cleared", "" if leader is factor else f"moved with {leader.name}"
        if name in bystanders:
            return "bystander", bystanders[name]
        if decided and history.plan.mode == "quick":
            return "unknown", "--quick did not change it alone"
        return "unknown", ""

    return {factor.name: verdict(factor) for factor in history.plan.factors}


def _differs(history: History, name: str) -> bool:
    return history.plan.baseline[name] != history.plan.candidate[name]


def _bystanders(history: History, deduction: Deduction) -> dict[str, str]:
    """The shared factors that moved with others while the result stayed, each with a remark."""
    space, flips = history.space, deduction.flips
    uses = [trial.witness.used for tally in history.tallies.values() for trial in tally.trials]
    if history.plan.fix:
        return {}
    if not flips:
        reached = any(uses) or None in uses or not space.are_packages(apart(space.baseline, space.candidate))
        return {space.factors[axis].name: "" for axis in space.shared} if reached else {}
    search = deduction.searches[flips[0].bug]
    passing = [point for point in history.tallies if history.good(point) and not deduction.noise_model.leans(point)]
    moved_axes = {axis for point in passing[1:] for axis in apart(passing[0], point)}
    row, start = deduction.shared_row, flips[0].start
    if row and search.history.judged(row):
        stayed = search.noise_model.leans(row)
        moved_axes = moved_axes | set(apart(start, row)) if stayed else moved_axes - set(apart(start, row))
    origin = deduction.ends.contrast[0] if deduction.ends and deduction.ends.contrast else start
    needed = {axis for flip in flips for axis in apart(origin, flip.start)}
    remark = "it had to move before the cause could, and the probe still passed"
    return {space.factors[axis].name: remark * (axis in needed) for axis in moved_axes & space.shared}


def _stayed(deduction: Deduction) -> dict[str, tuple[Stack, Stack]]:
    """Each factor that no bug depends on, and two stacks that show it."""
    bugs = list(dict.fromkeys(flip.bug for flip in deduction.flips)) or list(deduction.searches)[:1]
    first, *others = (
        dict(_stayed_for(deduction.searches[bug], [flip.start for flip in deduction.flips if flip.bug == bug]))
        for bug in bugs
    )
    return {name: stacks for name, stacks in first.items() if all(name in other for other in others)}


def _stayed_for(search: Explainer, starts: Sequence[Point]) -> Iterator[tuple[str, tuple[Stack, Stack]]]:
    """Each factor that was moved alone between its end values with the same result, and two stacks that show it.

    Where something fails, only a failure that stayed counts: a stack may pass just for want of another change.
    """
    history, noise_model, space = search.history, search.noise_model, search.history.space
    failing = any(map(noise_model.leans, starts or (space.baseline, space.candidate)))

    def stays(point: Point) -> bool:
        unwatched = starts and history.counts(point)[0] and not history.controlled(point)
        return bool(history.judged(point)) and noise_model.leans(point) == failing and not unwatched

    for axis, factor in enumerate(space.factors):
        if factor.shared:
            continue
        ends = {space.baseline[axis], space.candidate[axis]}
        for start in (*starts, space.baseline, space.candidate):
            rows = [row for _, row in space.rows(start, [axis]) if len(ends) == 1 or {start[axis], row[axis]} == ends]
            if not rows or not stays(start) or not stays(rows[0]):
                continue
            one, other = ((history.failures(it) or history.tally(it).passes)[0] for it in (start, rows[0]))
            elsewhere = (moved(start, axis, position) for position in range(len(factor.values)))
            if not flaw(history.plan, one, other) and all(
                noise_model.leans(it) == failing for it in elsewhere if history.judged(it)
            ):
                yield factor.name, (one.stack, other.stack)
                break


def never_varied(history: History) -> tuple[tuple[str, str | None], ...]:
    """Each factor that had one value in every trial, and what the witnesses saw besides, with its real value."""
    trials = [ending.trial for _, ending in history.endings]
    stacks = {trial.stack for trial in trials} or {history.plan.baseline, history.plan.candidate}
    seen: dict[str, dict[str, None]] = {}
    for trial in trials:
        for name, value in _real_values(trial.witness).items():
            if value:
                seen.setdefault(name, {})[value] = None

    held: dict[str, str | None] = {}
    for factor in history.plan.factors:
        real = seen.pop(factor.name, {})
        values = {stack[factor.name] for stack in stacks}
        # A `system` component does vary when the image does.
        if (
            len(values) == 1
            and (not factor.shared or factor.kind == "component")
            and (len(real) < 2 or values != {SYSTEM})
        ):
            held[factor.name] = ", ".join(real) or values.pop()
    held |= {name: next(iter(real)) for name, real in seen.items() if len(real) == 1}
    return tuple(held.items())


def _real_values(witness: Witness) -> Mapping[str, str | None]:
    return {
        **witness.system,
        **{name: layer.version for name, layer in witness.layers.items()},
        KERNEL_DRIVER: f"{witness.module}@{witness.kernel}"
        if witness.module not in (None, _NO_MODULE)
        else witness.kernel,
        DEVICE: witness.gpu,
        "firmware": witness.firmware,
        "glibc": witness.glibc,
    }
