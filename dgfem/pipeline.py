"""The whole run: case, mesh, problem, solution, result folder."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dgfem.analysis.progress import Listener, Stages
from dgfem.analysis.result import Result
from dgfem.analysis.sizing import Size, backend_for
from dgfem.analysis.static import solve_system, solver_settings, summarize
from dgfem.assembly.problem import Problem
from dgfem.case.loading import Source, load_case
from dgfem.case.model import Case
from dgfem.errors import InputError, SolveFailure
from dgfem.fields.probes import Location, locate_probes
from dgfem.mesh.building import build_mesh
from dgfem.mesh.cell_types import CellType
from dgfem.results import folder
from dgfem.results.matrix_market import write_system
from dgfem.results.vtu import write_vtu
from hybridsolve.backend.base import Backend
from hybridsolve.errors import SettingsError
from hybridsolve.settings import Device

CaseInput = str | os.PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Plan:
    """A case that has passed every check short of assembly."""

    problem: Problem
    probes: dict[str, Location]
    size: Size
    backend: Backend


def run(case: CaseInput, *, out: str | os.PathLike[str] | None = None, device: Device = "auto") -> Result:
    """Solve a case, given as the path of a YAML file or as a mapping of the same keys.

    The result folder is written only if `out` names one. Raises `InputError` or `SolveFailure`.
    """
    return execute(case, None if out is None else Path(out), device)


def execute(
    given: CaseInput, out: Path | None, device: Device, overrides: Sequence[str] = (), listener: Listener | None = None
) -> Result:
    stages = Stages(listener)
    case, source = load_case(given, overrides)
    if out:
        folder.check_writable(out)
    try:
        with source.placing_errors():
            plan = prepare(case, source, device, stages)
            system, solution = solve_system(plan.problem, plan.backend, stages)
            with stages.timing("output"):
                result = summarize(system, solution, plan.probes, stages)
        if out:
            with folder.staging(out) as stage:
                with stages.timing("output"):
                    if case.output.fields:
                        write_vtu(stage / "solution.vtu", result.load_cases["default"].fields)
                    if case.output.matrix:
                        write_system(stage, system)
                    folder.write_resolved(stage, case, source.folder, solution.settings)
                result = replace(result, timings=stages.timings())
                folder.write_results(stage, result)
            return result
    except MemoryError:
        raise SolveFailure(
            "the run ran out of memory; use an iterative solver, fewer cells or a lower degree"
        ) from None
    return replace(result, timings=stages.timings())


def prepare(case: Case, source: Source, device: Device, stages: Stages) -> Plan:
    solver_settings(case)
    chosen: list[tuple[Size, Backend]] = []

    def choose(counts: dict[CellType, int]) -> None:
        size = Size.of(counts, case.discretization)
        chosen.append((size, backend_for(size, device)))

    try:
        with stages.timing("mesh"):
            mesh = build_mesh(case.mesh, source.folder, case.discretization.degree, choose)
    except SettingsError as error:
        raise InputError(str(error)) from None
    with stages.timing("assemble"):
        return Plan(Problem.of(case, mesh), locate_probes(mesh, case.probes), *chosen[0])
