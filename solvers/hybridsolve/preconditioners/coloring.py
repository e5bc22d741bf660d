"""The orders in which Gauss-Seidel takes a matrix's rows. Those of one colour are not coupled, and go side by side."""

from typing import NamedTuple

import numpy as np

from hybridsolve.backend.cpu import compiled
from hybridsolve.backend.kernel import Array

LONGEST_RUN, FEWEST_RUNS = 256, 200


class Coloring(NamedTuple):
    """Each row's colour, and what each launch of a sweep takes, forwards and backwards."""

    colors: Array
    forwards: list[Array]
    backwards: list[Array]


def by_rows(indptr: Array, indices: Array, sizes: Array | int = 1) -> Coloring:
    """The graph's nodes stand for `sizes` rows."""
    colors = _greedy_colors(indptr, indices).repeat(sizes)
    rows = [np.flatnonzero(colors == color).astype(np.int32) for color in range(colors.max() + 1)]
    return Coloring(colors, rows, rows[::-1])


def by_runs(indptr: Array, indices: Array) -> Coloring:
    """Colour runs of consecutive rows, so that a CPU thread reads its memory in order. A launch takes (run, row) lists,
    padded with -1, and a row's colour is its place in the sweep."""
    count = len(indptr) - 1
    length = min(LONGEST_RUN, 1 + count // FEWEST_RUNS)
    runs = np.arange(-(-count // length) * length, dtype=np.int32).reshape(-1, length)
    runs[runs >= count] = -1
    ends = np.r_[indptr[:-1:length], indptr[-1]]
    forwards = [runs[own] for own in by_rows(ends, indices // length).forwards]
    places = np.empty(count + 1, np.int32)
    places[np.concatenate(forwards).ravel()] = np.arange(runs.size)
    return Coloring(places[:-1], forwards, [own[:, ::-1].copy() for own in forwards[::-1]])


@compiled
def _greedy_colors(indptr: Array, indices: Array) -> Array:
    colors = np.zeros(indptr.size - 1, np.int32)
    taken_at = np.zeros(indptr.size, np.int32)
    for row in range(colors.size):
        for k in range(indptr[row], indptr[row + 1]):
            if indices[k] < row:
                taken_at[colors[indices[k]]] = row + 1
        while taken_at[colors[row]] == row + 1:
            colors[row] += 1
    return colors
