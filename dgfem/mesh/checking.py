"""From a raw mesh to a checked one: valid cells, matched facets, and a numbering that suits the solvers."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from dgfem.errors import InputError, point_text
from dgfem.mesh import topology
from dgfem.mesh.cell_types import Array, mirrored_nodes
from dgfem.mesh.jacobians import FOLDED
from dgfem.mesh.listed import Listed
from dgfem.mesh.mesh import Mesh, RawMesh
from dgfem.mesh.node_groups import with_node_groups
from dgfem.mesh.orientation import Oriented, inverted_cells, oriented, wrong_corners
from dgfem.mesh.threaded import taken
from dgfem.mesh.untangling import untangled

SUSPECT = 0.3
"""A curved cell is looked at closely if its least sampled determinant is below this share of its largest."""


def check_mesh(raw: RawMesh, max_order: int = 2, straight_children: bool = False, mend: bool = True) -> Mesh:
    """Return the checked mesh, with tangled cells mended, or raise. With `max_order=1`, curved cells are straightened.

    Set `straight_children` if the mesh is to be refined and then straightened.
    """
    by_corners = np.zeros(sum(len(block.vertices) for block in raw.blocks), bool)
    mesh, spreads = _connected(raw, max_order, by_corners)
    if (inverted := inverted_cells(mesh)).size and mesh.order == 2:
        # Middle nodes can turn a sliver wholly inside out, which only its neighbours show.
        mesh, spreads = _connected(raw, max_order, np.isin(mesh.given_order, inverted))
        inverted = inverted_cells(mesh)
    if inverted.size:
        cells = np.flatnonzero(np.isin(mesh.given_order, inverted))
        raise wrong_corners(raw, cells, "overlaps a neighbour, as one of them is inverted or listed twice")
    least = -FOLDED if raw.ancestry else SUSPECT
    if mend and mesh.order == 2 and (suspects := np.flatnonzero((spreads < least) | straight_children)).size:
        return untangled(mesh, suspects, straight_children, raw.ancestry is not None)
    return mesh


def _connected(raw: RawMesh, max_order: int, by_corners: Array) -> tuple[Mesh, Array]:
    """Return the mesh of the oriented cells, and their `Oriented.spreads`."""
    cell_types = tuple(dict.fromkeys(block.cell_type for block in raw.blocks))
    given_degree = 2 if any(block.curved is not None for block in raw.blocks) else 1
    order = min(max_order, given_degree)
    blocks = oriented(raw, order, by_corners)
    type_index = np.concatenate(
        [np.full(len(block.vertices), cell_types.index(block.cell_type), np.int32) for block in raw.blocks]
    )
    given = _stack([block.vertices for block in blocks], -1)
    opposite, is_manifold = topology.opposite_sides(given, cell_types, type_index, len(raw.points))
    sides_per_cell = opposite.shape[1]
    new_order, part = topology.locality_order(opposite // sides_per_cell)
    rank = np.empty(len(given), np.int64)
    rank[new_order] = np.arange(len(given))
    new_sides = np.full(opposite.size + 1, -1, np.int32)
    for facet in range(sides_per_cell):
        new_sides[facet:-1:sides_per_cell] = rank * sides_per_cell + facet

    old_vertices = taken(given, new_order)
    numbering = topology.number_by_first_use(old_vertices.copy(), len(raw.points))
    kept = old_vertices.ravel()[numbering.last_uses]
    points, cells = taken(np.asarray(raw.points, float), kept), numbering.numbers
    if order == 2:
        geometry = taken(_stack([block.nodes for block in blocks], None), new_order)
    else:
        geometry = taken(points, np.where(cells < 0, cells[:, :1], cells) if len(cell_types) > 1 else cells)
    turns = [topology.facet_orientations(b.cell_type, own.vertices) for b, own in zip(raw.blocks, blocks, strict=True)]
    mesh = Mesh(
        points=points,
        cell_types=cell_types,
        type_index=taken(type_index, new_order),
        cells=cells,
        order=order,
        geometry=geometry,
        opposite=taken(new_sides, taken(opposite, new_order)),
        orientation=taken(_stack(turns, 0), new_order),
        part=taken(part, new_order),
        given_order=rank,
        regions=[replace(group, members=_sorted_cells(rank, group.members)) for group in raw.regions],
        boundaries=[],
        other_groups=dict(raw.other_groups),
        straightened=raw.straightened or order < given_degree,
        mended=raw.mended,
        vertex_groups=[],
        edge_groups=[],
        warnings=raw.warnings,
        ancestry=raw.ancestry and raw.ancestry.of_cells(new_order),
        rounding=raw.rounding,
        surface_samples=raw.surface_samples,
        listed=_listed(raw, blocks, new_order),
    )
    if not is_manifold:
        raise _crowded_facet(mesh, kept)
    if len({len(facet) for cell_type in cell_types for facet in cell_type.facets}) > 1:
        _refuse_split_quadrilaterals(mesh)
    vertex_of = np.full(len(raw.points), -1)
    vertex_of[kept] = np.arange(len(kept))
    spreads = taken(np.concatenate([block.spreads for block in blocks]), new_order)
    return with_node_groups(_with_boundaries(mesh, raw, vertex_of), raw, vertex_of), spreads


def _listed(raw: RawMesh, blocks: list[Oriented], new_order: Array) -> Listed | None:
    """Return the raw mesh's, by the cells of the checked one."""
    if not (listed := raw.listed):
        return None
    tables = []
    for block, own in zip(raw.blocks, blocks, strict=True):
        assert block.rows is not None
        mirrored = mirrored_nodes(block.cell_type, listed.degree)
        rows = np.pad(block.rows, ((0, 0), (0, len(mirrored) - block.rows.shape[1])), constant_values=-1)
        is_mirrored = (own.vertices != block.vertices).any(axis=1)
        rows[is_mirrored] = rows[is_mirrored][:, mirrored]
        tables.append(rows)
    numbers = taken(np.concatenate([block.labels for block in raw.blocks]), new_order)
    formulations = listed.formulations[np.searchsorted(listed.element_numbers, numbers)]
    rows = taken(_stack(tables, -1), new_order)
    return replace(listed, element_numbers=numbers, formulations=formulations, cell_rows=rows)


