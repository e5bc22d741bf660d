"""A mesh as a file lists it: elements of any dimension, and groups of them."""

from dataclasses import dataclass, field

import numpy as np

from dgfem.errors import InputError
from dgfem.io.meshes.pieces import by_rows, in_pieces
from dgfem.mesh.cell_types import CELL_TYPES, Array, node_numbers
from dgfem.mesh.listed import Listed
from dgfem.mesh.mesh import Group

DIMENSIONS = {"point": 0, "line": 1} | {name: cell_type.dimension for name, cell_type in CELL_TYPES.items()}
NODE_COUNTS = {
    "point": (1,),
    "line": (2, 3),
    "triangle": (3, 6),
    "quad": (4, 8, 9),
    "tetra": (4, 10),
    "hexahedron": (8, 20, 27),
    "wedge": (6, 15, 18),
    "pyramid": (5, 13, 14),
}
"""The first is the number of corners."""
ABSENT = np.iinfo(np.int64).min
"""In place of a second-order node that an element leaves out; its edge is straight."""
GMSH_ORDER = {
    "tetra": "01 12 20 30 32 31",
    "hexahedron": "01 03 04 12 15 23 26 37 45 47 56 67 0321 0154 0473 1265 2376 4567 01234567",
    "wedge": "01 02 03 12 14 25 34 35 45 0143 0253 1254",
    "pyramid": "01 03 04 12 14 23 24 34 0123",
}
"""For `in_vtk_order`. Gmsh keeps this order in several of the formats that it exports."""
_SPARSEST_TABLE = 16
"""Tags that span more than this many times their count are searched for, and not looked up in a table."""


@dataclass(frozen=True)
class Elements:
    """Elements of one shape: (element, node) tags in VTK's order, and each element's number in the file."""

    shape: str
    nodes: Array
    labels: Array

    def __post_init__(self) -> None:
        if self.nodes.shape[1] not in NODE_COUNTS[self.shape]:
            raise unsupported(f"{self.shape} elements of {self.nodes.shape[1]} nodes")


@dataclass(frozen=True)
class ElementGroup(Group):
    """Members are elements, counted through all blocks. It gives one group for each dimension among them."""

    dimension: int | None = None
    """What it would hold, should it be empty."""


@dataclass
class Listing:
    points: Array
    node_tags: Array = None
    """What elements and sets call each point; by default, its row."""
    blocks: list[Elements] = field(default_factory=list)
    groups: list[ElementGroup] = field(default_factory=list)
    node_sets: list[Group] = field(default_factory=list)
    surfaces: list[Group] = field(default_factory=list)
    """Members are (facet, corner) tags."""
    other_groups: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    repeats_cells: bool = False
    """Whether the format itself lists a cell once for each of its groups."""
    surface_samples: Array = ()
    listed: Listed | None = None

    @property
    def element_count(self) -> int:
        return sum(len(block.labels) for block in self.blocks)

    def element_dimensions(self) -> Array:
        dimensions = np.array([DIMENSIONS[block.shape] for block in self.blocks], np.int8)
        return dimensions.repeat([len(block.labels) for block in self.blocks])

    def lookup(self) -> "Lookup":
        return Lookup(np.arange(len(self.points)) if self.node_tags is None else self.node_tags)


def unsupported(what: str) -> InputError:
    return InputError(
        f"it holds {what}; use first- or second-order triangles, quadrilaterals, tetrahedra, hexahedra, "
        "wedges or pyramids"
    )


def in_vtk_order(shape: str, nodes: Array, orders: dict[str, str]) -> Array:
    """Reorder second-order nodes that a format lists as in `orders`: by shape, a word of the corners round each."""
    if shape not in orders or nodes.shape[1] <= NODE_COUNTS[shape][0]:
        return nodes
    cell_type = CELL_TYPES[shape]
    corners = np.array(cell_type.corners)
    between = [corners[list(map(int, word))].mean(axis=0) for word in orders[shape].split()]
    columns = np.argsort(node_numbers(cell_type, 2, np.vstack([corners, between])[: nodes.shape[1]]))
    return by_rows(lambda rows: rows[:, columns], nodes)


