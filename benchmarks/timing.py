"""What the benchmarks share: timing dgfem's assembly, setup and solve."""

from pathlib import Path

from dgfem.analysis.progress import Stages
from dgfem.analysis.static import solve_system
from dgfem.io.case.conversion import model_of
from dgfem.io.case.loading import load_case
from dgfem.io.meshes.building import build_mesh
from dgfem.system.problem import Problem
from hybridsolve.backend.choice import choose_backend

REPEATS = 3


def median_run(runs, seconds):
    return sorted(runs, key=seconds)[len(runs) // 2]


def timed_solve(given, device, overrides=(), repeats=1, raw=None):
    """Return the last system and solution, and the stage times of the run whose total is the median.

    The mesh is built once. `assemble` starts from it on the host, and includes binding the case to it.
    """
    case, backend, meshing = load_case(given, overrides)[0], choose_backend(device), Stages()
    with meshing.timing("mesh"):
        mesh = build_mesh(case.mesh, Path(), case.discretization.degree, given=raw)
    runs = []
    for _ in range(repeats):
        stages, system, solutions = Stages(), None, None
        with stages.timing("assemble"):
            problem = Problem.of(model_of(case), mesh)
        system, solutions = solve_system(problem, backend, stages)
        runs.append({stage: stages.seconds[stage] for stage in ("assemble", "setup", "solve")})
    seconds = median_run(runs, lambda run: sum(run.values()))
    return system, solutions["default"], seconds | {"total": sum(seconds.values()), "mesh": meshing.seconds["mesh"]}


def stage_text(seconds):
    return " + ".join(f"{seconds[stage]:.3f}" for stage in ("assemble", "setup", "solve"))
