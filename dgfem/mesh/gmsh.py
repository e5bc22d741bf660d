"""A Gmsh file as a raw mesh: its highest elements are cells, and their physical groups regions and boundaries."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from dgfem.errors import InputError
from dgfem.mesh import gmsh_format
from dgfem.mesh.cell_types import CELL_TYPES, Array, CellType, lagrange_basis, lagrange_nodes, node_numbers
from dgfem.mesh.gmsh_format import ELEMENTS, Elements
from dgfem.mesh.mapping import interpolate
from dgfem.mesh.mesh import CellBlock, Group, RawMesh
from dgfem.mesh.topology import row_keys

PLANE_TOLERANCE = 1e-9

_HIGHER_NODES = {
    "triangle": "01 12 20",
    "quad": "01 12 23 30 0123",
    "tetra": "01 12 20 30 32 31",
    "hexahedron": "01 03 04 12 15 23 26 37 45 47 56 67 0321 0154 0473 1265 2376 4567 01234567",
}
"""Gmsh's second-order nodes, each as the vertices that it lies between."""


def read_gmsh(path: Path) -> RawMesh:
    try:
        file = gmsh_format.parse(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    dimension = max(ELEMENTS[block.gmsh_type][1] for block in file.elements)
    if dimension < 2:
        raise InputError("it holds only lines and points; put the surface or volume in a physical group, and mesh it")
    elements = _with_point_numbers(file)
    points = _coordinates(file.points, [b.nodes for b in elements if ELEMENTS[b.gmsh_type][1] == dimension], dimension)

    blocks, cell_count = [], 0
    members: dict[tuple[int, int], list[Array]] = defaultdict(list)
    for gmsh_type in dict.fromkeys(block.gmsh_type for block in elements):
        name, own_dimension, _ = ELEMENTS[gmsh_type]
        alike = [block for block in elements if block.gmsh_type == gmsh_type]
        if own_dimension == dimension:
            cell_block, cells = _cell_block(CELL_TYPES[name], alike, points)
            pieces = np.split(cells + cell_count, np.cumsum([len(block.labels) for block in alike])[:-1])
            blocks.append(cell_block)
            cell_count += len(cell_block.vertices)
        else:
            corners = len(CELL_TYPES[name].corners) if name in CELL_TYPES else 2
            pieces = [block.nodes[:, :corners] for block in alike]
        for block, piece in zip(alike, pieces, strict=True):
            for number in block.groups:
                members[own_dimension, number].append(piece)

    raw, corners = RawMesh(points, blocks), len(blocks[0].cell_type.facets[0])
    for own_dimension, number in sorted({*members, *file.names}):
        name, pieces = file.names.get((own_dimension, number), str(number)), members[own_dimension, number]
        if own_dimension == dimension:
            raw.regions.append(Group(name, np.unique(np.concatenate([np.empty(0, int), *pieces])), number))
        elif own_dimension == dimension - 1 and all(piece.shape[1] == corners for piece in pieces):
            raw.boundaries.append(Group(name, np.concatenate([np.empty((0, corners), int), *pieces]), number))
        elif own_dimension == 1:
            raw.edge_groups.append(Group(name, np.concatenate([np.empty((0, 2), int), *pieces]), number))
        elif own_dimension == 0:
            raw.vertex_groups.append(Group(name, np.concatenate([np.empty((0, 1), int), *pieces]).ravel(), number))
        else:
            raw.other_groups[name] = "elements that fit no cell"
    return raw


def _with_point_numbers(file: gmsh_format.GmshFile) -> list[Elements]:
    """Return the elements with rows of `file.points` in place of node tags, which may have gaps."""
    by_tag = np.argsort(file.node_tags, kind="stable")
    tags = file.node_tags[by_tag]
    if not len(tags) or (tags[1:] == tags[:-1]).any():
        raise InputError("its nodes are missing, or two have the same number; save the mesh again")
    consecutive = np.array_equal(tags, np.arange(1, len(tags) + 1))
    elements = []
    for block in file.elements:
        places = (block.nodes - 1 if consecutive else np.searchsorted(tags, block.nodes)).clip(0, len(tags) - 1)
        if (missing := np.argwhere(tags[places] != block.nodes)).size:
            label, node = block.labels[missing[0, 0]], block.nodes[tuple(missing[0])]
            raise InputError(f"element {label} uses node {node}, which the file does not hold; save the mesh again")
        elements.append(Elements(block.gmsh_type, block.labels, by_tag[places], block.groups))
    return elements


def _coordinates(points: Array, cells: list[Array], dimension: int) -> Array:
    if not (np.abs(points) < 1e100).all():
        raise InputError("a node's coordinates are not finite; save the mesh again")
    if dimension == 2:
        used = points[np.concatenate([nodes.ravel() for nodes in cells])]
        if np.ptp(used[:, 2]) > PLANE_TOLERANCE * np.ptp(used[:, :2], axis=0).max():
            raise InputError(
                "its cells are surfaces outside the xy plane, and shells are not supported; draw a 2D body in that "
                "plane, or put a solid's volume in a physical group and mesh it in 3D"
            )
    return np.ascontiguousarray(points[:, :dimension])


def _cell_block(cell_type: CellType, blocks: list[Elements], points: Array) -> tuple[CellBlock, Array]:
    """Return the distinct cells in the order of their labels, and the cell of each element.

    Format 2.2 lists a cell once for each of its groups.
    """
    nodes, labels = np.concatenate([b.nodes for b in blocks]), np.concatenate([b.labels for b in blocks])
    vertices = len(cell_type.corners)
    _, firsts, cells = np.unique(row_keys(np.sort(nodes[:, :vertices], axis=1)), return_index=True, return_inverse=True)
    order = np.argsort(labels[firsts], kind="stable")
    nodes, labels = nodes[firsts[order]], labels[firsts[order]]
    curved = _second_order_nodes(cell_type, points[nodes]) if nodes.shape[1] > vertices else None
    return CellBlock(cell_type, nodes[:, :vertices], curved, labels), np.argsort(order)[cells]


def _second_order_nodes(cell_type: CellType, given: Array) -> Array:
    """Return the nodes in our order. An 8-node quadrilateral or a 20-node hexahedron gets those that it lacks."""
    corners = np.array(cell_type.corners)
    between = [corners[list(map(int, word))].mean(axis=0) for word in _HIGHER_NODES[cell_type.name].split()]
    reference = np.vstack([corners, between])[: given.shape[1]]
    lattice = lagrange_nodes(cell_type, 2)
    if len(reference) == len(lattice):
        return given[:, np.argsort(node_numbers(cell_type, 2, reference))]
    # Serendipity: the straight cell, plus each mid-edge node's offset, fading linearly across its edge.
    straight = lagrange_basis(cell_type, 1, lattice)[0]
    middles = reference[len(corners) :]
    at = lattice[:, None]
    bubbles = np.where(middles == 0.5, 4 * at * (1 - at), 1 - np.abs(at - middles)).prod(axis=2)
    return interpolate(np.hstack([straight - bubbles @ lagrange_basis(cell_type, 1, middles)[0], bubbles]), given)
