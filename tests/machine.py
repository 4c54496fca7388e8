"""What tests need from the machine, and the base images that they make for themselves."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from filelock import FileLock

ROOT = Path(__file__).parent.parent
TEST_CACHE = Path(os.environ.get("BISECT_ENV_TEST_CACHE") or Path.home() / ".cache" / "bisect-env-tests")


def require(present, reason):
    """Skip where the machine lacks something, except in CI, which must run everything."""
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def base_image(suite, *packages):
    """The name of a minimal Debian image, made with mmdebstrap once, so that no registry is needed."""
    name = f"bisect-env-test:{'-'.join((suite, *packages)).replace('+', 'x')}"
    require(shutil.which("docker"), "the docker command is not installed")
    TEST_CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(TEST_CACHE / f"{name}.lock"):
        if subprocess.run(["docker", "image", "inspect", name], capture_output=True).returncode:
            require(shutil.which("mmdebstrap"), "mmdebstrap is not installed")
            archive = TEST_CACHE / f"{name.partition(':')[2]}.tar"
            options = [
                "--variant=apt",
                '--aptopt=Acquire::Check-Valid-Until "false"',
                "--dpkgopt=force-unsafe-io",
                "--dpkgopt=path-exclude=/usr/share/doc/*",
                "--dpkgopt=path-exclude=/usr/share/locale/*",
                *(f"--include={package}" for package in packages),
            ]
            try:
                subprocess.run(["mmdebstrap", *options, suite, archive], check=True, stdin=subprocess.DEVNULL)
                subprocess.run(["docker", "import", archive, name], check=True)
            finally:
                archive.unlink(missing_ok=True)
    return name
