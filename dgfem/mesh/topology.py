"""Which cells meet, and how: facets, shared nodes, and a numbering that keeps neighbours near."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from dgfem.mesh import topology_loops as loops
from dgfem.mesh.cell_types import Array, CellType, basis_at_nodes
from dgfem.mesh.mesh import Mesh
from dgfem.mesh.threaded import over_ranges, taken

SLOTS_PER_SPAN = 1.25
"""Of the hash table. Most spans are shared, so it stays less than half full."""


@dataclass(frozen=True)
class Numbering:
    """Nodes numbered in the order in which the cells first use them."""

    numbers: Array
    """(cell, node), padded with -1."""
    last_uses: Array
    """Each node's last place in the flattened `numbers`."""

    @property
    def count(self) -> int:
        return len(self.last_uses)


def row_keys(rows: Array) -> Array:
    """Return one integer for each row of integers from -1 up: equal for equal rows, and different otherwise."""
    base = int(rows.max(initial=0)) + 2
    keys, bound = np.zeros(len(rows), np.int64), 1
    for column in rows.T:
        if bound * base > np.iinfo(np.int64).max:
            distinct, keys = np.unique(keys, return_inverse=True)
            bound = len(distinct)
        keys, bound = keys * base + (column + 1), bound * base
    return keys


def sorted_rows(rows: Array) -> Array:
    """Sort each short row, by exchanges of whole columns; NumPy's sort pays a call for each row."""
    columns = list(rows.T)
    for last in range(1, len(columns)):
        for k in range(last, 0, -1):
            columns[k - 1 : k + 1] = np.minimum(columns[k - 1], columns[k]), np.maximum(columns[k - 1], columns[k])
    return np.array(columns).T


def corner_sets(corners: Array, width: int) -> Array:
    """Return (facet, width) rows that are equal for the same facet, however its corners are listed.

    They are sorted, and a triangle's last corner fills the row. A facet that does not fit gets -1.
    """
    rows = sorted_rows(corners)
    if rows.shape[1] == 4:
        for k in (1, 2):
            repeats = np.flatnonzero(rows[:, k] == rows[:, k - 1])
            rows[repeats, k] = rows[repeats, k + 1]
    if rows.shape[1] > width:
        return np.where(rows[:, -1:] == rows[:, width - 1 : width], rows[:, :width], -1)
    return np.pad(rows, ((0, 0), (0, width - rows.shape[1])), "edge") if rows.shape[1] < width else rows


def joined_ranges(starts: Array, ends: Array) -> Array:
    """Return the integers from each start up to its end, one range after another."""
    lengths = ends - starts
    return np.arange(lengths.sum()) + (ends - np.cumsum(lengths)).repeat(lengths)


def number_by_first_use(labels: Array, bound: int) -> Numbering:
    """Renumber, in place, int32 labels below `bound`."""
    last_uses = np.empty(min(bound, labels.size), np.int32)
    count = loops.number_by_first_use(labels.reshape(-1), np.zeros(bound, np.int32), last_uses)
    return Numbering(labels, last_uses[:count].copy())


@cache
def facet_turns(corners: int) -> Array:
    """Return the (orientation, corner) symmetries of a facet: each start, forwards and then backwards."""
    turns = [(start + step * np.arange(corners)) % corners for start in range(corners) for step in (1, -1)]
    return np.array(turns[::2] if corners == 2 else turns)


def facet_orientations(cell_type: CellType, vertices: Array) -> Array:
    """Return, for each (cell, facet), the turn that starts at the lowest vertex and goes to the lower neighbour."""
    turns = np.empty((len(vertices), len(cell_type.facets)), np.uint8)

    def find(start: int, stop: int) -> None:
        columns = vertices[start:stop].T.copy()
        for facet, corners in enumerate(cell_type.facets):
            turns[start:stop, facet] = _turn_table(len(corners)).take(_comparisons(columns[list(corners)]))

    over_ranges(find, len(vertices))
    return turns


def _comparisons(columns: Array) -> Array:
    """Return a bit for each pair of corners, from (corner, facet) vertices."""
    bits = np.zeros(columns.shape[1], np.uint8)
    for first, second in itertools.combinations(columns, 2):
        bits += bits + (second < first)
    return bits


@cache
def _turn_table(corners: int) -> Array:
    """Return the turn that belongs to each value of `_comparisons`."""
    ranks, table = np.array(list(itertools.permutations(range(corners)))), np.zeros(64, np.uint8)
    table[_comparisons(ranks.T)] = (ranks[:, facet_turns(corners)[:, :2]] @ [corners, 1]).argmin(axis=1)
    return table


def locality_order(neighbours: Array) -> tuple[Array, Array]:
    """Return the cells in breadth-first order, and each cell's connected part, from (cell, facet) neighbours or -1.

    This is the order of Cuthill and McKee (1969). It also lets a grid be coloured with two colours, and aggregated
    evenly. Parts are numbered by their first cells.
    """
    degrees = np.add.reduce((neighbours >= 0).T.copy(), dtype=np.int32)
    order, parts = np.zeros((2, len(neighbours)), np.int32)
    loops.search_breadth_first(neighbours, degrees, np.argsort(degrees), order, parts)
    return order, number_by_first_use(parts, len(parts) + 1).numbers


