"""Vector arithmetic on either backend. Sums are taken in a fixed order, so a solve repeats bit for bit."""

import math
from typing import Any

import numpy as np

from hybridsolve.backend.base import Backend, download
from hybridsolve.backend.kernel import WARP, Array, Kernel, lanes_for
from hybridsolve.backend.lanes import pointer

MOST_PARTIAL_SUMS = 4096
FEWEST_TERMS_PER_SUM = 256


@Kernel
def combine_vectors(start: int, stop: int, out: Array, a: float, x: Array, b: float, y: Array) -> None:
    out, x, y = out[start:stop], x[start:stop], y[start:stop]
    for i in range(stop - start):
        out[i] = a * x[i] + b * y[i]


@Kernel
def multiply_vectors(start: int, stop: int, out: Array, x: Array, y: Array) -> None:
    for i in range(start, stop):
        out[i] = x[i] * y[i]


@Kernel
def divide_vectors(start: int, stop: int, out: Array, x: Array, y: Array) -> None:
    for i in range(start, stop):
        out[i] = x[i] / y[i] if y[i] else 0.0


@Kernel
def divide_by_roots(start: int, stop: int, x: Array, y: Array) -> None:
    for i in range(start, stop):
        x[i] = x[i] / math.sqrt(y[i]) if y[i] else 0.0


@Kernel
def partial_dots(start: int, stop: int, sums: Array, x: Array, y: Array, size: int, span: int) -> None:
    for part in range(start, stop):
        first, last = part * span, min(size, (part + 1) * span)
        left, right = x[first:last], y[first:last]
        total = 0.0
        for i in range(left.size):
            total += left[i] * right[i]
        sums[part] = total


@Kernel
def add_ratio_times(
    start: int,
    stop: int,
    out: Array,
    x: Array,
    sign: float,
    above: Array,
    below: Array,
    y: Array,
    parts: int,
    size: int,
    span: int,
) -> None:
    top = bottom = 0.0
    for part in range(parts):
        top, bottom = top + above[part], bottom + below[part]
    ratio, results, left, right = sign * top / bottom, pointer(out, 0), pointer(x, 0), pointer(y, 0)
    for i in range(start * span, min(size, stop * span)):
        results[i] = left[i] + ratio * right[i]


@Kernel
def fill_noise(start: int, stop: int, out: Array) -> None:
    for i in range(start, stop):
        bits = (i + 1) * 2654435761 & 0xFFFFFFFF
        bits = (bits ^ (bits >> 15)) * 73244475 & 0xFFFFFFFF
        out[i] = (bits ^ (bits >> 13)) / 4294967296.0 - 0.5


@Kernel
def add_to_rows(start: int, stop: int, target: Array, rows: Array, values: Array, width: int) -> None:
    for k in range(start, stop):
        for j in range(width):
            target[rows[k], j] += values[k, j]


@Kernel
def copy_rows(start: int, stop: int, out: Array, source: Array, rows: Array, width: int) -> None:
    for k in range(start, stop):
        for j in range(width):
            out[k, j] = source[rows[k], j]


def combine(backend: Backend, out: Array, a: float, x: Array, b: float, y: Array) -> Array:
    """Set and return out = a x + b y; `out` may be either operand."""
    backend.launch(combine_vectors, out.size, out, float(a), x, float(b), y)
    return out


def multiply(backend: Backend, out: Array, x: Array, y: Array) -> Array:
    """Set and return the entrywise product."""
    backend.launch(multiply_vectors, out.size, out, x, y)
    return out


def divide(backend: Backend, out: Array, x: Array, y: Array) -> Array:
    """Set and return the entrywise quotient, which is 0 where y is."""
    backend.launch(divide_vectors, out.size, out, x, y)
    return out


