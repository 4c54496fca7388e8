"""The single-variable table, laid out for the width that there is."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, zip_longest

from bisect_env.model.report import OTHERS, Change, Row
from bisect_env.reports import sentences
from bisect_env.reports.document import Block, Cell, Detail, Paragraph, Table
from bisect_env.reports.evidence import Evidence
from bisect_env.reports.text import counted, figure, plain, series, shown

SAME = "·"
_START = "(start)"
_MOST_ROWS = 60  # beyond this, neighbours with one result share a line
_NOTE_WIDTH = 20


def table(evidence: Evidence, detail: Detail) -> list[Block]:
    """A column for each factor while they fit; else each starting stack in words, and a line for each change."""
    rows = evidence.finding.rows
    if not rows:
        return []
    free = list(evidence.free)
    lines = list(_lines(evidence, detail))
    if evidence.shared or evidence.crowded:
        return _narrow(evidence, lines)
    held = {it.name for it in evidence.plan.factors if it.kind == "component" and it.declared and not it.follows}
    named = [factor.name for factor in evidence.plan.factors if factor.free or factor.name in held]
    fixed = _widest(_changed(line[0]).text for line in lines) + _widest(line[2].text for line in lines)
    room = detail.width - fixed - min(_NOTE_WIDTH, _widest(line[3].text for line in lines))
    sizes = {
        name: _widest(
            [name, *(_value(row, value, name).text for row, value, _, _ in lines if row.changed in (None, name))]
        )
        for name in named
    }
    for columns in (named, free):
        if sum(sizes[name] for name in columns) <= room:
            cells = tuple(
                (_changed(row), *(_value(row, value, name) for name in columns), result, note)
                for row, value, result, note in lines
            )
            return [Table(("changed", *columns, "result", ""), cells)]
    return _narrow(evidence, lines)


_Line = tuple[Row, str, Cell, Cell]  # with the changed factor's value or values, the result and the note


def _widest(texts: Iterable[str]) -> int:
    """A column's width, with the gap after it."""
    return max(len(plain(text)) for text in texts) + 2


def _changed(row: Row) -> Cell:
    return Cell(row.changed or _START)


def _value(row: Row, value: str, name: str) -> Cell:
    if row.changed is None:
        return Cell(shown(row.stack[name]))
    return Cell(value, "strong") if name == row.changed else Cell(SAME, "quiet")


def _start(evidence: Evidence, lines: Sequence[_Line]) -> str:
    plan, stack = evidence.plan, lines[0][0].stack
    causes = evidence.deciding & {line[0].changed for line in lines}
    named = [name for name in evidence.free if name in causes or not evidence.crowded]
    said = [f"{name}={shown(stack[name])}" for name in named]
    if others := [name for name in (*evidence.free, *evidence.shared) if name not in named]:
        off = [[name for name in others if stack[name] != end[name]] for end in (plan.baseline, plan.candidate)]
        side = 0 if len(off[0]) <= len(off[1]) else 1
        changed = series((f"{name}={shown(stack[name])}" for name in off[side]), most=4)
        ends = ("good environment", "bad environment") if evidence.shared else plan.end_names[1:]
        rest = "your stack" if plan.fix else f"the {ends[side]}"
        said += [*filter(None, [changed]), f"{'all else as in ' if said or changed else ''}{rest}"]
    return f"Start: {', '.join(said)}"


def _narrow(evidence: Evidence, lines: Sequence[_Line]) -> list[Block]:
    groups: list[list[_Line]] = []
    for line in lines:
        if line[0].changed is None or not groups:
            groups.append([])
        groups[-1].append(line)
    blocks: list[Block] = []
    for group in groups:
        blocks.append(Paragraph(_start(evidence, group), "quiet"))
        group = _folded(evidence, group) if evidence.crowded else group
        cells = tuple((_changed(row), Cell(value, "strong"), result, note) for row, value, result, note in group)
        blocks.append(Table(("changed", "to", "result", ""), cells))
    return blocks


