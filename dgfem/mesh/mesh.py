"""The checked mesh. `dgfem.mesh.checking.check_mesh` makes one from a `RawMesh`."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from dgfem.errors import InputError, Key, point_text, suggest
from dgfem.mesh.cell_types import Array, CellType, lagrange_nodes, padded_rows
from dgfem.mesh.listed import Listed
from dgfem.mesh.threaded import taken

if TYPE_CHECKING:
    from dgfem.mesh.entities import Entities


@dataclass(frozen=True)
class CellBlock:
    """Cells of one type: (cell, vertex) point numbers, and (cell, node, axis) second-order nodes if they have them."""

    cell_type: CellType
    vertices: Array
    curved: Array | None = None
    labels: Array | None = None
    """The cells' numbers in their file, for messages."""
    listed_nodes: Array | None = None
    """How many nodes the file gives each cell."""
    rows: Array | None = None
    """The points that those nodes are, if the mesh is to be `Listed`."""


@dataclass(frozen=True)
class Group:
    """A named set. In a raw mesh, cells are counted through all blocks, and a boundary has (facet, corner) points.

    Among facets of four corners, a triangle repeats one of its own.
    """

    name: str
    members: Array
    number: Any = None
    """Its number in the file. Among parts, regions are counted anew, and other numbers follow the part's name."""


@dataclass(frozen=True)
class Places:
    """Where a support acts: sorted sides, (edge, 2) vertices, and single vertices."""

    sides: Array
    edges: Array
    vertices: Array


@dataclass(frozen=True)
class NodeSet:
    """What a support holds of a node set, beside the groups of its name or in their place.

    A node is a pair of vertices: the two that it lies midway between, or its own twice.
    """

    nodes: Array | None
    """All of them, unless the mesh is refined."""
    pins: Array
    """Those that are held one by one."""
    cells: Array
    replaces_groups: bool
    spans_facets: bool = False
    """Whether its pins are the corners of several facets, whose middle nodes it leaves free."""


@dataclass(frozen=True)
class Ancestry:
    """The mesh that another was refined from, once or several times."""

    mesh: "Mesh"
    sides: Array
    """(cell, facet): the side of that mesh which holds each side of the refined one, or -1."""

    def of_cells(self, cells: Array) -> "Ancestry":
        return Ancestry(self.mesh, taken(self.sides, cells))


@dataclass(frozen=True, eq=False)
class Nesting:
    """How the cells of an adapted mesh lie in those of its `root`, and against each other."""

    root: "Mesh"
    cells: Array
    """The root's cell that holds each."""
    sides: Array
    """(cell, facet): the root's side that holds each, or -1."""
    places: Array
    """(cell, corner, axis) reference coordinates in the root's cell."""
    entities: "Entities"
    pieces: Array
    """(piece, 2) sides of a small cell and of the large one that it hangs on."""
    numberings: dict[bytes, Any] = field(default_factory=dict)
    """Kept for the spaces that share them."""


@dataclass(frozen=True)
class RawMesh:
    """A mesh as a reader or a generator gives it."""

    points: Array
    blocks: list[CellBlock]
    regions: list[Group] = field(default_factory=list)
    boundaries: list[Group] = field(default_factory=list)
    other_groups: dict[str, str] = field(default_factory=dict)
    """The name of each group that does not fit the cells, and what it holds."""
    straightened: bool = False
    """Whether straight facets are known to stand for curved ones."""
    mended: bool = False
    """Whether it was refined from a mesh whose tangled cells were mended."""
    vertex_groups: list[Group] = field(default_factory=list)
    """Members are points."""
    edge_groups: list[Group] = field(default_factory=list)
    """In 3D; members are (edge, 2) points."""
    node_sets: list[Group] = field(default_factory=list)
    """Members are points. Checking finds the facets, edges and vertices that they stand for."""
    between: Array | None = None
    """(point, 2): the points that a second-order node lies midway between, and -1 for other points."""
    warnings: list[str] = field(default_factory=list)
    ancestry: Ancestry | None = None
    """If its cells are pieces of checked ones, and so no nearer to folding than those."""
    rounding: float = 0.0
    """How far the file's digits may have moved a node, if the mesh was moved so that they no longer show."""
    surface_samples: Array = ()
    """(sample, 2, axis): points on the curved facets, each with its nearest point on the CAD file's face."""
    listed: Listed | None = None
    """Its elements are in the order of their numbers here, and have no `cell_rows` yet."""


