"""Reports written out by hand, so that each test states exactly what the renderer was given."""

import hashlib
import random
from dataclasses import replace

from bisect_env.model.device import Device
from bisect_env.model.launch import HOST, Observation
from bisect_env.model.output import OutputMatches
from bisect_env.model.plan import Factor, Image, Plan, Value
from bisect_env.model.probe import Probe
from bisect_env.model.report import OTHERS, Cause, Change, Effect, Finding, Judged, Report, Row
from bisect_env.model.stack import Stack
from bisect_env.model.trial import LayerWitness, Library, Trial, Witness

SYCL = ["2025.0.0", "2025.1.1", "2025.2.0", "2025.2.2", "2025.3.0", "2025.3.3", "2026.0.0", "2026.1.2", "2026.2.0"]
HOSTILE = (
    "<script>alert(1)</script>|`x`\x1b[31m\x07\x9b'\"$(touch pwned)[bold red]*a*_b_[l](http://x)&amp;]]>\n# c\r\u202e\\"
)
SECRET = "https://me:hunter2@example.com/simple?token=hunter2"


def sha(text):
    return hashlib.sha256(repr(text).encode()).hexdigest()


class Story:
    """Collects trials and rows over `factors`, and gives their report."""

    def __init__(self, factors, name="probe", virtual=False):
        device = Device("virtual:b70", "virtual", cannot_show="wrong results, speed, kernel faults")
        device = device if virtual else Device("none", "none")
        made = [
            Factor(
                factor, "env" if factor.startswith("env.") else "component", tuple(Value(v, version=v) for v in values)
            )
            for factor, values in factors.items()
        ]
        made.append(Factor("image", "image", (Value(HOST, image=Image(HOST)),), declared=False))
        made.append(Factor("device", "device", (Value(device.name, device=device),), declared=False))
        ends = (Stack({factor.name: factor.values[end].name for factor in made}) for end in (0, -1))
        text = "factors:\n  libsycl: 2025.0.0..2026.2.0\nprobes: [matrix-aspect]\n"
        self.plan = Plan("story", tuple(made), (Probe(name, "true"),), *ends, file="/home/me/story.yaml", text=text)
        self.name, self.trials, self.rows, self.witnesses = name, [], [], {}

    def stack(self, values):
        return self.plan.candidate if values == "candidate" else self.plan.moved(self.plan.baseline, values)

    def witness(self, stack):
        held = {name: value for name, value in stack.items() if self.plan.factor(name).kind == "component"}
        libraries = [Library(f"$ROOT/lib/{name}.so", sha(value), name) for name, value in held.items()]
        libraries += [Library(f"/usr/lib/x86_64-linux-gnu/lib{n}.so.6", sha(n), "image") for n in range(25)]
        layers = {name: LayerWitness(value or "", sha((name, value))) for name, value in held.items()}
        made = Witness(
            "1f2e", kernel="6.17.8", glibc="2.39", build=sha("build"), libraries=tuple(libraries), layers=layers
        )
        return self.witnesses.setdefault(stack, made)

    def trial(self, values, outcome, reason=None, metric=None, output=None, **seen):
        stack = self.stack(values)
        observation = Observation(exit_code=int(outcome != "pass"), wall=0.25, **seen)
        witness = self.witnesses.get(stack) or self.witness(stack)
        trial = Trial(len(self.trials) + 1, self.name, stack, observation, witness, output or OutputMatches())
        self.trials.append(Judged(trial, outcome, reason or ("exit 1" if outcome == "fail" else None), metric))
        return trial.id

    def row(self, changed, values, outcome, times=1, note="", **more):
        numbers = tuple(self.trial(values, outcome, **more) for _ in range(times))
        self.rows.append(Row(changed, self.stack(values), outcome, times, numbers, note, more.get("metric")))
        return numbers[0]

    def change(self, factor, passing, failing, **more):
        values = (self.trials[number - 1].trial.stack[factor] for number in (passing, failing))
        return Change(factor, *values, (passing, failing), **more)

    def report(self, *causes, conclusion="attributed", state="finished", **more):
        verdicts = {factor.name: "cleared" if factor.free else "held" for factor in self.plan.factors}
        verdicts |= {change.factor: "cause" for cause in causes for change in cause} | more.pop("factors", {})
        finding = Finding(
            self.name,
            conclusion,
            causes=tuple(Cause(0.99, tuple(cause)) for cause in causes),
            factors=verdicts,
            rows=tuple(self.rows),
            trials=tuple(self.trials),
            **more,
        )
        return Report(self.plan, state, (finding,))


