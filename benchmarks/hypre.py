"""Setup and solve on the GPU beside hypre's BoomerAMG with its quickest options, on continuous elements.

usage: HYPRE_LIBRARY=/path/libHYPRE.so python benchmarks/hypre.py [bracket] ["refined bracket"] [housing] [cube]
peers/hypre_peer.py says how to build that library. Its tolerance is the loosest that gives dgfem's true error.
"""

import sys

import cupy
from gpu_timing import gpu_name
from hard_cases import PARTS
from targets import Row
from timing import REPEATS, median_run, timed_solve

CUBE = {
    "mesh": {"shape": "box", "cells": [100, 100, 100], "cell": "hexahedron"},
    "discretization": {"degree": 1},
    "materials": [{"E": 1, "nu": 0.3}],
    "supports": [{"boundary": "left", "displacement": [0, 0, 0]}],
    "loads": [{"body_force": [0, 0, -1]}],
}
TARGETS = {"bracket": 5, "refined bracket": 5, "housing": 5, "cube": 2}
CONTINUOUS = ["discretization.method=continuous"]
TOLERANCES = [10 ** (-half / 2) for half in range(13, 21)]
FLOOR_SLACK = 2
"""Where rounding keeps hypre from dgfem's error, it need only come this near to its own least."""


def compare(name):
    """Return our seconds and the peer's."""
    from peers import hypre_peer

    case = CUBE if name == "cube" else PARTS[name]()[0]
    exact = timed_solve(case, "gpu", [*CONTINUOUS, "solver.method=cg", "solver.rtol=1e-13"])[1].x
    system, solution, ours = timed_solve(case, "gpu", CONTINUOUS, REPEATS)

    def error(x):
        return float(cupy.linalg.norm(x - exact) / cupy.linalg.norm(exact))

    def seconds(run):
        return run[1]["setup"] + run[1]["solve"]

    peer, load = hypre_peer.System(system.matrix.to_scipy().tocsr(), 3), system.loads["default"]
    peer.solve(load, hypre_peer.OPTIONS["preset"], max_iterations=2)  # loads its kernels
    trials = {label: peer.solve(load, options) for label, options in hypre_peer.OPTIONS.items()}
    label = min(trials, key=lambda own: (trials[own][1]["residual"] > 1e-8, seconds(trials[own])))
    options = hypre_peer.OPTIONS[label]
    errors = {own: error(peer.solve(load, options, own)[0]) for own in TOLERANCES}
    rtol = next(own for own in TOLERANCES if errors[own] <= max(error(solution.x), FLOOR_SLACK * min(errors.values())))
    run = median_run([peer.solve(load, options, rtol) for _ in range(REPEATS)], seconds)
    total, theirs = ours["setup"] + ours["solve"], run[1]
    print(f"{name}: {system.matrix.shape[0]:,} unknowns; {seconds(run) / total:.1f}x")
    print(f"  dgfem  {ours['setup']:.3f} + {ours['solve']:.3f} s, {solution.iterations} iterations", end="")
    print(f", error {error(solution.x):.0e}; assembling took {ours['assemble']:.3f} s")
    print(f"  hypre  {theirs['setup']:.3f} + {theirs['solve']:.3f} s, {theirs['iterations']} iterations", end="")
    print(f", error {error(run[0]):.0e}; '{label}', rtol {rtol:.0e}", flush=True)
    return total, seconds(run)


def target_rows():
    for name, target in TARGETS.items():
        ours, theirs = compare(name)
        yield Row.speed_up(f"GPU, setup and solve, continuous, {name}", ours, "hypre", theirs, target)


if __name__ == "__main__":
    print(gpu_name())
    for problem in sys.argv[1:] or TARGETS:
        compare(problem)
