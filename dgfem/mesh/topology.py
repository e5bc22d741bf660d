"""Which cells meet, and how: facets, shared nodes, and a numbering that keeps neighbours near."""

from collections.abc import Iterable
from functools import cache

import numpy as np
import scipy.sparse
import scipy.sparse.csgraph

from dgfem.mesh.cell_types import Array, CellType, basis_at_nodes, lagrange_nodes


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


def number_by_first_use(labels: Array, count: int) -> tuple[Array, Array]:
    """Renumber labels below `count` in the order in which they appear; also return where each first does."""
    first = np.full(count, labels.size)
    first[labels[::-1]] = np.arange(labels.size)[::-1]
    firsts = np.flatnonzero(first[labels] == np.arange(labels.size))
    numbers = np.empty(count, np.int64)
    numbers[labels[firsts]] = np.arange(len(firsts))
    return numbers[labels], firsts


@cache
def facet_turns(corners: int) -> Array:
    """Return the (orientation, corner) symmetries of a facet: each start, forwards and then backwards."""
    turns = [(start + step * np.arange(corners)) % corners for start in range(corners) for step in (1, -1)]
    return np.array(turns[::2] if corners == 2 else turns)


def facet_orientation(corners: Array) -> Array:
    """Return the turn of each (facet, corner) row that starts at its lowest vertex and goes to the lower neighbour."""
    if (count := corners.shape[1]) == 2:
        return (corners[:, 1] < corners[:, 0]).view(np.uint8)
    rows, start = np.arange(len(corners)), corners.argmin(axis=1)
    return 2 * start + (corners[rows, start - 1] < corners[rows, (start + 1) % count])


def locality_order(neighbours: Array) -> tuple[Array, Array]:
    """Return the cells in breadth-first order, and each cell's connected part, from (cell, facet) neighbours or -1.

    Breadth-first order also lets a grid be coloured with two colours, and aggregated evenly.
    """
    joined = neighbours >= 0
    indptr = np.r_[0, np.cumsum(joined.sum(axis=1))].astype(np.int32)
    graph = scipy.sparse.csr_array(
        (np.ones(indptr[-1]), neighbours[joined].astype(np.int32), indptr), shape=(len(neighbours),) * 2
    )
    order = scipy.sparse.csgraph.reverse_cuthill_mckee(graph, symmetric_mode=True)[::-1]
    return order, scipy.sparse.csgraph.connected_components(graph, directed=False)[1]


def shared_nodes(cells: Array, groups: Iterable[tuple[CellType, Array]], degree: int) -> tuple[Array, int]:
    """Number the Lagrange nodes of degree up to 3 so that cells which share a node agree; pad with -1.

    A node is known by the vertices that span its edge or face, nearest first. Return the numbers and their count.
    """
    groups = list(groups)
    width = max(len(lagrange_nodes(cell_type, degree)) for cell_type, _ in groups)
    labels, vertex_count = np.full((len(cells), width), -1), int(cells.max()) + 1
    count = vertex_count
    by_span: dict[int, list[tuple[Array, int, Array]]] = {}
    for cell_type, members in groups:
        weights = np.rint(basis_at_nodes(cell_type, 1, degree)[0] * degree**3).astype(int)
        corners = cells[members]
        for node, weight in enumerate(weights):
            span = np.flatnonzero(weight)
            if len(span) == 1:
                labels[members, node] = corners[:, span[0]]
            elif len(span) == len(weight):  # inside the cell
                labels[members, node], count = np.arange(count, count + len(members)), count + len(members)
            else:
                ranked = sorted_rows((degree**3 - weight[span]) * vertex_count + corners[:, span])
                by_span.setdefault(len(span), []).append((members, node, ranked % vertex_count))
    for nodes in by_span.values():
        distinct, found = np.unique(row_keys(np.concatenate([spans for _, _, spans in nodes])), return_inverse=True)
        for members, node, _ in nodes:
            labels[members, node], found = count + found[: len(members)], found[len(members) :]
        count += len(distinct)
    used, numbers = labels >= 0, np.full(labels.shape, -1, np.int32)
    numbers[used], firsts = number_by_first_use(labels[used], count)
    return numbers, len(firsts)
