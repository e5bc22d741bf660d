"""Iterations of CG with `multilevel`, as the mesh and the penalty grow, and on hard bodies.

usage: python benchmarks/iterations.py [cpu | gpu]
"""

import sys
from pathlib import Path

from hard_cases import PARTS, families
from targets import Row
from timing import stage_text, timed_solve

from dgfem.pipeline.cases import execute

CASES = Path(__file__).parents[1] / "cases"
FACTORS = [f"penalty_factor={factor}" for factor in (1, 100, 10_000)]
CONTINUOUS = ["discretization.method=continuous"]
TARGETS = {"housing": 45, "frame": 30, "plate 50": 60}
ETAS = [f"penalty={eta}" for eta in (1_000, 100_000)]


def square(cell, count):
    return {
        "mesh": {"shape": "rectangle", "cells": [count, count], "cell": cell, "shuffle": True},
        "model": "plane_strain",
        "discretization": {"degree": 1},
        "materials": [{"E": 1, "nu": 0.3}],
        "supports": [{"boundary": "left", "displacement": [0, 0]}],
        "loads": [{"body_force": [0, -1]}],
    }


def report(name, case, penalties, *overrides):
    results = [
        execute(case, None, "cpu", [*overrides, "solver.method=cg", f"discretization.{penalty}"])
        for penalty in penalties
    ]
    counts = ", ".join(f"{p}: {result.solver.iterations}" for p, result in zip(penalties, results, strict=True))
    print(f"{name}, {results[0].cells:,} cells; {counts}")


def hard_bodies(device):
    """Return SIPG's iterations by name. They include those of any refinement."""
    counts = {}
    for name, make in (families() | PARTS).items():
        if name != "refined bracket":
            case, raw = make()
            _, solution, seconds = timed_solve(case, device, ["solver.preconditioner=multilevel"], raw=raw)
            continuous = (
                timed_solve(case, device, [*CONTINUOUS, "solver.method=cg"], raw=raw)[1].iterations
                if "nu" not in name
                else ""
            )
            print(
                f"| {name} | {solution.x.size:,} | {solution.iterations} | {continuous} | {stage_text(seconds)} |",
                flush=True,
            )
            counts[name] = solution.iterations
    return counts


def target_rows():
    counts = hard_bodies("cpu")
    for name, target in TARGETS.items():
        yield Row.limit(f"Iterations, SIPG, {name}", counts.pop(name), target, "")
    rubber = [counts.pop(name) for name in list(counts) if name.startswith("nu")]
    yield Row.limit("Iterations, the most at any nu to 0.49999", max(rubber), 120, "")
    yield Row.limit("Iterations, the most on the other hard bodies", max(counts.values()), 100, "")


if __name__ == "__main__":
    hard_bodies(sys.argv[1] if sys.argv[1:] else "cpu")
    for cell in ("quad", "triangle"):
        for count in (32, 128, 512):
            report(f"square of {cell}s", square(cell, count), FACTORS)
    for cells in ([48, 24], [350, 160]):
        report("inclusion", CASES / "inclusion.yaml", FACTORS + ETAS, f"mesh.cells={cells}")
    report("le10_clamped", CASES / "le10_clamped.yaml", FACTORS[:1])
