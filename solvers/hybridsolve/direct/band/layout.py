"""The shape of a band factor, which is known before any number is."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from hybridsolve.backend.base import Backend
from hybridsolve.backend.kernel import Array
from hybridsolve.direct.plan import plan_of
from hybridsolve.matrices.pattern import Pattern
from hybridsolve.orderings.bandwidth import coordinate_sweeps, reaches, reverse_cuthill_mckee
from hybridsolve.orderings.choice import Coordinates
from hybridsolve.orderings.graph import Graph, inverse
from hybridsolve.orderings.levels import quotient_tree
from hybridsolve.orderings.quotient import Quotient
from hybridsolve.settings import Ordering
from hybridsolve.solution import FactorPlan

TILE_WIDTHS = {"cpu": (64, 256), "gpu": (256, 1280)}
"""The least and the most. A step on the GPU is bound by latency, so it takes wider tiles."""
TILES_ACROSS = {"cpu": 6, "gpu": 1}
FRUGAL_WIDTH, ROOMY_SHARE = 512, 0.5
"""A tile pads the band by its width. So a GPU's are narrower if the band would take this share of its memory."""


@dataclass(frozen=True, eq=False)
class BandLayout:
    """The lower band in vertical tiles. Each ends at the last row that its columns reach, so they follow the profile.

    `order` lists the old block rows, and `position` is its inverse.
    """

    graph: Graph
    ordering: Ordering
    order: Array
    position: Array
    ends: Array
    """For each column, the row after its last."""
    width: int

    @classmethod
    def of(
        cls,
        pattern: Pattern,
        block: int,
        ordering: Ordering,
        coordinates: Coordinates = None,
        row_groups: Array | None = None,
    ) -> "BandLayout":
        """Return the pattern's layout, made once. `auto` takes the ordering of least arithmetic."""
        known = _known.setdefault(pattern, {})
        if (block, ordering) not in known:
            quotient = Quotient(pattern, row_groups)
            graph, layouts = quotient.whole, []
            for name, nodes in _orders(quotient, ordering, coordinates):
                order = quotient.rows(nodes)
                position = inverse(order)
                ends = ((reaches(*graph, order, position) + 1) * block).repeat(block)
                heights = (ends - np.arange(ends.size)).astype(float)
                width = _tile_width(pattern.backend, heights)
                layouts.append(((heights * heights).sum(), cls(graph, name, order, position, ends, width)))
            known[block, ordering] = min(layouts, key=lambda pair: pair[0])[1]
        return known[block, ordering]

    def plan(self, sides: int = 1) -> FactorPlan:
        size = self.ends.size
        cost = int(self.ends.sum()) - size * (size - 1) // 2, self.operations, 8 * self.entries
        return plan_of(self.graph, size // self.graph.nodes, self.ordering, self.order, sides, *cost)

    @cached_property
    def tiles(self) -> list[tuple[int, int, int]]:
        """Each tile's first column, the column after its last, and the row after its last."""
        firsts = np.arange(0, self.ends.size, self.width)
        lasts = np.minimum(firsts + self.width, self.ends.size)
        return list(zip(firsts.tolist(), lasts.tolist(), self.ends[lasts - 1].tolist(), strict=True))

    @cached_property
    def shapes(self) -> list[tuple[int, int]]:
        return [(end - first, last - first) for first, last, end in self.tiles]

    @property
    def half_bandwidth(self) -> int:
        return int((self.ends - np.arange(self.ends.size)).max() - 1)

    @property
    def entries(self) -> int:
        return sum(height * width for height, width in self.shapes)

    @property
    def operations(self) -> float:
        return float(sum(height * height * width for height, width in self.shapes))

    def last_reached(self, tile: int) -> int:
        """Return the last tile that this one updates, or this one."""
        return (self.tiles[tile][2] - 1) // self.width


_known: WeakKeyDictionary[Pattern, dict[tuple[int, Ordering], BandLayout]] = WeakKeyDictionary()


def _tile_width(backend: Backend, heights: Array) -> int:
    """Return a share of the columns' mean height. Ranks take turns with the tiles, and so want narrower ones too."""
    (least, most), across = TILE_WIDTHS[backend.name], TILES_ACROSS[backend.name]
    padded_bytes = 8 * (heights.sum() + heights.size * min(most, heights.mean()))
    if backend.name == "gpu" and (backend.comm or padded_bytes > ROOMY_SHARE * backend.available_bytes()):
        most, across = min(most, FRUGAL_WIDTH), 2 * across
    return int(np.clip(heights.mean() // across // 32 * 32, least, most))


def _orders(quotient: Quotient, ordering: Ordering, coordinates: Coordinates) -> Iterator[tuple[Ordering, Array]]:
    graph = quotient.graph
    if ordering in ("auto", "natural"):
        yield "natural", np.arange(graph.nodes, dtype=np.int32)
    if ordering in ("auto", "rcm"):
        yield "rcm", reverse_cuthill_mckee(*graph)
    if ordering == "quotient_tree":
        yield "quotient_tree", quotient_tree(graph).astype(np.int32)
    if ordering in ("auto", "sweep") and coordinates:
        for order in coordinate_sweeps(quotient.centres(coordinates())):
            yield "sweep", order
