"""A change of temperature: its strain, and the loads that its stress gives in the cells and in the fluxes."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from dgfem.errors import InputError
from dgfem.fe.batches import Batch, DeviceMesh
from dgfem.fe.deck_elements import elements_of
from dgfem.fe.field import Field
from dgfem.fe.points import SidePoints, cell_points, side_quadrature
from dgfem.fe.pointwise import Jet, Nodal, PerCell, PerPoint, Point
from dgfem.fe.rules import Rule, cell_rules
from dgfem.fe.running import Data
from dgfem.fe.space import Space
from dgfem.fe.terms import Term, at_points
from dgfem.fe.tie_points import TiePoints
from dgfem.mesh.cell_types import Array, lagrange_nodes
from dgfem.mesh.partition import Piece
from dgfem.model.conditions import Condition
from dgfem.model.expression import evaluate
from dgfem.physics.elasticity import as_tensor, strain
from dgfem.physics.interior_penalty import average
from dgfem.physics.materials import IN_PLANE, Materials
from dgfem.physics.tensors import TENSOR_SHEAR
from dgfem.physics.weak_form import WeakForm, unheld
from hybridsolve.facade.backend import Backend, download

INWARD = 1e-11
"""Points move this share of the way to their cell's centre, so each side of a step has its own value."""


def thermal_strain(at: Point) -> Array:
    return at.expansion * _change(at)


def _change(at: Point) -> Any:
    return at.temperature_change + (at.rise.value[0] if at.rise else 0.0)


def thermal_traction(at: Point) -> Array:
    """Return the mean over the sides of the traction that would stop the thermal strain."""
    return average([as_tensor(side.stiffness @ thermal_strain(side), side) @ at.normal for side in at], at)


def _gap_growth(at: Point) -> Array:
    """Return the jump that is left across a tie's gap if both sides expand freely."""
    strains = sum(as_tensor(side.free_expansion * _change(side), side) for side in at)
    return -at.projector @ (strains @ at.arm)


def _position(at: Point) -> Array:
    return at.position


def _in_cells(u: Jet, w: Jet, at: Point) -> Any:
    return strain(w) @ (at.stiffness @ thermal_strain(at))


def _on_facets(u: Jet, w: Jet, at: Point) -> Any:
    return -w.jump @ (at.projector @ thermal_traction(at))


