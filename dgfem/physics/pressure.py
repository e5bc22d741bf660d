"""The pressure of a nearly incompressible material: p = lambda div u, as an unknown of one degree less in each cell.

The stress is 2 mu strain + p I, so p is positive in tension. docs/formulation.md gives the method. Hansbo and Larson,
"Discontinuous Galerkin methods for incompressible and nearly incompressible elasticity by Nitsche's method", 2002;
Toselli, "hp discontinuous Galerkin approximations for the Stokes problem", 2002.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dgfem.fe.points import SidePoints
from dgfem.fe.pointwise import Jet, Nodal, PerPoint, Point
from dgfem.fe.rules import alike
from dgfem.fe.space import Space
from dgfem.fe.terms import Term, at_points
from dgfem.mesh.cell_types import Array, CellType, lagrange_nodes
from dgfem.mesh.hanging import hanging_sides
from dgfem.physics.elasticity import strain
from dgfem.physics.interior_penalty import flux_weights, gap
from dgfem.physics.tensors import NORMAL
from dgfem.physics.thermal import Heating, thermal_strain
from dgfem.physics.weak_form import WeakForm, unheld


def dilatation(u: Jet, q: Jet, at: Point) -> Any:
    return q.value[0] * (NORMAL @ strain(u))


def opening(u: Jet, q: Jet, at: Point) -> Any:
    """-{q} [u] . n, which counts a gap at a facet as growth. Its transpose is the pressure's part of the flux."""
    return -flux_weights(at)[0] * q.value[0] * (gap(u, at) @ at.normal)


def _mass(p: Jet, q: Jet, at: Point) -> Any:
    return q.value[0] * p.value[0]


def _thermal_growth(_: Jet, q: Jet, at: Point) -> Any:
    return q.value[0] * (NORMAL @ thermal_strain(at))


def _prescribed_shrinkage(_: Jet, q: Jet, at: Point) -> Any:
    return -flux_weights(at)[0] * q.value[0] * (at.prescribed @ at.normal)


def _exerted(at: Point) -> Array:
    return at.projector @ at.normal * (at.pressure.value[0] * at.weight)


class PressureSpace(Space):
    """Discontinuous Lagrange elements, whose degree may be 0."""

    @classmethod
    def beside(cls, space: Space) -> "PressureSpace":
        """Return the one that goes with a space of displacements."""
        return cls(space.mesh, space.degree - 1, continuous=False, scalar=True, revolved=space.revolved)

    def basis(self, cell_type: CellType, points: Array) -> tuple[Array, Array]:
        if self.degree:
            return super().basis(cell_type, points)
        return np.ones((*points.shape[:-1], 1)), np.zeros((*points.shape[:-1], 1, points.shape[-1]))

    def raising(self, cell_type: CellType, degree: int) -> Array:
        if degree:
            return super().raising(cell_type, degree)
        return np.ones((self.basis(cell_type, cell_type.centre[None])[0].size, 1))

    @cached_property
    def degrees(self) -> tuple[int, ...]:
        return tuple(own - 1 for own in self.mesh.degrees) or (self.degree,) * len(self.mesh.cell_types)

    @cached_property
    def node_counts(self) -> Array:
        pairs = zip(self.mesh.cell_types, self.degrees, strict=True)
        return np.array([len(lagrange_nodes(kind, degree)) if degree else 1 for kind, degree in pairs])


@dataclass(frozen=True, eq=False)
class PressureForm:
    """The terms of (q, p) / lambda = b(u, q) - g(q) on the `cells` that have a pressure."""

    form: WeakForm
    cells: Array

    @cached_property
    def space(self) -> PressureSpace:
        return PressureSpace.beside(self.form.mesh.space)

    def mass_terms(self) -> list[Term]:
        return [Term(_mass, batch, {}) for batch in self.form.mesh.cells(0, self.cells)]

    def growth_terms(self) -> Iterator[Term]:
        """Yield those of b. They pair off with the displacement's own terms in cells, and on facets of any kind."""
        form, mesh = self.form, self.space.mesh
        yield from (Term(dilatation, batch, form.data) for batch in form.mesh.cells(0, self.cells))
        inner = [held for held in form.supported if held.at.is_interior]
        is_joined = (mesh.opposite >= 0) & self._has_pressure[:, None]
        is_joined.flat[hanging_sides(mesh)] = False
        yield from (Term(opening, batch, form.data) for batch in form.mesh.hanging_facets)
        for held in inner:
            is_joined.flat[held.at.sides] = False
            yield from self._on(held.at, opening, paired=True, projector=unheld(held).values)
        for sides in alike(mesh, np.flatnonzero(is_joined)):
            yield Term(opening, form.mesh.on_sides(sides, paired=True), form.data)
        for held in (held for held in form.weakly_held if not held.yields):
            yield from self._on(held.at, opening, projector=held.projectors)
        yield from (replace(term, law=opening) for term in form.tie_terms())

    def imposed_terms(self, prescribed: Sequence[Array], heating: Heating | None, extra_degree: int) -> Iterator[Term]:
        """Yield those of g, for these values of the weak supports."""
        for held, values in zip(self.form.weakly_held, prescribed, strict=True):
            if values.any() and not held.yields:
                yield from self._on(held.at, _prescribed_shrinkage, prescribed=values)
        if heating:
            yield from (Term(_thermal_growth, *part) for part in heating.in_cells(self.form, extra_degree))
            for at, term in self.form.on_ties():
                if (growth := heating.on_tie(self.form, at, term)[1]) is not None:
                    yield replace(term, law=_prescribed_shrinkage).given(prescribed=PerPoint(growth))

    def exerted(self, pressure: Array) -> list[Array]:
        """Return what a pressure adds to `WeakForm.exerted`."""
        known = {"pressure": Nodal.of(self.form.mesh.backend, self.space, pressure)}
        return [
            np.zeros(held.prescribed.shape) if held.yields else at_points(_exerted, term.batch, {**term.data, **known})
            for held, term in zip(self.form.weakly_held, self.form.support_terms, strict=True)
        ]

    @cached_property
    def _has_pressure(self) -> Array:
        return np.bincount(self.cells, minlength=len(self.space.mesh.cells)) > 0

    def _on(self, at: SidePoints, law: Any, paired: bool = False, **by_point: Array) -> Iterator[Term]:
        if (kept := self._has_pressure[at.cells]).any():
            data = {name: PerPoint(values[kept]) for name, values in by_point.items()}
            yield Term(
                law, self.form.mesh.on_sides(at.sides[kept], at.extra_degree, paired), {**self.form.data, **data}
            )
