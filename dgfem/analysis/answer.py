"""What any analysis ends with. A run derives the whole result from it, and a study only its columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from dgfem.analysis.heat import HeatResponse
from dgfem.analysis.progress import Stages
from dgfem.analysis.refinement import Equilibrium
from dgfem.analysis.response import Response
from dgfem.analysis.result import Adaptation, LoadCase, Result, SolverReport, with_condition_number
from dgfem.physics.resultants import Balance
from dgfem.post.error_estimate import ErrorEstimate
from dgfem.post.gauges import Gauges
from dgfem.post.mass import mass_of, participation_factors
from dgfem.post.modes import ModeShapes
from dgfem.post.ties import TieResult, by_name, tie_areas
from dgfem.system.problem import Body, Problem
from dgfem.system.stiffness import Stiffness
from hybridsolve import Settings
from hybridsolve.facade.eigen import Eigenpairs
from hybridsolve.facade.settings import Device


@dataclass(frozen=True, eq=False, kw_only=True)
class Answer:
    """What does not apply to the problem is None or empty."""

    problem: Body
    system: Stiffness | None
    """None if no one process has the matrix."""
    device: Device
    solver: SolverReport
    settings: Settings
    """They repeat the solve."""
    warnings: list[str]
    history: Sequence[float] = ()
    condition_number: float | None = None
    load_cases: Mapping[str, Equilibrium] = field(default_factory=dict)
    heat: HeatResponse | None = None
    pairs: Eigenpairs | None = None
    shapes: ModeShapes | None = None
    eigenvalues: list[float] | None = None
    frequencies: list[float] | None = None
    load_factors: list[float] | None = None
    buckled: Mapping[str, tuple[Eigenpairs, ModeShapes]] = field(default_factory=dict)
    """By named load case, if it has a load factor."""
    preloads: Mapping[str, Equilibrium] = field(default_factory=dict)
    """What an eigenproblem's loads cause."""
    accuracy: Adaptation | None = None
    estimates: Mapping[str, ErrorEstimate] = field(default_factory=dict)
    """By load case, on an adapted mesh."""

    @property
    def equilibria(self) -> Mapping[str, Equilibrium]:
        return self.load_cases or self.preloads

    def responses(self) -> Iterator[tuple[str, Response, Balance]]:
        for name, solution in self.load_cases.items():
            assert isinstance(self.problem, Problem)
            yield name, Response(self.problem, name, solution, self.device, self.estimates.get(name)), solution.balance

    def masses(self) -> dict[str, Any]:
        """Return the entries of the result that follow from the densities."""
        if not (mass := mass_of(self.problem, self.device)):
            return {}
        entries = {"mass": mass.total, "center_of_mass": mass.center}
        if self.frequencies and self.system and self.shapes:
            factors = participation_factors(self.system, self.shapes)
            entries["participation_factors"] = factors.tolist()
            entries["effective_masses"] = (factors**2).tolist()
            entries["effective_mass_share"] = ((factors**2).sum(axis=0) / mass.total).tolist()
        return entries

    def result(self, gauges: Gauges, stages: Stages) -> Result:
        problem, shapes, probes, warnings = self.problem, self.shapes, gauges.probes, list(self.warnings)
        masses = self.masses()
        return Result(
            problem=problem.model.problem,
            device=self.device,
            cells=len(problem.space.mesh.cells),
            unknowns=problem.unknowns,
            solver=with_condition_number(self.solver, self.condition_number, warnings),
            timings=stages.timings(),
            accuracy=self.accuracy,
            **masses,
            load_cases=dict(self._load_cases(gauges, masses.get("center_of_mass"))),
            heat=self.heat.result(probes, with_solver=self.heat.problem is not problem) if self.heat else None,
            eigenvalues=self.eigenvalues,
            frequencies=self.frequencies,
            load_factors=self.load_factors,
            governing_load_case=next((name for name, (pairs, _) in self.buckled.items() if pairs is self.pairs), None),
            ties={} if self.load_cases or not self.pairs else self._tie_areas(),
            residuals=self.pairs.residuals.tolist() if self.pairs else None,
            probes={name: shapes.at(location).tolist() for name, location in probes.items()} if shapes else {},
            warnings=warnings,
            _modes=shapes.fields(problem.materials.index, self.device) if shapes else None,
        )

    def _load_cases(self, gauges: Gauges, center: list[float] | None) -> Iterator[tuple[str, LoadCase]]:
        for name, response, _ in self.responses():
            more: dict[str, Any] = response.accelerations(center) | ({"load_factors": []} if self.buckled else {})
            if name in self.buckled:
                pairs, shapes = self.buckled[name]
                more |= {
                    "load_factors": pairs.values.tolist(),
                    "modes": shapes.fields(self.problem.materials.index, self.device),
                }
            yield name, replace(response.load_case(gauges), **more)

    def _tie_areas(self) -> dict[str, TieResult]:
        areas = by_name(space := self.problem.space, self.problem.model.thickness * tie_areas(space))
        return {name: TieResult(float(area)) for name, area in areas.items()}
