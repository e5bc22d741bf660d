"""The static analysis: assemble, solve, and derive what the user asked for."""

from dataclasses import replace

import numpy as np

from dgfem.analysis.failures import explaining_failures
from dgfem.analysis.progress import Stages
from dgfem.analysis.result import LoadCase, Result, SolverReport, residual_warnings
from dgfem.assembly.hierarchy import structure_of
from dgfem.assembly.problem import Problem
from dgfem.assembly.stability import proven_strength
from dgfem.assembly.system import System
from dgfem.errors import point_text
from dgfem.fields.displacement import Displacement
from dgfem.fields.integrals import ERROR_EXTRA_DEGREE, NearbyErrors, error_norms, strain_energy
from dgfem.fields.nodal import nodal_fields
from dgfem.fields.probes import Location, Probe, read_probe
from dgfem.mesh.cell_types import Array
from hybridsolve.backend.base import Backend, download
from hybridsolve.solver import Solution, Solver

CRITICAL_MARGIN = 1.5


def solve_system(
    problem: Problem, backend: Backend, stages: Stages, critical: float | None = None
) -> tuple[System, Solution]:
    with stages.timing("assemble"):
        system = System(backend, problem)
        backend.synchronize()
    return system, solve_assembled(system, stages, critical)


def solve_assembled(system: System, stages: Stages, critical: float | None = None) -> Solution:
    """Unless the penalty is well above a known `critical` strength, or is proven stable, the solver checks it."""
    problem = system.problem
    with explaining_failures(problem):
        with stages.timing("setup"):
            stable = proven_strength(system) if critical is None else CRITICAL_MARGIN * critical
            structure = replace(structure_of(system), unproven=problem.penalty.strength <= stable)
            solver = Solver(system.matrix, problem.case.solver.settings, structure, stages.detail)
            if not problem.case.solver.condition_number:
                system.cell_blocks = None
            system.backend.synchronize()
        with stages.timing("solve"):
            return solver.solve(system.load, system.start())


def summarize(system: System, solution: Solution, probes: dict[str, Location], stages: Stages) -> Result:
    problem = system.problem
    return Result(
        problem=problem.case.problem,
        device=system.backend.name,
        cells=len(problem.space.mesh.cells),
        unknowns=problem.unknowns,
        solver=SolverReport.of_solution(solution),
        timings=stages.timings(),
        load_cases={"default": Response(system, solution.x).load_case(probes)},
        warnings=static_warnings(problem, solution),
    )


class Response:
    """What follows from the solution `x` of a system. Forces and energies include the thickness."""

    def __init__(self, system: System, x: Array) -> None:
        self._system, self._case, self._unknowns = system, system.problem.case, system.displacement(x)
        space = system.problem.space
        self._field = Displacement(space, system.problem.materials, space.by_cell(self._unknowns))

    def strain_energy(self) -> float:
        return self._case.thickness * strain_energy(self._field)

    def probes(self, locations: dict[str, Location]) -> dict[str, Probe]:
        return {name: read_probe(self._field, location) for name, location in locations.items()}

    def errors(self, nearby: NearbyErrors | None = None) -> dict[str, float] | None:
        if not (exact := self._case.exact):
            return None
        l2, energy = nearby.norms(self._field) if nearby else error_norms(self._field, exact.displacement)
        return {"l2": l2, "energy": energy * self._case.thickness**0.5}

    def nearby_errors(self) -> NearbyErrors | None:
        """Return what makes `errors` quick for other solutions in this space."""
        if not (exact := self._case.exact):
            return None
        stiffness = download(self._system.assembler.cell_blocks(ERROR_EXTRA_DEGREE))
        return NearbyErrors(self._field, exact.displacement, stiffness)

    def reactions(self) -> dict[str, list[float]]:
        names = self._system.problem.supports.names
        totals = {name: np.zeros(self._field.space.mesh.dimension) for name in names}
        for support, force in self._system.support_forces(self._unknowns):
            totals[names[support]] += self._case.thickness * force
        return {name: force.tolist() for name, force in totals.items()}

    def load_case(self, locations: dict[str, Location]) -> LoadCase:
        fields = nodal_fields(self._field)
        return LoadCase(
            strain_energy=self.strain_energy(),
            max_displacement=float(np.sqrt(np.einsum("na,na->n", fields.displacement, fields.displacement).max())),
            max_von_mises=float(fields.von_mises.max()),
            reactions=self.reactions(),
            probes=self.probes(locations),
            errors=self.errors(),
            fields=fields,
        )


def static_warnings(problem: Problem, solution: Solution) -> list[str]:
    warnings = []
    if not problem.case.loads and problem.supports.all_zero:
        warnings.append("the case has no load and no prescribed motion, so the answer is zero")
    if problem.eliminated and (points := problem.eliminated.conflicts()).size:
        warnings.append(f"supports that meet at {point_text(points[0])} differ there, so their mean is held")
    return warnings + residual_warnings(solution)
