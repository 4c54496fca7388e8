"""The `html` format: one page that needs no script and fetches nothing."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from bisect_env.model.report import Finding, Judged, Report
from bisect_env.reports import outline, plots, rows, sentences, strips, vendor
from bisect_env.reports.answer import answer
from bisect_env.reports.document import Block, Cell, Detail, Table
from bisect_env.reports.evidence import Evidence
from bisect_env.reports.text import figure, lines, plain, shown

DETAIL = Detail(width=120, output_lines=20, names=None, libraries=True)
_PAGE = 200  # trials in one fold


@dataclass(frozen=True)
class _Entry:
    """A trial. A witness or an output that an earlier trial had too is shown there alone."""

    judged: Judged
    label: str
    output_at: int
    witness_at: int


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: lines(value) if isinstance(value, str) and not isinstance(value, Markup) else value,
    )
    templates.filters.update(plain=plain, figure=figure, kind=lambda block: type(block).__name__)
    templates.globals.update(plot_values=plots.values, surroundings=vendor.surroundings)
    return templates


def stream(report: Report) -> Iterator[str]:
    cautions = outline.cautions(report)
    return page(
        report.plan.name,
        *(finding(each, report, cautions) for each in report.probes),
        write([*([] if report.probes else cautions), *vendor.rerun(report.plan, 2), *outline.setting(report)]),
    )


def page(title: str, *parts: Iterable[str]) -> Iterator[str]:
    """A whole page around what `write` and `finding` give."""
    yield _templates().get_template("page.html.j2").render(title=title)
    for part in parts:
        yield from part
    yield "\n</main>\n</body>\n</html>\n"


def write(blocks: Iterable[Block], prefix: str = "") -> Iterator[str]:
    return _templates().get_template("blocks.html.j2").generate(blocks=blocks, prefix=prefix)


def finding(found: Finding, report: Report, cautions: Iterable[Block] = (), prefix: str = "") -> Iterator[str]:
    """`prefix` keeps the anchors apart where one page holds several runs."""
    evidence = Evidence(found, report.plan)
    entries, every = list(_entries(evidence)), list(strips.strips(evidence))
    # With no cause, each factor's results are the evidence.
    in_view = evidence.deciding or frozenset(() if evidence.crowded else evidence.free)
    yield from (
        _templates()
        .get_template("finding.html.j2")
        .generate(
            finding=found,
            prefix=prefix,
            headline=sentences.headline(evidence),
            answer=[*answer(evidence, DETAIL), *cautions],
            effects=plots.effects(evidence),
            strips=[it for it in every if it.factor in in_view],
            folded=[it for it in every if it.factor not in in_view],
            shared=_shared(evidence),
            others=len({*evidence.free, *evidence.shared} - in_view),
            support=[*outline.support(evidence, DETAIL), *vendor.details(evidence, 2, DETAIL)],
            pages=[entries[start : start + _PAGE] for start in range(0, len(entries), _PAGE)],
        )
    )


def _shared(evidence: Evidence) -> list[Block]:
    """The differences of two environments that have no strip."""
    plan = evidence.plan
    ends = {"yours": plan.baseline} if plan.fix else {"good": plan.baseline, "bad": plan.candidate}
    cells = tuple(
        (Cell(name), *(Cell(shown(end[name])) for end in ends.values()), Cell(rows.verdict_of(evidence, name)))
        for name in evidence.shared
        if name in evidence.finding.factors
    )
    return [Table(("factor", *ends, "verdict"), cells)] if cells else []


def _entries(evidence: Evidence) -> Iterator[_Entry]:
    labels = {}
    for stack in evidence.by_stack:
        names = evidence.label(stack)
        words = [f"{name}={shown(stack[name])}" for name in names[:6]] + (["..."] if names[6:] else [])
        labels[stack] = ", ".join(words) or "the baseline"
    outputs: dict[tuple[str, str], int] = {}
    witnesses: dict[tuple[object, ...], int] = {}
    for judged in evidence.finding.trials:
        trial = judged.trial
        yield _Entry(
            judged,
            labels[trial.stack],
            outputs.setdefault((trial.observation.stdout, trial.observation.stderr), trial.id),
            witnesses.setdefault((id(trial.witness), trial.stack, *trial.output.facts.items()), trial.id),
        )
