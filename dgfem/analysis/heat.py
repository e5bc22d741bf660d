"""What follows from the solution of steady heat conduction, and the warnings about it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dgfem.analysis.refinement import Equilibrium
from dgfem.analysis.result import HEAT_REMEDY, HeatResult, SolverReport, residual_warnings
from dgfem.errors import point_text
from dgfem.physics.at_nodes import NodalCondition
from dgfem.post.error_estimate import ErrorEstimate, estimate_error
from dgfem.post.nodes import CellNodes
from dgfem.post.probes import Location
from dgfem.post.temperature import HeatFields, Temperature, nodal_flux
from dgfem.post.ties import TieResult, by_name
from dgfem.system.conduction import Conduction


@dataclass(frozen=True, eq=False)
class HeatResponse:
    problem: Conduction
    solution: Equilibrium
    estimate: ErrorEstimate | None = None
    """On an adapted mesh."""

    @cached_property
    def field(self) -> Temperature:
        problem, offset = self.problem, self.problem.offset
        nodal = problem.space.by_cell(problem.displacement(self.solution.x))
        return Temperature(problem.space, nodal, problem.materials, offset.translations[offset.bodies, 0])

    def result(self, locations: dict[str, Location], with_solver: bool = False) -> HeatResult:
        """The flows of conditions that share a name are summed."""
        problem, balance, values = self.problem, self.solution.balance, self.field.nodal_values()
        (given,), names = problem.loads.values(), np.array(problem.supports.names)
        flows = problem.model.thickness * (balance.reactions[:, 0] + np.r_[given.by_condition, 0][: len(names)])
        nodes = CellNodes(problem.space.uniform, problem.materials.index, self.solution.device)
        estimate = self.estimate or estimate_error(
            nodes, nodal_flux(self.field, nodes), self.field.law.conductivity, self.field.nodal
        )
        return HeatResult(
            min_temperature=float(values.min()),
            max_temperature=float(values.max()),
            flows={str(name): float(flows[names == name].sum()) + 0.0 for name in names},
            imbalance=balance.imbalance,
            probes={name: self.field.probe(location) for name, location in locations.items()},
            solver=SolverReport.of_solution(self.solution) if with_solver else None,
            fields=HeatFields(self.field, self.solution.device, estimate.by_cell),
            error_estimate=estimate.total,
            ties=self._ties(),
        )

    def _ties(self) -> dict[str, TieResult]:
        if not (carried := self.solution.ties):
            return {}
        rows = self.problem.model.thickness * np.c_[carried.areas, carried.resultants[:, 0]]
        return {
            name: TieResult(float(own[0]), flow=float(own[1]))
            for name, own in by_name(self.problem.space, rows).items()
        }

    def warnings(self) -> list[str]:
        problem, warnings = self.problem, []
        if problem.eliminated and (points := problem.eliminated.conflicts()).size:
            warnings.append(f"fixed temperatures that meet at {point_text(points[0])} differ, so their mean is held")
        for condition in problem.supports.dirichlet:
            if not (
                condition.places.sides.size or condition.places.cells.size or isinstance(condition, NodalCondition)
            ):
                warnings.append(
                    f"the temperature of '{problem.supports.names[condition.support]}' is fixed on points or lines, "
                    "which have no area, so the heat that passes there depends on the mesh; fix it on facets"
                )
        return warnings + residual_warnings(self.solution, HEAT_REMEDY, "the temperature")
