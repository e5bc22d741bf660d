"""Supports at the nodes of a space: for elimination, for coarse spaces, and for finding free motions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from dgfem.fe.space import Space
from dgfem.mesh.cell_types import Array, basis_at_nodes, facet_nodes, lagrange_nodes
from dgfem.mesh.mapping import adjugate, differentiate, interpolate, unit
from dgfem.mesh.surface.recovery import CORNER_DEGREES
from dgfem.model.expression import evaluate
from dgfem.physics.at_nodes import NodalCondition
from dgfem.physics.dirichlet import PARALLEL, DirichletCondition
from dgfem.physics.resultants import resultants

JOINT_DEGREES = 5.0
"""Normals of two supports that meet at a node within this angle are one. Within a support, `CORNER_DEGREES` is."""


@dataclass(frozen=True)
class Rows:
    """Conditions direction . u(node) = value, each from one support."""

    nodes: Array
    supports: Array
    points: Array
    directions: Array
    values: Array
    errors: Array
    """The angle by which a direction may be off."""

    @classmethod
    def of(
        cls, condition: DirichletCondition, nodes: Array, points: Array, directions: Array, errors: Array = 0.0
    ) -> "Rows":
        supports, values = np.full(len(nodes), condition.support), evaluate(condition.value, points, condition.key)
        return cls(nodes, supports, points, directions, values, np.broadcast_to(errors, len(nodes)))

    def take(self, which: Array) -> "Rows":
        return Rows(*(column[which] for column in vars(self).values()))

    @staticmethod
    def join(parts: list["Rows"]) -> "Rows":
        return Rows(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


class NodeConstraints:
    """The held `nodes`, with (node, d, d) projectors on their `free` directions and their (node, d) `values`."""

    def __init__(self, space: Space, conditions: list[DirichletCondition]) -> None:
        self._rows = rows = node_rows(space, conditions, space.nodes_of, bool(space.conforming))
        self._turns = space.listed_nodes.turns[rows.nodes] if space.listed_nodes else None
        self.nodes, self._place = np.unique(rows.nodes, return_inverse=True)
        gram = _sum_by(self._place, rows.directions[:, :, None] * rows.directions[:, None, :])
        self._dual = np.linalg.pinv(gram, rtol=PARALLEL, hermitian=True)
        held = self._dual @ gram
        self.free = np.eye(space.components) - np.where(np.abs(held - held.round()) < 1e-14, held.round(), held)
        moments = _sum_by(self._place, rows.directions * rows.values[:, None])
        self.values = (self._dual @ moments[..., None])[..., 0]
        self.constrained_count = round(np.trace(held, axis1=1, axis2=2).sum())

    def conflicts(self) -> Array:
        """Return the points where supports that meet prescribe different values. There the mean is held."""
        rows = self._rows
        misfit = np.abs((rows.directions * self.values[self._place]).sum(axis=1) - rows.values)
        return rows.points[misfit > np.sqrt(PARALLEL) * np.abs(rows.values).max(initial=0)]

    def shares(self, forces: Array) -> Iterator[tuple[int, Array]]:
        """Yield each support and the resultant of its share of the (node, d) forces on the held nodes."""
        rows = self._rows
        amounts = (rows.directions * (self._dual @ forces[..., None])[self._place, :, 0]).sum(axis=1)
        return enumerate(
            _sum_by(rows.supports, resultants(rows.points, rows.directions * amounts[:, None], self._turns))
        )

    def vector(self, node_count: int) -> Array:
        """Return the (node, d) field that has the prescribed values, and zero elsewhere."""
        field = np.zeros((node_count, self.values.shape[1]))
        field[self.nodes] = self.values
        return field


def node_rows(
    space: Space, conditions: list[DirichletCondition], number: Callable[[Array], Array], independent: bool = False
) -> Rows:
    """Return the conditions at the space's nodes, which `number` gives as (cell, node) for any cells."""
    along_axes, along_normals = [], []
    for condition in conditions:
        if isinstance(condition, NodalCondition):
            nodes, points, table = condition.held(space, number, independent)
            supports, errors = np.full(len(nodes), condition.support), np.zeros(len(nodes))
            along_axes.append(Rows(nodes, supports, points, table.directions, table.values, errors))
            continue
        if not (parts := [*_side_rows(space, condition, number), *_edge_and_vertex_rows(space, condition, number)]):
            continue
        rows = _at_independent_nodes(space, condition, Rows.join(parts)) if independent else Rows.join(parts)
        if condition.is_normal:
            along_normals.append(rows)
        else:
            along_axes.append(rows.take(np.unique(rows.nodes, return_index=True)[1]))
    return Rows.join(along_axes + (list(_merge_normals(Rows.join(along_normals))) if along_normals else []))