def _folded(evidence: Evidence, lines: Sequence[_Line]) -> list[_Line]:
    """The factors that have no part in the answer share a line for each result and note."""
    kept = []
    alike: dict[tuple[str, str], list[_Line]] = {}
    for line in lines:
        row, _, _, note = line
        if row.changed in (None, OTHERS) or row.changed in evidence.deciding:
            kept.append(line)
        else:
            alike.setdefault((row.outcome, note.text if row.outcome != "untestable" else ""), []).append(line)
    for (_, words), same in alike.items():
        run = [line[0] for line in same]
        count = len({row.changed for row in run})
        shared = (replace(run[0], changed=f"({count} others)"), "each alone", _result(evidence, run), Cell(words))
        kept += [shared] if count > 1 else same
    return kept


def _lines(evidence: Evidence, detail: Detail) -> Iterator[_Line]:
    noted = list(_noted(evidence, detail))
    crowded = len(noted) > _MOST_ROWS

    def key(entry: tuple[int, tuple[Row, str]]) -> object:
        number, (row, note) = entry
        return (row.changed, row.outcome, note) if crowded and row.changed else number

    for _, entries in groupby(enumerate(noted), key):
        run, notes = zip(*(entry for _, entry in entries), strict=True)
        first, last = run[0], run[-1]
        if first.changed == OTHERS:
            start = next(row.stack for row in evidence.finding.rows if row.changed is None)
            moved = counted(len(start.differences(first.stack)), "change")
            yield first, moved, _result(evidence, run), Cell("bystanders" if first.outcome == "fail" else notes[0])
            continue
        value = shown(first.stack[first.changed]) if first.changed else ""
        if len(run) > 1:
            value += f"..{shown(last.stack[last.changed])}"
        yield first, value, _result(evidence, run), Cell(notes[0])


def _result(evidence: Evidence, run: Sequence[Row]) -> Cell:
    row = run[0]
    text = f"{row.outcome.upper()} {sum(each.agreeing for each in run)}/{sum(len(each.trials) for each in run)}"
    if row.metric is not None and len(run) == 1:
        text += f" ({figure(row.metric)})"
    typical = next((number for number in row.trials if evidence.by_id[number].outcome == row.outcome), None)
    # Red beside a factor that has no part in the answer would point at the wrong place.
    aside = bool(evidence.deciding and row.changed) and row.changed not in evidence.deciding and row.outcome == "fail"
    return Cell(text, "plain" if aside else row.outcome, trial=typical)


def _noted(evidence: Evidence, detail: Detail) -> Iterator[tuple[Row, str]]:
    """Each row with what to say of it. A factor's verdict stands on the last of its rows that follow each other."""
    finding = evidence.finding
    causes = {marked(evidence, change): change for change in evidence.changes}
    for number, (row, after) in enumerate(zip_longest(finding.rows, finding.rows[1:])):
        verdict = finding.factors.get(row.changed or "", "cause")
        said = obstacle(evidence, row)
        if cause := causes.get(number):
            moved = sentences.co_changes(cause, detail.names)
            said = f"cause ({moved})" if moved else "cause"
        elif row.outcome != "untestable" and verdict != "cause" and not (after and after.changed == row.changed):
            said = verdict_of(evidence, row.changed or "")
        yield row, row.note if said in row.note else "; ".join(filter(None, (said, row.note)))


def verdict_of(evidence: Evidence, factor: str) -> str:
    remark = evidence.finding.remarks.get(factor)
    return evidence.finding.factors[factor] + (f": {remark}" if remark else "")


def marked(evidence: Evidence, change: Change) -> int | None:
    """The number of the row that says `cause`: where the table first shows the second side of the pair."""
    stacks = [judged.trial.stack for judged in evidence.pair(change)]
    numbers = [evidence.row_numbers.get((change.factor, stack)) for stack in stacks]
    for number, other in zip(numbers, reversed(stacks), strict=True):
        if number and evidence.finding.rows[number - 1].stack == other:
            return number
    return max(filter(None, numbers), default=None)


def obstacle(evidence: Evidence, row: Row) -> str:
    """Why a row is untestable; empty if it is not."""
    trials = (evidence.by_id[number] for number in row.trials if row.outcome == "untestable")
    return next((each.reason for each in trials if each.outcome == "untestable" and each.reason), "")
