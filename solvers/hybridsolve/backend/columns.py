"""Arithmetic on many vectors at once. The small results are on the host.

A block is a (row, column) array. A *stack* is a (block, row, column) array, and stands for its blocks side by side.
"""

import numpy as np

from hybridsolve.backend import column_kernels as kernels
from hybridsolve.backend.base import Backend, download
from hybridsolve.backend.kernel import WARP, Array, lanes_for

MOST_ITEMS = 8192
FEWEST_ROWS_PER_PART = 128
FETCHED_PARTS = 32


def column_lanes(width: int) -> int:
    """Return the GPU lanes for one row of a block: one for each column, up to a warp."""
    return lanes_for(2 * width - 1)


def inner_products(backend: Backend, left: Array, right: Array) -> Array:
    """Return left^T right, for blocks or stacks."""
    left, right = _stack(left), _stack(right)
    (left_blocks, rows, height), (right_blocks, _, width) = left.shape, right.shape
    tiles = left_blocks * -(-height // kernels.TILE) * right_blocks * -(-width // kernels.TILE)
    parts, span = _parts(rows, tiles)
    sums = backend.zeros((parts, left_blocks * height, right_blocks * width))
    arguments = sums, left, left_blocks, height, right, right_blocks, width, rows, span, tiles
    backend.launch(kernels.partial_products, parts * tiles, *arguments, lanes=WARP)
    return _total(backend, sums)


def column_dots(backend: Backend, x: Array, y: Array, weights: Array | None = None) -> Array:
    """Return the diagonal of x^T diag(weights) y."""
    rows, width = x.shape
    parts, span = _parts(rows, 1)
    sums = backend.empty((parts, width))
    weighting = (x.reshape(-1), 0) if weights is None else (weights, 1)
    arguments = sums, x, y, *weighting, width, rows, span
    backend.launch(kernels.partial_column_dots, parts, *arguments, lanes=column_lanes(width))
    return _total(backend, sums)


def signed_peaks(backend: Backend, x: Array, share: float) -> Array:
    """Return each column's largest size, with the sign of its first entry that has this share of it."""
    rows, width = x.shape
    parts, span = _parts(rows, 4)
    found, sizes = backend.empty((parts, 2, width)), np.zeros(width)
    for _ in range(2):
        arguments = found, x, backend.upload(share * sizes), width, rows, span
        backend.launch(kernels.partial_peaks, parts, *arguments, lanes=column_lanes(width))
        largest, firsts = download(found).swapaxes(0, 1)
        sizes = largest.max(axis=0)
    return np.copysign(sizes, firsts[(firsts != 0).argmax(axis=0), np.arange(width)])


def recombine(backend: Backend, vectors: Array, coefficients: Array, out: Array | None = None) -> Array:
    """Return vectors times host coefficients: a new block, or `out`, a block or stack that shares no memory."""
    blocks, rows, depth = _stack(vectors).shape
    out = backend.empty((rows, coefficients.shape[1])) if out is None else out
    out_blocks, _, width = _stack(out).shape
    arguments = out, out_blocks, width, _stack(vectors), blocks, depth, backend.upload(coefficients, np.float64), rows
    backend.launch(kernels.combine_columns, -(-rows // kernels.TILE), *arguments, lanes=WARP)
    return out


def set_columns(backend: Backend, out: Array, first: int, source: Array) -> None:
    """Copy a block to the columns of `out` from `first` on."""
    arguments = out, out.shape[1], first, source, source.shape[1]
    backend.launch(kernels.place_columns, len(out), *arguments, lanes=column_lanes(source.shape[1]))


class Scratch:
    """A work array that takes the shape of each use, and is allocated again only when that changes."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._array = backend, backend.empty(0)

    def shaped(self, *shape: int) -> Array:
        if self._array.shape != shape:
            self._array = self._backend.empty(shape)
        return self._array


def _stack(vectors: Array) -> Array:
    return vectors if vectors.ndim == 3 else vectors[None]


def _parts(rows: int, items_per_part: int) -> tuple[int, int]:
    span = max(FEWEST_ROWS_PER_PART, -(-rows * items_per_part // MOST_ITEMS))
    return -(-rows // span), span


def _total(backend: Backend, sums: Array) -> Array:
    """Add the parts up. They are first folded on the device, since they would be megabytes to fetch."""
    parts, flat = len(sums), sums.reshape(len(sums), -1)
    span = -(-parts // FETCHED_PARTS)
    folded = backend.empty((-(-parts // span), flat.shape[1]))
    backend.launch(kernels.fold_parts, folded.size, folded, flat, flat.shape[1], parts, span)
    with np.errstate(all="ignore"):  # callers treat a sum that is not finite as a breakdown
        return backend.total(download(folded).sum(axis=0)).reshape(sums.shape[1:])
