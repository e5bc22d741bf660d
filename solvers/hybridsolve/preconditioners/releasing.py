"""A preconditioner for an `Updated` matrix whose update releases a few motions that its sparse part resists.

The cycle of the sparse part alone would take those motions for stiff ones. They are solved for, and become a coarse
space that is added to the cycle.
"""

import numpy as np

from hybridsolve.backend.columns import inner_products, recombine, set_columns
from hybridsolve.backend.kernel import Array
from hybridsolve.backend.vectors import combine, norm
from hybridsolve.krylov.cg import cg
from hybridsolve.krylov.gmres import gmres
from hybridsolve.krylov.monitor import EPSILON, Monitor
from hybridsolve.matrices.block import Operator
from hybridsolve.matrices.updated import Updated

REDUCTION, MOST_STEPS = 1e-6, 200


class Releasing:
    """T + Z (Z^T K Z)^-1 Z^T, where T is the cycle of the sparse part A, and Z is about A^-1 U."""

    def __init__(self, matrix: Updated, cycle: Operator, definite: bool) -> None:
        self._cycle, self._backend = cycle, (backend := matrix.backend)
        self.is_rounded = getattr(cycle, "is_rounded", False)
        released = matrix.update.left[:, np.flatnonzero(matrix.update.weights < 0)].T.tocsr()
        self._motions = backend.zeros((matrix.shape[0], released.shape[0]))
        for column in range(released.shape[0]):
            b = backend.upload(released[[column]].toarray()[0])
            if norm(backend, b):
                monitor = Monitor(matrix.sparse, b, backend.zeros(b.size), REDUCTION, None)
                monitor.limit = MOST_STEPS
                (cg if definite else gmres)(matrix.sparse, cycle, monitor)
                set_columns(backend, self._motions, column, monitor.x.reshape(-1, 1))
        held, energies = (
            inner_products(backend, self._motions, own.apply(self._motions, backend.empty(self._motions.shape)))
            for own in (matrix.sparse, matrix)
        )
        scales = np.outer(*[np.sqrt(np.abs(held.diagonal()).clip(min=np.finfo(float).tiny ** 0.5))] * 2)
        values, axes = np.linalg.eigh((energies + energies.T) / 2 / scales)
        self._blend = axes / np.abs(values).clip(min=EPSILON) @ axes.T / scales

    def apply(self, x: Array, out: Array) -> Array:
        backend, flat = self._backend, self._cycle.apply(x, out).reshape(-1)
        amounts = self._blend @ inner_products(backend, self._motions, x.reshape(len(x), -1))
        combine(backend, flat, 1.0, flat, 1.0, recombine(backend, self._motions, amounts).reshape(-1))
        return out
