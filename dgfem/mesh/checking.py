"""From a raw mesh to a checked one: valid cells, matched facets, and a numbering that suits the solvers."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from dgfem.errors import InputError, point_text
from dgfem.mesh import topology
from dgfem.mesh.cell_types import Array, CellType, basis_at_nodes, lagrange_basis, lagrange_nodes, node_numbers
from dgfem.mesh.mapping import batches, determinant, differentiate, interpolate
from dgfem.mesh.mesh import CellBlock, Group, Mesh, RawMesh
from dgfem.mesh.node_groups import with_node_groups
from hybridsolve.backend.threads import each_in_threads

FLAT = 1e-12
"""A cell whose Jacobian determinant is this small, beside its size to the power of its dimension, has no volume."""
FOLDED = 1e-6
"""On a cell's boundary the determinant may touch zero, as at a straight corner, to this share of its largest."""


def check_mesh(raw: RawMesh, max_order: int = 2) -> Mesh:
    """Return the checked mesh, or raise. With `max_order=1`, curved cells are straightened."""
    cell_types = tuple(dict.fromkeys(block.cell_type for block in raw.blocks))
    if len({len(cell_type.facets[0]) for cell_type in cell_types}) > 1:
        raise InputError("the mesh mixes tetrahedra and hexahedra, whose faces cannot match; use one of the two")
    given_degree = 2 if any(block.curved is not None for block in raw.blocks) else 1
    order = min(max_order, given_degree)
    oriented = [_oriented(raw.points, block, order) for block in raw.blocks]
    type_index = np.concatenate(
        [np.full(len(block.vertices), cell_types.index(block.cell_type), np.int32) for block in raw.blocks]
    )
    cells = _stack([vertices for vertices, _ in oriented], -1)
    geometry = _stack([nodes for _, nodes in oriented], None)
    corners = _stack(
        [v.take(block.cell_type.facets, axis=1) for block, (v, _) in zip(raw.blocks, oriented, strict=True)], -1
    )
    opposite, boundaries, loose_groups = _match_facets(raw, corners)

    sides_per_cell = opposite.shape[1]
    new_order, part = topology.locality_order(opposite // sides_per_cell)
    rank = np.empty(len(cells), np.int64)
    rank[new_order] = np.arange(len(cells))

    new_sides = np.append((rank[:, None] * sides_per_cell + np.arange(sides_per_cell)).astype(np.int32), np.int32(-1))

    def reordered(by_cell: Array) -> Array:
        return by_cell.take(new_order, axis=0)  # several times faster than indexing

    cells = reordered(cells)
    old_vertices = cells[cells >= 0]
    cells[cells >= 0], firsts = topology.number_by_first_use(old_vertices, len(raw.points))
    orientation = topology.facet_orientation(corners.reshape(-1, corners.shape[2])).reshape(opposite.shape)
    mesh = Mesh(
        points=raw.points.take(old_vertices[firsts], axis=0),
        cell_types=cell_types,
        type_index=reordered(type_index),
        cells=cells.astype(np.int32),
        order=order,
        geometry=reordered(geometry),
        opposite=new_sides[reordered(opposite)],
        orientation=reordered(orientation).astype(np.uint8),
        part=reordered(part),
        given_order=rank,
        regions=[replace(group, members=np.sort(rank[group.members])) for group in raw.regions],
        boundaries=[replace(group, members=np.sort(new_sides[group.members]).astype(np.int64)) for group in boundaries],
        other_groups=raw.other_groups | loose_groups,
        straightened=raw.straightened or order < given_degree,
        vertex_groups=[],
        edge_groups=[],
        warnings=raw.warnings,
    )
    _check_sides(mesh)
    vertex_of = np.full(len(raw.points), -1)
    vertex_of[old_vertices[firsts]] = np.arange(len(firsts))
    return with_node_groups(mesh, raw, vertex_of)


def _stack(arrays: list[Array], padding: int | None) -> Array:
    """Join arrays whose second axes differ, padded with a value or else with each row's first entry."""
    if len(arrays) == 1:
        return arrays[0]
    width = max(array.shape[1] for array in arrays)
    fills = [array[:, :1] if padding is None else np.full_like(array[:, :1], padding) for array in arrays]
    return np.concatenate(
        [np.hstack([a, fill.repeat(width - a.shape[1], axis=1)]) for a, fill in zip(arrays, fills, strict=True)]
    )


def _oriented(points: Array, block: CellBlock, order: int) -> tuple[Array, Array]:
    """Return the block's vertices and nodes, with inside-out cells mirrored. Refuse a cell that is flat or tangled."""
    cell_type, vertices = block.cell_type, block.vertices.copy()
    if order == 2 and block.curved is not None:
        nodes = block.curved.copy()
    else:
        nodes = points.take(vertices, axis=0)
        if order == 2:
            nodes = interpolate(basis_at_nodes(cell_type, 1, 2)[0], nodes).copy()
    # The determinant is linear on a straight triangle, quadrilateral or tetrahedron, so its corners decide.
    samples = lagrange_nodes(cell_type, 4 if order == 2 else 2 if len(cell_type.corners) == 8 else 1)
    gradients = lagrange_basis(cell_type, order, np.vstack([cell_type.centre, samples]))[1]

    def orient(cells: Array) -> None:
        jacobians = differentiate(gradients, nodes.take(cells, axis=0))
        determinants = determinant(jacobians)
        signs = np.where(determinants[:, 0] < 0, -1, 1)
        determinants *= signs[:, None]
        flat = ~(determinants[:, 0] > FLAT * np.abs(jacobians[:, 0]).max(axis=(1, 2)) ** cell_type.dimension)
        for first, second in combinations(vertices.take(cells, axis=0).T, 2):
            flat |= first == second
        tangled = determinants.min(axis=1) < -FOLDED * determinants.max(axis=1)
        if (bad := cells[flat | tangled]).size:
            label = bad[0] + 1 if block.labels is None else block.labels[bad[0]]
            fault = "is tangled or has a re-entrant corner" if tangled[bad[0] - cells[0]] else "is collapsed"
            place = point_text(points[vertices[bad[0]]].mean(axis=0))
            raise InputError(f"{cell_type.name} {label}, near {place}, {fault}; mesh that place again")
        mirrored = cells[signs < 0]
        vertices[mirrored] = vertices[mirrored][:, _mirror(cell_type, 1)]
        nodes[mirrored] = nodes[mirrored][:, _mirror(cell_type, order)]

    each_in_threads(orient, batches(np.arange(len(nodes)), gradients.size))
    return vertices, nodes


def _mirror(cell_type: CellType, degree: int) -> Array:
    return node_numbers(cell_type, degree, lagrange_nodes(cell_type, degree)[:, ::-1])


def _match_facets(raw: RawMesh, corners: Array) -> tuple[Array, list[Group], dict[str, str]]:
    """From (cell, facet, corner) vertices, return opposite sides, boundaries as sides, and groups that fit no side."""
    flat = corners.reshape(-1, corners.shape[2])
    sides = np.flatnonzero(flat[:, 0] >= 0)
    wanted = [group.members for group in raw.boundaries]
    keys = topology.row_keys(topology.sorted_rows(np.concatenate([flat.take(sides, axis=0), *wanted])))
    by_key = np.argsort(keys[: len(sides)])
    sorted_keys, sorted_sides = keys[by_key], sides[by_key]
    if (crowded := np.flatnonzero(sorted_keys[2:] == sorted_keys[:-2])).size:
        place = point_text(raw.points[flat[sorted_sides[crowded[0]]]].mean(axis=0))
        raise InputError(f"more than two cells share the facet at {place}; remove the cells that overlap")
    pairs = np.flatnonzero(sorted_keys[1:] == sorted_keys[:-1])
    opposite = np.full(len(flat), -1)
    firsts, seconds = sorted_sides[pairs], sorted_sides[1:][pairs]
    opposite[firsts], opposite[seconds] = seconds, firsts

    boundaries, loose_groups, start = [], {}, len(sides)
    for group in raw.boundaries:
        group_keys, start = keys[start : start + len(group.members)], start + len(group.members)
        places = np.searchsorted(sorted_keys, group_keys).clip(max=len(sides) - 1)
        if (loose := sorted_keys[places] != group_keys).any():
            place = point_text(raw.points[group.members[loose][0]].mean(axis=0))
            loose_groups[group.name] = f"facets of which some, as at {place}, belong to no cell"
            continue
        found = np.r_[sorted_sides[places], opposite[sorted_sides[places]]]
        boundaries.append(replace(group, members=np.unique(found[found >= 0])))
    return opposite.reshape(corners.shape[:2]), boundaries, loose_groups


def _check_sides(mesh: Mesh) -> None:
    """Refuse neighbours that lie on the same side of their facet: one is folded over the other.

    Positively oriented neighbours run round their facet in opposite senses, which an orientation's parity records.
    """
    sides = np.flatnonzero(mesh.opposite.ravel() >= 0)
    senses = mesh.orientation.ravel() % 2
    if (folded := sides[senses[sides] == senses[mesh.opposite.ravel()[sides]]]).size:
        place = point_text(mesh.points[mesh.side_corners(folded[:1])[0]].mean(axis=0))
        raise InputError(f"the cells at {place} overlap: one is inverted or listed twice; mesh that place again")
