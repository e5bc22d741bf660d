"""The terms of a body's weak form, on the device that will solve."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from dgfem.fe.batches import Batch, DeviceMesh
from dgfem.fe.points import SidePoints
from dgfem.fe.pointwise import Nodal, PerCell, PerPoint, Point
from dgfem.fe.rules import alike, stress_rules
from dgfem.fe.running import Data
from dgfem.fe.space import Space
from dgfem.fe.terms import AnyTerm, Term, at_points
from dgfem.fe.tie_points import TiePoints
from dgfem.mesh.cell_types import Array
from dgfem.physics.assumed_strain import ElementCells, assumed_terms
from dgfem.physics.dirichlet import DirichletSides
from dgfem.physics.elasticity import inertia
from dgfem.physics.hourglass import trace_terms
from dgfem.physics.interior_penalty import Penalty, flux_weights, interior_penalty
from dgfem.physics.materials import Medium
from dgfem.physics.sharp_constants import sharpen
from dgfem.physics.trace_constants import measures
from hybridsolve.facade.backend import Backend


@dataclass(frozen=True, eq=False)
class WeakForm:
    mesh: DeviceMesh
    medium: Medium
    cell_materials: Array
    """On the device."""
    body_data: Data
    """Of the materials and the mesh."""
    penalty: Penalty
    supported: Sequence[DirichletSides]
    """All sides that are held, weakly or strongly."""
    weakly_held: Sequence[DirichletSides]
    """Those that a term holds, or draws towards their values."""
    preload: Sequence[Term] = ()
    """What a load's stress and spin add to the stiffness."""

    @classmethod
    def of(
        cls,
        backend: Backend,
        space: Space,
        medium: Medium,
        penalty: Penalty,
        supported: Sequence[DirichletSides],
        weakly_held: Sequence[DirichletSides],
    ) -> "WeakForm":
        mesh, index = DeviceMesh(backend, space), backend.upload(medium.index)
        data = medium.data(index)
        if space.continuous and not space.mesh.seams and all(held.yields for held in weakly_held):
            penalty = replace(penalty, automatic=0.0)  # no term has one, so the cells need no measuring
        else:
            data = {**data, **measures(mesh, data, _penalized_sides(space, weakly_held))}
        if (cells := medium.pressure_cells).size:
            sharpen(mesh, data, cells)
        return cls(mesh, medium, index, data, penalty, supported, weakly_held)

    @cached_property
    def data(self) -> Data:
        """What every term may read. Unless a term says otherwise, a facet joins all components, with no gap."""
        components = self.mesh.space.components
        joined = {"projector": np.eye(components), "prescribed": np.zeros(components), "has_gap": False}
        return {**self.body_data, **asdict(self.penalty), **joined}

    def per_material(self, values: Array) -> PerCell:
        return PerCell(values, self.cell_materials)

    def cell_terms(self, extra_degree: int = 0) -> list[AnyTerm]:
        terms = (Term(self.data["cell_law"], batch, self.data) for batch in self.mesh.cells(extra_degree))
        assumed = assumed_terms(self.mesh, self.medium, ElementCells.added_stiffness)
        return [*terms, *assumed, *trace_terms(self.mesh, self.data)]

    def mass_terms(self) -> list[AnyTerm]:
        terms = (
            Term(inertia, self.mesh.in_cells(*kind), self.data)
            for kind in stress_rules(self.mesh.space, for_values=True)
        )
        return [*terms, *assumed_terms(self.mesh, self.medium, ElementCells.added_mass, with_mean_strain=False)]

    def facet_terms(self, among: Array | None = None) -> list[Term]:
        """Return the terms between cells, or only the plain ones `among` some sorted sides that conform."""
        if self.mesh.space.continuous:
            return []
        if among is None:
            return self.plain_facet_terms() + self.held_facet_terms()
        sides = alike(self.mesh.space.mesh, np.setdiff1d(among, self._held_inner_sides))
        return [Term(interior_penalty, self.mesh.on_sides(own, paired=True), self.data) for own in sides]

    def plain_facet_terms(self) -> list[Term]:
        return [Term(interior_penalty, batch, self.data) for batch in self.mesh.interior_facets(self._held_inner_sides)]

    def held_facet_terms(self) -> list[Term]:
        """Across a supported facet, only what is not held stays coupled."""
        return [
            Term(interior_penalty, self.on(held.at, paired=True), {**self.data, "projector": unheld(held)})
            for held in self.supported
            if held.at.is_interior
        ]

    @property
    def _held_inner_sides(self) -> Array:
        return np.concatenate([np.empty(0, np.int64), *(own.at.sides for own in self.supported if own.at.is_interior)])

    def conforming_terms(self) -> Iterator[AnyTerm]:
        """Yield the terms that do not vanish on continuous functions."""
        return chain(self.cell_terms(), self.preload, self.support_terms, self.tie_terms())

    def tie_terms(self) -> Iterator[Term]:
        return (term for _, term in self.on_ties())

    def on_ties(self, both_ways: bool = True) -> Iterator[tuple[TiePoints, Term]]:
        """Yield the points of the ties with their terms: from either face, or only from the first."""
        space = self.mesh.space
        for first in map(TiePoints.afresh, self.mesh.tie_points):
            for at in first.both_ways() if both_ways else [first]:
                data = {**self.data, "has_gap": at.has_gap and not space.scalar}
                if (normals := at.sliding_normals) is not None:
                    data["projector"] = PerPoint(normals[..., None] * normals[..., None, :])
                yield at, Term(interior_penalty, self.mesh.on_tie(at), data)

    @cached_property
    def support_terms(self) -> list[Term]:
        """One for each of `weakly_held`."""
        return [Term(held.law, self.on(held.at), {**self.data, **held.data}) for held in self.weakly_held]

    def held_at(self, prescribed: Sequence[Array]) -> list[Term]:
        """Return the `support_terms` with these (side, point, component) values."""
        return [term.given(prescribed=PerPoint(own)) for term, own in zip(self.support_terms, prescribed, strict=True)]

    def exerted(self, displacement: Array, prescribed: Sequence[Array]) -> list[Array]:
        """Return the (side, point, component) forces of each of the `support_terms`, quadrature weights included."""
        u = self.weakly_held and Nodal.of(self.mesh.backend, self.mesh.space, displacement)
        return [
            at_points(_exerted, term.batch, {**term.data, "u": u, "reaction": held.reaction})
            for held, term in zip(self.weakly_held, self.held_at(prescribed), strict=True)
        ]

    def on(self, at: SidePoints, paired: bool = False) -> Batch:
        """Return the batch that has these points."""
        return self.mesh.on_sides(at.sides, at.extra_degree, paired)

    def load_shares(self, at: SidePoints) -> Array:
        """Return each side's share of a load on its facet. To match the flux average, it is the other side's weight."""
        if not at.is_interior:
            return np.ones(len(at.sides))
        return at_points(flux_weights, self.on(at, paired=True), self.data)[:, 0, 1]


def _penalized_sides(space: Space, weakly_held: Sequence[DirichletSides]) -> Array | None:
    """Count each cell's in a tied continuous space. It needs less penalty than DG, and so solves faster."""
    mesh = space.mesh
    if not (space.continuous and mesh.seams):
        return None
    sides = np.unique(np.concatenate([mesh.tied_sides.ravel(), *(held.at.sides for held in weakly_held)]))
    counts = np.bincount(sides // mesh.sides_per_cell, minlength=len(mesh.cells))
    return counts


def unheld(held: DirichletSides) -> PerPoint:
    return PerPoint(np.eye(held.projectors.shape[-1]) - held.projectors)


def _exerted(at: Point) -> Any:
    return at.reaction(at.u, at) * at.weight
