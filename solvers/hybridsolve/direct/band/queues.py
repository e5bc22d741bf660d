"""The band factorisation's schedule on the GPU.

One queue factors a tile and updates the next, and so looks ahead, while another updates the tiles after that.
"""

from collections.abc import Callable

import numpy as np

from hybridsolve.backend.base import download
from hybridsolve.backend.kernel import WARP, Array, lanes_for
from hybridsolve.backend.queue import Queue, View
from hybridsolve.direct.band import kernels
from hybridsolve.direct.band.layout import BandLayout
from hybridsolve.direct.band.tile_store import TileStore
from hybridsolve.matrices.block import BlockMatrix

TILES_BETWEEN_CHECKS = 256


class TileSteps:
    """What a tile goes through on the device. `statuses` get each one's failed row counted from 1, or 0."""

    def __init__(self, matrix: BlockMatrix, layout: BandLayout) -> None:
        self._backend, self._layout, backend, block = matrix.backend, layout, matrix.backend, matrix.block[0]
        self.statuses = backend.zeros(len(layout.tiles), np.int32)
        self._corner = backend.empty((layout.width, layout.width))
        rows = matrix.pattern.indptr, matrix.pattern.indices, matrix.data.reshape(-1)
        self._reordered = backend.upload(layout.order), backend.upload(layout.position), block, *rows
        self._lanes = lanes_for(matrix.pattern.mean_length * block)

    def scatter(self, index: int, tile: Array) -> None:
        """Write a zero tile's entries, straight from the sparse matrix."""
        arguments = tile, tile.shape[1], self._layout.tiles[index][0], *self._reordered
        self._backend.launch(kernels.scatter_columns, tile.shape[1], *arguments, lanes=self._lanes)

    def finish(self, queue: Queue, index: int, tile: Array) -> None:
        """Factor a tile that has all its updates."""
        width, corner = tile.shape[1], self._corner
        diagonal = View.of(corner).corner(width, width)
        self._backend.launch(kernels.lift_diagonal, width, tile, width, corner, 1, len(corner), lanes=WARP)
        queue.cholesky(diagonal, status := self.statuses[index:])
        self._backend.launch(kernels.find_failed_pivot, 1, corner, width, len(corner), status, lanes=WARP)
        queue.divide(View.of(tile), diagonal)


def factor_on_queues(
    matrix: BlockMatrix, layout: BandLayout, store: TileStore, progress: Callable[[float], None]
) -> Array:
    """Fill the store. Return each tile's failed row counted from 1, or 0."""
    backend, count, steps = matrix.backend, len(layout.tiles), TileSteps(matrix, layout)
    panels, updates = backend.queue("panels"), backend.queue("updates")
    window: dict[int, Array] = {}

    def open_tiles_for(step: int) -> object:
        """Fill the tiles that a step reaches."""
        for index in range(max(window, default=-1) + 1, layout.last_reached(min(step, count - 1)) + 1):
            window[index] = store.open(index, updates)
            window[index].fill(0)
            steps.scatter(index, window[index])
        return updates.mark()

    with updates.current():
        updated = open_tiles_for(0)
    for step in range(count):
        tile, reached = window[step], layout.last_reached(step)
        view, (height, width) = View.of(tile), tile.shape
        with panels.current():
            if not step or layout.last_reached(step - 1) < step:
                panels.wait(updated)  # no update from the tile before has waited for this one to be filled
            steps.finish(panels, step, tile)
            factored = panels.mark()
            if reached > step:
                panels.wait(updated)
                update_tile(panels, window[step + 1], view.rows(width, height))
        with updates.current():
            updates.wait(factored)
            for target in range(step + 2, reached + 1):
                update_tile(updates, window[target], view.rows((target - step) * width, height))
            updated = open_tiles_for(step + 1)
        store.close(step, (panels, updates))
        del window[step]
        if (step + 1) % TILES_BETWEEN_CHECKS == 0:
            progress((step + 1) / count)
            if download(steps.statuses).any():
                break
    return download(steps.statuses)


def update_tile(queue: Queue, target: Array, rows: View) -> None:
    """Subtract from a later tile what a finished tile's rows, from that tile's first on, give it."""
    columns = rows.rows(0, min(rows.height, target.shape[1]))
    queue.multiply(View.of(target).corner(rows.height, columns.height), -1.0, rows, columns, 1.0, transposed="b")
