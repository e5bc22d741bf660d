"""From a file's listing to a raw mesh: its highest elements are the cells, and the lower ones only mark groups."""

from dataclasses import replace
from functools import partial

import numpy as np

from dgfem.errors import InputError, point_text
from dgfem.io.meshes.collapsing import uncollapsed, with_extent
from dgfem.io.meshes.listing import (
    ABSENT,
    DIMENSIONS,
    NODE_COUNTS,
    Elements,
    Listing,
    Lookup,
    distinct,
    is_sorted,
    joined,
    split_by,
    stable_order,
)
from dgfem.io.meshes.pieces import by_rows
from dgfem.io.meshes.second_order import between, in_settled_order, node_coordinates, with_neighbours_nodes
from dgfem.mesh.cell_types import CELL_TYPES, Array, CellType
from dgfem.mesh.mesh import CellBlock, Group, RawMesh
from dgfem.mesh.topology import row_keys

PLANE_TOLERANCE = 1e-7
"""Of the mesh's size; single-precision coordinates come this near."""

Block = tuple[Elements, Array]
"""Elements whose nodes are rows of the points, and each one's place in the listing."""


def mended(listing: Listing) -> RawMesh:
    dimensions = listing.element_dimensions()
    if not len(dimensions) or not len(listing.points):
        remedy = "mesh the geometry before saving, or copy the file again"
        raise InputError(f"it holds no nodes or no elements; {[*listing.warnings, remedy][0]}")
    if (dimension := int(dimensions.max())) < 2:
        raise InputError(
            "it holds only lines and points, and beams are not supported; mesh the surface or the volume, and in "
            "Gmsh put it in a physical group"
        )
    if not -1e100 < listing.points.min(initial=0) <= listing.points.max(initial=0) < 1e100:
        raise InputError("a node's coordinates are not finite; save the mesh again")
    lookup = listing.lookup()
    if (tag := lookup.conflict(listing.points)) is not None:
        raise InputError(f"two nodes have the number {tag}; renumber them, and save the mesh again")
    blocks = [piece for block in _blocks_by_kind(listing, lookup) for piece in _uncollapsed(block)]
    cells = [block for block in blocks if DIMENSIONS[block[0].shape] == dimension]
    markers = [block for block in blocks if DIMENSIONS[block[0].shape] < dimension]

    used = np.zeros(len(listing.points) + 1, bool)
    for elements, _ in cells:
        used[elements.nodes] = True
    warnings = [*listing.warnings, *_loose_elements(markers, used, listing.points)]
    raw = RawMesh(
        _coordinates(listing.points, used[:-1], dimension, warnings),
        [],
        other_groups=dict(listing.other_groups),
        between=between([elements for elements, _ in cells], len(listing.points)) if listing.node_sets else None,
        warnings=warnings,
        surface_samples=listing.surface_samples if dimension == 3 else (),
        listed=listing.listed,
    )
    members = np.empty(len(dimensions), np.int64)
    if (repeats := _add_cells(raw, cells, members)) and not listing.repeats_cells:
        warnings.append(f"the mesh lists {repeats:,} of its cells again; each is counted once")
    _add_groups(raw, listing, _marker_corners(markers, members), members, dimensions)
    for group in listing.surfaces:
        raw.boundaries.append(replace(group, members=with_extent(lookup.rows(group.members))))
    for group in listing.node_sets:
        rows = lookup.rows(group.members)
        if (missing := group.members[rows < 0]).size:
            raise InputError(f"set '{group.name}' has node {missing[0]}, which the file does not hold; correct the set")
        raw.node_sets.append(replace(group, members=rows))
    if garbled := [g.name for g in (*listing.groups, *listing.surfaces, *listing.node_sets) if "\ufffd" in g.name]:
        warnings.append(f"the group name '{garbled[0]}' is not UTF-8 text; save the mesh as UTF-8, or rename the group")
    return raw