def components(pairs: Array, count: int) -> Array:
    """Label `count` items, so that both of each (2, pair) column have one label. Labels rise with their first items."""
    roots = np.arange(count)
    while pairs.size:  # two rounds join every tree to another, so there are few rounds
        np.minimum.at(roots, pairs.max(axis=0), pairs.min(axis=0))
        while not np.array_equal(higher := roots[roots], roots):
            roots = higher
        pairs = roots[pairs]
        pairs = pairs.compress(pairs[0] != pairs[1], axis=1)
    return (np.cumsum(roots == np.arange(count), dtype=np.int32) - 1)[roots]


def largest_around(cells: Array, values: Array) -> Array:
    """Return for each of the (cell, corner) cells the largest value among those that share a vertex with it."""
    at_vertices = np.full(cells.max() + 2, values.min())
    np.maximum.at(at_vertices, cells, values[:, None])
    at_vertices[-1] = values.min()
    return at_vertices[cells].max(axis=1)


def opposite_sides(
    cells: Array, cell_types: Sequence[CellType], type_index: Array, point_count: int
) -> tuple[Array, bool]:
    """Return, for each (cell, facet), another side with the same corners or -1; and whether no three have the same."""
    spans = _span_table([cell_type.facets for cell_type in cell_types])
    opposite = np.full((len(cells), spans.shape[1]), -1, np.int32)
    pairs = _match(cells, type_index, spans, point_count, True, opposite)
    return opposite, 2 * pairs == np.count_nonzero(opposite >= 0)


def shared_nodes(mesh: Mesh, degree: int) -> Numbering:
    """Number the Lagrange nodes of degree up to 3 so that cells which share a node agree."""
    by_type = [_node_spans(cell_type, degree) for cell_type in mesh.cell_types]
    spans, counts = _span_table(by_type), np.array([len(nodes) for nodes in by_type])
    labels = np.arange(len(mesh.cells) * counts.max(), dtype=np.int32).reshape(len(mesh.cells), -1)
    _match(mesh.cells, mesh.type_index, spans, len(mesh.points), False, labels)
    if counts.min() < counts.max():
        labels[(np.arange(counts.max()) >= counts[:, None])[mesh.type_index]] = -1
    return number_by_first_use(labels, labels.size + len(mesh.points))


def node_points(mesh: Mesh, degree: int, places: Array) -> Array:
    """Return the coordinates of Lagrange nodes, from their places in a flattened (cell, node) table."""
    if degree == mesh.order:
        return taken(mesh.geometry.reshape(-1, mesh.dimension), places)
    tables = [basis_at_nodes(cell_type, mesh.order, degree)[0] for cell_type in mesh.cell_types]
    shares = np.zeros((len(tables), max(map(len, tables)), mesh.geometry.shape[1]))
    for own, table in zip(shares, tables, strict=True):
        own[: len(table), : table.shape[1]] = table
    points = np.empty((len(places), mesh.dimension))

    def fill(start: int, stop: int) -> None:
        cells, nodes = np.divmod(places[start:stop], shares.shape[1])
        own = shares[mesh.type_index[cells], nodes]
        points[start:stop] = np.einsum("pn,pna->pa", own, mesh.geometry.take(cells, axis=0))

    over_ranges(fill, len(places))
    return points


@cache
def _node_spans(cell_type: CellType, degree: int) -> list[Array]:
    """A node is known by the corners of its edge or face, ranked by nearness. One inside the cell has none."""
    spans = []
    for weights in np.rint(basis_at_nodes(cell_type, 1, degree)[0] * degree**3):
        corners = np.flatnonzero(weights * (not weights.all()))
        spans.append(corners + loops.CORNERS * (weights[corners, None] < weights).sum(axis=1))
    return spans


def _span_table(by_type: Sequence[Sequence[Sequence[int] | Array]]) -> Array:
    table = np.full((len(by_type), max(map(len, by_type)), 4), -1, np.int32)
    for rows, spans in zip(table, by_type, strict=True):
        for row, span in zip(rows, spans, strict=False):
            row[: len(span)] = span
    return table


def _match(cells: Array, type_index: Array, spans: Array, point_count: int, is_mutual: bool, found: Array) -> int:
    """Give each span but one of every set of equal ones that one's number, and return how many got it.

    Which one that is depends on the threads. A single vertex gets `found.size` plus its own number.
    """
    searched = len(cells) * (spans[..., 1] >= 0).sum(axis=1).max()
    slots = np.zeros(int(SLOTS_PER_SPAN * searched) + 2, np.int32)
    spacing = (len(slots) - 1) / (loops.RANKS * (point_count + 1))
    cells, type_index = (np.require(numbers, np.int32, ["C", "W"]) for numbers in (cells, type_index))
    given = cells, type_index, spans, slots, spacing, is_mutual, found.reshape(-1)
    counts: list[int] = []
    over_ranges(lambda start, stop: counts.append(loops.match_spans(start, stop, *given)), len(cells))
    return sum(counts)