class Dots:
    """Dot products that stay on the device, each as a row of partial sums, so that the host need not wait for them.

    A kernel that uses one has an item for each part of the vectors, and adds the row up for itself.
    """

    def __init__(self, backend: Backend, size: int, count: int) -> None:
        self._backend, self._parts = backend, min(MOST_PARTIAL_SUMS, 1 + size // FEWEST_TERMS_PER_SUM)
        self._extent = size, -(-size // (self._parts * WARP)) * WARP
        self._sums = backend.zeros((count, self._parts)) if count > 1 else backend.empty((1, self._parts))

    def take(self, slot: int, x: Array, y: Array) -> Array:
        """Return the slot's row, with the sums of x . y."""
        backend, row = self._backend, self._sums[slot]
        backend.launch(partial_dots, self._parts, row, x, y, *self._extent, lanes=WARP)
        if backend.splits_rows:
            with np.errstate(all="ignore"):
                row[...] = backend.upload(np.r_[backend.total(download(row).sum()), np.zeros(self._parts - 1)])
        return row

    def launch(self, kernel: Kernel, *arguments: Any) -> None:
        """Run a kernel whose last arguments are the count of the parts, the vectors' size and a part's span."""
        self._backend.launch(kernel, self._parts, *arguments, self._parts, *self._extent, lanes=WARP)

    def add_ratio(self, out: Array, x: Array, sign: float, above: Array, below: Array, y: Array) -> None:
        """Set out = x + sign (above / below) y, for two rows of sums; `out` may be either operand."""
        self.launch(add_ratio_times, out, x, sign, above, below, y)

    def values(self) -> list[float]:
        with np.errstate(all="ignore"):  # callers treat a sum that is not finite as a breakdown
            return list(download(self._sums).sum(axis=1).tolist())


def dot(backend: Backend, x: Array, y: Array) -> float:
    dots = Dots(backend, x.size, 1)
    dots.take(0, x, y)
    return dots.values()[0]


def norm(backend: Backend, x: Array) -> float:
    return math.sqrt(dot(backend, x, x))


def noise(backend: Backend, size: int) -> Array:
    """Return pseudo-random numbers in [-1/2, 1/2), the same in every call and on every device."""
    out = backend.empty(size)
    backend.launch(fill_noise, size, out)
    return out


def even_noise(backend: Backend, stiffnesses: Array) -> Array:
    """Return noise that has about the same energy in each unknown, whatever its units or its stiffness."""
    out = noise(backend, stiffnesses.size)
    backend.launch(divide_by_roots, out.size, out, stiffnesses)
    return out


def add_rows(backend: Backend, target: Array, rows: Array, values: Array) -> None:
    """Do `target[rows] += values` for host `rows`, which may repeat, and host `values`."""
    if not len(rows):
        return
    distinct, which = np.unique(rows, return_inverse=True)
    width = target.size // len(target)
    sums = np.zeros((len(distinct), width), target.dtype)
    np.add.at(sums.reshape(-1), (which[:, None] * width + np.arange(width)).ravel(), np.ravel(values))
    arguments = target.reshape(-1, width), backend.upload(distinct, np.int32), backend.upload(sums), width
    backend.launch(add_to_rows, len(distinct), *arguments, lanes=WARP)


def gather_rows(backend: Backend, out: Array, source: Array, rows: Array) -> None:
    """Set out = source[rows], for 2D arrays and device `rows`."""
    backend.launch(copy_rows, len(rows), out, source, rows, out.shape[1], lanes=lanes_for(out.shape[1]))


def gathered(backend: Backend, source: Array, rows: Array) -> Array:
    """Return `source[rows]` on the device."""
    width = math.prod(source.shape[1:])
    out = backend.empty((len(rows), width), source.dtype)
    gather_rows(backend, out, source.reshape(-1, width), backend.upload(rows, np.int32))
    return out.reshape(len(rows), *source.shape[1:])


def take_rows(backend: Backend, source: Array, rows: Array) -> Array:
    """Return `source[rows]` on the host."""
    return download(gathered(backend, source, rows))