@dataclass(frozen=True, eq=False)
class Seam:
    """Where the facets of a tie's two faces overlap, cut into flat pieces that each lie on one facet of either face."""

    name: str
    slides: bool
    gap: float | None
    """What the tie was told to bridge."""
    sides: Array
    """(piece, 2): of the first face and of the second."""
    corners: Array
    """(piece, corner, axis): a quadrilateral, which may repeat its last corner. In 2D it is a segment."""
    directions: Array
    """(piece, axis) unit normals, out of the first face. A point of a piece is taken to both facets along them."""
    surface: Any = None
    """The smooth `Surface` at each piece, if the faces slide and its normals are not the facets' own."""

    def of_pieces(self, pieces: Array) -> "Seam":
        own = {name: getattr(self, name)[pieces] for name in ("sides", "corners", "directions")}
        return replace(self, **own, surface=self.surface and self.surface[pieces])


@dataclass(frozen=True, eq=False)
class Mesh:
    """Valid, positively oriented cells, numbered so that neighbours are near.

    Arrays over cells are as wide as the largest cell type needs. Numbers are padded with -1, and nodes with the
    cell's first. A *side* is a cell's view of a facet, numbered `cell * sides_per_cell + local facet`.
    """

    points: Array
    """(vertex, axis)."""
    cell_types: tuple[CellType, ...]
    type_index: Array
    """Each cell's place in `cell_types`."""
    cells: Array
    """(cell, vertex)."""
    order: int
    """The degree of the cell maps: 1, or 2 for a curved mesh."""
    geometry: Array
    """(cell, node, axis) coordinates of the Lagrange nodes of that degree."""
    opposite: Array
    """(cell, facet): the neighbour's side of the same facet, or -1. Of several that hang on a facet, one."""
    orientation: Array
    """(cell, facet): how the facet's corners are turned from the order that both of its sides agree on."""
    part: Array
    """Each cell's part, numbered from 0. Facets and bonded ties join the cells of a part."""
    given_order: Array
    """The cells in the order in which the user gave them."""
    regions: list[Group]
    """Members are cells."""
    boundaries: list[Group]
    """Members are sides; an interior facet has both of its own."""
    other_groups: dict[str, str]
    straightened: bool
    vertex_groups: list[Group]
    """Members are vertices."""
    edge_groups: list[Group]
    """In 3D; members are (edge, 2) vertices, the lower first."""
    warnings: list[str]
    """What was mended or looks unintended."""
    node_sets: dict[str, NodeSet] = field(default_factory=dict)
    """Only those that their groups do not describe."""
    mended: bool = False
    """Whether middle nodes were moved to untangle it, or the mesh that it was refined from."""
    ancestry: Ancestry | None = None
    rounding: float = 0.0
    seams: tuple[Seam, ...] = ()
    surface_samples: Array = ()
    nesting: Nesting | None = None
    degrees: tuple[int, ...] = ()
    """On an adapted mesh, that of each of `cell_types`. A shape is then listed once for each degree that it has."""
    listed: Listed | None = None

    @property
    def deck(self) -> Listed:
        """`listed`, where there must be one."""
        assert self.listed
        return self.listed

    @property
    def tied_sides(self) -> Array:
        """(piece, 2), of all seams."""
        return np.concatenate([np.empty((0, 2), np.int64), *(seam.sides for seam in self.seams)])

    @property
    def dimension(self) -> int:
        return int(self.points.shape[1])

    @property
    def sides_per_cell(self) -> int:
        return int(self.opposite.shape[1])

    @property
    def corners_per_facet(self) -> int:
        """The most that any facet has."""
        return max(int(cell_type.facet_corners.shape[1]) for cell_type in self.cell_types)

    def by_type(self, cells: Array | None = None) -> Iterator[tuple[CellType, Array]]:
        """Yield each cell type that occurs, with its places among `cells`; by default, with its cells."""
        types = self.type_index if cells is None else self.type_index[cells]
        for index, cell_type in enumerate(self.cell_types):
            if (places := np.flatnonzero(types == index)).size:
                yield cell_type, places

    def nodes_of(self, cell_type: CellType, cells: Array, order: int | None = None) -> Array:
        """Return the (cell, node, axis) geometry of cells of one type; `order=1` gives their vertices."""
        return self.geometry[cells, : len(lagrange_nodes(cell_type, order or self.order))]

    def exterior_sides(self) -> Array:
        cells, facets = np.divmod(sides := np.flatnonzero(self.opposite < 0), self.sides_per_cell)
        return sides[facets < np.array([len(kind.facets) for kind in self.cell_types])[self.type_index[cells]]]

    def side_corners(self, sides: Array) -> Array:
        """Return the (side, corner) vertices. In a mesh with quadrilateral facets, a triangle repeats its last."""
        cells, facets = np.divmod(sides, self.sides_per_cell)
        corners = np.empty((len(sides), self.corners_per_facet), np.int64)
        for cell_type, places in self.by_type(cells):
            local = padded_rows(cell_type.facets, corners.shape[1])
            corners[places] = self.cells[cells[places, None], local[facets[places]]]
        return corners

    def corner_counts(self, sides: Array) -> Array:
        """Return how many corners each side has."""
        counts = padded_rows([list(map(len, cell_type.facets)) for cell_type in self.cell_types])
        return counts[self.type_index[sides // self.sides_per_cell], sides % self.sides_per_cell]

    def select(self, kind: str, names: list[str], key: Key) -> Array:
        """Return the members of these groups of one `kind`, region or boundary. A name wins over a number.

        A boundary whose group reaches beyond its facets, as a node set may, is refused: see `select_places`.
        """
        found = []
        for name in names:
            groups = self._named(kind, [self.regions if kind == "region" else self.boundaries], name, key)[0]
            found += [group.members for group in groups]
            if kind == "boundary" and (rest := self._off_facets(self.select_places([name], key))).size:
                raise InputError(
                    f"'{name}' holds nodes that are on none of its facets, as at {point_text(self.points[rest[0]])}; "
                    "name a group of whole facets, or choose them with 'where'",
                    key,
                )
        return np.flatnonzero(np.bincount(np.concatenate(found)))  # ten times as fast as `unique`

    def select_places(self, names: list[str], key: Key) -> Places:
        """Return all that the boundaries, edge groups and vertex groups of these names hold."""
        tiers = [self.boundaries, self.edge_groups, self.vertex_groups]
        found: list[list[Array]] = [[np.empty(shape, np.int64)] for shape in (0, (0, 2), 0)]
        for name in names:
            for members, groups in zip(found, self._named("boundary", tiers, name, key), strict=True):
                members += [group.members for group in groups]
        sides, edges, vertices = map(np.concatenate, found)
        return Places(np.unique(sides), np.unique(edges, axis=0), np.unique(vertices))

    def _off_facets(self, places: Places) -> Array:
        return np.setdiff1d(np.r_[places.edges.ravel(), places.vertices], self.side_corners(places.sides))

    def _named(self, kind: str, tiers: list[list[Group]], name: str, key: Key) -> list[list[Group]]:
        """Return the groups of this name in each tier. Numbers repeat between dimensions, so the first tier has it."""
        matches = [[g for g in tier if g.name == name != str(g.number)] for tier in tiers]
        is_named = any(matches)
        for index, tier in enumerate(tiers):
            if not any(matches):
                matches[index] = [group for group in tier if str(group.number) == name]
        # A part of the group fits no cell, and neither the rest nor a lower group of that number may pass for it.
        is_partial = kind == "boundary" and name in self.other_groups and (is_named or not matches[0])
        if is_partial or not any(matches):
            holders = {"points": self.vertex_groups, "edges": self.edge_groups}
            holders |= {"facets": self.boundaries} if kind == "region" else {"cells": self.regions}
            misfits = {g.name: what for what, groups in holders.items() for g in groups} | self.other_groups
            cause = f"'{name}' is a group of {misfits[name]}, not a" if name in misfits else f"'{name}' is no"
            choices = dict.fromkeys(group.name for tier in tiers for group in tier if group.name != name)
            raise InputError(f"{cause} {kind} of this mesh; {suggest(name, choices)}", key)
        if not any(len(group.members) for groups in matches for group in groups):
            raise InputError(f"{kind} '{name}' is empty in the mesh file; correct the group and save again", key)
        return matches
