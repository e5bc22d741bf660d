"""The checked mesh. `dgfem.mesh.checking.check_mesh` makes one from a `RawMesh`."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from dgfem.errors import InputError, Key, suggest
from dgfem.mesh.cell_types import Array, CellType, lagrange_nodes


@dataclass(frozen=True)
class CellBlock:
    """Cells of one type: (cell, vertex) point numbers, and (cell, node, axis) second-order nodes if they have them."""

    cell_type: CellType
    vertices: Array
    curved: Array | None = None
    labels: Array | None = None
    """The cells' numbers in their file, for messages."""


@dataclass(frozen=True)
class Group:
    """A named set: cell numbers for a region, counted through all blocks; (facet, corner) points for a boundary."""

    name: str
    members: Array
    number: int | None = None


@dataclass(frozen=True)
class RawMesh:
    """A mesh as a reader or a generator gives it."""

    points: Array
    blocks: list[CellBlock]
    regions: list[Group] = field(default_factory=list)
    boundaries: list[Group] = field(default_factory=list)
    other_groups: dict[str, str] = field(default_factory=dict)
    """The name of each group that is neither, and what it holds."""
    straightened: bool = False
    """Whether straight facets are known to stand for curved ones."""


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
    """(cell, facet): the neighbour's side of the same facet, or -1."""
    orientation: Array
    """(cell, facet): how the facet's corners are turned from the order that both of its sides agree on."""
    part: Array
    """Each cell's connected part, numbered from 0."""
    given_order: Array
    """The cells in the order in which the user gave them."""
    regions: list[Group]
    """Members are cells."""
    boundaries: list[Group]
    """Members are sides; an interior facet has both of its own."""
    other_groups: dict[str, str]
    straightened: bool

    @property
    def dimension(self) -> int:
        return int(self.points.shape[1])

    @property
    def sides_per_cell(self) -> int:
        return int(self.opposite.shape[1])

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
        exists = np.arange(self.sides_per_cell) < np.array([[len(kind.facets)] for kind in self.cell_types])
        return np.flatnonzero((self.opposite < 0) & exists[self.type_index])

    def side_corners(self, sides: Array) -> Array:
        """Return the (side, corner) vertices."""
        cells, facets = np.divmod(sides, self.sides_per_cell)
        corners = np.empty((len(sides), len(self.cell_types[0].facets[0])), np.int64)
        for cell_type, places in self.by_type(cells):
            corners[places] = self.cells[cells[places, None], np.array(cell_type.facets)[facets[places]]]
        return corners

    def select(self, kind: str, names: list[str], key: Key) -> Array:
        """Return the members of these groups of one `kind`, region or boundary. A name wins over a number."""
        groups, others = (self.regions, self.boundaries) if kind == "region" else (self.boundaries, self.regions)
        found = []
        for name in names:
            matches = [g for g in groups if g.name == name] or [g for g in groups if str(g.number) == name]
            if not matches:
                misfits = self.other_groups | {g.name: "facets" if kind == "region" else "cells" for g in others}
                cause = f"'{name}' is a group of {misfits[name]}, not a" if name in misfits else f"'{name}' is no"
                raise InputError(f"{cause} {kind} of this mesh; {suggest(name, (g.name for g in groups))}", key)
            if not any(len(group.members) for group in matches):
                raise InputError(f"{kind} '{name}' is empty in the mesh file; correct the group and save again", key)
            found += [group.members for group in matches]
        return np.unique(np.concatenate(found))