def b70():
    story = Story(
        {"libsycl": SYCL, "igc": ["2.32.7", "2.34.4"], "compute-runtime": ["26.14.37833.4"]}, "matrix-aspect", True
    )
    said = {"stdout": "device: Intel(R) Graphics [0xe223]\n", "stderr": "no matrix hardware on the target device\n"}
    story.trial({}, "fail", output=OutputMatches(facts={"aspect": "no", "name": "B70"}), **said)
    story.trial(
        "candidate",
        "pass",
        output=OutputMatches(facts={"aspect": "yes", "name": "B70"}, notes=("compiled, not executed",)),
    )
    story.trial({"libsycl": "2025.3.0"}, "fail", **said)
    failing = story.row(None, {"libsycl": "2025.3.3"}, "fail", 2, **said)
    passing = story.row("libsycl", {"libsycl": "2026.0.0"}, "pass", 3)
    story.row("igc", {"libsycl": "2025.3.3", "igc": "2.34.4"}, "fail", **said)
    moved = {"co_changes": ("Unified Runtime",), "details": ("probe rebuilt, .so.8 -> .so.9",)}
    change = story.change("libsycl", passing, failing, one_sided=("libumf.so.1 only when it passes",), **moved)
    return story.report(
        [change],
        baseline="fail",
        candidate="pass",
        bug="exit 1",
        factors={"igc": "inert"},
        remarks={"igc": "never loaded by this probe"},
        never_varied=(("compute-runtime", "26.14.37833.4"), ("kernel-driver", "xe@6.17.8"), ("glibc", "2.39")),
    )


def flip(values, failing, passing, factor="app"):
    story = Story({factor: values})
    bad = story.row(None, {factor: failing}, "fail")
    return story.report([story.change(factor, story.row(factor, {factor: passing}, "pass"), bad)])


def interaction():
    story = Story({"libsycl": SYCL, "opencl-cpu": ["2025.3.2", "2026.1.2", "2026.2.0"]})
    both = {"libsycl": "2025.1.1", "opencl-cpu": "2026.1.2"}
    failing = story.row(None, both, "fail", stderr="Enqueue process failed")
    one = story.row("libsycl", both | {"libsycl": "2025.2.0"}, "pass")
    other = story.row("opencl-cpu", both | {"opencl-cpu": "2026.2.0"}, "pass")
    return story.report([story.change("libsycl", one, failing), story.change("opencl-cpu", other, failing)])


def sweep():
    """A metric that is good, then bad, then good."""
    story, noise, first = Story({"libsycl": SYCL}, "graph-build-time"), random.Random(1), {}
    for value in SYCL:
        slow = "2025.3.0" <= value <= "2026.1.2"
        outcome, typical = ("fail", 210) if slow else ("pass", 55)
        numbers = [story.trial({"libsycl": value}, outcome, metric=noise.gauss(typical, typical / 8)) for _ in range(5)]
        changed = "libsycl" if first else None
        story.rows.append(Row(changed, story.stack({"libsycl": value}), outcome, 5, tuple(numbers), metric=typical))
        first[value] = numbers[0]
    story.plan = replace(story.plan, mode="sweep")
    return story.report(
        [story.change("libsycl", first["2025.2.2"], first["2025.3.0"], effect=Effect(3.8, 3.1, 4.6))],
        [story.change("libsycl", first["2026.2.0"], first["2026.1.2"], effect=Effect(3.7, 3.0, 4.5))],
    )


def two_bugs(factors=("libsycl", "igc")):
    """Two causes, each with an error of its own. They may be two values of one factor."""
    story, causes = Story({factor: ["1", "2", "3"] for factor in factors}), []
    start = dict.fromkeys(factors, "2")
    passing = story.row(None, start, "pass")
    for factor, value, error in zip(factors, "13", ("KeyError: alpha", "ValueError: beta"), strict=True):
        failing = story.row(factor, start | {factor: value}, "fail", stderr=f"in {error.partition(' ')[2]}()")
        causes.append(Cause(0.99, (story.change(factor, passing, failing),), f"exit 1: {error}"))
    report = story.report(*(cause.changes for cause in causes), bug="exit 1")
    return replace(report, probes=(replace(report.probes[0], causes=tuple(causes)),))


def gap():
    story = Story({"libsycl": SYCL})
    passing = story.row(None, {"libsycl": "2025.3.3"}, "pass")
    story.trial({"libsycl": "2026.0.0"}, "untestable", "torch needs libsycl.so.8")
    failing = story.row("libsycl", {"libsycl": "2026.1.2"}, "fail", kernel_log=("xe: Engine reset: engine_class=ccs",))
    return story.report([story.change("libsycl", passing, failing, untestable=("2026.0.0",))])


