"""Local refinement. Each cell of a first mesh is the root of a tree, and the leaves are the adapted mesh."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from dgfem.mesh import topology
from dgfem.mesh.cell_children import Children, children_of
from dgfem.mesh.cell_types import (
    PYRAMID,
    TETRA,
    Array,
    CellType,
    basis_at_nodes,
    lagrange_basis,
    lagrange_nodes,
    node_numbers,
    padded_rows,
)
from dgfem.mesh.entities import WIDTH, Entities, local_entities, node_carriers
from dgfem.mesh.hanging import in_masters, matched_sides, side_entities
from dgfem.mesh.mesh import Ancestry, Group, Mesh, Nesting
from dgfem.mesh.surface.true_shape import SHAPE_DEGREE, TrueShape


@dataclass(frozen=True, eq=False)
class Leaves:
    """Arrays over cells, padded as those of a `Mesh`."""

    shapes: Array
    """Places among the forest's `shapes`."""
    vertices: Array
    nodes: Array
    """The geometry, on the true shape even where a node hangs."""
    bends: Array
    """Each cell's row of the true shape's offsets."""
    roots: Array
    root_sides: Array
    places: Array
    """(cell, corner, axis) reference coordinates in the root."""
    levels: Array
    """How often the root was split to give each."""
    degrees: Array
    parents: Array
    """The cells of the forest before the last split."""
    in_parents: Array
    """As `places`."""

    def __getitem__(self, rows: Array) -> "Leaves":
        return Leaves(*(column[rows] for column in vars(self).values()))

    @staticmethod
    def join(parts: list["Leaves"]) -> "Leaves":
        return Leaves(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass(frozen=True, eq=False)
class Forest:
    """Vertices keep their numbers. Named edges and named inner facets never hang, so conditions may act on them."""

    root: Mesh
    shape: TrueShape
    shapes: tuple[CellType, ...]
    leaves: Leaves
    between: Array
    """(vertex, 4): the vertices whose mean each one was put at, or its own number."""
    edge_groups: list[Group]

    @classmethod
    def of(cls, root: Mesh, shape: TrueShape, degree: int) -> "Forest":
        count, shapes = (
            len(root.cells),
            tuple(dict.fromkeys([*root.cell_types, *[TETRA] * (PYRAMID in root.cell_types)])),
        )
        kinds = np.array([shapes.index(kind) for kind in root.cell_types])[root.type_index]
        corners, cells = _corners(shapes)[kinds], np.arange(count)
        sides = np.arange(root.opposite.size).reshape(count, -1)
        sides[np.arange(sides.shape[1]) >= np.array([len(kind.facets) for kind in shapes])[kinds, None]] = -1
        leaves = Leaves(
            kinds,
            root.cells,
            root.geometry,
            shape.rows,
            cells,
            sides,
            corners,
            np.zeros(count, int),
            np.full(count, degree),
            cells,
            corners,
        )
        if root.seams:  # each adapted mesh is tied anew
            root = replace(root, part=topology.locality_order(root.opposite // root.sides_per_cell)[1], seams=())
        return cls(root, shape, shapes, leaves, np.arange(len(root.points))[:, None].repeat(WIDTH, 1), root.edge_groups)

    def replanted(self) -> "Forest":
        """Return the forest whose roots are these leaves, of which none may hang."""
        root = replace(self.mesh(self.root.order), nesting=None, degrees=())
        sides = np.flatnonzero(np.isin(self.leaves.root_sides, self.shape.sides))
        return Forest.of(root, replace(self.shape, rows=self.leaves.bends, sides=sides), int(self.leaves.degrees[0]))

    @cached_property
    def entities(self) -> Entities:
        return Entities.of(self.shapes, self.leaves.shapes, self.leaves.vertices, self.between)

    def refined(self, split: Array, degrees: Array) -> "Forest":
        """Return the forest with these degrees, and the marked cells split. Neighbours split as they must."""
        split, entities, leaves = self.closure(split), self.entities, self.leaves
        leaves = replace(
            leaves,
            degrees=degrees,
            parents=np.arange(len(split)),
            in_parents=_corners(self.shapes)[leaves.shapes],
        )
        middles, count = np.full(len(entities.masters), -1), len(self.between)
        middles[entities.masters[:count]] = middles[:count] = np.arange(count)
        between, parts, offsets = [self.between], [leaves[~split]], [self.shape.offsets]
        for index, cell_type in enumerate(self.shapes):
            cells = np.flatnonzero(split & (leaves.shapes == index))
            at_nodes = entities.numbers[cells][:, node_carriers(cell_type, 2)]
            new, firsts = np.unique(at_nodes, return_index=True)
            new, (rows, nodes) = new[middles[new] < 0], np.divmod(firsts[middles[new] < 0], at_nodes.shape[1])
            middles[new], spans = count + np.arange(len(new)), _spans(cell_type)[nodes]
            between.append(np.where(spans < 0, middles[new, None], leaves.vertices[cells[rows, None], spans]))
            count += len(new)
            for children in children_of(cell_type):
                first_row = sum(map(len, offsets))
                own, bends = self._children(leaves[cells], cell_type, children, middles[at_nodes], first_row)
                parts.append(own)
                offsets.append(bends)
        leaves = Leaves.join(parts)
        leaves = leaves[np.argsort(leaves.parents, kind="stable")]
        kept, rows = np.unique(np.r_[0, leaves.bends], return_inverse=True)
        shape = replace(self.shape, offsets=np.concatenate(offsets)[kept])
        forest = replace(self, shape=shape, leaves=replace(leaves, bends=rows[1:]), between=np.concatenate(between))
        return replace(forest, edge_groups=[forest._halved(group) for group in self.edge_groups])

    def closure(self, split: Array) -> Array:
        """Return the marks with those of all cells that must be split along with them."""
        entities, is_named = self.entities, self._named_entities
        while True:
            own = entities.numbers[split]
            own = own[own >= 0]
            more = split | entities.cells_at(entities.masters[own[entities.hang(own) | is_named[own]]])
            if np.array_equal(more, split):
                return split
            split = more

    def mesh(self, order: int) -> Mesh:
        """Return the leaves, with cell maps of this order. A cell's type is its shape together with its degree."""
        leaves, root, entities = self.leaves, self.root, self.entities
        kinds, type_index = np.unique(leaves.shapes + len(self.shapes) * leaves.degrees, return_inverse=True)
        degrees, shapes = np.divmod(kinds, len(self.shapes))
        cell_types, ancestry = tuple(self.shapes[index] for index in shapes), root.ancestry
        corners, facets = (max(len(getattr(kind, name)) for kind in cell_types) for name in ("corners", "facets"))
        sides = leaves.root_sides[:, :facets]
        mesh = replace(
            root,
            cell_types=cell_types,
            type_index=type_index.astype(np.int32),
            degrees=tuple(degrees.tolist()),
            cells=np.ascontiguousarray(leaves.vertices[:, :corners], np.int32),
            order=order,
            straightened=root.straightened or order < root.order,
            part=root.part[leaves.roots],
            given_order=np.argsort(np.argsort(root.given_order)[leaves.roots], kind="stable"),
            regions=[replace(group, members=_among(leaves.roots, group.members)) for group in root.regions],
            boundaries=[replace(group, members=_among(sides, group.members)) for group in root.boundaries],
            edge_groups=self.edge_groups,
            ancestry=Ancestry(ancestry.mesh, np.append(ancestry.sides, -1)[sides])
            if ancestry
            else Ancestry(root, sides),
        )
        (opposite, pieces), orientation = matched_sides(mesh, entities), np.zeros(sides.shape, np.uint8)
        for cell_type, cells in mesh.by_type():
            vertices = mesh.cells[cells, : len(cell_type.corners)]
            orientation[cells, : len(cell_type.facets)] = topology.facet_orientations(cell_type, vertices)
        nesting = Nesting(root, leaves.roots, sides, leaves.places, entities, pieces)
        return self._placed(replace(mesh, opposite=opposite, orientation=orientation, nesting=nesting))

    def _placed(self, mesh: Mesh) -> Mesh:
        """Give the mesh its coordinates. A node that hangs follows its master, so that no gap opens."""
        entities, counts = self.entities, [len(lagrange_nodes(kind, mesh.order)) for kind in mesh.cell_types]
        geometry, points = self.leaves.nodes[:, : max(counts)].copy(), np.empty((len(self.between) + 1, mesh.dimension))
        for cell_type, cells in mesh.by_type():
            at_nodes = entities.numbers[cells][:, node_carriers(cell_type, mesh.order)]
            rows, nodes = np.nonzero(entities.hang(at_nodes))
            given = cells[rows], lagrange_nodes(cell_type, mesh.order)[nodes], at_nodes[rows, nodes]
            larger, reference = in_masters(mesh, entities, *given)
            for kind, places in mesh.by_type(larger):
                values = lagrange_basis(kind, mesh.order, reference[places])[0]
                geometry[cells[rows[places]], nodes[places]] = _blend(
                    values[:, None], self.leaves.nodes[larger[places]]
                )[:, 0]
        points[mesh.cells] = geometry[:, : mesh.cells.shape[1]]
        geometry[:, : mesh.cells.shape[1]][mesh.cells >= 0] = points[mesh.cells[mesh.cells >= 0]]
        is_padding = np.arange(max(counts)) >= np.array(counts)[mesh.type_index, None]
        return replace(mesh, points=points[:-1], geometry=np.where(is_padding[..., None], geometry[:, :1], geometry))

    def _children(
        self, parents: Leaves, cell_type: CellType, children: Children, vertices: Array, first_row: int
    ) -> tuple[Leaves, Array]:
        """Return them, and the rows that they add to the true shape. `vertices` are at the second-order nodes."""
        kind, count, order = children.cell_type, len(children.vertices), self.root.order
        corners = lagrange_nodes(cell_type, 2)[children.vertices]
        at_nodes = lagrange_basis(cell_type, order, basis_at_nodes(kind, 1, order)[0] @ corners)[0]
        nodes, bends = _blend(at_nodes, parents.nodes[:, None]), np.zeros((len(vertices), count), int)
        bent = np.flatnonzero(parents.bends)
        offsets = self.shape.offsets[parents.bends[bent]]
        if bent.size:
            table = _shape_table(cell_type, children_of(cell_type).index(children))
            offsets = table @ offsets[:, None, : table.shape[2]]
            moves = offsets[:, :, node_numbers(kind, SHAPE_DEGREE, lagrange_nodes(kind, 2))]
            nodes[bent] += moves
            offsets = _padded(offsets - basis_at_nodes(kind, 2, SHAPE_DEGREE)[0] @ moves, self.shape.offsets, 0.0)
            bends[bent] = first_row + np.arange(len(offsets)).reshape(-1, count)
        sides = np.where(children.parent_facets < 0, -1, parents.root_sides[:, children.parent_facets])
        places = _blend(lagrange_basis(cell_type, 1, corners)[0], parents.places[:, None])
        own = {
            "shapes": np.full(bends.size, self.shapes.index(kind)),
            "vertices": _padded(vertices[:, children.vertices], parents.vertices, -1),
            "nodes": _padded(nodes, parents.nodes, 0.0),
            "bends": bends.ravel(),
            "levels": parents.levels.repeat(count) + 1,
            "root_sides": _padded(sides, parents.root_sides, -1),
            "places": _padded(places, parents.places, 0.0),
            "in_parents": _padded(np.broadcast_to(corners, places.shape), parents.places, 0.0),
        }
        return replace(parents[np.arange(len(vertices)).repeat(count)], **own), offsets

    @cached_property
    def _named_entities(self) -> Array:
        root, leaves, entities = self.root, self.leaves, self.entities
        is_named = np.zeros(len(entities.masters), bool)
        sides = np.concatenate([np.empty(0, int), *(group.members for group in root.boundaries)])
        cells = replace(root, cell_types=self.shapes, type_index=leaves.shapes, cells=leaves.vertices)
        is_named[
            side_entities(cells, entities)[np.isin(leaves.root_sides, sides[root.opposite.ravel()[sides] >= 0])]
        ] = True
        keys = np.array([len(self.between), 1])
        edges = np.concatenate([np.empty((0, 2), int), *(group.members for group in self.edge_groups)]) @ keys
        for cell_type, own in cells.by_type() if edges.size else ():
            rows, local = np.nonzero(np.isin(np.sort(leaves.vertices[own][:, cell_type.edges], axis=2) @ keys, edges))
            is_named[entities.numbers[own[rows], len(cell_type.corners) + local]] = True
        return is_named

    def _halved(self, group: Group) -> Group:
        keys, ends = np.array([len(self.between), 1]), np.sort(self.between, axis=1)
        middles = np.flatnonzero((ends[:, 0] == ends[:, 1]) & np.isin(ends[:, ::2] @ keys, group.members @ keys))
        whole = group.members[~np.isin(group.members @ keys, ends[middles, ::2] @ keys)]
        return replace(
            group, members=np.vstack([whole, np.column_stack([ends[middles, ::2].ravel(), middles.repeat(2)])])
        )


def _among(labels: Array, wanted: Array) -> Array:
    return np.flatnonzero(np.isin(labels, wanted))


def _blend(values: Array, nodes: Array) -> Array:
    """Interpolate from the first node, so that a coordinate which all nodes share stays exact."""
    return nodes[..., :1, :] + values @ (nodes[..., : values.shape[-1], :] - nodes[..., :1, :])


def _padded(by_child: Array, like: Array, fill: float) -> Array:
    """Return a (parent, child, k, ...) array as a (cell, k, ...) one, as wide as another."""
    rows = np.full((by_child.shape[0] * by_child.shape[1], *like.shape[1:]), fill, like.dtype)
    rows[:, : by_child.shape[2]] = by_child.reshape(len(rows), *by_child.shape[2:])
    return rows


def _corners(shapes: tuple[CellType, ...]) -> Array:
    width = max(len(kind.corners) for kind in shapes)
    return np.array([np.pad(kind.corners, ((0, width - len(kind.corners)), (0, 0))) for kind in shapes], float)


@cache
def _spans(cell_type: CellType) -> Array:
    """Return for each second-order node four corners whose mean it is, or -1 in the middle of the cell."""
    spans = [local_entities(cell_type)[local] for local in node_carriers(cell_type, 2)]
    return padded_rows([(-1,) if len(own) == len(cell_type.corners) else own * (WIDTH // len(own)) for own in spans])


@cache
def _shape_table(cell_type: CellType, family: int) -> Array:
    """Return the parent's (child, node, parent's node) basis of the true shape's degree."""
    children = children_of(cell_type)[family]
    corners = lagrange_nodes(cell_type, 2)[children.vertices]
    return lagrange_basis(cell_type, SHAPE_DEGREE, basis_at_nodes(children.cell_type, 1, SHAPE_DEGREE)[0] @ corners)[0]
