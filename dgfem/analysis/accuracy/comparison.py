"""An answer beside its *check*: the solution of the same problem with one degree more in every cell.

Their difference is most of the answer's error. How fast the check's terms decay in a cell tells how much it leaves out.
Bank and Smith, "A posteriori error estimates based on hierarchical bases", 1993.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dgfem.analysis.accuracy.norms import TINY, CellNorms, Tails
from dgfem.analysis.answer import Answer
from dgfem.analysis.refinement import Equilibrium
from dgfem.fe.field import Field
from dgfem.mesh.cell_types import Array
from dgfem.post.error_estimate import ErrorEstimate
from dgfem.system.problem import Problem, Static
from hybridsolve.facade.backend import Backend, download
from hybridsolve.facade.solvers import AutoSolver

KINKS = 1.5
"""A surface whose normal is off by a small angle changes the stress by up to this multiple of it."""
RIPPLES = 1.0
"""The same for the root mean square over a cell."""
SWEEPING = 2.0
"""Moving a surface changes an energy by the volume swept times the energy's density there. That exceeds the mean."""
UNSTRESSED = 1e-3
"""Of the norm of the whole strain: a smaller stress is judged beside this, as that of a body that expands freely."""
SAFETY = 1.6
"""On squared errors. At a singularity, the decay of a few terms promises too much."""
LOCAL = 9.0
"""A cell's own squared error is at most this multiple of what its degree cannot hold of the check."""
DUAL_REDUCTION = 1e-6


@dataclass(frozen=True, eq=False)
class Difference:
    """Of one static solution. Arrays are squared norms by cell."""

    seen: Array
    tails: Tails
    """Of the check."""
    whole: Array
    """Without the thermal strain."""
    of_shape: Array
    """What the cells' misfit to the true surface adds."""

    @cached_property
    def errors(self) -> Array:
        """Over the solution's squared norm."""
        return (SAFETY * self.seen + SAFETY * self.local * self.tails.unseen + self.of_shape) / self.norm

    @cached_property
    def local(self) -> Array:
        """What is `seen`, without the smooth error that other cells cause here."""
        return np.minimum(self.seen, LOCAL * self.tails.missed)

    @cached_property
    def norm(self) -> float:
        return max(float(self.whole.sum()), UNSTRESSED**2 * float(self.tails.whole.sum()), TINY)


@dataclass(frozen=True, eq=False)
class Comparison:
    answer: Answer
    check: Answer
    solver: AutoSolver | None
    """Of the check's static problem."""
    backend: Backend
    kinks: Array
    """By cell, as from `TrueShape.misfits`."""
    swept: Array
    fading: Array
    """By cell, how much its bound on a result's error counts."""

    @cached_property
    def norms(self) -> CellNorms:
        return CellNorms(self.check.problem, self.backend)

    @cached_property
    def heat(self) -> Difference | None:
        if not (self.answer.heat and self.check.heat):
            return None
        (own, better), norms = (self.answer.heat, self.check.heat), CellNorms(self.check.heat.problem, self.backend)
        nodal = _nodal(norms, better.problem, better.solution)
        tails = norms.tails(nodal)
        seen = norms.squares(nodal - _nodal(norms, own.problem, own.solution))
        return Difference(seen, tails, tails.whole, (RIPPLES * self.kinks) ** 2 * tails.whole)

    @cached_property
    def load_cases(self) -> dict[str, Difference]:
        return {name: self._elastic(name) for name in self.answer.equilibria}

    @property
    def results(self) -> dict[str, Difference]:
        """Those of the load cases or, if there are none, of the temperature."""
        return self.load_cases or ({"default": self.heat} if self.heat else {})

    @cached_property
    def temperature_error(self) -> float:
        """The largest, over the largest change of temperature."""
        rise, error = self._rises
        return float(np.abs(error.nodal).max() / (np.abs(rise.nodal).max() or 1.0)) if rise and error else 0.0

    def stress_floor(self, name: str) -> float:
        """Return a stress that is as good as none in a load case."""
        problem, whole = self.answer.problem, self.load_cases[name].tails.whole
        volume = (
            np.prod(np.ptp(problem.space.bounds, axis=0))
            * (np.pi * problem.space.bounds[1, 0]) ** problem.space.revolved
        )
        return UNSTRESSED * float(problem.materials.moduli.min() * whole.sum() / volume) ** 0.5

    def estimated(self) -> Answer:
        """Return the answer with the errors that the comparison shows."""
        order = self.answer.problem.space.mesh.given_order
        estimates = {name: ErrorEstimate(np.sqrt(own.errors)[order]) for name, own in self.load_cases.items()}
        heat = self.answer.heat
        if heat and self.heat:
            heat = replace(heat, estimate=ErrorEstimate(np.sqrt(self.heat.errors)[order]))
        return replace(self.answer, estimates=estimates, heat=heat)

    def influence(self, loads: list[Array]) -> tuple[Array, Array]:
        """Return the squared norms, by cell, of the responses to these loads, and of what the answer's degrees miss.

        If a load's work is a result, the answer's error in each cell times what is missed there bounds its part in that
        result's error. Becker and Rannacher, "An optimal control approach to a posteriori error estimation", 2001.
        """
        system, whole, missed = self.check.system, 0.0, 0.0
        assert system
        assert self.solver
        for load in loads:
            x = self.solver.approximate(system.free.project(self.backend.upload(load)), DUAL_REDUCTION).x
            nodal = self.norms.of(system.problem.space, download(x))
            whole, missed = whole + self.norms.squares(nodal), missed + self.norms.missed(nodal)
        return whole, missed

    def _elastic(self, name: str) -> Difference:
        (own, better), norms = (each.equilibria[name] for each in (self.answer, self.check)), self.norms
        problem, checked = self.answer.problem, self.check.problem
        assert isinstance(problem, Problem)
        assert isinstance(checked, Problem)
        nodal, pressure = _nodal(norms, checked, better), better.pressure
        change = _minus(pressure, own.pressure) if pressure and own.pressure else None
        seen, tails = norms.squares(nodal - _nodal(norms, problem, own), change, self._rises[1]), norms.tails(nodal)
        whole = tails.whole
        if heating := checked.loads[name].heating:
            space = replace(norms.space, scalar=True)
            given = heating.given_change(space.holders, space.node_points()[:, None])
            rise = Field(space, space.by_cell(given) + (self._rises[0].nodal if self._rises[0] else 0.0))
            whole = norms.squares(nodal, pressure, rise)
        elif pressure:
            whole = norms.squares(nodal, pressure)
        return Difference(seen, tails, whole, (RIPPLES * self.kinks) ** 2 * whole)

    @cached_property
    def _rises(self) -> tuple[Field | None, Field | None]:
        """The check's change of temperature, and how far the answer's is from it."""
        if not (self.answer.heat and self.check.heat and (heat := self.answer.problem.model.heat)):
            return None, None
        own, better = (each.field.above(heat.reference) for each in (self.answer.heat, self.check.heat))
        return better, _minus(better, own)


def _nodal(norms: CellNorms, problem: Static, solution: Equilibrium) -> Array:
    return norms.of(problem.space, problem.displacement(solution.x))


def _minus(higher: Field, lower: Field) -> Field:
    nodal = higher.nodal.copy()
    for cell_type, cells in higher.space.mesh.by_type():
        values = higher.space.raising(cell_type, lower.space.degree)
        nodal[cells, : len(values)] -= lower.interpolated(cells, values)
    return Field(higher.space, nodal)
