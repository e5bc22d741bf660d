"""What follows from the solution of a load case, and the warnings about it."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from dgfem.analysis.advice import hourglass_warnings, incompressibility_warnings, motion_warnings
from dgfem.analysis.connections import remote_motions, tension_warnings
from dgfem.analysis.refinement import Equilibrium
from dgfem.analysis.result import LoadCase, RemoteMotion, Resultant, residual_warnings
from dgfem.errors import point_text
from dgfem.fe.transfer import cell_matrix, dense_blocks
from dgfem.mesh.cell_types import Array
from dgfem.physics.accelerations import Acceleration
from dgfem.post.displacement import Displacement
from dgfem.post.error_estimate import ErrorEstimate, estimate_error
from dgfem.post.gauges import Gauges
from dgfem.post.integrals import ERROR_EXTRA_DEGREE, NearbyErrors, error_norms
from dgfem.post.nodal import Fields
from dgfem.post.nodes import CellNodes
from dgfem.post.paths import Line, Linearized, linearize
from dgfem.post.peaks import Peaks
from dgfem.post.probes import Location, Probe, read_probe
from dgfem.post.recovery import Recovery
from dgfem.post.ties import TieResult, by_name
from dgfem.system.linked_motions import gap_warnings
from dgfem.system.problem import Problem
from dgfem.system.system import System
from hybridsolve.facade.settings import Device
from hybridsolve.facade.solvers import worst


class Response:
    """What follows from the solution of a load case. Forces and energies include the thickness."""

    def __init__(
        self, problem: Problem, name: str, solution: Equilibrium, device: Device, estimate: ErrorEstimate | None = None
    ) -> None:
        self._problem, self._model, self._solution, space = problem, problem.model, solution, problem.space
        self._loads, nodal = problem.loads[name], space.by_cell(problem.displacement(solution.x))
        self._inertia, pressure = problem.inertias.get(name), solution.pressure
        self.field = Displacement(space, nodal, problem.materials, self._loads.heating, problem.offset, pressure)
        self._device, self._nodes = device, CellNodes(space.uniform, problem.materials.index, device)
        self._recovery, self._estimate = Recovery(self.field, self._nodes), estimate

    def strain_energy(self) -> float:
        return self._model.thickness * self._recovery.strain_energy()

    def peaks(self, reactions: Array) -> Peaks:
        """`reactions` are the supports' resultants."""
        return Peaks(self._problem, self._loads, self.field, self._nodes, self._stress, reactions)

    def error_estimate(self) -> ErrorEstimate:
        return self._estimate or estimate_error(
            self._nodes, self._stress, self._problem.materials.whole_stiffness, self.field.nodal
        )

    @cached_property
    def _stress(self) -> Array:
        return self._recovery.stress()

    def paths(self, lines: dict[str, Line]) -> dict[str, Linearized]:
        return {name: linearize(self.field, line) for name, line in lines.items()}

    def probes(self, locations: dict[str, Location]) -> dict[str, Probe]:
        return {name: read_probe(self.field, location) for name, location in locations.items()}

    def errors(self, nearby: NearbyErrors | None = None) -> dict[str, float] | None:
        if not (exact := self._model.exact):
            return None
        l2, energy = nearby.norms(self.field) if nearby else error_norms(self.field, exact)
        return {"l2": l2, "energy": energy * self._model.thickness**0.5}

    def nearby_errors(self, system: System) -> NearbyErrors | None:
        """Return what makes `errors` quick for other solutions in this space, if they have no pressure."""
        if not (exact := self._model.exact) or self.field.pressure:
            return None
        space = self._problem.space
        stiffness = dense_blocks(space, cell_matrix(system.backend, space, system.form.cell_terms(ERROR_EXTRA_DEGREE)))
        return NearbyErrors(self.field, exact, stiffness)

    def ties(self) -> dict[str, TieResult]:
        if not (carried := self._solution.ties):
            return {}
        rows = by_name(self._problem.space, np.c_[carried.areas, carried.resultants])
        return {
            name: TieResult(self._model.thickness * float(row[0]), **vars(self._resultant(row[1:])))
            for name, row in rows.items()
        }

    def remote_points(self) -> dict[str, RemoteMotion]:
        return remote_motions(self._problem, self._solution)

    def accelerations(self, center: list[float] | None) -> dict[str, Any]:
        """Return those of inertia relief, for a mesh that moves as one body with this centre of mass."""
        if not ((relief := self._problem.relief) and self._inertia and center) or relief.space.mesh.part.any():
            return {}
        rates = self._inertia[0] @ relief.free.rates[:, 0] + 0.0
        linear = Acceleration.rigid(relief.free.origin, rates).at(np.array(center)) + 0.0
        return {
            "acceleration": linear.tolist(),
            "angular_acceleration": rates[slice(3, 6) if len(center) == 3 else 5].tolist(),
        }

    def load_case(self, gauges: Gauges) -> LoadCase:
        """The reactions of supports that share a name are summed. A relieved body's inertia counts as a reaction."""
        names, balance = np.array(self._problem.supports.names), self._solution.balance
        inertia = self._inertia[1] if self._inertia else 0.0
        exerted = balance.reactions + (np.arange(len(names)) == len(names) - 1)[:, None] * inertia
        reactions = {str(name): self._resultant(exerted[names == name].sum(axis=0)) for name in names}
        peaks, estimate = self.peaks(balance.reactions), self.error_estimate()
        peak, (safety, weakest) = peaks.largest(), peaks.least_safety() or (None, None)
        return LoadCase(
            strain_energy=self.strain_energy(),
            max_displacement=self._recovery.max_displacement(),
            max_von_mises=peak.von_mises,
            max_von_mises_at=peak.at,
            max_von_mises_singular=peak.singularity is not None,
            max_von_mises_singularity=peak.singularity,
            applied=self._resultant(balance.applied - inertia),
            reactions={name: each.force for name, each in reactions.items()},
            reaction_moments={name: each.moment for name, each in reactions.items()},
            imbalance=balance.imbalance,
            probes=self.probes(gauges.probes),
            peaks={name: peaks.among(rows) for name, rows in gauges.peaks.items()},
            paths=self.paths(gauges.paths),
            ties=self.ties(),
            remote_points=self.remote_points(),
            min_safety_factor=safety,
            min_safety_factor_at=weakest.at if weakest else None,
            min_safety_factor_singular=weakest.singularity is not None if weakest else None,
            errors=self.errors(),
            error_estimate=estimate.total,
            fields=Fields(self.field, self._device, estimate.by_cell),
        )

    def _resultant(self, row: Array) -> Resultant:
        """The moments around a body of revolution cancel."""
        space, values = self._problem.space, (self._model.thickness * row[:-1] + 0.0).tolist()
        if space.mesh.dimension == 3:
            return Resultant(values[:3], values[3:])
        return Resultant(values[:2], 0.0 if space.revolved else values[2])


def static_warnings(problem: Problem, solutions: Mapping[str, Equilibrium]) -> list[str]:
    warnings = []
    for name, loads in problem.model.load_cases.items():
        if not (loads or problem.model.heat) and problem.supports.all_zero:
            what = f"load case '{name}'" if problem.model.names_load_cases else "the case"
            warnings.append(f"{what} has no load and no prescribed motion, so the answer is zero")
    if problem.eliminated and (points := problem.eliminated.conflicts()).size:
        warnings.append(f"supports that meet at {point_text(points[0])} differ there, so their mean is held")
    warnings += tension_warnings(problem, solutions)
    warnings += gap_warnings(problem.links, problem.springs()) if problem.links else []
    for name, solution in solutions.items():
        warnings += hourglass_warnings(problem, name, solution.x, solution.balance)
    if problem.model.problem != "buckling":  # the size of buckling's reference load is free
        for name, solution in solutions.items():
            warnings += motion_warnings(problem, name, solution.x)
    return warnings + incompressibility_warnings(problem) + residual_warnings(worst(solutions.values()))
