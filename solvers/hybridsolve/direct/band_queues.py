"""The band factorisation's schedule on the GPU.

One queue factors a tile and updates the next, and so looks ahead, while another updates the tiles after that.
"""

from collections.abc import Callable

import numpy as np

from hybridsolve.backend.base import download
from hybridsolve.backend.kernel import WARP, Array, lanes_for
from hybridsolve.backend.queue import Queue, View
from hybridsolve.direct import band_kernels as kernels
from hybridsolve.direct.band_layout import BandLayout
from hybridsolve.direct.tile_store import TileStore
from hybridsolve.matrices.block import BlockMatrix

TILES_BETWEEN_CHECKS = 256


def factor_on_queues(
    matrix: BlockMatrix, layout: BandLayout, store: TileStore, progress: Callable[[float], None]
) -> Array:
    """Fill the store. Return each tile's failed row counted from 1, or 0."""
    backend, count, block = matrix.backend, len(layout.tiles), matrix.block[0]
    panels, updates = backend.queue("panels"), backend.queue("updates")
    statuses, corner = backend.zeros(count, np.int32), backend.empty((layout.width, layout.width))
    rows = matrix.pattern.indptr, matrix.pattern.indices, matrix.data.reshape(-1)
    reordered = backend.upload(layout.order), backend.upload(layout.position), block, *rows
    lanes = lanes_for(matrix.pattern.mean_length * block)
    window: dict[int, Array] = {}

    def open_tiles_for(step: int) -> object:
        """Fill the tiles that a step reaches, on the device and straight from the sparse matrix."""
        for index in range(max(window, default=-1) + 1, layout.last_reached(min(step, count - 1)) + 1):
            tile = window[index] = store.open(index, updates)
            tile.fill(0)
            arguments = tile, tile.shape[1], layout.tiles[index][0], *reordered
            backend.launch(kernels.scatter_columns, tile.shape[1], *arguments, lanes=lanes)
        return updates.mark()

    with updates.current():
        updated = open_tiles_for(0)
    for step in range(count):
        tile, reached = window[step], layout.last_reached(step)
        view, (height, width) = View.of(tile), tile.shape
        diagonal = View.of(corner).corner(width, width)
        with panels.current():
            if not step or layout.last_reached(step - 1) < step:
                panels.wait(updated)  # no update from the tile before has waited for this one to be filled
            backend.launch(kernels.lift_diagonal, width, tile, width, corner, layout.width, lanes=WARP)
            panels.cholesky(diagonal, statuses[step:])
            panels.divide(view, diagonal)
            factored = panels.mark()
            if reached > step:
                panels.wait(updated)
                _update(panels, window[step + 1], view.rows(width, height))
        with updates.current():
            updates.wait(factored)
            for target in range(step + 2, reached + 1):
                _update(updates, window[target], view.rows((target - step) * width, height))
            updated = open_tiles_for(step + 1)
        store.close(step, (panels, updates))
        del window[step]
        if (step + 1) % TILES_BETWEEN_CHECKS == 0:
            progress((step + 1) / count)
            if download(statuses).any():
                break
    return download(statuses)


def _update(queue: Queue, target: Array, rows: View) -> None:
    """Subtract from a later tile what a finished tile's rows, from that tile's first on, give it."""
    columns = rows.rows(0, min(rows.height, target.shape[1]))
    queue.multiply(View.of(target).corner(rows.height, columns.height), -1.0, rows, columns, 1.0, transposed="b")
