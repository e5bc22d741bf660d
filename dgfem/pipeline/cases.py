"""The whole run: case, mesh, problem, solution, result folder."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from dgfem.analysis.factor_plan import SPARSITY_PLOT, write_sparsity_plot
from dgfem.analysis.progress import Listener, Stages
from dgfem.analysis.result import CadFile, Result
from dgfem.errors import Key, SolveFailure
from dgfem.io.case.loading import load_case
from dgfem.io.case.model import Case
from dgfem.io.geometry.sources import saved_names, with_bonds
from dgfem.io.meshes.formats.gmsh_writing import write_gmsh
from dgfem.io.meshes.objects import SAVED_NAME, take_mesh_object
from dgfem.io.results import folder
from dgfem.io.results.matrix_market import write_system
from dgfem.io.results.tables import PATHS, write_paths
from dgfem.io.results.vtu import write_vtu
from dgfem.mesh.checking import check_mesh
from dgfem.pictures.launch import PICTURE, add_picture
from dgfem.pipeline.adaptation import solved
from dgfem.pipeline.planning import Job, prepare
from dgfem.pipeline.reuse import Reuse
from dgfem.post.grid import Grid
from dgfem.system.stiffness import Stiffness
from hybridsolve.facade.distributed import Communicator
from hybridsolve.facade.settings import Device

CaseInput = str | os.PathLike[str] | Mapping[str, Any]
CONVERGENCE = "convergence.png"


def run(case: CaseInput, *, out: str | os.PathLike[str] | None = None, device: Device = "auto") -> Result:
    """Solve a case, given as the path of a YAML file or as a mapping of the same keys.

    In a mapping, `mesh` or `mesh.file` may be a scikit-fem or meshio mesh.
    The result folder is written only if `out` names one. Raises `InputError` or `SolveFailure`.
    """
    return execute(case, None if out is None else Path(out), device)


def execute(
    given: CaseInput,
    out: Path | None,
    device: Device,
    overrides: Sequence[str] = (),
    listener: Listener | None = None,
    comm: Communicator | None = None,
) -> Result:
    stages = Stages(listener)
    given, mesh_object = take_mesh_object(given)
    case, source = load_case(given, overrides)
    inputs = [] if mesh_object else [source.folder / file for file in case.mesh.files]
    destination = folder.Destination(out, "run", inputs=inputs) if out else None
    saved: dict[Key, str] = {("mesh",): SAVED_NAME} if mesh_object else saved_names(case.mesh, source.folder)
    if destination:
        destination.check([*_file_names(case), *saved.values()])
    try:
        with source.placing_errors(), ExitStack() as helpers:
            job = prepare(case, source, device, stages, mesh_object, comm, helpers)
            job, system, resolved, result = _analyze(case, job, stages)
        warnings = [*job.problem.space.mesh.warnings, *job.sharing.warnings, *result.warnings]
        files = [CadFile(own.name, own.unit, len(own.volumes), own.size) for own in job.geometries.values()]
        result = replace(result, warnings=warnings, ranks=job.sharing.ranks, geometry=files or None)
        if destination:
            with destination.staging() as stage:
                with stages.timing("output"):
                    if case.output.fields:
                        with job.backend.capped(job.problem.model.solver.device_memory):
                            result = replace(result, warnings=result.warnings + _write_fields(stage, case, result))
                    if case.output.picture:
                        result = replace(result, warnings=result.warnings + add_picture(stage, case, result))
                    if result.accuracy:
                        from dgfem.io.results.convergence import plot_convergence  # Matplotlib is slow to import

                        plot_convergence(stage / CONVERGENCE, result.accuracy, case.problem)
                    if job.gauges.paths:
                        write_paths(stage, result.load_cases)
                    if system and case.output.matrix:
                        write_system(stage, system)
                    if system and case.output.portrait:
                        write_sparsity_plot(stage, system, resolved.solver.settings)
                    if mesh_object:
                        write_gmsh(stage / SAVED_NAME, check_mesh(mesh_object, mend=False))
                    for key, geometry in job.geometries.items():
                        (stage / saved[key]).write_bytes(geometry.msh)
                    folder.write_resolved(stage, with_bonds(resolved, job.geometries), source.folder, saved)
                timings = stages.timings()
                folder.write_results(stage, replace(result, timings=timings))
            return replace(result, timings=timings)
    except MemoryError:
        capped = ", or raise solver.device_memory" * (case.solver.device_memory != "auto")
        raise SolveFailure(
            f"the run ran out of memory; use an iterative solver, fewer cells or a lower degree{capped}"
        ) from None
    return replace(result, timings=stages.timings())


def _file_names(case: Case) -> list[str]:
    """Return the files that the run will write beside `results.json`."""
    output, loaded = case.output, case.problem not in ("vibration", "laplace_eigen")
    wanted = {
        folder.RESOLVED: True,
        **{_vtu_name(case, name): output.fields for name in case.load_cases or ["default"]},
        PATHS: bool(case.paths) and case.problem == "elasticity",
        PICTURE: output.picture,
        CONVERGENCE: bool(case.accuracy),
        SPARSITY_PLOT: output.portrait,
        **dict.fromkeys(("A.mtx", "b.mtx" if loaded else "M.mtx"), output.matrix),
    }
    return [name for name, is_wanted in wanted.items() if is_wanted]


def _vtu_name(case: Case, load_case: str) -> str:
    return (
        f"solution.{load_case}.vtu"
        if case.load_cases and case.problem in ("elasticity", "buckling")
        else "solution.vtu"
    )


def _write_fields(stage: Path, case: Case, result: Result) -> list[str]:
    """Return any warnings."""
    grids = {name: each.modes if case.is_eigenproblem else each.fields for name, each in result.load_cases.items()}
    files: dict[str, Grid] = {_vtu_name(case, name): grid for name, grid in grids.items() if grid}
    files |= {"solution.vtu": result.fields} if result.fields and not files else {}
    heat: list[Grid] = [result.heat.fields] if result.heat else []
    return [warning for name, own in files.items() for warning in write_vtu(stage / name, [own, *heat], case.output)]


def _analyze(case: Case, job: Job, stages: Stages) -> tuple[Job, Stiffness | None, Case, Result]:
    """Return what the result folder needs, so that all other memory is free while it is written."""
    job, answer = solved(job, stages, Reuse())
    with job.backend.capped(job.problem.model.solver.device_memory), stages.timing("output"):
        # Each step of an adaptation chooses its own solver.
        resolved = (
            case if case.accuracy else case.resolved(answer.settings, answer.pairs.eigen if answer.pairs else None)
        )
        system = answer.system if job.problem.model.requests.matrix else None
        return job, system, resolved, answer.result(job.gauges, stages)
