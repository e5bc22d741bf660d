"""SciPy's SuperLU as an `Operator`. It factors on the host, whichever device holds the matrix."""

import numpy as np
import scipy.sparse
import scipy.sparse.csgraph
import scipy.sparse.linalg

from hybridsolve.backend.base import download
from hybridsolve.backend.kernel import Array
from hybridsolve.errors import SolveError, Stop
from hybridsolve.matrices.block import BlockMatrix

SINGULAR_PIVOT = 1e-14
"""A pivot this small beside its diagonal entry is rounding noise."""


class SuperLU:
    """With `definite`, pivots stay on the diagonal: then this is L D L^T, and their signs prove definiteness."""

    def __init__(self, matrix: BlockMatrix, definite: bool) -> None:
        self.backend = matrix.backend
        columns = matrix.to_scipy().tocsc()
        # Scaling makes the pivot threshold, and the test of singularity, independent of units.
        diagonal = np.abs(columns.diagonal())
        self._scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, diagonal.max() or 1.0))
        columns.data *= self._scale[columns.indices] * np.repeat(self._scale, np.diff(columns.indptr))
        try:
            self._factor = scipy.sparse.linalg.splu(
                columns, "MMD_AT_PLUS_A", diag_pivot_thresh=0.0 if definite else 0.01, options={"SymmetricMode": True}
            )
        except RuntimeError:
            raise SolveError(Stop.SINGULAR, "the matrix is singular: the factorisation met a zero pivot") from None
        if definite:
            smallest = self._factor.U.diagonal().min()
            if abs(smallest) < SINGULAR_PIVOT:
                raise SolveError(Stop.SINGULAR, "the matrix is singular to working precision")
            if smallest < 0 or (self._factor.perm_r != self._factor.perm_c).any():
                raise SolveError(Stop.INDEFINITE, "the matrix is not positive definite: a pivot is not positive")

    def apply(self, x: Array, out: Array) -> Array:
        scale = self._scale if x.ndim == 1 else self._scale[:, None]
        out[...] = self.backend.upload(scale * self._factor.solve(scale * download(x)))
        return out


def factorization_work(matrix: BlockMatrix) -> float:
    """Estimate the operations of a factorisation from the widest breadth-first level, which is a separator."""
    indptr, indices = download(matrix.pattern.indptr), download(matrix.pattern.indices)
    graph = scipy.sparse.csr_array((np.ones(indices.size), indices, indptr), shape=(matrix.pattern.rows,) * 2)
    _, parts = scipy.sparse.csgraph.connected_components(graph, directed=False)
    depths = np.zeros(len(parts))
    for _ in range(2):  # the second search starts from a far end of each part
        order = np.lexsort((-depths, parts))
        starts = order[np.unique(parts[order], return_index=True)[1]]
        depths = scipy.sparse.csgraph.dijkstra(graph, directed=False, indices=starts, unweighted=True, min_only=True)
    widths = np.bincount(depths.astype(int))
    # A compact body costs a few dense separators; a long one, a chain of them.
    return 10.0 * float(widths.max() * matrix.block[0]) ** 3 * max(1.0, len(widths) / (2.0 * widths.max()))
