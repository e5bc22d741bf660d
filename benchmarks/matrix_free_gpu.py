"""SIPG of degree 2 on real parts on the GPU: an iteration, the memory, the kernels' shares of the limits, and modes.

usage: python benchmarks/matrix_free_gpu.py
Needs the `gpu` extra, 70 GB on the GPU, and Gmsh on the first call.
"""

import time

import cupy
import numpy as np
from gpu_timing import copy_bandwidth, gpu_name, seconds_of, with_peak
from hard_cases import PARTS, part
from limits_gpu import growth_per_iteration
from targets import Row
from timing import REPEATS, stage_text, timed_solve

import dgfem
from hybridsolve.preconditioners.smoothers import MatrixFreeGaussSeidel

EVALUATION, POINTWISE = 2 * 10 * 12, 450
"""Operations at a point of a straight tetrahedron: to or from the nodes of one cell, and for the flux on a facet."""
SWEEP_OPERATIONS = 24 * (2 * EVALUATION + POINTWISE) + 2 * 30**2
PRODUCT_OPERATIONS = 24 * (3 * EVALUATION + POINTWISE + 100) + 4 * (2 * EVALUATION + 150)
PEAKS = {np.float32: 67e12, np.float64: 34e12}
"""Of an H100 or H200, without their matrix units."""


def print_shares(system):
    """Bytes count each array once."""
    matrix, continuous = system.matrix, system.hierarchy.levels[0][0].matrix
    smoother, (x, b) = MatrixFreeGaussSeidel(matrix, True, 1, True), cupy.random.rand(2, matrix.shape[0])
    cells, bandwidth, size = matrix.cells.rows, copy_bandwidth(continuous.data), continuous.shape[0]
    rounded, numbers = continuous.in_single(), 10 + 4 * 5
    kernels = {
        "sweep": (lambda: smoother.finish(b, x), cells * (4 * (900 + numbers) + 72) + 3 * x.nbytes, np.float32),
        "product": (lambda: matrix.apply(x, b), cells * (8 * numbers + 72) + 2 * x.nbytes, np.float64),
    }
    for (name, (work, moved, precision)), operations in zip(
        kernels.items(), (SWEEP_OPERATIONS, PRODUCT_OPERATIONS), strict=True
    ):
        seconds = seconds_of(work, 5)
        shares = moved / seconds / bandwidth, cells * operations / seconds / PEAKS[precision]
        print(f"  {name}: {seconds * 1e3:.2f} ms, {shares[0]:.0%} of a copy's bandwidth, {shares[1]:.0%} of the peak")
    for own in (rounded, continuous):
        seconds = seconds_of(lambda own=own: own.apply(x[:size], b[:size]), 10)
        share = (sum(array.nbytes for array in own.arrays) + 16 * size) / seconds / bandwidth
        print(f"  continuous level, {own.data.dtype}: {seconds * 1e3:.2f} ms, {share:.0%} of a copy's bandwidth")


def solved(refine, repeats):
    (system, solution, seconds), peak = with_peak(
        lambda: timed_solve(part("bracket", 2.6, refine)[0], "gpu", (), repeats)
    )
    energy = float((system.loads["default"] * solution.x).sum()) / 2
    print(f"{solution.x.size:,} unknowns: {stage_text(seconds)} s, and {seconds['mesh']:.1f} s for the mesh", end="; ")
    print(f"{solution.iterations} iterations, {solution.reason}, energy {energy:.6g}, {peak / 1e9:.1f} GB", flush=True)
    return system, seconds, peak


def modes_seconds():
    case = PARTS["housing"]()[0] | {"problem": "vibration", "loads": [], "eigen": {"count": 20}}
    case["materials"][0]["density"] = 7.85e-9
    runs = [dgfem.run(case, device="gpu").timings for _ in range(1 + REPEATS)][1:]
    return np.median([run["setup"] + run["solve"] for run in runs])


def target_rows():
    timed_solve(PARTS["bracket"]()[0], "gpu")  # loads the kernels
    system, _, peak = solved(1, 1)
    print_shares(system)
    backend, problem, work = system.backend, system.problem, f"SIPG bracket of {system.matrix.shape[0]:,} unknowns"
    del system
    seconds = np.median([growth_per_iteration(backend, problem, time.perf_counter) for _ in range(REPEATS)])
    yield Row.limit(f"GPU, one iteration, {work}", seconds * 1e3, 15, " ms")
    yield Row.limit("Its memory", peak / 1e9, 9, " GB")
    yield Row.limit("GPU, setup and solve, twenty SIPG modes of the housing", modes_seconds(), 1.5, " s")
    system, seconds, peak = solved(2, 1)
    work = f"GPU, setup and solve, SIPG bracket of {system.matrix.shape[0]:,} unknowns"
    yield Row.limit(work, seconds["setup"] + seconds["solve"], 10, " s", f"{peak / 1e9:.0f} GB")


if __name__ == "__main__":
    print(gpu_name())
    for row in target_rows():
        print(row, flush=True)
