"""The static analysis: assemble, solve, and derive what the user asked for."""

import numpy as np

from dgfem.analysis.progress import Stages
from dgfem.analysis.result import LoadCase, Result, SolverReport
from dgfem.assembly.hierarchy import structure_of
from dgfem.assembly.problem import Problem
from dgfem.assembly.system import System
from dgfem.case.model import Case
from dgfem.errors import InputError, SolveFailure, point_text
from dgfem.fields.displacement import Displacement
from dgfem.fields.integrals import error_norms, strain_energy
from dgfem.fields.nodal import nodal_fields
from dgfem.fields.probes import Location, read_probe
from dgfem.mesh.cell_types import Array
from hybridsolve.backend.base import Backend
from hybridsolve.errors import SettingsError, SolveError, Stop
from hybridsolve.settings import Settings
from hybridsolve.solver import Solution, Solver, check_settings

NOTABLE_ROUNDING = 1e-4


def solver_settings(case: Case) -> Settings:
    """Return the case's solver settings, or raise if they cannot work with its method."""
    choice = case.solver.model_dump()
    if choice["max_iterations"] == "auto":
        del choice["max_iterations"]
    settings = Settings(**choice)
    try:
        check_settings(settings, case.discretization.method not in ("nipg", "iipg"), has_coarse_spaces=True)
    except SettingsError as error:
        raise InputError(str(error), ("solver", "method")) from None
    return settings


def solve_system(problem: Problem, backend: Backend, stages: Stages) -> tuple[System, Solution]:
    with stages.timing("assemble"):
        system = System(backend, problem)
        backend.synchronize()
    try:
        with stages.timing("setup"):
            solver = Solver(system.matrix, solver_settings(problem.case), structure_of(system))
            system.cell_blocks = None
            backend.synchronize()
        with stages.timing("solve"):
            return system, solver.solve(
                system.load,
                system.start(),
                lambda iteration, residual: stages.tell("solve", f"iteration {iteration}, residual {residual:.1e}"),
            )
    except SolveError as error:
        raise SolveFailure(f"{error}; {_remedy(error.reason, problem.case)}") from error


def summarize(system: System, solution: Solution, probes: dict[str, Location], stages: Stages) -> Result:
    problem, settings = system.problem, solution.settings
    return Result(
        problem=problem.case.problem,
        device=system.backend.name,
        cells=len(problem.space.mesh.cells),
        unknowns=problem.unknowns,
        solver=SolverReport(
            settings.method, settings.preconditioner, solution.iterations, solution.residual, str(solution.reason)
        ),
        timings=stages.timings(),
        load_cases={"default": _load_case(system, system.displacement(solution.x), probes)},
        warnings=_warnings(problem, solution),
    )


def _load_case(system: System, unknowns: Array, probes: dict[str, Location]) -> LoadCase:
    problem, case = system.problem, system.problem.case
    field = Displacement(problem.space, problem.materials, problem.space.by_cell(unknowns))
    reactions = {name: np.zeros(problem.space.mesh.dimension) for name in problem.supports.names}
    for support, force in system.support_forces(unknowns):
        reactions[problem.supports.names[support]] += case.thickness * force
    errors = None
    if case.exact:
        l2, energy = error_norms(field, case.exact.displacement)
        errors = {"l2": l2, "energy": energy * case.thickness**0.5}
    fields = nodal_fields(field)
    return LoadCase(
        strain_energy=case.thickness * strain_energy(field),
        max_displacement=float(np.sqrt(np.einsum("na,na->n", fields.displacement, fields.displacement).max())),
        max_von_mises=float(fields.von_mises.max()),
        reactions={name: force.tolist() for name, force in reactions.items()},
        probes={name: read_probe(field, location) for name, location in probes.items()},
        errors=errors,
        fields=fields,
    )


def _warnings(problem: Problem, solution: Solution) -> list[str]:
    warnings = []
    if not problem.case.loads and problem.supports.all_zero:
        warnings.append("the case has no load and no prescribed motion, so the answer is zero")
    if problem.eliminated and (points := problem.eliminated.conflicts()).size:
        warnings.append(f"supports that meet at {point_text(points[0])} differ there, so their mean is held")
    if solution.reason is Stop.ROUNDING_LIMIT and solution.residual > NOTABLE_ROUNDING:
        warnings.append(
            f"rounding holds the relative residual at {solution.residual:.0e}, and the answer may be no more accurate "
            "than that; a very large penalty, stiffness contrast or slenderness does this"
        )
    return warnings


def _remedy(reason: Stop, case: Case) -> str:
    choice = case.discretization
    lowered = choice.penalty != "auto" or choice.penalty_factor < 1
    stiffest = max(material.E for material in case.materials)
    excessive = not isinstance(choice.penalty, str) and choice.penalty > stiffest / np.finfo(float).eps
    if reason is Stop.INDEFINITE and lowered and not excessive:
        return "the penalty is too small for this mesh: raise it, or use 'penalty: auto' with a factor of at least 1"
    if reason is Stop.MAX_ITERATIONS:
        return "raise solver.max_iterations, or leave solver.method and solver.preconditioner at auto"
    return "check the supports, and look for an extreme penalty, stiffness contrast or slenderness"
