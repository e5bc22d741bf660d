"""The tiled band Cholesky factorisation A = L L^T, and its solves for any number of columns.

A finished tile holds its columns of L, except that the diagonal block is inverted and transposed. Solves are then
made of products alone, which both devices do much faster than triangular systems of few columns.

Martin and Wilkinson, "Symmetric decomposition of positive definite band matrices", 1965.
"""

from collections.abc import Callable

import numpy as np

from hybridsolve.backend.columns import Scratch
from hybridsolve.backend.kernel import Array
from hybridsolve.backend.queue import Queue, View
from hybridsolve.backend.vectors import gather_rows
from hybridsolve.direct.band.layout import BandLayout
from hybridsolve.direct.band.narrow import NARROW, NarrowSweeps
from hybridsolve.direct.band.queues import factor_on_queues
from hybridsolve.direct.band.threads import factor_on_threads
from hybridsolve.direct.band.tile_store import Resident, TileStore
from hybridsolve.errors import SolveError, Stop
from hybridsolve.matrices.block import BlockMatrix


class BandCholesky:
    """Reads the lower triangle of the reordered matrix. `progress` is told the share of the tiles that are done."""

    def __init__(
        self,
        matrix: BlockMatrix,
        layout: BandLayout,
        store: TileStore,
        progress: Callable[[float], None] = lambda share: None,
    ) -> None:
        self.backend, self.layout, self._store = matrix.backend, layout, store
        self._order, self._position = (self.backend.upload(array) for array in (layout.order, layout.position))
        self._scratch, self._narrow = Scratch(self.backend), None
        if self.backend.name == "cpu" and isinstance(store, Resident):
            statuses = factor_on_threads(matrix, layout, store.memory, progress)
        else:
            self._narrow = NarrowSweeps(self.backend, layout, store)
            try:
                statuses = factor_on_queues(matrix, layout, store, progress)
            finally:
                self.backend.synchronize()  # no transfer may outlive the memory of a failed factor
        check_pivots(statuses, layout, matrix.block[0])

    def apply(self, x: Array, out: Array) -> Array:
        backend, blocks, queue = self.backend, len(self.layout.order), self.backend.queue("panels")
        columns = out.size // len(out)
        narrow = self._narrow if columns <= NARROW else None
        work = narrow.block(columns) if narrow else self._scratch.shaped(len(out), columns)
        gather_rows(backend, work.reshape(blocks, -1), x.reshape(blocks, -1), self._order)
        with queue.current():
            if narrow:
                narrow.substitute()
            else:
                self._substitute(queue, View.of(work), View.of(out.reshape(work.shape)))
        gather_rows(backend, out.reshape(blocks, -1), work.reshape(blocks, -1), self._position)
        return out

    def pivots(self) -> Array | None:
        """Return each row's pivot, if the factor is on the host, where they are cheap to read."""
        if self.backend.name != "cpu":
            return None
        tiles = self._store.sweep(range(len(self.layout.tiles)), self.backend.queue("panels"))
        reordered = np.concatenate([tile.diagonal() ** -2 for tile in tiles])
        return reordered.reshape(len(self.layout.order), -1)[self.layout.position].ravel()

    def _substitute(self, queue: Queue, work: View, halfway: View) -> None:
        """Set halfway = L^-1 work, and then work = L^-T halfway."""
        tiles, forwards = self.layout.tiles, range(len(self.layout.tiles))
        for array, (first, last, end) in zip(self._store.sweep(forwards, queue), tiles, strict=True):
            substitute_forward(queue, View.of(array), work.rows(first, end), halfway.rows(first, last))
        for array, (first, last, end) in zip(self._store.sweep(forwards[::-1], queue), tiles[::-1], strict=True):
            substitute_backward(queue, View.of(array), work.rows(first, end), halfway.rows(first, last))


def substitute_forward(queue: Queue, tile: View, work: View, halfway: View) -> None:
    """Solve for a tile's columns into `halfway`, and take them out of `work`, the rows that the tile reaches."""
    width, height = tile.width, tile.height
    queue.multiply(halfway, 1.0, tile.rows(0, width), work.rows(0, width), 0.0, transposed="a")
    if height > width:
        queue.multiply(work.rows(width, height), -1.0, tile.rows(width, height), halfway, 1.0)


def substitute_backward(queue: Queue, tile: View, work: View, halfway: View) -> None:
    """Solve for a tile's columns into the first rows of `work`, whose others are solved. `halfway` is spoilt."""
    width, height = tile.width, tile.height
    if height > width:
        queue.multiply(halfway, -1.0, tile.rows(width, height), work.rows(width, height), 1.0, transposed="a")
    queue.multiply(work.rows(0, width), 1.0, tile.rows(0, width), halfway, 0.0)


def check_pivots(statuses: Array, layout: BandLayout, block: int) -> None:
    if (failed := np.flatnonzero(statuses)).size:
        place, within = divmod(layout.tiles[failed[0]][0] + int(statuses[failed[0]]) - 1, block)
        row = int(layout.order[place]) * block + within
        message = f"the matrix is not positive definite: the pivot of row {row + 1} (counted from 1) is not positive"
        raise SolveError(Stop.INDEFINITE, message, row)
