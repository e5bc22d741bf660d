"""A grid as a meshio mesh."""

import itertools
from collections.abc import Callable
from functools import cache

import meshio
import numpy as np

from dgfem.mesh.cell_types import Array, CellType, lagrange_nodes, mirrored_nodes, node_numbers
from dgfem.post.grid import VTK_TYPES
from dgfem.post.host_grid import Block, HostGrid, exchange_hexahedron_edges

_LAGRANGE = {"quad": "QUADRILATERAL", "tetra": "TETRAHEDRON"}


def type_name(block: Block) -> str:
    """Return meshio's name. To degree 2, its cells have their nodes in the order of VTK's Lagrange cells."""
    name = block.shape.name
    if block.degree > 2:
        return f"VTK_LAGRANGE_{_LAGRANGE.get(name, name.upper())}"
    return name if block.degree == 1 else f"{name}{block.nodes.shape[1]}"


def meshio_mesh(grid: HostGrid, holds: Callable[[str], bool] = lambda _: True) -> meshio.Mesh:
    """Unless the format `holds` all of their types, the cells are cut into linear ones between their nodes."""
    blocks = list(grid.blocks())
    if not all(block.degree == 1 or holds(type_name(block)) for block in blocks):
        blocks = [_in_linear_pieces(block) for block in blocks]
    return meshio.Mesh(
        grid.points,
        [(type_name(block), _nodes(block)) for block in blocks],
        dict(grid.point_data),
        {name: [values[block.cells] for block in blocks] for name, values in grid.cell_data.items()},
    )


def _nodes(block: Block) -> Array:
    """meshio writes its Lagrange cells as they are, into files of an old version."""
    if block.degree <= 2:
        return block.nodes
    count, width = block.nodes.shape
    types = np.full(count, VTK_TYPES[block.shape.name][1])
    return exchange_hexahedron_edges(block.nodes.flatten(), width * np.arange(count + 1), types).reshape(count, width)


def _in_linear_pieces(block: Block) -> Block:
    pieces = _pieces(block.shape, block.degree)
    return Block(block.shape, 1, block.cells.repeat(len(pieces)), block.nodes[:, pieces].reshape(-1, pieces.shape[1]))


@cache
def _pieces(shape: CellType, degree: int) -> Array:
    """Return the (piece, corner) nodes. A cell is a product of simplices, and each is cut as Freudenthal's is."""
    corners, pieces = np.array(shape.corners), []
    for origin in itertools.product(range(degree), repeat=shape.dimension):
        for orders in itertools.product(*map(itertools.permutations, shape.bounded_axes)):
            places = np.empty(corners.shape)
            for axes, order in zip(map(list, shape.bounded_axes), orders, strict=True):
                # In sums of the coordinates from each on, a simplex is a path along the edges of a cube.
                sums = np.array([origin] * len(corners))
                sums[:, order] += corners[:, axes][:, ::-1].cumsum(axis=1)[:, ::-1]
                places[:, axes] = -np.diff(sums[:, axes], append=0)
            if places.min() >= 0:
                nodes = node_numbers(shape, degree, places / degree)
                at = lagrange_nodes(shape, degree)[nodes]
                is_upright = np.linalg.det(np.linalg.lstsq(corners, at - at[0])[0]) > 0
                pieces.append(nodes if is_upright else nodes[mirrored_nodes(shape, 1)])
    return np.array(pieces)
