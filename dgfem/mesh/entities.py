"""The vertices, edges, faces and interiors of cells, and how those of small cells lie within a larger neighbour's.

An entity *hangs* if it lies inside an edge or a facet of a larger cell, which is its *master*. A cell is split only
while none of its vertices hangs. So a master is exactly twice as large, and nothing on its own border hangs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from dgfem.mesh.cell_types import Array, CellType, basis_at_nodes, lagrange_basis, padded_rows
from dgfem.mesh.topology import row_keys

WIDTH = 4
"""The most corners that an edge or a facet has."""
ON_ENTITY = 1e-9
LATTICE = 420**2
"""Times this, a corner's share in a node of an edge or a facet is whole, up to degree 7."""


@dataclass(frozen=True, eq=False)
class Entities:
    """A vertex's number is also that of its entity."""

    numbers: Array
    """(cell, local entity), in the order of `local_entities`, and padded with -1."""
    masters: Array
    """Each one's master, or itself."""
    holders: Array
    """A cell that has each."""
    between: Array
    """(vertex, 4): the vertices whose mean a hanging vertex is, and for any other its own number."""

    @classmethod
    def of(cls, cell_types: Sequence[CellType], type_index: Array, cells: Array, between: Array) -> "Entities":
        """`between` has the same for every vertex that was put in the middle of an edge or a face."""
        vertex_count, count = len(between), len(cells)
        numbers = np.full((count, max(len(local_entities(kind)) for kind in cell_types)), -1)
        members = [np.flatnonzero(type_index == index) for index in range(len(cell_types))]
        shared = [padded_rows(local_entities(kind)[len(kind.corners) : -1], WIDTH) for kind in cell_types]
        corners = _as_sets(
            np.vstack([cells[own][:, at].reshape(-1, WIDTH) for own, at in zip(members, shared, strict=True)])
        )
        _, firsts, labels = np.unique(row_keys(corners), return_index=True, return_inverse=True)
        corners, total = corners[firsts], vertex_count + len(firsts) + count
        for kind, own, at in zip(cell_types, members, shared, strict=True):
            taken, labels = np.split(labels, [len(own) * len(at)])
            columns = cells[own, : len(kind.corners)], vertex_count + taken.reshape(-1, len(at)), total - count + own
            numbers[own, : len(local_entities(kind))] = np.column_stack(columns)
        masters, holders = np.arange(total), np.empty(total + 1, np.int64)
        holders[numbers] = np.arange(count)[:, None]
        found = _rows_among(_as_sets(between), corners)
        between = np.where(found[:, None] < 0, np.arange(vertex_count)[:, None], between)
        masters[:vertex_count][found >= 0] = vertex_count + found[found >= 0]
        touching = np.flatnonzero((found >= 0)[corners].any(axis=1))
        found = _rows_among(_as_sets(between[corners[touching]].reshape(-1, WIDTH**2)), corners)
        masters[vertex_count + touching[found >= 0]] = vertex_count + found[found >= 0]
        return cls(numbers, masters, holders[:-1], between)

    def hang(self, entities: Array) -> Array:
        return self.masters[entities] != entities

    def cells_at(self, entities: Array) -> Array:
        """Mark the cells that have one of these."""
        marks = np.zeros(len(self.masters) + 1, bool)
        marks[entities] = True
        marks[-1] = False
        return marks[self.numbers].any(axis=1)

    def shares_in(self, larger: Array, vertices: Array) -> Array:
        """Return the (cell, vertex, corner) weights that give vertices on cells with these `larger` corners."""
        return (self.between[vertices][..., None] == larger[:, None, None]).mean(axis=2)

    def node_keys(self, cell_type: CellType, degree: int, cells: Array, vertices: Array) -> Array:
        """Return (cell, node, 4) integers that are equal for the nodes, of any degree, at one place of one entity."""
        local, corners, weights = _node_table(cell_type, degree)
        ranks = np.argsort(np.where(weights > 0, vertices[:, corners], len(self.between) + np.arange(WIDTH)), axis=2)
        ranked = np.take_along_axis(weights[None], ranks[..., :-1], axis=2)
        # Inside a cell, which shares nothing, the node's own coordinates serve.
        inside = np.rint(basis_at_nodes(cell_type, 1, degree)[0] @ cell_type.corners * LATTICE).astype(np.int64)
        is_inside = local == len(local_entities(cell_type)) - 1
        ranked[:, is_inside, : cell_type.dimension] = inside[is_inside]
        return np.dstack([self.numbers[cells][:, local], ranked])


@cache
def local_entities(cell_type: CellType) -> list[tuple[int, ...]]:
    """Return the sorted corners of each vertex, each edge, each facet of a solid, and the cell."""
    corners = range(len(cell_type.corners))
    between = [*cell_type.edges, *cell_type.facets * (cell_type.dimension == 3)]
    return [*zip(corners), *(tuple(sorted(own)) for own in between), tuple(corners)]


@cache
def facet_entities(cell_type: CellType) -> Array:
    return np.array([local_entities(cell_type).index(tuple(sorted(facet))) for facet in cell_type.facets])


def carriers(cell_type: CellType, points: Array) -> Array:
    """Return the local entity that each reference point lies inside."""
    spans = lagrange_basis(cell_type, 1, points)[0] > ON_ENTITY
    masks = np.array([sum(1 << corner for corner in own) for own in local_entities(cell_type)])
    return ((spans @ (1 << np.arange(spans.shape[-1])))[..., None] & ~masks == 0).argmax(axis=-1)


@cache
def node_carriers(cell_type: CellType, degree: int) -> Array:
    return carriers(cell_type, basis_at_nodes(cell_type, 1, degree)[0] @ np.array(cell_type.corners, float))


@cache
def _node_table(cell_type: CellType, degree: int) -> tuple[Array, Array, Array]:
    """Return each node's local entity, four corners that include all of a shared entity's, and their whole weights."""
    local, weights = node_carriers(cell_type, degree), basis_at_nodes(cell_type, 1, degree)[0]
    weights = np.rint(np.pad(weights, ((0, 0), (0, 1))) * LATTICE).astype(np.int64)
    weights[local == len(local_entities(cell_type)) - 1] = 0
    corners = np.argsort(-weights, axis=1, kind="stable")[:, :WIDTH]
    return local, corners % len(cell_type.corners), np.take_along_axis(weights, corners, axis=1)


def _as_sets(rows: Array) -> Array:
    """Return each row's distinct entries, sorted, with the last repeated up to four; or -1 if there are more."""
    rows = np.sort(rows, axis=1)
    is_repeat = np.diff(rows, axis=1, prepend=-1) == 0
    sets = np.sort(np.where(is_repeat, rows[:, -1:], rows), axis=1)[:, :WIDTH]
    return np.where(sets[:, -1:] == rows[:, -1:], sets, -1)


def _rows_among(rows: Array, table: Array) -> Array:
    """Return each row's place among the distinct rows of a table, or -1."""
    labels = np.unique(row_keys(np.vstack([table, rows])), return_inverse=True)[1]
    places = np.full(len(labels), -1)
    places[labels[: len(table)]] = np.arange(len(table))
    return places[labels[len(table) :]]
