"""`import` on reports that are mostly log, of 1.9 MB each and of half that. The reach is 2 s, and linear growth.

The logs are made up. The report's versions stand at the start, in the middle and at the end, and must all be found.
"""

import json
import random
import subprocess
import sys
import time
from pathlib import Path

REACH = 2.0
SIZE = 1_900_000
PROGRAM = Path(sys.executable).with_name("bisect-env")
WORDS = "the kernel driver queue with on level_zero runtime is was failed copy buffer device ok from to sycl"
FACTS = {
    "good": {"compute-runtime": "25.13"},
    "bad": {"igc": "2.11.7", "compute-runtime": "25.18", "kernel-release": "6.8.0-45-generic"},
}


def training(rng):
    return f"2026-01-20T03:12:{rng.uniform(10, 59):.6f}Z step {rng.randrange(10**5)}: loss {rng.uniform(0, 30):.2f}"


def trace(rng):
    call = rng.choice(("urEnqueueKernelLaunch", "urEventWait", "zeCommandListAppendMemoryCopy"))
    return f"<LEVEL_ZERO>[DEBUG] {call}(.hQueue = {rng.getrandbits(48):#x}) kernel took {rng.uniform(1, 30):.2f} ms"


def words(rng):
    return " ".join([*rng.choices(WORDS.split(), k=12), f"{rng.uniform(20, 27):.2f}", "ms"])


def report(line, size):
    rng = random.Random(0)
    count = size * 100 // sum(len(line(rng)) + 1 for _ in range(100))
    half = "".join(f"{line(rng)}\n" for _ in range(count // 2))
    middle = "\nii  libigc2  2.11.7-1  amd64  compiler\n\n"
    return f"NEO 25.13 works and 25.18 hangs.\n\n{half}{middle}{half}\nKernel: 6.8.0-45-generic\n"


def seconds(text):
    start = time.perf_counter()
    subprocess.run([PROGRAM, "import"], input=text, capture_output=True, text=True, check=True)
    return time.perf_counter() - start


def main():
    slowest = 0.0
    print(f"start-up alone: {min(seconds('NEO 25.18 hangs.') for _ in range(3)):.1f} s")
    for line in (training, trace, words):
        half, whole = (min(seconds(report(line, size)) for _ in range(3)) for size in (SIZE // 2, SIZE))
        told = subprocess.run([PROGRAM, "import", "--facts"], input=report(line, SIZE), capture_output=True, text=True)
        found = json.loads(told.stdout) == FACTS
        print(f"{line.__name__}: {whole:.1f} s, and {half:.1f} s for half; facts {'found' if found else 'WRONG'}")
        slowest = max(slowest, whole if found else float("inf"))
    return slowest > REACH


if __name__ == "__main__":
    sys.exit(main())