def inconclusive(state="finished"):
    story = Story({"libsycl": SYCL, "igc": ["1", "2"], "gmmlib": ["1", "2"]})
    story.row(None, {}, "pass")
    story.trial("candidate", "untestable", "loaded /opt/venv/libsycl.so.8, not $ROOT/lib/libsycl.so.9", stderr="oops")
    return story.report(
        conclusion="inconclusive",
        state=state,
        reason="The candidate is untestable.",
        next="Remove the RPATH.",
        baseline="pass",
        candidate="untestable",
        tied=(("igc", "gmmlib"),),
        factors={"libsycl": "unknown", "igc": "tied", "gmmlib": "tied"},
    )


def no_difference():
    story = Story({"libsycl": SYCL})
    story.row(None, {}, "pass", 7)
    story.row("libsycl", "candidate", "pass", 7)
    said = {"reason": "A failure as rare as 50% is ruled out.", "next": "--sweep looks between the ends."}
    return story.report(conclusion="no-difference", baseline="pass", candidate="pass", **said)


def wide():
    story = Story({f"component-number-{n}": ["26.14.37833.4", "26.27.39122.14"] for n in range(16)})
    failing = story.row(None, {}, "fail")
    rows = [
        story.row(f"component-number-{n}", {f"component-number-{n}": "26.27.39122.14"}, "fail" if n else "pass")
        for n in range(16)
    ]
    details = ("igc 1.0.12504.6 -> 2.40.14", "gmmlib 22.3.3 -> 22.10.0", "probe rebuilt")
    return story.report(
        [story.change("component-number-0", rows[0], failing, co_changes=("igc", "gmmlib"), details=details)]
    )


def crowd(shared=False, count=200):
    """Two causes among many factors: those of a matrix, each with a row, or the differences of two environments."""
    names = [f"pip.package-number-{n}" for n in range(count)]
    story, causes = Story({name: ["1.10.0", "1.11.0"] for name in names}), []
    story.plan = replace(story.plan, factors=tuple(replace(it, shared=shared and it.free) for it in story.plan.factors))
    story.witness = lambda stack: Witness("1f2e")
    for name, error in ((names[77], "KeyError: alpha"), (names[150], "ValueError: beta")):
        said = {"stderr": f"Traceback (most recent call last):\n{error}\n", "output": OutputMatches(error=error)}
        failing = story.row(None, {name: "1.11.0"}, "fail", 3, **said)
        passing = story.row(name, {}, "pass", 3)
        causes.append(Cause(0.99, (story.change(name, passing, failing),), f"exit 1: {error}"))
        others = {it: "1.11.0" for it in names if it not in (names[77], names[150]) and not causes[1:]}
        if shared and others:
            story.row(OTHERS, others | {name: "1.11.0"}, "fail", **said)
        for other in () if shared else others:
            story.row(other, {name: "1.11.0", other: "1.11.0"}, "fail", **said)
    verdicts = {it: "bystander" for it in names if shared and it not in (names[77], names[150])}
    report = story.report(*(cause.changes for cause in causes), factors=verdicts, never_varied=(("glibc", "2.39"),))
    return replace(report, probes=(replace(report.probes[0], causes=tuple(causes)),))


def tainted(text):
    """`text` in every place that a user or a probe can write to."""
    factor = f"env.{text}"
    story = Story({factor: [text, f"b{text}", f"c{text}"], text: [text, None]}, text)
    output = OutputMatches(notes=(text,), facts={text: text})
    failing = story.row(
        None, {}, "fail", reason=text, output=output, stdout=text, stderr=f"```\n{text}", kernel_log=(text,)
    )
    story.trial({factor: f"b{text}"}, "untestable", text)
    story.trial("candidate", "pass", output=OutputMatches(facts={text: "other"}))
    passing = story.row(factor, {factor: f"c{text}"}, "pass", note=text)
    story.row(text, {text: None}, "fail")
    story.plan = replace(story.plan, name=text, text=text, file=None, settings=(text,), notes=(text,))
    said = {"co_changes": (text,), "details": (text,), "one_sided": (text,), "untestable": (f"b{text}",)}
    return story.report(
        [story.change(factor, passing, failing, **said)],
        reason=text,
        next=text,
        bug=text,
        remarks={text: text},
        tied=((text, factor),),
        never_varied=((text, text),),
    )


def long_run(trials):
    values = [f"1.{number}" for number in range(1000)]
    story = Story({"app": values})
    failing = story.row(None, {"app": "1.500"}, "fail")
    passing = story.row("app", {"app": "1.499"}, "pass")
    for number in range(trials - 2):
        story.trial(
            {"app": values[number % 20 * 50]}, "fail" if number % 20 >= 10 else "pass", stdout=f"run {number}\n"
        )
    return story.report([story.change("app", passing, failing)])
