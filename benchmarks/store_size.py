"""The store with seven libsycl releases, against seven pip installs. The reach is at most 0.6 times the disk space.

Both sides start empty and use the same index. They are the releases that the demo's search may visit.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bisect_env.layers import Store

REACH = 0.6
RELEASES = ("2025.0.0", "2025.2.0", "2025.3.1", "2025.3.3", "2026.0.0", "2026.1.0", "2026.2.1")


def with_store(folder):
    with Store(folder) as store:
        for version in RELEASES:
            store.layer("libsycl", store.resolve("libsycl", None, version))


def with_pip(folder):
    for version in RELEASES:
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-cache-dir", "--root-user-action=ignore"]
        subprocess.run([*install, "--target", folder / version, f"intel-sycl-rt=={version}"], check=True)


def measure(fill):
    """Bytes on disk, and seconds."""
    with tempfile.TemporaryDirectory(prefix="bisect-env-benchmark-") as folder:
        began = time.perf_counter()
        fill(Path(folder))
        seconds = time.perf_counter() - began
        return int(subprocess.check_output(["du", "--summarize", "--block-size=1", folder]).split()[0]), seconds


def main():
    (ours, our_time), (theirs, their_time) = measure(with_store), measure(with_pip)
    print(f"store: {ours / 1e6:,.0f} MB in {our_time:.0f} s; pip: {theirs / 1e6:,.0f} MB in {their_time:.0f} s")
    print(f"disk: {ours / theirs:.2f} times (reach {REACH}); time: {our_time / their_time:.2f} times")
    return ours / theirs > REACH


if __name__ == "__main__":
    sys.exit(main())
