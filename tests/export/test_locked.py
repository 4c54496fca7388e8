"""The locked matrix gives back the probe and the values that ran."""

from dataclasses import replace

import pytest

from bisect_env import matrix
from bisect_env.export import locked
from bisect_env.export.pair import choose
from bisect_env.model.source import AptSource
from bisect_env.plan.probes import resolve
from tests.reports import samples

KERNEL = "{file: k.cl, kernel: axpy, args: ['float[] 1 2 -> 2 4', float 2], options: -DN=4}"


def relocked(report, folder, start="", inputs=None):
    text = locked.matrix(choose(report, None, 1), {}, start, inputs or {})
    return matrix.parse(text, folder / "matrix.yaml")


@pytest.mark.parametrize(
    "entry",
    [
        "{use: aspect, name: doubles, with: {aspect: fp64}, timeout: 2m, flaky: 10%}",
        "{use: submit-latency, with: {mode: graph}}",
        f"{{use: kernel, with: {KERNEL}}}",
        "{name: p, run: 'a: b', build: c, fails_with: 'no', must_print: [x, 'null'], must_not_print: z, warmup: 2}",
        "{name: p, run: a, metric: {pattern: '([0-9.]+) t/s', better: higher, tolerance: 2.5%}}",
        "{name: p, run: a, metric: {time: cpu}, timeout: 0.5s}",
        "{name: p, run: a, same_output: {tolerance: 5e-5}}",
        "{name: p, run: a, same_output: true}",
    ],
)
def test_a_probe_comes_back_as_it_was(entry, tmp_path):
    (tmp_path / "k.cl").touch()
    (probe,) = resolve(matrix.parse(f"probes: [{entry}]", tmp_path / "m.yaml", partial=True))
    report = samples.flip(["0", "1"], "1", "0", "env.A")
    report = replace(
        report,
        plan=replace(report.plan, probes=(probe,), text=f"probes: [{entry}]"),
        probes=(replace(report.probes[0], name=probe.name),),
    )
    assert resolve(relocked(report, tmp_path)) == (probe,)


def test_a_range_narrows_to_the_pair_and_a_label_gives_way_to_its_version(tmp_path):
    report = samples.b70()
    libsycl, igc, runtime, *rest = report.plan.factors
    source = AptSource(("intel-opencl-icd",), suite="sid", allow_expired=True)
    runtime = replace(runtime, values=(replace(runtime.values[0], source=source, version="26.14.37833.4-2"),))
    found = relocked(replace(report, plan=replace(report.plan, factors=(libsycl, igc, runtime, *rest))), tmp_path)
    assert {factor.name: [(value.name, value.source) for value in factor.values] for factor in found.factors} == {
        "libsycl": [("2025.3.3", None), ("2026.0.0", None)],
        "igc": [("2.32.7", None)],
        "compute-runtime": [("26.14.37833.4-2", source)],
        "image": [("host", None)],
        "device": [("virtual:b70", None)],
    }
