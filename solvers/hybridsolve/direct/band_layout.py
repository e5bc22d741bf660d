"""The shape of a band factor, which is known before any number is."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hybridsolve.backend.base import download
from hybridsolve.backend.kernel import Array
from hybridsolve.matrices.block import BlockMatrix
from hybridsolve.orderings.narrow import coordinate_sweeps, reaches, reverse_cuthill_mckee
from hybridsolve.settings import Ordering

TILE_WIDTHS = {"cpu": (64, 256), "gpu": (256, 512)}
"""The least and the most. A step on the GPU is bound by latency, so it takes wider tiles."""
TILES_ACROSS = {"cpu": 6, "gpu": 2}


@dataclass(frozen=True, eq=False)
class BandLayout:
    """The lower band in vertical tiles. Each ends at the last row that its columns reach, so they follow the profile.

    `order` lists the old block rows, and `position` is its inverse.
    """

    ordering: Ordering
    order: Array
    position: Array
    ends: Array
    """For each column, the row after its last."""
    width: int

    @classmethod
    def of(
        cls, matrix: BlockMatrix, ordering: Ordering, coordinates: Callable[[], Array] | None = None
    ) -> "BandLayout":
        """`auto` takes the ordering of least arithmetic. The pattern must be symmetric."""
        indptr, indices, block = download(matrix.pattern.indptr), download(matrix.pattern.indices), matrix.block[0]
        layouts = []
        for name, order in _orders(indptr, indices, ordering, coordinates):
            position = np.empty_like(order)
            position[order] = np.arange(order.size, dtype=np.int32)
            ends = ((reaches(indptr, indices, order, position) + 1) * block).repeat(block)
            heights = (ends - np.arange(ends.size)).astype(float)
            device = matrix.backend.name
            width = int(np.clip(heights.mean() // TILES_ACROSS[device] // 32 * 32, *TILE_WIDTHS[device]))
            layouts.append(((heights * heights).sum(), cls(name, order, position, ends, width)))
        return min(layouts, key=lambda pair: pair[0])[1]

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


def _orders(
    indptr: Array, indices: Array, ordering: Ordering, coordinates: Callable[[], Array] | None
) -> Iterator[tuple[Ordering, Array]]:
    if ordering in ("auto", "natural"):
        yield "natural", np.arange(indptr.size - 1, dtype=np.int32)
    if ordering in ("auto", "rcm"):
        yield "rcm", reverse_cuthill_mckee(indptr, indices)
    if ordering in ("auto", "sweep") and coordinates:
        for order in coordinate_sweeps(coordinates()):
            yield "sweep", order