def _at_independent_nodes(space: Space, condition: DirichletCondition, rows: Rows) -> Rows:
    """Hold the nodes that the rows' own are interpolated from. Their normals count only where a node has none."""
    assert space.conforming
    weights = space.conforming.interpolation[rows.nodes].tocoo()
    order = np.argsort(np.abs(weights.data - 1), kind="stable")
    rows, nodes, shares = (
        rows.take(weights.row[order]),
        weights.col[order].astype(np.int64),
        np.abs(weights.data[order]),
    )
    points, normals = (
        space.node_points(nodes),
        rows.directions * np.where(np.isclose(shares, 1), 1, PARALLEL * shares)[:, None],
    )
    return Rows.of(condition, nodes, points, condition.directions(points, normals), rows.errors)


def _side_rows(space: Space, condition: DirichletCondition, number: Callable[[Array], Array]) -> Iterator[Rows]:
    """Yield a row for each node of each side. A normal is as long as its facet is large."""
    mesh = space.mesh
    all_cells, facets = np.divmod(condition.places.sides, mesh.sides_per_cell)
    for cell_type, places in mesh.by_type(all_cells):
        degree = space.degree_of(all_cells[places[0]])
        values, gradients = basis_at_nodes(cell_type, mesh.order, degree)
        for facet in np.unique(facets[places]):
            chosen, local = places[facets[places] == facet], np.unique(facet_nodes(cell_type, degree)[facet])
            cells, sides, errors = all_cells[chosen], condition.places.sides[chosen], 0.0
            geometry = mesh.nodes_of(cell_type, cells)
            points = interpolate(values[local], geometry)
            if condition.is_normal:
                directions = cell_type.normals[facet] @ adjugate(differentiate(gradients[local], geometry))
            else:
                directions = condition.directions(points, points)
                errors = condition.cylindrical.error if condition.cylindrical else 0.0
            if condition.surface:
                areas = np.linalg.norm(directions, axis=2, keepdims=True)
                directions = areas * condition.directions_at(sides, points, unit(directions))
                errors = condition.surface.errors[chosen].repeat(len(local))
            points, directions = (array.reshape(-1, array.shape[-1]) for array in (points, directions))
            yield Rows.of(condition, number(cells)[:, local].ravel(), points, directions, errors)


def _edge_and_vertex_rows(
    space: Space, condition: DirichletCondition, number: Callable[[Array], Array]
) -> Iterator[Rows]:
    """Yield a row for each node there, in every cell that has it."""
    mesh, vertices = space.mesh, condition.vertices
    if not vertices.size:
        return
    touching, weights = np.flatnonzero(np.isin(mesh.cells, vertices).any(axis=1)), np.array([len(mesh.points), 1])
    inner, ends_held = (
        condition.places.inner_nodes(space),
        np.union1d(condition.places.vertices, condition.places.edges),
    )
    for cell_type, places in mesh.by_type(touching):
        cells, degree = touching[places], space.degree_of(touching[places[0]])
        reference = lagrange_nodes(cell_type, degree)
        held = inner[cells, : len(reference)]
        for node, blend in enumerate(basis_at_nodes(cell_type, 1, degree)[0]):
            ends = np.sort(mesh.cells[cells[:, None], np.flatnonzero(blend > PARALLEL)], axis=1)
            if ends.shape[1] == 1:
                held[:, node] |= np.isin(ends[:, 0], ends_held)
            elif ends.shape[1] == 2:
                held[:, node] |= np.isin(ends @ weights, condition.places.edges @ weights)
        points = interpolate(basis_at_nodes(cell_type, mesh.order, degree)[0], mesh.nodes_of(cell_type, cells))[held]
        yield Rows.of(condition, number(cells)[:, : len(reference)][held], points, condition.directions(points, points))


def _merge_normals(rows: Rows) -> Iterator[Rows]:
    """Yield one row for each smooth surface at each node: in every round, the normals near each node's first."""
    while len(rows.nodes):
        _, firsts, place = np.unique(rows.nodes, return_index=True, return_inverse=True)
        areas = np.linalg.norm(rows.directions, axis=1)
        units = rows.directions / np.maximum(areas, np.finfo(float).tiny)[:, None]
        limit = np.where(rows.supports == rows.supports[firsts][place], CORNER_DEGREES, JOINT_DEGREES)
        near = (units * units[firsts][place]).sum(axis=1) >= np.cos(np.radians(limit))
        near[firsts] = True
        total = _sum_by(place, rows.directions * near[:, None])
        lengths = np.maximum(np.linalg.norm(total, axis=1), np.finfo(float).tiny)
        values = _sum_by(place, rows.values * areas * near) / lengths
        errors = _sum_by(place, rows.errors * areas * near) / lengths
        yield replace(rows.take(firsts), directions=total / lengths[:, None], values=values, errors=errors)
        rows = rows.take(~near)


def _sum_by(labels: Array, values: Array) -> Array:
    sums = np.zeros((labels.max(initial=-1) + 1, *values.shape[1:]))
    np.add.at(sums, labels, values)
    return sums
