"""Whole commands on a real part, on two threads, beside CalculiX on the same mesh.

usage: python benchmarks/calculix.py
Needs the `bench` and `test` extras, and `ccx` on the path.
"""

import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from commands import TWO_THREADS, bracket_case, dgfem, medians, mesh_of, process, run
from targets import Row

DECK_WRITER = Path(__file__).parent / "peers" / "calculix_deck.py"
COARSE = {"MeshSizeFromCurvature": 11, "MeshSizeExtendFromBoundary": 0}
CASES = [
    (2.6, {}, "continuous", 12),
    (7, {}, "continuous", 3),
    (7, {}, "sipg", 1.5),
    (10, COARSE, "continuous", 1 / 1.5),
]
"""The mesh's size and options, our method, and the target."""


def compare(case, folder):
    process([sys.executable, DECK_WRITER, case["mesh"]["file"], folder / "job"])
    ours, theirs = medians(
        partial(run, case, folder, "cpu", **TWO_THREADS), partial(process, ["ccx", "job"], folder, **TWO_THREADS)
    )
    sag = np.linalg.norm(np.loadtxt(folder / "job.dat", skiprows=3)[:, 1:], axis=1).max()
    miss = ours.results["load_cases"]["default"]["max_displacement"] / sag - 1
    print(f"dgfem {ours}\n  ccx {theirs}; the largest displacements differ by {miss:.0e}", flush=True)
    return ours, theirs


def deck_rows(folder):
    """Both programs read the same deck, and write the same two files."""
    process([sys.executable, DECK_WRITER, mesh_of("bracket", 2.6), folder / "job"])
    shutil.copy(folder / "job.inp", folder / "ours.inp")
    stand_in, whole, theirs = medians(
        partial(process, [Path(sys.executable).with_name("dgfem-ccx"), "ours"], folder, **TWO_THREADS),
        partial(dgfem, "run", folder / "ours.inp", "--device", "cpu", **TWO_THREADS),
        partial(process, ["ccx", "job"], folder, **TWO_THREADS),
    )
    ours, expected = (np.loadtxt(folder / f"{job}.dat", skiprows=3)[:, 1:] for job in ("ours", "job"))
    miss = np.abs(ours - expected).max() / np.abs(expected).max()
    print(
        f"dgfem-ccx {stand_in}\n  dgfem run {whole}\n  ccx {theirs}; the displacements differ by {miss:.0e}", flush=True
    )
    for command, timed in (("dgfem-ccx", stand_in), ("dgfem run", whole)):
        yield Row.speed_up(f"`{command}`, CPU, the deck of that bracket", timed.seconds, "CalculiX", theirs.seconds, 10)


def target_rows():
    for size, options, method, target in CASES:
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs = compare(bracket_case(size, method, **options), Path(folder))
        work = f"Command, CPU, bracket of {ours.results['cells']:,} cells, {method.replace('sipg', 'SIPG')}"
        yield Row.speed_up(work, ours.seconds, "CalculiX", theirs.seconds, round(target, 2))
        if size == CASES[0][0]:
            with tempfile.TemporaryDirectory() as folder:
                yield from deck_rows(Path(folder))


if __name__ == "__main__":
    print(*target_rows(), sep="\n")