def _sorted_cells(rank: Array, members: Array) -> Array:
    return np.sort(rank.take(members).astype(np.int32)).astype(np.int64)


def _stack(arrays: list[Array], padding: int | None) -> Array:
    """Join arrays whose second axes differ, padded with a value or else with each row's first entry."""
    if len(arrays) == 1:
        return arrays[0]
    width = max(array.shape[1] for array in arrays)
    fills = [array[:, :1] if padding is None else np.full_like(array[:, :1], padding) for array in arrays]
    return np.concatenate(
        [np.hstack([a, fill.repeat(width - a.shape[1], axis=1)]) for a, fill in zip(arrays, fills, strict=True)]
    )


def _with_boundaries(mesh: Mesh, raw: RawMesh, vertex_of: Array) -> Mesh:
    """Find the sides of the raw mesh's boundaries, among those that have only their vertices."""
    if not raw.boundaries:
        return mesh
    listed, is_named = [vertex_of[group.members] for group in raw.boundaries], np.zeros(len(mesh.points) + 1, bool)
    for corners in listed:
        is_named[corners] = True
    is_named[-1] = False
    counts = np.bincount(np.flatnonzero(taken(is_named, mesh.cells)) // mesh.cells.shape[1])
    cells, found = np.flatnonzero(counts >= mesh.dimension), [np.empty(0, np.int64)]
    for cell_type, places in mesh.by_type(cells):
        rows, facets = np.nonzero(is_named[mesh.cells[cells[places]]][:, cell_type.facet_corners].all(axis=2))
        found.append(cells[places[rows]] * mesh.sides_per_cell + facets)
    sides, width = np.concatenate(found), mesh.corners_per_facet
    sets = [topology.corner_sets(corners, width) for corners in (mesh.side_corners(sides), *listed)]
    keys, *by_group = np.split(topology.row_keys(np.concatenate(sets)), np.cumsum([*map(len, sets)])[:-1])
    by_key = np.argsort(keys)
    sorted_keys, boundaries, other_groups = np.append(keys[by_key], -1), [], dict(mesh.other_groups)
    for group, group_keys in zip(raw.boundaries, by_group, strict=True):
        places = np.searchsorted(sorted_keys[:-1], group_keys)
        if (loose := sorted_keys[places] != group_keys).any():
            place = point_text(raw.points[np.unique(group.members[loose][0])].mean(axis=0))
            other_groups[group.name] = f"facets of which some, as at {place}, belong to no cell"
            continue
        both = np.r_[sides[by_key[places]], mesh.opposite.ravel()[sides[by_key[places]]]]
        boundaries.append(replace(group, members=np.unique(both[both >= 0])))
    return replace(mesh, boundaries=boundaries, other_groups=other_groups)


def _crowded_facet(mesh: Mesh, given_numbers: Array) -> InputError:
    """Name the first facet, by its vertices' given numbers, that has a side whose opposite does not point back."""
    opposite = mesh.opposite.ravel()
    corners = mesh.side_corners(np.flatnonzero((opposite >= 0) & (opposite[opposite] != np.arange(opposite.size))))
    first = topology.row_keys(topology.corner_sets(given_numbers[corners], corners.shape[1])).argmin()
    place = point_text(mesh.points[np.unique(corners[first])].mean(axis=0))
    return InputError(f"more than two cells share the facet at {place}; remove the cells that overlap")


def _refuse_split_quadrilaterals(mesh: Mesh) -> None:
    """Raise if an exterior triangle covers half an exterior quadrilateral. That would be a crack."""
    unmatched = mesh.side_corners(mesh.exterior_sides())
    is_triangle = unmatched[:, 2] == unmatched[:, 3]
    if not is_triangle.any():
        return
    quadrilaterals = unmatched[~is_triangle]
    halves = quadrilaterals[:, list(combinations(range(4), 3))].reshape(-1, 3)
    keys = topology.row_keys(topology.sorted_rows(np.concatenate([halves, unmatched[is_triangle, :3]])))
    is_split = np.isin(keys[: len(halves)], keys[len(halves) :]).reshape(-1, 4).any(axis=1)
    if count := np.count_nonzero(is_split):
        place = point_text(mesh.points[quadrilaterals[is_split][0]].mean(axis=0))
        which = (
            f"{count:,} quadrilateral faces meet triangles, as" if count > 1 else "a quadrilateral face meets triangles"
        )
        raise InputError(
            f"{which} at {place}, so the cells there would not be joined; put pyramids between hexahedra or wedges "
            "and tetrahedra, as Gmsh does when it meshes both together, or use cells of one kind"
        )
