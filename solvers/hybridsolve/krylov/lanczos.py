"""The Lanczos process, for the ends of a spectrum. It keeps no basis, which the ends do not need."""

import math
from collections.abc import Iterator

import numpy as np
import scipy.linalg

from hybridsolve.backend.base import Backend
from hybridsolve.backend.kernel import Array
from hybridsolve.backend.vectors import combine, dot
from hybridsolve.matrices.block import Operator

EXHAUSTED = 1e-12


def lanczos(backend: Backend, matrix: Operator, inverse: Operator, vector: Array) -> Iterator[tuple[Array, Array]]:
    """Yield after each step the ascending Ritz values of `inverse` times `matrix`, and their residuals' lengths.

    Both operators are symmetric, and `inverse` is definite. The first `vector` is overwritten.
    """
    scaled, following, previous = backend.empty(vector.size), backend.empty(vector.size), backend.zeros(vector.size)
    diagonal: list[float] = []
    lengths = [math.sqrt(abs(dot(backend, vector, inverse.apply(vector, scaled))))]
    while lengths[-1] > EXHAUSTED * max(map(abs, diagonal), default=0.0):
        length = lengths[-1]
        diagonal.append(dot(backend, scaled, matrix.apply(scaled, following)) / length**2)
        combine(backend, following, 1 / length, following, -diagonal[-1] / length, vector)
        if len(lengths) > 1:
            combine(backend, following, 1.0, following, -length / lengths[-2], previous)
        previous, vector, following = vector, following, previous
        lengths.append(math.sqrt(abs(dot(backend, vector, inverse.apply(vector, scaled)))))
        if not np.isfinite([diagonal[-1], lengths[-1]]).all():
            return
        values, vectors = scipy.linalg.eigh_tridiagonal(diagonal, lengths[1:-1])
        yield values, lengths[-1] * np.abs(vectors[-1])
