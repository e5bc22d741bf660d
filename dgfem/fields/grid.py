"""The nodes of every cell as a VTK grid, in the user's order of cells."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dgfem.mesh.cell_types import Array, CellType, basis_at_nodes, lagrange_nodes
from dgfem.mesh.mapping import batches, interpolate
from dgfem.spaces.space import Space

VTK_TYPES = {"triangle": (5, 69), "quad": (9, 70), "tetra": (10, 71), "hexahedron": (12, 72)}
"""The linear cell's number, and the Lagrange cell's."""

GridBatch = tuple[CellType, Array, Array]


@dataclass(frozen=True, eq=False)
class Grid:
    """Cell i has its own points, `offsets[i]:offsets[i + 1]`, in VTK's Lagrange order; so jumps are kept."""

    points: Array
    """(point, 3)."""
    offsets: Array
    cell_types: Array
    """Each cell's VTK type number."""
    region: Array
    """Each cell's region number, or 0. Where regions overlap, the smallest has it."""


def grid_of(space: Space) -> Grid:
    mesh = space.mesh
    type_index = mesh.type_index[mesh.given_order]
    offsets = np.r_[0, np.cumsum(space.node_counts[type_index])]
    points = np.zeros((offsets[-1], 3))
    for cell_type, cells, rows in grid_batches(space, offsets):
        map_values = basis_at_nodes(cell_type, mesh.order, space.degree)[0]
        points[rows, : mesh.dimension] = interpolate(map_values, mesh.nodes_of(cell_type, cells))
    region = np.zeros(len(mesh.cells), np.int32)
    for group in sorted(mesh.regions, key=lambda group: -len(group.members)):
        region[group.members] = group.number or 0
    types = np.array([VTK_TYPES[cell_type.name][space.degree > 1] for cell_type in mesh.cell_types], np.uint8)
    return Grid(points, offsets, types[type_index], region[mesh.given_order])


def grid_batches(space: Space, offsets: Array) -> Iterator[GridBatch]:
    """Yield batches of cells of one type, with their (cell, node) points in the grid."""
    order = space.mesh.given_order
    for cell_type, all_places in space.mesh.by_type(order):
        nodes = np.arange(len(lagrange_nodes(cell_type, space.degree)))
        for places in batches(all_places, 16 * len(nodes)):
            yield cell_type, order[places], offsets[places, None] + nodes
