"""The stacks that the probes are tried in, and what to ask of a trial."""

import json

import pytest

from tests.devices.stacks import debian

OLD, NEW = "2025.3.2", "2026.0.0"  # libsycl.so.8 and libsycl.so.9
on_both_sonames = pytest.mark.parametrize("libsycl", [pytest.param(OLD, marks=pytest.mark.slow), NEW])


def cpu(libsycl=NEW):
    return {"device": "cpu", "libsycl": libsycl}


def driver(image, gpu="b70"):
    """A virtual GPU under Debian's newest compute-runtime and IGC."""
    value = debian("sid", "intel-opencl-icd", "libze-intel-gpu1", "intel-ocloc")
    return {"image": image, "device": f"virtual:{gpu}", "compute-runtime": {"values": [value]}}


def write(folder, factors, *probes):
    (folder / "m.yaml").write_text(json.dumps({"factors": factors, "probes": probes}))
    return folder / "m.yaml"


def said(trial, code):
    """The trial's output, once it is seen to have ended with `code` and with the libraries that it should have."""
    output = trial.observation.stdout + trial.observation.stderr
    assert (trial.obstacle, trial.observation.exit_code) == (None, code), output
    return output


def loaded(trial, name):
    """Who owns the libraries of this name that the trial loaded."""
    return {library.owner for library in trial.witness.libraries if library.path.rpartition("/")[2].startswith(name)}