def _blocks_by_kind(listing: Listing, lookup: Lookup) -> list[Block]:
    """Join the blocks of each shape and order. An absent node becomes -1."""
    alike: dict[tuple[str, int], list[Block]] = {}
    start = 0
    for block in listing.blocks:
        if count := len(block.labels):
            alike.setdefault((block.shape, block.nodes.shape[1]), []).append((block, np.arange(start, start + count)))
        start += count
    blocks = []
    for (shape, _), pieces in alike.items():
        rows, labels = lookup.rows(*(b.nodes for b, _ in pieces)), joined([b.labels for b, _ in pieces])
        if rows.min() < 0:
            tags = np.concatenate([b.nodes for b, _ in pieces])
            if (missing := np.argwhere((rows < 0) & (tags != ABSENT))).size:
                label, node = labels[missing[0, 0]], tags[tuple(missing[0])]
                raise InputError(f"element {label} uses node {node}, which the file does not hold; save the mesh again")
        elements = in_settled_order(Elements(shape, rows, labels), listing.points)
        blocks.append((elements, joined([places for _, places in pieces])))
    return blocks


def _uncollapsed(block: Block) -> list[Block]:
    return [(elements, block[1][rows]) for elements, rows in uncollapsed(block[0])]


def _loose_elements(markers: list[Block], used: Array, points: Array) -> list[str]:
    """Construction lines look the same as beams in a format with no physics, so they cannot be refused."""
    warnings = []
    for elements, _ in markers:
        corners = elements.nodes[:, : NODE_COUNTS[elements.shape][0]]
        if elements.shape != "point" and (loose := np.flatnonzero(~used[corners].all(axis=1))).size:
            place = point_text(points[corners[loose[0]]].mean(axis=0))
            warnings.append(
                f"the mesh has {elements.shape} elements off its cells ({len(loose):,}, such as element "
                f"{elements.labels[loose[0]]} at {place}); {'beams' if elements.shape == 'line' else 'shells'} are not "
                "supported, so they carry nothing"
            )
    return warnings


def _coordinates(points: Array, used: Array, dimension: int, warnings: list[str]) -> Array:
    if points.shape[1] < dimension:
        raise InputError(f"its nodes have too few coordinates for cells in {dimension}D; save the mesh again")
    axes = list(range(points.shape[1]))
    if len(axes) > dimension:
        extents = np.array([np.ptp(coordinates[used]) for coordinates in points.T])
        if not (flat := np.flatnonzero(extents <= PLANE_TOLERANCE * extents.max())).size:
            raise InputError(
                "its cells are surfaces outside the xy plane, and shells are not supported; draw a 2D body in that "
                "plane, or mesh a solid's volume in 3D (in Gmsh, put it in a physical group)"
            )
        axes.remove(flat[-1])
        if flat[-1] != 2:
            first, second = ("xyz"[axis] for axis in axes)
            warnings.append(f"the mesh lies in a plane of {first} and {second}, which the case calls x and y")
    return np.ascontiguousarray(points if len(axes) == points.shape[1] else points.take(axes, axis=1), float)


def _add_cells(raw: RawMesh, cells: list[Block], members: Array) -> int:
    """Add the distinct cells in the order of their labels, and put each element's cell in `members`.

    Return the number of repeats.
    """
    count, completed = 0, with_neighbours_nodes([elements for elements, _ in cells])
    for shape in dict.fromkeys(elements.shape for elements, _ in cells):
        cell_type, alike = CELL_TYPES[shape], [block for block in cells if block[0].shape == shape]
        pieces = [nodes for nodes, (elements, _) in zip(completed, cells, strict=True) if elements.shape == shape]
        vertices = np.concatenate([nodes[:, : len(cell_type.corners)] for nodes in pieces])
        labels, places = joined([elements.labels for elements, _ in alike]), joined([places for _, places in alike])
        listed = np.concatenate([np.full(len(own), elements.nodes.shape[1], np.int8) for elements, own in alike])
        repeats, originals = _repeats(vertices)
        numbers, kept = np.arange(count, count + len(labels)), None
        if repeats.size or not is_sorted(labels):
            kept = np.delete(np.arange(len(labels)), repeats)
            kept = kept[stable_order(labels[kept])]
            numbers[kept] = np.arange(count, count + len(kept))
            numbers[repeats] = numbers[originals]
            vertices, labels, listed = (array.take(kept, axis=0) for array in (vertices, labels, listed))
        is_curved = any(nodes.shape[1] > vertices.shape[1] for nodes in pieces)
        curved = _curved(cell_type, raw.points, pieces, kept) if is_curved else None
        rows = _own_rows([elements.nodes for elements, _ in alike], kept) if raw.listed else None
        raw.blocks.append(CellBlock(cell_type, vertices, curved, labels, listed, rows))
        members[places] = numbers
        count += len(labels)
    return sum(len(places) for _, places in cells) - count


