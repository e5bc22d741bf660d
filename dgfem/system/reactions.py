"""The forces that a solution's supports exert, and their balance with the loads."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from dgfem.fe.field import Field
from dgfem.mesh.cell_types import Array
from dgfem.mesh.topology import joined_ranges
from dgfem.physics.resultants import Balance, no_resultant
from dgfem.physics.weak_form import WeakForm
from dgfem.system.floating import Floating
from dgfem.system.pressures import Pressures
from dgfem.system.problem import Static
from hybridsolve.facade.matrices import BlockMatrix, dot, take_rows
from hybridsolve.facade.threads import blas_threads


@dataclass(frozen=True, eq=False)
class Equations:
    """The rows of a matrix at some nodes, on the host: (block, component, column) `entries`, from each node's start."""

    starts: Array
    columns: Array
    entries: Array

    @classmethod
    def of(cls, matrix: BlockMatrix, nodes: Array, components: int) -> "Equations":
        backend, width = matrix.backend, matrix.block[0] // components
        block_rows, places = np.divmod(nodes, width)
        firsts, lasts = (take_rows(backend, matrix.pattern.indptr, block_rows + end).astype(np.int64) for end in (0, 1))
        lengths = lasts - firsts
        starts = np.cumsum(lengths) - lengths
        blocks = joined_ranges(firsts, lasts)
        strips = matrix.data.reshape(-1, components, matrix.block[1])
        entries = take_rows(backend, strips, blocks * width + places.repeat(lengths))
        return cls(starts, take_rows(backend, matrix.pattern.indices, blocks), entries)

    def times(self, vector: Array) -> Array:
        """Return the (node, component) product."""
        factors = vector.reshape(-1, self.entries.shape[2]).take(self.columns, axis=0)
        return np.add.reduceat(np.einsum("kac,kc->ka", self.entries, factors), self.starts)


@dataclass(frozen=True, eq=False)
class Reactions:
    """The mappings are by load case."""

    problem: Static
    form: WeakForm
    pressures: Pressures | None
    floating: Floating | None
    applied: dict[str, Array]
    """The loads alone, before the prescribed motion is added and the held directions are removed."""
    strain_forces: dict[str, float]
    """The size of the forces that would stop the thermal strain."""
    carried: dict[str, list[Array]]
    """For each of the form's `weakly_held`, the (side, point, d) forces of the loads that go straight into it."""
    imposed: dict[str, Array]
    """With pressures, the change of volume that the weak supports and the temperature impose on them."""
    constrained_rows: Equations | None = None
    """Those of the strongly held nodes."""
    constrained_loads: dict[str, Array] = field(default_factory=dict)

    @blas_threads(1)  # its idle threads would spin on, and slow the next solve down
    def balance(self, name: str, x: Array, counted: tuple[Array, Array] | None = None) -> Balance:
        """Return that of a solution. `counted` marks the cells and the nodes to sum over, if not all are."""
        problem, components = self.problem, self.problem.space.components
        on_nodes, displacement = np.empty((0, components)), x
        if self.constrained_rows:
            displacement = problem.displacement(x)
            on_nodes = self.constrained_rows.times(displacement) - self.constrained_loads[name].reshape(-1, components)
        exerted = self.form.exerted(displacement, problem.weak_values)
        if self.pressures:
            multipliers = self.pressures.multipliers(displacement, self.imposed[name])
            exerted = self.pressures.with_exerted(exerted, multipliers)
            if problem.eliminated:
                on_nodes += self.pressures.forces(multipliers)[problem.eliminated.nodes]
        return self.balance_of(name, x, self.support_forces(name, on_nodes, exerted), counted)

    def pressure(self, name: str, x: Array) -> Field | None:
        if not self.pressures:
            return None
        return self.pressures.field(self.pressures.multipliers(self.problem.displacement(x), self.imposed[name]))

    def support_forces(self, name: str, on_nodes: Array, exerted: list[Array]) -> list[Array]:
        """Return the forces on the strongly held nodes, then each weak support's with the loads that it carries."""
        forces = self._less_carried(name, exerted)
        if floating := self.floating:
            forces = floating.released(forces, motions := floating.motions(forces))
            if held := self.problem.eliminated:
                on_nodes = on_nodes + floating.nodal_forces(motions)[held.nodes]
        return [on_nodes, *forces]

    def free_motions(self, name: str, x: Array) -> Array:
        """Return those of the remote points, in the order of the supports."""
        if not self.floating:
            return np.empty(0)
        exerted = self.form.exerted(self.problem.displacement(x), self.problem.weak_values)
        return self.floating.motions(self._less_carried(name, exerted))

    def floating_forces(self, name: str, x: Array) -> Array:
        """Return the nodal forces that those motions add."""
        assert self.floating
        return self.floating.nodal_forces(self.free_motions(name, x)).ravel()

    def balance_of(
        self, name: str, x: Array, forces: list[Array], counted: tuple[Array, Array] | None = None
    ) -> Balance:
        """Return that of a solution and its `support_forces`."""
        problem, space, backend = self.problem, self.problem.space, self.form.mesh.backend
        on_nodes, *on_sides = forces
        reactions = np.array([no_resultant(space.components) for _ in problem.supports.names])
        shares: list[tuple[int, Array]] = []
        moving = 0.0
        if eliminated := problem.eliminated:
            on_nodes = on_nodes * counted[1][eliminated.nodes, None] if counted else on_nodes
            shares += eliminated.shares(on_nodes)
            moving += np.vdot(on_nodes, problem.constrained_values)
        for held, values, exerted in zip(self.form.weakly_held, problem.weak_values, on_sides, strict=True):
            exerted = exerted * counted[0][held.at.cells, None, None] if counted else exerted
            shares += held.shares(exerted)
            moving += np.vdot(exerted, values)
        for support, share in shares:
            reactions[support] += share
        if name not in self._resultants:
            self._resultants[name] = problem.loads[name].resultant(self.form, counted[0] if counted else None)
        if problem.links and problem.links.is_grounded:  # they take what is left, so the balance then checks nothing
            reactions[-1] = -self._resultants[name] - reactions.sum(axis=0)
            reactions[-1, -1] = np.linalg.norm(reactions[-1, : space.components])
        direct = self.floating.work(self.carried[name]) @ self.free_motions(name, x) if self.floating else 0.0
        x = x * counted[1].repeat(space.components) if counted else backend.upload(x)
        work = np.array([dot(backend, self.applied[name], x) + direct, moving])
        return Balance(space, self._resultants[name], reactions, self.strain_forces[name], work)

    def _less_carried(self, name: str, exerted: list[Array]) -> list[Array]:
        return [forces - direct for forces, direct in zip(exerted, self.carried[name], strict=True)]

    @cached_property
    def _resultants(self) -> dict[str, Array]:
        return {}
