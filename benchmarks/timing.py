"""What the benchmarks share: timing dgfem's assembly, setup and solve."""

import statistics
from pathlib import Path

from dgfem.analysis.progress import Stages
from dgfem.analysis.static import solve_system
from dgfem.assembly.problem import Problem
from dgfem.case.loading import load_case
from dgfem.mesh.building import build_mesh
from hybridsolve.backend.choice import choose_backend


def timed_solve(given, device, overrides=(), repeats=1):
    """Return the last system and solution, and the stage times of the run whose total is the median.

    The mesh is built once. `assemble` starts from it on the host, and includes binding the case to it.
    """
    case, backend, meshing = load_case(given, overrides)[0], choose_backend(device), Stages()
    with meshing.timing("mesh"):
        mesh = build_mesh(case.mesh, Path(), case.discretization.degree)
    runs = []
    for _ in range(repeats):
        stages, system, solutions = Stages(), None, None
        with stages.timing("assemble"):
            problem = Problem.of(case, mesh)
        system, solutions = solve_system(problem, backend, stages)
        runs.append({stage: stages.seconds[stage] for stage in ("assemble", "setup", "solve")})
    median = statistics.median_high(sum(run.values()) for run in runs)
    seconds = next(run for run in runs if sum(run.values()) == median)
    return system, solutions["default"], seconds | {"total": median, "mesh": meshing.seconds["mesh"]}


def stage_text(seconds):
    return " + ".join(f"{seconds[stage]:.3f}" for stage in ("assemble", "setup", "solve"))
