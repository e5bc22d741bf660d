"""The Lanczos process, for the ends of a spectrum. It keeps no basis, which the ends do not need.

Lanczos, "An iteration method for the solution of the eigenvalue problem of linear differential and integral
operators", 1950.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy

from hybridsolve.backend.base import Backend
from hybridsolve.backend.kernel import Array, Kernel
from hybridsolve.backend.lanes import pointer
from hybridsolve.backend.vectors import Dots
from hybridsolve.matrices.block import Operator

EXHAUSTED = 1e-12
DENSE_STEPS = 30
"""So few are solved as a dense matrix, which spares a multigrid setup the import of SciPy's LAPACK."""


class Projection(NamedTuple):
    """A tridiagonal matrix. The last of `lengths` lies beyond it."""

    diagonal: list[float]
    lengths: list[float]

    def ritz(self) -> tuple[Array, Array]:
        """Return the ascending Ritz values, and their residuals' lengths."""
        if len(self.diagonal) <= DENSE_STEPS:
            values, vectors = np.linalg.eigh(np.diag(self.diagonal) + np.diag(self.lengths[:-1], -1))
        else:
            values, vectors = scipy.linalg.eigh_tridiagonal(self.diagonal, self.lengths[:-1])
        return values, self.lengths[-1] * np.abs(vectors[-1])


@Kernel
def next_lanczos_vector(
    start: int,
    stop: int,
    following: Array,
    vector: Array,
    previous: Array,
    energies: Array,
    squares: Array,
    earlier_squares: Array,
    parts: int,
    size: int,
    span: int,
) -> None:
    """Take the last two vectors out of the image of the last, none of which has unit length."""
    energy = square = earlier = 0.0
    for part in range(parts):
        energy, square, earlier = energy + energies[part], square + squares[part], earlier + earlier_squares[part]
    scale = 1 / math.sqrt(abs(square))
    along, behind = energy / abs(square) * scale, math.sqrt(abs(square / earlier))
    out, last, before = pointer(following, 0), pointer(vector, 0), pointer(previous, 0)
    for i in range(start * span, min(size, stop * span)):
        out[i] = scale * out[i] - along * last[i] - behind * before[i]


def lanczos(
    backend: Backend, matrix: Operator, inverse: Operator, vector: Array, at_once: int = 1
) -> Iterator[Projection]:
    """Yield after each step the projection of `inverse` times `matrix`.

    Both operators are symmetric, and `inverse` is definite. The first `vector` is overwritten. The host waits for the
    device once in `at_once` steps; if that is more than 1, the operators must bear vectors that are not finite.
    """
    scaled, following, previous = backend.empty(vector.size), backend.empty(vector.size), backend.zeros(vector.size)
    first = Dots(backend, vector.size, 1)
    squares = earlier_squares = first.take(0, vector, inverse.apply(vector, scaled))
    diagonal: list[float] = []
    lengths = [math.sqrt(abs(first.values()[0]))]
    while lengths[-1] > 0:
        dots = Dots(backend, vector.size, 2 * at_once)
        for step in range(at_once):
            energies = dots.take(2 * step, scaled, matrix.apply(scaled, following))
            dots.launch(next_lanczos_vector, following, vector, previous, energies, squares, earlier_squares)
            previous, vector, following = vector, following, previous
            earlier_squares, squares = squares, dots.take(2 * step + 1, vector, inverse.apply(vector, scaled))
        values = dots.values()
        for energy, square in zip(values[::2], values[1::2], strict=True):
            diagonal.append(energy / lengths[-1] ** 2)
            lengths.append(math.sqrt(abs(square)))
            if not math.isfinite(diagonal[-1] + lengths[-1]):
                return
            yield Projection(diagonal[:], lengths[1:])
            if lengths[-1] <= EXHAUSTED * max(map(abs, diagonal)):
                return
