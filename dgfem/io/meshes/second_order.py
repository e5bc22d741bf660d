"""The second-order nodes of a file's cells: where each lies, and where those go that a cell leaves out.

Nodes are rows of the points here, and -1 if absent.
"""

from dataclasses import replace
from functools import cache

import numpy as np

from dgfem.io.meshes.listing import GMSH_ORDER, NODE_COUNTS, Elements, in_vtk_order
from dgfem.io.meshes.pieces import in_pieces
from dgfem.mesh.cell_types import CELL_TYPES, Array, CellType, basis_at_nodes, lagrange_nodes, serendipity_shares
from dgfem.mesh.mapping import interpolate
from dgfem.mesh.topology import row_keys

_UNSETTLED = {("wedge", 18), ("pyramid", 13), ("pyramid", 14)}
_SAMPLE = 100


def in_settled_order(elements: Elements, points: Array) -> Elements:
    """Gmsh exports these cells to some formats in its own order of nodes, and meshio leaves complete ones in it."""
    is_unsettled = (elements.shape, elements.nodes.shape[1]) in _UNSETTLED
    return in_likelier_order(elements, points, GMSH_ORDER) if is_unsettled else elements


def in_likelier_order(elements: Elements, points: Array, orders: dict[str, str]) -> Elements:
    """Take the nodes as listed in `orders`, if that puts them nearer to their places in the straight cells."""
    shape, nodes = elements.shape, elements.nodes
    if shape not in orders or nodes.shape[1] == NODE_COUNTS[shape][0]:
        return elements
    sample, straight = nodes[(nodes >= 0).all(axis=1)][:_SAMPLE], basis_at_nodes(CELL_TYPES[shape], 1, 2)[0]
    places = straight[: nodes.shape[1]] @ points[sample[:, : straight.shape[1]]]
    own, other = (np.abs(points[rows] - places).sum() for rows in (sample, in_vtk_order(shape, sample, orders)))
    return replace(elements, nodes=in_vtk_order(shape, nodes, orders)) if other < own else elements


def between(cells: list[Elements], point_count: int) -> Array | None:
    """Return the two corners that each second-order node lies midway between, and -1 for other points."""
    second_order = [elements for elements in cells if elements.nodes.shape[1] > NODE_COUNTS[elements.shape][0]]
    if not second_order:
        return None
    ends = np.full((2, point_count + 1), -1)
    for elements in second_order:
        corners, count = NODE_COUNTS[elements.shape][0], elements.nodes.shape[1]
        for nodes in in_pieces(elements.nodes):
            for own, columns in zip(ends, _ends(CELL_TYPES[elements.shape])[corners:count].T, strict=True):
                own[nodes[:, corners:].ravel()] = nodes.take(columns, axis=1).ravel()
    is_corner = np.zeros(point_count + 1, bool)
    for elements in cells:
        is_corner[elements.nodes[:, : NODE_COUNTS[elements.shape][0]]] = True
    ends[:, np.flatnonzero(is_corner)] = -1
    return np.column_stack([*ends[:, :-1]])


def with_neighbours_nodes(cells: list[Elements]) -> list[Array]:
    """Return each block's nodes. A cell that lacks one on an edge or a face gets its neighbour's, to leave no gap."""
    result = [elements.nodes for elements in cells]
    for size in (2, 4):
        spans = [_spans(CELL_TYPES[elements.shape], size) for elements in cells]
        known = sum(_count_given(nodes, at[at < nodes.shape[1]]) for nodes, (at, _) in zip(result, spans, strict=True))
        if not 0 < known < sum(len(nodes) * len(at) for nodes, (at, _) in zip(result, spans, strict=True)):
            continue
        full = [_padded(CELL_TYPES[elements.shape], nodes) for elements, nodes in zip(cells, result, strict=True)]
        middles = np.concatenate([nodes[:, at].ravel() for nodes, (at, _) in zip(full, spans, strict=True)])
        corners = [nodes[:, around].reshape(-1, size) for nodes, (_, around) in zip(full, spans, strict=True)]
        distinct, parts = np.unique(row_keys(np.sort(np.concatenate(corners), axis=1)), return_inverse=True)
        shared = np.full(len(distinct), -1)
        shared[parts[middles >= 0]] = middles[middles >= 0]
        filled = np.split(np.where(middles < 0, shared[parts], middles), np.cumsum([*map(len, corners)]))
        for index, (nodes, (at, _), own) in enumerate(zip(full, spans, filled, strict=False)):
            if (own != nodes[:, at].ravel()).any():
                nodes[:, at] = own.reshape(len(nodes), -1)
                result[index] = nodes
    return result


def _count_given(nodes: Array, columns: Array) -> int:
    has_absent = columns.size and nodes.min() < 0
    return int(np.count_nonzero(nodes[:, columns] >= 0)) if has_absent else len(nodes) * len(columns)


def node_coordinates(cell_type: CellType, points: Array, nodes: Array) -> Array:
    """Return the coordinates of every second-order node. An absent one is where the serendipity cell has it."""
    given, corners = points.take(nodes, axis=0), len(cell_type.corners)
    rows, columns = np.divmod(np.flatnonzero(nodes < 0), nodes.shape[1])
    given[rows, columns] = given[rows[:, None], _ends(cell_type)[columns]].mean(axis=1)
    straight, count = basis_at_nodes(cell_type, 1, 2)[0], min(nodes.shape[1], corners + len(cell_type.edges))
    if nodes.shape[1] == len(straight) and not (columns >= count).any():
        return given
    completed = interpolate(serendipity_shares(cell_type, count), given[:, :count])
    np.copyto(completed[:, count : nodes.shape[1]], given[:, count:], where=nodes[:, count:, None] >= 0)
    return completed


def _padded(cell_type: CellType, nodes: Array) -> Array:
    return np.pad(nodes, ((0, 0), (0, len(lagrange_nodes(cell_type, 2)) - nodes.shape[1])), constant_values=-1)


@cache
def _ends(cell_type: CellType) -> Array:
    """Return two opposite corners round each second-order node."""
    corners, nodes = np.array(cell_type.corners), lagrange_nodes(cell_type, 2)
    return np.array([np.argwhere((corners[:, None] + corners == 2 * node).all(axis=2))[0] for node in nodes])


@cache
def _spans(cell_type: CellType, size: int) -> tuple[Array, Array]:
    """Return the second-order nodes that lie between this many corners, and their (node, corner) corners."""
    spans = basis_at_nodes(cell_type, 1, 2)[0] > 0
    nodes = np.flatnonzero((spans.sum(axis=1) == size) & (size < len(cell_type.corners)))
    return nodes, np.nonzero(spans[nodes])[1].reshape(-1, size)
