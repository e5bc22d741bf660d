"""dgfem on the GPU beside cuDSS and CuPy's CG, on the same matrices.

usage: python benchmarks/gpu.py [small] [large] [inclusion]
Needs the `gpu` extra and nvidia-cudss-cu13==0.7.1.6.
"""

import sys
import time
from pathlib import Path

import cupy
import cupyx.scipy.sparse
import cupyx.scipy.sparse.linalg
from peers.cudss_peer import Cholesky
from timing import stage_text, timed_solve

REPEATS = 3
INCLUSION = Path(__file__).parents[1] / "cases" / "inclusion.yaml"


def annulus(cells):
    return {
        "mesh": {"shape": "annulus", "radii": [5, 200], "cells": cells},
        "model": "plane_strain",
        "discretization": {"degree": 1, "penalty": 1000},
        "materials": [{"E": 1, "nu": 0.25}],
        "supports": [{"boundary": "inner", "displacement": [0, 0]}],
        "loads": [{"body_force": [0, -1]}],
    }


PROBLEMS = {
    "small": (annulus([390, 160]), []),
    "large": (annulus([1560, 640]), []),
    "inclusion": (INCLUSION, ["mesh.cells=[350, 160]", "discretization.penalty=1000"]),
}


def cudss(matrix, load):
    """Return the answer and the phase times of the fastest run."""
    runs = []
    for _ in range(REPEATS):
        factor = Cholesky(matrix)
        runs.append((factor.solve(load), factor.seconds))
        factor.close()
    return min(runs, key=lambda run: sum(run[1].values()))


def jacobi_cg(matrix, load):
    matrix = cupyx.scipy.sparse.csr_matrix(matrix)
    jacobi, steps = cupyx.scipy.sparse.diags(1 / matrix.diagonal(), format="csr"), []
    cupyx.scipy.sparse.linalg.cg(matrix, load, M=jacobi, maxiter=3)
    start = time.perf_counter()
    x, _ = cupyx.scipy.sparse.linalg.cg(matrix, load, rtol=1e-8, M=jacobi, callback=lambda x: steps.append(1))
    cupy.cuda.Device().synchronize()
    return x, time.perf_counter() - start, len(steps)


def compare(name):
    case, overrides = PROBLEMS[name]
    timed_solve(case, "gpu", overrides)
    system, solution, ours = timed_solve(case, "gpu", overrides, REPEATS)
    matrix = system.matrix.to_scipy().tocsr()  # whole blocks, stored zeros included, which suits cuDSS
    exact, phases = cudss(matrix, system.loads["default"])

    def distance(x):
        return f"differs from cuDSS by {float(abs(x - exact).max() / abs(exact).max()):.0e}"

    print(f"{name}: {matrix.shape[0]:,} unknowns")
    print(f"  dgfem  {ours['total']:.3f} s = {stage_text(ours)}; {solution.iterations} iterations, {solution.reason}")
    print(f"         {distance(solution.x)}; the mesh took {ours['mesh']:.2f} s")
    total = sum(phases.values())
    print(f"  cuDSS  {total:.3f} s = {' + '.join(f'{s:.3f}' for s in phases.values())}; {total / ours['total']:.1f}x")
    if name == "inclusion":
        x, seconds, steps = jacobi_cg(matrix, system.loads["default"])
        print(f"  CuPy Jacobi CG  {seconds:.3f} s, {steps:,} iterations; {seconds / ours['total']:.1f}x; {distance(x)}")


if __name__ == "__main__":
    print(cupy.cuda.runtime.getDeviceProperties(0)["name"].decode())
    for problem in sys.argv[1:] or PROBLEMS:
        compare(problem)
