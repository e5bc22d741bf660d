"""The static analysis: assemble, solve, and derive what the user asked for."""

import numpy as np

from dgfem.analysis.failures import explaining_failures
from dgfem.analysis.progress import Stages
from dgfem.analysis.result import NOTABLE_ROUNDING, ROUNDING_CAUSES, LoadCase, Result, SolverReport
from dgfem.assembly.hierarchy import structure_of
from dgfem.assembly.problem import Problem
from dgfem.assembly.system import System
from dgfem.errors import point_text
from dgfem.fields.displacement import Displacement
from dgfem.fields.integrals import error_norms, strain_energy
from dgfem.fields.nodal import nodal_fields
from dgfem.fields.probes import Location, read_probe
from dgfem.mesh.cell_types import Array
from hybridsolve.backend.base import Backend
from hybridsolve.errors import Stop
from hybridsolve.solver import Solution, Solver


def solve_system(problem: Problem, backend: Backend, stages: Stages) -> tuple[System, Solution]:
    with stages.timing("assemble"):
        system = System(backend, problem)
        backend.synchronize()
    with explaining_failures(problem):
        with stages.timing("setup"):
            solver = Solver(system.matrix, problem.case.solver.settings, structure_of(system), stages.detail)
            system.cell_blocks = None
            backend.synchronize()
        with stages.timing("solve"):
            return system, solver.solve(system.load, system.start())


def summarize(system: System, solution: Solution, probes: dict[str, Location], stages: Stages) -> Result:
    problem = system.problem
    return Result(
        problem=problem.case.problem,
        device=system.backend.name,
        cells=len(problem.space.mesh.cells),
        unknowns=problem.unknowns,
        solver=SolverReport.of_solution(solution),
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
            f"than that; {ROUNDING_CAUSES}"
        )
    return warnings
