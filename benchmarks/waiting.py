"""What a user waits for: whole commands on the CPU, from their start to their files.

usage: python benchmarks/waiting.py
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from problems import INCLUSION
from targets import Row
from timing import REPEATS

GROWN_CELLS = ("[350, 160]", "[1108, 506]")
"""The second mesh has ten times the unknowns of the first."""


def once(*arguments, **variables):
    """Return the seconds, and the peak MiB."""
    start, command = time.perf_counter(), [sys.executable, "-m", "dgfem", *map(str, arguments)]
    process = subprocess.Popen(
        command, env=os.environ | variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def warm(*arguments):
    once(*arguments)
    return [statistics.median(column) for column in zip(*(once(*arguments) for _ in range(REPEATS)), strict=True)]


def first_run_seconds(*arguments):
    """Return how much longer a run takes with empty kernel caches than with the caches that it leaves."""
    extra = []
    for _ in range(REPEATS):
        with tempfile.TemporaryDirectory() as folder:
            caches = dict.fromkeys(("NUMBA_CACHE_DIR", "CUPY_CACHE_DIR", "CUDA_CACHE_PATH"), folder)
            extra.append(once(*arguments, **caches)[0] - once(*arguments, **caches)[0])
    return statistics.median(extra)


def target_rows():
    with tempfile.TemporaryDirectory() as folder:
        run = "run", INCLUSION, "--device", "cpu", "--out", Path(folder) / "out"
        yield Row.limit("`dgfem --help`", warm("--help")[0], 0.3, " s")
        yield Row.limit("`dgfem run cases/inclusion.yaml`", warm(*run)[0], 2, " s")
        yield Row.limit("CPU, a first run's compiling", first_run_seconds(*run), 15, " s")
        small, large = (warm(*run, "--set", f"mesh.cells={cells}") for cells in GROWN_CELLS)
        for what, unit, before, after in zip(("time", "memory"), ("s", "MiB"), small, large, strict=True):
            growth = f"{before:,.{unit == 's':d}f} to {after:,.{unit == 's':d}f} {unit}"
            yield Row.limit(f"CPU, {what} of ten times 499,200 unknowns", after / before, 12, "x", growth)


if __name__ == "__main__":
    print(*target_rows(), sep="\n")