class Heating:
    """The sum of some `temperature_change` loads, and of the `rise` that conduction gives."""

    def __init__(self, space: Space, materials: Materials, loads: Sequence[Condition]) -> None:
        self._space, self._materials, mesh = space, materials, space.mesh
        self._rise: Field | None = None
        self._changes = []
        for load in loads:
            heated = np.full(len(mesh.cells), not load.region)
            if load.region:
                heated[mesh.select("region", load.region, (*load.key, "region"))] = True
            index = materials.index[heated]
            if (missing := index[np.isnan(materials.expansion[index, 0])]).size:
                message = f"needs a thermal expansion; add alpha, which may be 0, to materials.{missing[0]}"
                raise InputError(message, load.value_key)
            if isinstance(load.value, str) and space.as_listed:
                message = "a deck's own elements take their temperature at nodes; give 'nodal_temperature_change'"
                raise InputError(message, load.value_key)
            self._changes.append((load.value, heated, load.value_key))
        self._expansion = np.nan_to_num(materials.expansion)

    def on(self, piece: Piece, space: Space, materials: Materials) -> "Heating":
        kept = Heating(space, materials, [])
        kept._rise = self._rise and Field(space, self._rise.nodal[piece.cells])
        kept._changes = [(value, heated[piece.cells], key) for value, heated, key in self._changes]
        return kept

    def plus(self, rise: Field) -> "Heating":
        """`rise` is a scalar field of the same degree."""
        both = Heating(self._space, self._materials, [])
        nodal, space = rise.nodal + (self._rise.nodal if self._rise else 0.0), self._space
        for element, cells in elements_of(space.mesh) if space.as_listed else ():
            count = len(lagrange_nodes(element.cell_type, space.degree))
            nodal[cells, :count] = element.felt_temperature(nodal[cells, :count], space.degree)
        both._changes, both._rise = self._changes, Field(rise.space, nodal)
        return both

    def given_change(self, cells: Array, points: Array) -> Array:
        """Return the loads' sum at (cell, point, axis) places."""
        inside = points + INWARD * (self._space.mesh.geometry[cells].mean(axis=1, keepdims=True) - points)
        change = np.zeros(points.shape[:2])
        for value, heated, key in self._changes:
            change[heated[cells]] += evaluate(value, inside[heated[cells]], key)
        return change

    def strain(self, cells: Array, points: Array, basis: Array) -> Array:
        """Return the (cell, point, 6) engineering strain at (cell, point, axis) places with these basis values."""
        change = self.given_change(cells, points) + (self._rise.interpolated(cells, basis)[..., 0] if self._rise else 0)
        return change[..., None] * self._expansion[self._materials.index[cells], None]

    def in_cells(self, form: WeakForm, extra_degree: int) -> Iterator[tuple[Batch, Data]]:
        """Yield batches of all cells, with the data that `thermal_strain` reads."""
        return self.with_rules(form.mesh, form.data, cell_rules(self._space, extra_degree))

    def with_rules(
        self, mesh: DeviceMesh, data: Data, rules: Iterable[tuple[Rule, Array]]
    ) -> Iterator[tuple[Batch, Data]]:
        """Do the same for any rules, each with its members or None. The other `data` are passed on."""
        data = {**data, **self._own_data(mesh.backend)}
        if not self._varies:
            yield from ((mesh.in_cells(*kind), data) for kind in rules)
            return
        for at in cell_points(self._space, rules):
            change = PerPoint(self.given_change(at.cells, at.points))
            yield mesh.in_cells(at.rule, at.cells), {**data, "temperature_change": change}

    def cell_terms(self, form: WeakForm, extra_degree: int) -> Iterator[Term]:
        return (Term(_in_cells, batch, data) for batch, data in self.in_cells(form, extra_degree))

    def facet_terms(self, form: WeakForm) -> Iterator[Term]:
        """Yield the loads of the mean traction between cells, in the components that no support holds."""
        if self._space.continuous:
            return
        data, inner = self._data(form), [held for held in form.supported if held.at.is_interior]
        held_sides = np.concatenate([np.empty(0, np.int64), *(held.at.sides for held in inner)])
        if self._varies:
            for at in side_quadrature(self._space, form.mesh.conforming_sides(held_sides)):
                yield Term(_on_facets, form.on(at, paired=True), {**data, **self._on_sides(at)})
            for batch in form.mesh.hanging_facets:
                points = at_points(_position, batch, {})
                change = PerPoint(*(self.given_change(download(side.cells), points) for side in batch.sides))
                yield Term(_on_facets, batch, {**data, "temperature_change": change})
        else:
            yield from (Term(_on_facets, batch, data) for batch in form.mesh.interior_facets(held_sides))
        for held in inner:
            own = {**data, **self._on_sides(held.at), "projector": unheld(held)}
            yield Term(_on_facets, form.on(held.at, paired=True), own)

    def tractions(self, form: WeakForm, at: SidePoints) -> Array:
        """Return the (side, point, axis) traction of these sides' own cells."""
        return at_points(thermal_traction, form.on(at), {**self._data(form), **self._on_sides(at)})

    def on_tie(self, form: WeakForm, at: TiePoints, term: Term) -> tuple[Array, Array | None]:
        """Return the (piece, point, axis) mean traction, and the jump that strains nothing if there is a gap."""
        change = PerPoint(*(self.given_change(cells, at.points) for cells in at.cells.T))
        data = {**term.data, **self._own_data(form.mesh.backend), "temperature_change": change}
        data["free_expansion"] = form.per_material(self._free_expansion)
        growth = at_points(_gap_growth, term.batch, data) if at.has_gap else None
        return at_points(thermal_traction, term.batch, data), growth

    @cached_property
    def _free_expansion(self) -> Array:
        """The tensor strain of a free body for one degree. In plane strain it has what cannot go along z too."""
        expansion, space = self._expansion.copy(), self._space
        if space.mesh.dimension == 2 and not space.revolved:
            rows = self._materials.whole_stiffness[:, IN_PLANE]
            expansion[:, IN_PLANE] = np.linalg.solve(rows[..., IN_PLANE], rows @ expansion[..., None])[..., 0]
        return expansion * TENSOR_SHEAR

    @property
    def _varies(self) -> bool:
        return any(isinstance(value, str) for value, _, _ in self._changes)

    def _on_sides(self, at: SidePoints) -> Data:
        mesh = self._space.mesh
        cells = [at.cells, mesh.opposite.flat[at.sides] // mesh.sides_per_cell][: 1 + at.is_interior]
        return {"temperature_change": PerPoint(*(self.given_change(own, at.points) for own in cells))}

    def _data(self, form: WeakForm) -> Data:
        return {**form.data, **self._own_data(form.mesh.backend)}

    def _own_data(self, backend: Backend) -> Data:
        upload, space = backend.upload, Space(self._space.mesh, self._space.degree, False, scalar=True)
        is_even = self._changes and not self._varies
        return {
            "expansion": PerCell(self._expansion, upload(self._materials.index)),
            "rise": self._rise and Nodal(space, upload(self._rise.nodal)),
            "temperature_change": PerCell(upload(sum(float(value) * heated for value, heated, _ in self._changes)))
            if is_even
            else 0.0,
        }
