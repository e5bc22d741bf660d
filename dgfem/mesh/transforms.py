"""Refining, moving, joining and shuffling meshes."""

from dataclasses import replace
from functools import cache

import numpy as np

from dgfem.mesh.cell_children import children_of
from dgfem.mesh.cell_types import Array, CellType, basis_at_nodes, lagrange_basis, lagrange_nodes, padded_rows
from dgfem.mesh.mesh import Ancestry, CellBlock, Group, Mesh, RawMesh
from dgfem.mesh.node_sets import refined_sets
from dgfem.mesh.threaded import over_ranges
from dgfem.mesh.topology import joined_ranges, node_points, shared_nodes
from hybridsolve.facade.threads import blas_threads

SHUFFLE_SEED = 0
POINT_GROUPS = "vertex_groups", "edge_groups", "node_sets"


def scaled(raw: RawMesh, factor: float) -> RawMesh:
    if factor == 1:
        return raw
    blocks = [block if block.curved is None else replace(block, curved=block.curved * factor) for block in raw.blocks]
    return replace(
        raw,
        points=raw.points * factor,
        blocks=blocks,
        rounding=raw.rounding * factor,
        surface_samples=_samples(raw) * factor,
    )


def moved(raw: RawMesh, turn: Array, shift: Array) -> RawMesh:
    """Return the mesh with each node x at `turn` x + `shift`."""
    blocks = [b if b.curved is None else replace(b, curved=b.curved @ turn.T + shift) for b in raw.blocks]
    return replace(
        raw, points=raw.points @ turn.T + shift, blocks=blocks, surface_samples=_samples(raw) @ turn.T + shift
    )


def _samples(raw: RawMesh) -> Array:
    return np.reshape(raw.surface_samples, (-1, 2, raw.points.shape[1]))


def side_by_side(parts: dict[str, RawMesh]) -> RawMesh:
    """Return one mesh of parts that share no node. Each becomes a region, and its groups follow its name and a dot."""
    groups: dict[str, list[Group]] = {kind: [] for kind in ("regions", "boundaries", *POINT_GROUPS)}
    blocks, between, first_point, first_cell = [], [], 0, 0
    for name, raw in parts.items():
        cells = sum(len(block.vertices) for block in raw.blocks)
        groups["regions"].append(Group(name, first_cell + np.arange(cells)))
        for kind, own in groups.items():
            first = first_cell if kind == "regions" else first_point
            own += [
                Group(f"{name}.{g.name}", g.members + first, None if g.number is None else f"{name}.{g.number}")
                for g in getattr(raw, kind)
            ]
        blocks += [replace(block, vertices=block.vertices + first_point) for block in raw.blocks]
        ends = np.full((len(raw.points), 2), -1) if raw.between is None else raw.between
        between.append(np.where(ends < 0, -1, ends + first_point))
        first_point, first_cell = first_point + len(raw.points), first_cell + cells
    groups["regions"] = [replace(group, number=number) for number, group in enumerate(groups["regions"], 1)]
    return RawMesh(
        np.concatenate([raw.points for raw in parts.values()]),
        blocks,
        other_groups={f"{name}.{key}": what for name, raw in parts.items() for key, what in raw.other_groups.items()},
        straightened=any(raw.straightened for raw in parts.values()),
        between=np.concatenate(between) if any(raw.between is not None for raw in parts.values()) else None,
        warnings=[f"part '{name}': {warning}" for name, raw in parts.items() for warning in raw.warnings],
        rounding=max(raw.rounding for raw in parts.values()),
        surface_samples=np.concatenate([_samples(raw) for raw in parts.values()]),
        **groups,  # type: ignore[arg-type]
    )


def shuffled(raw: RawMesh) -> RawMesh:
    """Return the mesh with its points and cells numbered at random; cells stay grouped by type."""
    random = np.random.default_rng(SHUFFLE_SEED)
    new_point = random.permutation(len(raw.points))
    starts = np.cumsum([0, *(len(block.vertices) for block in raw.blocks)])
    blocks, old_cells = [], []
    for kind in dict.fromkeys((block.cell_type, block.curved is None) for block in raw.blocks):
        alike = [i for i, block in enumerate(raw.blocks) if (block.cell_type, block.curved is None) == kind]
        cells = np.concatenate([np.arange(starts[i], starts[i + 1]) for i in alike])
        order = random.permutation(len(cells))
        vertices, curved, labels = (
            None if parts[0] is None else np.concatenate(parts)[order]
            for parts in zip(*((b.vertices, b.curved, b.labels) for b in (raw.blocks[i] for i in alike)), strict=True)
        )
        blocks.append(CellBlock(kind[0], new_point[vertices], curved, labels))
        old_cells.append(cells[order])
    new_cell = np.argsort(np.concatenate(old_cells))
    old_point = np.argsort(new_point)

    def renumbered(groups: list[Group]) -> list[Group]:
        return [replace(group, members=new_point[group.members]) for group in groups]

    return replace(
        raw,
        points=raw.points[old_point],
        blocks=blocks,
        regions=[replace(group, members=new_cell[group.members]) for group in raw.regions],
        boundaries=renumbered(raw.boundaries),
        vertex_groups=renumbered(raw.vertex_groups),
        edge_groups=renumbered(raw.edge_groups),
        node_sets=renumbered(raw.node_sets),
        between=None if raw.between is None else np.r_[new_point, -1][raw.between[old_point]],
        ancestry=raw.ancestry and raw.ancestry.of_cells(np.concatenate(old_cells)),
    )


