"""`cholesky` on the GPU beside cuDSS: ordering, factorisation and one solve, with the matrix on the device.

usage: python benchmarks/direct_gpu.py [annulus] [membrane] [solid]
Needs the `gpu` extra and nvidia-cudss-cu13==0.7.1.6.
"""

import sys
import time
from dataclasses import replace

import cupy
import numpy as np
from gpu_timing import cudss, gpu_name
from problems import SMALL, annulus
from timing import REPEATS, median_run, timed_solve

from dgfem.system.structure import block_coordinates
from hybridsolve import Settings, gallery
from hybridsolve.auto.linear import AutoSolver
from hybridsolve.backend.choice import choose_backend
from hybridsolve.direct.multifrontal.analysis import analyze
from hybridsolve.matrices.block import BlockMatrix
from hybridsolve.solving.structure import Structure

SOLID = {
    "mesh": {"shape": "box", "cells": [19, 19, 19]},
    "discretization": {"degree": 1},
    "materials": [{"E": 1, "nu": 0.3}],
    "supports": [{"boundary": "left", "displacement": [0, 0, 0]}],
    "loads": [{"body_force": [0, 0, -1]}],
}


def system_of(name):
    """Return the matrix, a load and the blocks' coordinates."""
    if name == "membrane":
        matrix = BlockMatrix.from_scipy(choose_backend("gpu"), gallery.membrane(1200)[0])
        return matrix, cupy.ones(matrix.shape[0]), np.indices((1200, 1201)).reshape(2, -1).T
    system = timed_solve(annulus(SMALL) if name == "annulus" else SOLID, "gpu")[0]
    return system.matrix, system.loads["default"], block_coordinates(system.problem.space)


def ours(given, load, points):
    """The factorisation includes its checks, and the solve its residual and any refinement."""
    matrix = BlockMatrix(replace(given.pattern), given.data)  # a new pattern has no analysis yet
    structure, laps = Structure(symmetric=True, coordinates=None if points is None else lambda: points), []

    def lap(result=None):
        matrix.backend.synchronize()
        laps.append(time.perf_counter())
        return result

    lap()
    analysis = analyze(matrix.pattern, matrix.block[0], "auto", structure.coordinates)
    lap((analysis.schedule, analysis.plan(1)))
    solver = lap(AutoSolver(matrix, Settings(method="cholesky"), structure))
    return lap(solver.solve(load)), np.diff(laps)


def compare(name):
    matrix, load, points = system_of(name)
    runs = {
        label: median_run([ours(matrix, load, given) for _ in range(1 + REPEATS)][1:], lambda run: run[1].sum())
        for label, given in (("dgfem", points), ("no coordinates", None))
    }
    exact, phases = cudss(matrix, load)
    total = sum(phases.values())
    print(f"{name}: {matrix.shape[0]:,} unknowns; analyse + factor + solve")
    print(f"  {'cuDSS':15}{total:.3f} s = {' + '.join(f'{s:.3f}' for s in phases.values())}")
    for label, (solution, seconds) in runs.items():
        distance = float(abs(solution.x - exact).max() / abs(exact).max())
        print(f"  {label:15}{seconds.sum():.3f} s = {' + '.join(f'{s:.3f}' for s in seconds)}", end="")
        print(f"; {total / seconds.sum():.2f}x; differs by {distance:.0e}\n    {solution.plan}", flush=True)


if __name__ == "__main__":
    print(gpu_name())
    for problem in sys.argv[1:] or ("annulus", "membrane", "solid"):
        compare(problem)
