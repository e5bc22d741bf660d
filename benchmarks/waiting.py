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

REPEATS = 3
INCLUSION = Path(__file__).parents[1] / "cases" / "inclusion.yaml"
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


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        run = "run", INCLUSION, "--device", "cpu", "--out", Path(folder) / "out"
        print(f"--help: {warm('--help')[0]:.2f} s")
        print(f"the small inclusion: {(seconds := warm(*run)[0]):.2f} s")
        print(f"with empty caches: {once(*run, NUMBA_CACHE_DIR=folder)[0] - seconds:.1f} s more")
        small, large = (warm(*run, "--set", f"mesh.cells={cells}") for cells in GROWN_CELLS)
        for unit, before, after in zip(("s", "MiB"), small, large, strict=True):
            print(f"ten times the unknowns: {before:.1f} to {after:.1f} {unit}, {after / before:.1f} times")
