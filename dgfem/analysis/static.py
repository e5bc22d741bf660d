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
from hybridsolve.solution import Solution, worst
from hybridsolve.solver import Solver

CRITICAL_MARGIN = 1.5

Solutions = dict[str, Solution]
"""By load case."""
Reactions = dict[str, Array]


def solve_system(
    problem: Problem, backend: Backend, stages: Stages, critical: float | None = None
) -> tuple[System, Solutions]:
    with stages.timing("assemble"):
        system = System(backend, problem)
        backend.synchronize()
    return system, solve_assembled(system, stages, critical)


def solve_assembled(system: System, stages: Stages, critical: float | None = None) -> Solutions:
    """Unless the penalty is well above a known `critical` strength, or is proven stable, the solver checks it."""
    problem = system.problem
    with explaining_failures(problem):
        with stages.timing("setup"):
            stable = proven_strength(system) if critical is None else CRITICAL_MARGIN * critical
            structure = replace(structure_of(system), unproven=problem.penalty.strength <= stable)
            solver = Solver(system.matrix, problem.case.solver.settings, structure, stages.detail, len(system.loads))
            if not (problem.case.solver.condition_number or problem.case.is_eigenproblem):
                system.cell_blocks = None
            system.backend.synchronize()
        with stages.timing("solve"):
            return dict(zip(system.loads, solver.solve_each(list(system.loads.values()), system.start()), strict=True))


def reactions_of(system: System, solutions: Solutions) -> Reactions:
    return {name: system.reactions(name, each.x) for name, each in solutions.items()}


def summarize(
    problem: Problem, solutions: Solutions, reactions: Reactions, probes: dict[str, Location], stages: Stages
) -> Result:
    solution = worst(solutions.values())
    return Result(
        problem=problem.case.problem,
        device=solution.device,
        cells=len(problem.space.mesh.cells),
        unknowns=problem.unknowns,
        solver=SolverReport.of_solution(solution),
        timings=stages.timings(),
        load_cases={
            name: Response(problem, name, each.x).load_case(probes, reactions[name]) for name, each in solutions.items()
        },
        warnings=static_warnings(problem, solutions),
    )


class Response:
    """What follows from the solution `x` of a load case. Forces and energies include the thickness."""

    def __init__(self, problem: Problem, name: str, x: Array) -> None:
        self._problem, self._case, space = problem, problem.case, problem.space
        nodal = space.by_cell(problem.displacement(x))
        self.field = Displacement(space, problem.materials, nodal, problem.loads[name].heating)

    def strain_energy(self) -> float:
        return self._case.thickness * strain_energy(self.field)

    def probes(self, locations: dict[str, Location]) -> dict[str, Probe]:
        return {name: read_probe(self.field, location) for name, location in locations.items()}

    def errors(self, nearby: NearbyErrors | None = None) -> dict[str, float] | None:
        if not (exact := self._case.exact):
            return None
        l2, energy = nearby.norms(self.field) if nearby else error_norms(self.field, exact.displacement)
        return {"l2": l2, "energy": energy * self._case.thickness**0.5}

    def nearby_errors(self, system: System) -> NearbyErrors | None:
        """Return what makes `errors` quick for other solutions in this space."""
        if not (exact := self._case.exact):
            return None
        stiffness = download(system.assembler.cell_blocks(ERROR_EXTRA_DEGREE))
        return NearbyErrors(self.field, exact.displacement, stiffness)

    def load_case(self, locations: dict[str, Location], forces: Array) -> LoadCase:
        """`forces` are the supports' reactions, per unit thickness. Those of one name are summed."""
        names = np.array(self._problem.supports.names)
        fields = nodal_fields(self.field)
        return LoadCase(
            strain_energy=self.strain_energy(),
            max_displacement=float(np.sqrt(np.einsum("na,na->n", fields.displacement, fields.displacement).max())),
            max_von_mises=float(fields.von_mises.max()),
            reactions={
                str(name): (self._case.thickness * forces[names == name].sum(axis=0)).tolist() for name in names
            },
            probes=self.probes(locations),
            errors=self.errors(),
            fields=fields,
        )


def static_warnings(problem: Problem, solutions: Solutions) -> list[str]:
    warnings = []
    for name, loads in problem.case.named_loads.items():
        if not loads and problem.supports.all_zero:
            what = f"load case '{name}'" if problem.case.load_cases else "the case"
            warnings.append(f"{what} has no load and no prescribed motion, so the answer is zero")
    if problem.eliminated and (points := problem.eliminated.conflicts()).size:
        warnings.append(f"supports that meet at {point_text(points[0])} differ there, so their mean is held")
    return warnings + residual_warnings(worst(solutions.values()))