def is_sorted(values: Array) -> bool:
    return bool((values[1:] >= values[:-1]).all())


def stable_order(values: Array) -> Array:
    """Return the stable `argsort` of integers. Sorting them with their places attached is several times as fast."""
    places, bits = np.arange(len(values)), len(values).bit_length()
    if is_sorted(values):
        return places
    if max(int(values.max()), -int(values.min())) >> (63 - bits):
        return np.argsort(values, kind="stable")
    return np.sort(values.astype(np.int64, copy=False) << bits | places) & ((1 << bits) - 1)


def distinct(values: Array) -> Array:
    """Return `np.unique` of integers, by a sort, which is far faster than its table of hashes."""
    values = values if is_sorted(values) else np.sort(values)
    return values[_run_starts(values)]


def _run_starts(values: Array) -> Array:
    return np.flatnonzero(np.concatenate([np.ones(min(1, len(values)), bool), values[1:] != values[:-1]]))


def split_by(values: Array) -> dict[int, Array]:
    """Return the places of each distinct integer, in increasing order."""
    order = stable_order(values)
    starts = _run_starts(values[order])
    return dict(zip(values[order[starts]].tolist(), np.split(order, starts[1:]), strict=False))


def numbered_groups(numbers: Array) -> list[ElementGroup]:
    """Return the groups that one number for each element makes. By custom, -1 is no group."""
    return [ElementGroup(str(number), places, number) for number, places in split_by(numbers).items() if number != -1]


def joined(pieces: list[Array]) -> Array:
    return np.concatenate([np.empty(0, np.int64), *pieces])


class Lookup:
    """Finds the rows of tags, which may have gaps and come in any order."""

    def __init__(self, tags: Array) -> None:
        self.order = stable_order(tags)
        self.sorted = tags[self.order]
        self._first, self._last = map(int, self.sorted[[0, -1]] if len(tags) else (0, -1))
        self._is_range = bool((np.diff(tags) == 1).all())
        self._table = None
        if not self._is_range and self._last - self._first < _SPARSEST_TABLE * len(tags):
            self._table = np.full(self._last - self._first + 1, -1, np.min_scalar_type(-len(tags)))
            self._table[self.sorted[::-1] - self._first] = self.order[::-1]

    def rows(self, *tags: Array) -> Array:
        """Return each tag's first row, or -1. Several arrays are stacked; one that holds rows is returned itself."""
        if len(tags) == 1 and self._is_range and self._first == 0 and self._spans(tags[0]):
            return tags[0]
        return by_rows(self._rows, *tags)

    def _spans(self, tags: Array) -> bool:
        return tags.dtype == np.int64 and (not tags.size or (tags.min() >= self._first and tags.max() <= self._last))

    def _rows(self, tags: Array) -> Array:
        tags = np.ascontiguousarray(tags, np.int64)
        if not self._spans(tags):
            rows, is_within = np.full(tags.shape, -1), (tags >= self._first) & (tags <= self._last)
            rows[is_within] = self._rows(tags[is_within])
            return rows
        if self._is_range:
            return tags - self._first
        if self._table is not None:
            return self._table.take(tags - self._first).astype(np.int64)
        order = stable_order(tags.ravel())  # a search in order stays in the cache
        places = np.empty(tags.shape, np.int64)
        places.ravel()[order] = np.searchsorted(self.sorted, tags.ravel()[order])
        return np.where(self.sorted[places] == tags, self.order[places], -1)

    def conflict(self, values: Array) -> int | None:
        """Return a tag that is given twice with different rows of `values`."""
        repeats = np.flatnonzero(self.sorted[1:] == self.sorted[:-1])
        differing = repeats[(values[self.order[repeats]] != values[self.order[repeats + 1]]).any(axis=1)]
        return int(self.sorted[differing[0]]) if differing.size else None


def used_nodes(lookup: Lookup, blocks: list[Elements]) -> Array:
    """Tell which rows the blocks use. One more entry stands for row -1, and tells whether any node is not found."""
    used = np.zeros(len(lookup.order) + 1, bool)
    for block in blocks:
        for tags in in_pieces(block.nodes):
            used[lookup.rows(tags)] = True
    return used