def refined(mesh: Mesh) -> RawMesh:
    """Return the mesh with every edge halved. Children follow their parent's curved map, and its groups."""
    numbering = shared_nodes(mesh, 2)
    numbers, points = numbering.numbers, node_points(mesh, 2, numbering.last_uses)
    new_vertex, blocks, parents, holders = np.empty(len(mesh.points), np.int64), [], [], []
    for cell_type, places in mesh.by_type(mesh.given_order):
        cells = mesh.given_order[places]
        nodes, lattice = mesh.nodes_of(cell_type, cells), lagrange_nodes(cell_type, 2)
        new_vertex[mesh.cells[cells, : len(cell_type.corners)]] = numbers[cells, : len(cell_type.corners)]
        for children in children_of(cell_type):
            vertices, curved = numbers[cells][:, children.vertices].reshape(-1, children.vertices.shape[1]), None
            if mesh.order == 2:
                reference = basis_at_nodes(children.cell_type, 1, 2)[0] @ lattice[children.vertices]
                values = lagrange_basis(cell_type, 2, reference.reshape(-1, mesh.dimension))[0]
                curved = _mapped(values, nodes).reshape(-1, *reference.shape[1:])
            blocks.append(CellBlock(children.cell_type, vertices, curved))
            parents.append(cells.repeat(len(children.vertices)))
            holders.append(_parent_sides(mesh, cells, children.parent_facets))

    parent, parent_sides, earlier = np.concatenate(parents), np.concatenate(holders), mesh.ancestry
    by_parent, ends = np.argsort(parent, kind="stable"), np.r_[0, np.cumsum(np.bincount(parent))]
    offspring = [by_parent[joined_ranges(ends[group.members], ends[group.members + 1])] for group in mesh.regions]
    ancestors = np.append(earlier.sides, np.int32(-1))[parent_sides] if earlier else parent_sides
    return RawMesh(
        points,
        blocks,
        [replace(group, members=members) for group, members in zip(mesh.regions, offspring, strict=True)],
        [replace(group, members=_child_facets(mesh, numbers, group.members)) for group in mesh.boundaries],
        mesh.other_groups,
        vertex_groups=[replace(group, members=new_vertex[group.members]) for group in mesh.vertex_groups],
        edge_groups=_halved_edge_groups(mesh, numbers, new_vertex),
        node_sets=refined_sets(mesh, numbers),
        warnings=mesh.warnings,
        mended=mesh.mended,
        ancestry=Ancestry(earlier.mesh if earlier else mesh, ancestors),
    )


def _mapped(values: Array, nodes: Array) -> Array:
    """Return the (cell, point, axis) places of points with these (point, node) basis values."""
    places = np.empty((len(nodes), len(values), nodes.shape[2]))
    with blas_threads(1):
        over_ranges(lambda start, stop: np.matmul(values, nodes[start:stop], places[start:stop]), len(nodes))
    return places


def _parent_sides(mesh: Mesh, cells: Array, parent_facets: Array) -> Array:
    """Return the (child, facet) sides of these cells that hold their children's sides, or -1."""
    facets = np.full((len(parent_facets), mesh.sides_per_cell), -1, np.int32)
    facets[:, : parent_facets.shape[1]] = parent_facets
    firsts = (cells * mesh.sides_per_cell).astype(np.int32)[:, None, None]
    return np.where(facets < 0, facets, firsts + facets).reshape(-1, mesh.sides_per_cell)


def _child_facets(mesh: Mesh, numbers: Array, sides: Array) -> Array:
    """Return the (facet, corner) pieces of these sides. `numbers` are each cell's second-order nodes."""
    cells, facets = np.divmod(sides, mesh.sides_per_cell)
    pieces = [np.empty((0, mesh.corners_per_facet), np.int32)]
    for cell_type, places in mesh.by_type(cells):
        corners = numbers[cells[places, None, None], _facet_pieces(cell_type, mesh.corners_per_facet)[facets[places]]]
        pieces.append(corners.reshape(-1, corners.shape[2]))
    return np.concatenate(pieces)


@cache
def _facet_pieces(cell_type: CellType, width: int) -> Array:
    """Return the (facet, piece, corner) second-order nodes of the parent."""
    families = children_of(cell_type)
    corners = np.vstack(
        [own.vertices[:, padded_rows(own.cell_type.facets, width)].reshape(-1, width) for own in families]
    )
    facets = np.concatenate([own.parent_facets.ravel() for own in families])
    return np.array([corners[facets == facet] for facet in range(len(cell_type.facets))])


def _halved_edge_groups(mesh: Mesh, numbers: Array, new_vertex: Array) -> list[Group]:
    """`numbers` are each cell's second-order nodes, which become the new vertices."""
    if not mesh.edge_groups:
        return []
    weights, keys, middles = np.array([len(mesh.points), 1]), [], []
    for cell_type, cells in mesh.by_type():
        keys.append((np.sort(mesh.cells[cells][:, np.array(cell_type.edges)], axis=2) @ weights).ravel())
        middles.append(numbers[cells, len(cell_type.corners) :][:, : len(cell_type.edges)].ravel())
    distinct, firsts = np.unique(np.concatenate(keys), return_index=True)
    middle, groups = np.concatenate(middles)[firsts], []
    for group in mesh.edge_groups:
        halfway = middle[np.searchsorted(distinct, group.members @ weights)]
        groups.append(replace(group, members=np.column_stack([new_vertex[group.members].ravel(), halfway.repeat(2)])))
    return groups