def _own_rows(pieces: list[Array], kept: Array | None) -> Array:
    width = max(nodes.shape[1] for nodes in pieces)
    rows = np.concatenate([np.pad(own, ((0, 0), (0, width - own.shape[1])), constant_values=-1) for own in pieces])
    return rows if kept is None else rows.take(kept, axis=0)


def _repeats(vertices: Array) -> tuple[Array, Array]:
    """Return the cells that have the vertices of an earlier one, and the first such one of each."""
    hashes = by_rows(_hashes, vertices)
    ordered = np.sort(hashes)
    suspects = np.flatnonzero(np.isin(hashes, ordered[1:][ordered[1:] == ordered[:-1]]))
    _, firsts, same = np.unique(row_keys(np.sort(vertices[suspects], axis=1)), return_index=True, return_inverse=True)
    originals = suspects[firsts[same]]
    return suspects[originals != suspects], originals[originals != suspects]


def _hashes(vertices: Array) -> Array:
    """Return a number for each row that does not depend on its order, and that other rows hardly ever share."""
    mixed = vertices.T.astype(np.uint64, order="C") * 0x9E3779B97F4A7C15
    mixed ^= mixed >> 32
    return (mixed * mixed).sum(axis=0)


def _curved(cell_type: CellType, points: Array, pieces: list[Array], kept: Array | None) -> Array:
    """Return the coordinates of the second-order nodes, for the kept rows of the pieces or for all."""
    coordinates = partial(node_coordinates, cell_type, points)
    if kept is not None and len(pieces) == 1:
        return by_rows(lambda rows: coordinates(pieces[0].take(rows, axis=0)), kept)
    curved = by_rows(coordinates, *pieces)
    return curved if kept is None else curved.take(kept, axis=0)


def _marker_corners(markers: list[Block], members: Array) -> Array:
    """Return the corners of the lower elements, padded to four with the last, and put each one's row in `members`."""
    corners = np.empty((sum(len(places) for _, places in markers), 4), np.int64)
    start = 0
    for elements, places in markers:
        members[places] = start + np.arange(len(places))
        corners[members[places]] = elements.nodes[:, np.arange(4).clip(max=NODE_COUNTS[elements.shape][0] - 1)]
        start += len(places)
    return corners


def _add_groups(raw: RawMesh, listing: Listing, corners: Array, members: Array, dimensions: Array) -> None:
    top = raw.points.shape[1]
    for group in listing.groups:
        empty = {top if group.dimension is None else group.dimension: np.empty(0, int)}
        for dimension, places in (split_by(dimensions[group.members]) or empty).items():
            rows = members[group.members[places]]
            if dimension == top:
                raw.regions.append(Group(group.name, distinct(rows), group.number))
            elif dimension == top - 1:
                width = 4 if (corners[rows, 2] != corners[rows, 3]).any() else top
                raw.boundaries.append(Group(group.name, with_extent(corners[rows, :width]), group.number))
            elif dimension == 1:
                raw.edge_groups.append(Group(group.name, corners[rows, :2], group.number))
            else:
                raw.vertex_groups.append(Group(group.name, corners[rows, 0], group.number))
