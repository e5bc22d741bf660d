"""The band's solves for few columns on the GPU, where calling cuBLAS takes longer than its products."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from hybridsolve.backend.base import Backend
from hybridsolve.backend.cuda_source import THREADS_PER_BLOCK
from hybridsolve.backend.kernel import Array
from hybridsolve.direct.band import kernels
from hybridsolve.direct.band.layout import BandLayout
from hybridsolve.direct.band.tile_store import Resident, TileStore

NARROW = 48


class NarrowSweeps:
    """The count of the columns is on the device, so that one recording of the launches serves every count."""

    substitute: Callable[[], object]
    """Solves in place for the last `block`."""

    def __init__(self, backend: Backend, layout: BandLayout, store: TileStore) -> None:
        self._backend, self._layout, self._store = backend, layout, store
        self._columns, self._rows = backend.zeros(1, np.int32), backend.empty(0)

    def block(self, columns: int) -> Array:
        """Return the (unknown, column) array for the next solve's loads."""
        backend, spare, size = self._backend, self._layout.width * columns, self._layout.ends.size * columns
        if self._rows.size < spare + size:
            self._rows = backend.empty(spare + size)
            sweeps = partial(_sweep, backend, self._layout, self._store, self._columns, self._rows)
            self.substitute = backend.replayable(sweeps) if isinstance(self._store, Resident) else sweeps
        self._columns[...] = backend.upload(np.array([columns], np.int32))
        return self._rows[spare : spare + size].reshape(-1, columns)


def _sweep(backend: Backend, layout: BandLayout, store: TileStore, columns: Array, rows: Array) -> None:
    """Between the two sweeps, a tile's unknowns lie in the rows before its own, which are free by then."""
    tiles, forwards, spare, queue = layout.tiles, range(len(layout.tiles)), layout.width, backend.queue("panels")

    def multiply(target: int, count: int, *operands: Any) -> None:
        arguments = rows, columns, target, count, *operands
        backend.launch(kernels.multiply_narrow, -(-count // kernels.ITEM_ROWS), *arguments, lanes=THREADS_PER_BLOCK)

    for tile, (first, last, end) in zip(store.sweep(forwards, queue), tiles, strict=True):
        width = last - first
        multiply(first, width, 0, tile, 0, width, 1, spare + first, width)
        multiply(spare + last, end - last, 1, tile, width, width, 0, first, width)
    for tile, (first, last, end) in zip(store.sweep(forwards[::-1], queue), tiles[::-1], strict=True):
        width = last - first
        multiply(first, width, 1, tile, width, width, 1, spare + last, end - last)
        multiply(spare + first, width, 0, tile, 0, width, 0, first, width)
