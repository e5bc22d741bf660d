"""The whole run: case, mesh, problem, solution, result folder."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dgfem.analysis.modal import check_count, solve_modes, summarize_modes
from dgfem.analysis.progress import Listener, Stages
from dgfem.analysis.result import Result
from dgfem.analysis.sizing import Size, backend_for
from dgfem.analysis.static import solve_system, summarize
from dgfem.assembly.problem import Body, Problem
from dgfem.assembly.stiffness import Stiffness
from dgfem.case.loading import Source, load_case
from dgfem.case.model import Case
from dgfem.case.solvers import EigenChoice, SolverChoice
from dgfem.errors import InputError, SolveFailure
from dgfem.fields.probes import Location, locate_probes
from dgfem.mesh.building import build_mesh
from dgfem.mesh.cell_types import CellType
from dgfem.mesh.checking import check_mesh
from dgfem.mesh.formats.gmsh_writing import write_gmsh
from dgfem.mesh.mesh import RawMesh
from dgfem.mesh.objects import SAVED_NAME, take_mesh_object
from dgfem.results import folder
from dgfem.results.matrix_market import write_system
from dgfem.results.vtu import write_vtu
from hybridsolve.backend.base import Backend
from hybridsolve.eigensolver import check_eigen_settings
from hybridsolve.errors import SettingsError
from hybridsolve.inverses import check_settings
from hybridsolve.settings import Device

CaseInput = str | os.PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Plan:
    """A case that has passed every check short of assembly."""

    problem: Body
    probes: dict[str, Location]
    size: Size
    backend: Backend


def run(case: CaseInput, *, out: str | os.PathLike[str] | None = None, device: Device = "auto") -> Result:
    """Solve a case, given as the path of a YAML file or as a mapping of the same keys.

    In a mapping, `mesh` or `mesh.file` may be a scikit-fem or meshio mesh.
    The result folder is written only if `out` names one. Raises `InputError` or `SolveFailure`.
    """
    return execute(case, None if out is None else Path(out), device)


def execute(
    given: CaseInput, out: Path | None, device: Device, overrides: Sequence[str] = (), listener: Listener | None = None
) -> Result:
    stages = Stages(listener)
    given, mesh_object = take_mesh_object(given)
    case, source = load_case(given, overrides)
    if out:
        folder.check_writable(out)
    try:
        with source.placing_errors():
            plan = prepare(case, source, device, stages, mesh_object)
            with plan.backend.capped(case.solver.settings.device_memory):
                system, resolved, result = _analyze(plan, stages)
        result = replace(result, warnings=plan.problem.space.mesh.warnings + result.warnings)
        if out:
            with folder.staging(out) as stage:
                with stages.timing("output"):
                    if case.output.fields:
                        write_vtu(stage / "solution.vtu", result.fields or result.load_cases["default"].fields)
                    if case.output.matrix:
                        write_system(stage, system)
                    if mesh_object:
                        write_gmsh(stage / SAVED_NAME, check_mesh(mesh_object))
                    folder.write_resolved(stage, resolved, out if mesh_object else source.folder)
                timings = stages.timings()
                folder.write_results(stage, replace(result, timings=timings))
            return replace(result, timings=timings)
    except MemoryError:
        capped = ", or raise solver.device_memory" * (case.solver.device_memory != "auto")
        raise SolveFailure(
            f"the run ran out of memory; use an iterative solver, fewer cells or a lower degree{capped}"
        ) from None
    return replace(result, timings=stages.timings())


def prepare(case: Case, source: Source, device: Device, stages: Stages, mesh_object: RawMesh | None = None) -> Plan:
    _check_solver(case)
    chosen: list[tuple[Size, Backend]] = []

    def choose(counts: dict[CellType, int]) -> None:
        size = Size.of(counts, case)
        chosen.append((size, backend_for(size, device, case.solver.settings.device_memory)))

    try:
        with stages.timing("mesh"):
            mesh = build_mesh(case.mesh, source.folder, case.discretization.degree, choose, mesh_object)
    except SettingsError as error:
        raise InputError(str(error)) from None
    with stages.timing("assemble"):
        problem = (Body if case.is_eigenproblem else Problem).of(case, mesh)
        if case.is_eigenproblem:
            check_count(problem)
        return Plan(problem, locate_probes(mesh, case.probes), *chosen[0])


def _check_solver(case: Case) -> None:
    settings, symmetric = case.solver.settings, case.discretization.method not in ("nipg", "iipg")
    try:
        if case.is_eigenproblem:
            check_eigen_settings(case.eigen.settings, settings)
        check_settings(settings, symmetric, has_coarse_spaces=True, has_coordinates=True)
    except SettingsError as error:
        raise InputError(str(error), ("solver", "method")) from None


def _analyze(plan: Plan, stages: Stages) -> tuple[Stiffness, Case, Result]:
    """Return the matrices, the case with what `auto` chose, and the result."""
    case = plan.problem.case
    if isinstance(plan.problem, Problem):
        system, solution = solve_system(plan.problem, plan.backend, stages)
        with stages.timing("output"):
            resolved = case.model_copy(update={"solver": SolverChoice.of(solution.settings)})
            return system, resolved, summarize(system, solution, plan.probes, stages)
    matrices, pairs = solve_modes(plan.problem, plan.backend, stages)
    with stages.timing("output"):
        choices = {"solver": SolverChoice.of(pairs.settings), "eigen": EigenChoice(**vars(pairs.eigen))}
        return matrices, case.model_copy(update=choices), summarize_modes(matrices, pairs, plan.probes, stages)
