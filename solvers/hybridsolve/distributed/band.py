"""The band factor with tile i on rank i modulo their number.

A rank updates its next tile with each earlier one as that arrives, so the ranks overlap like a pipeline.
"""

from collections.abc import Callable

import numpy as np

from hybridsolve.backend.cpu_queue import routine_address
from hybridsolve.backend.kernel import Array
from hybridsolve.direct.band_cholesky import check_pivots
from hybridsolve.direct.band_layout import BandLayout
from hybridsolve.direct.band_threads import blas_arguments, finish_tile, scatter_columns, subtract_tile
from hybridsolve.distributed.team import Team
from hybridsolve.matrices.block import BlockMatrix


class SharedBand:
    """Its tiles are those of `BandCholesky`."""

    def __init__(self, matrix: BlockMatrix, layout: BandLayout, team: Team, progress: Callable[[float], None]) -> None:
        self._layout, self._team, count = layout, team, len(layout.tiles)
        self._own = range(team.rank, count, team.size)
        ends = np.cumsum([height * width for height, width in layout.shapes[team.rank :: team.size]], dtype=int)
        # Filled now, the pages need not be fetched while another rank waits.
        memory = np.split(np.full(ends.max(initial=0), 0.0), ends)
        self._tiles = {
            index: part.reshape(layout.shapes[index]) for index, part in zip(self._own, memory, strict=False)
        }
        check_pivots(team.add_up(self._factor(matrix, progress)), layout, matrix.block[0])

    def apply(self, x: Array, out: Array) -> Array:
        """The rows that a tile reaches travel from owner to owner."""
        layout, team = self._layout, self._team
        work = x.reshape(len(layout.order), -1)[layout.order].reshape(len(x), -1)
        solved, limits = np.zeros(work.shape), [0, *(end for _, _, end in layout.tiles)]
        with np.errstate(all="ignore"):  # the caller's residual shows an overflow
            for index, tile in self._tiles.items():
                first, last, end = layout.tiles[index]
                self._pass(team.receive, work[first : limits[index]], index - 1)
                solved[first:last] = tile[: last - first].T @ work[first:last]
                work[last:end] -= tile[last - first :] @ solved[first:last]
                self._pass(team.send, work[last:end], index + 1)
            for index, tile in reversed(self._tiles.items()):
                first, last, end = layout.tiles[index]
                self._pass(team.receive, work[last:end], index + 1)
                rest = solved[first:last] - tile[last - first :].T @ work[last:end]
                work[first:last] = solved[first:last] = tile[: last - first] @ rest
                self._pass(team.send, work[first : limits[index]], index - 1)
        out[...] = team.add_up(solved).reshape(len(layout.order), -1)[layout.position].reshape(out.shape)
        return out

    def pivots(self) -> Array:
        reordered = np.zeros(self._layout.ends.size)
        for index, tile in self._tiles.items():
            reordered[slice(*self._layout.tiles[index][:2])] = tile.diagonal() ** -2
        return self._team.add_up(reordered).reshape(len(self._layout.order), -1)[self._layout.position].ravel()

    def _pass(self, transfer: Callable[[Array, int], object], rows: Array, tile: int) -> None:
        if rows.size and self._team.size > 1:
            transfer(rows, tile % self._team.size)

    def _factor(self, matrix: BlockMatrix, progress: Callable[[float], None]) -> Array:
        """Return each own tile's failed row counted from 1, or 0."""
        layout, team, (letters, numbers, words) = self._layout, self._team, blas_arguments()
        dgemm, dpotrf = routine_address("blas", "dgemm"), routine_address("lapack", "dpotrf")
        tiles, statuses = np.array(layout.tiles), np.zeros(len(layout.tiles), np.int32)
        sources = np.searchsorted(tiles[:, 2], tiles[:, 0], side="right").tolist()
        rows = layout.order, layout.position, matrix.block[0], *matrix.arrays[:2], matrix.data.reshape(-1)
        window: dict[int, Array] = {}
        for index, tile in self._tiles.items():
            first, width = layout.tiles[index][0], tile.shape[1]
            scatter_columns(0, width, tile, width, first, *rows)
            window = {source: below for source, below in window.items() if source >= sources[index]}
            awaited = [source for source in range(sources[index], index) if source not in window]
            for source in range(sources[index], index):
                # A sender waits for its receivers, so a tile is taken as soon as it is offered.
                while awaited and (awaited[0] == source or team.has_sent(awaited[0] % team.size)):
                    height, depth = layout.shapes[awaited[0]]
                    window[awaited[0]] = team.receive(np.empty((height - depth, depth)), awaited[0] % team.size)
                    del awaited[0]
                subtract_tile(tile, window[source][first - layout.tiles[source][1] :], dgemm, letters, numbers, words)
            finish_tile(tile, statuses[index:], dpotrf, letters, words)
            window[index] = tile[width:]
            for target in range(index + 1, min(layout.last_reached(index) + 1, index + team.size)):
                team.send(window[index], target % team.size)
            progress(index / len(tiles))
        return statuses
