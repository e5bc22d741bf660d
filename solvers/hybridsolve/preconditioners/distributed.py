"""`PatchJacobi` on a PETSc matrix whose rows are shared out among the ranks."""

from typing import Any

import numpy as np
import scipy

from hybridsolve.backend.cpu import CpuBackend
from hybridsolve.backend.kernel import Array
from hybridsolve.matrices.block import BlockMatrix
from hybridsolve.matrices.pattern import Pattern
from hybridsolve.preconditioners.patches import PatchJacobi


class RankPatches:
    """The context of a PETSc preconditioner of type `python`. All ranks make theirs together.

    `patches` are those that a rank knows of, and `numbers` gives each of their block rows' place in the whole matrix.
    It takes the patches whose lowest row is its own, and fetches their other rows.
    """

    def __init__(self, patches: Pattern | None, numbers: Array, handle: Any, definite: bool) -> None:
        from petsc4py import PETSc

        backend, order = CpuBackend(), handle.getBlockSize()
        owners, members = _own_entries(patches, numbers, *(row // order for row in handle.getOwnershipRange()))
        rows, places = np.unique(members, return_inverse=True)
        wanted = PETSc.IS().createBlock(order, rows.astype(PETSc.IntType), comm=PETSc.COMM_SELF)
        (near,) = handle.createSubMatrices(wanted)
        self._inverse = None
        if len(rows):
            matrix = BlockMatrix.from_scipy(backend, _to_scipy(near), (order, order))
            pattern = Pattern.from_entries(backend, owners, places, (owners[-1] + 1, len(rows)))
            self._inverse = PatchJacobi(matrix, definite, pattern)
        (self._loads, self._changes), holders = near.createVecs(), handle.createVecLeft()
        self._scatter = PETSc.Scatter().create(holders, wanted, self._loads, None)
        self._changes.set(1.0)
        holders.set(0.0)
        self._scatter.scatter(self._changes, holders, addv=True, mode=True)
        is_alone = holders.array_r[::order, None, None] == 0
        self._diagonal = BlockMatrix.diagonal(backend, backend.upload(handle.invertBlockDiagonal().mT * is_alone))
        near.destroy()

    def apply(self, _: object, x: Any, out: Any) -> None:
        self._scatter.scatter(x, self._loads)
        self._diagonal.apply(x.array_r.copy(), out.array_w)
        if self._inverse:
            self._inverse.apply(self._loads.array, self._changes.array_w)
        self._scatter.scatter(self._changes, out, addv=True, mode=True)


def _own_entries(patches: Pattern | None, numbers: Array, first: int, last: int) -> tuple[Array, Array]:
    """Return the patch and the row of each entry, in those whose lowest row is in this range."""
    if not patches:
        return np.empty(0, np.int64), np.empty(0, np.int64)
    owners, members = np.arange(patches.rows).repeat(np.diff(patches.indptr)), numbers[patches.indices]
    np.minimum.at(lowest := np.full(patches.rows, last, members.dtype), owners, members)
    is_own = ((first <= lowest) & (lowest < last))[owners]
    return np.unique(owners[is_own], return_inverse=True)[1], members[is_own]


def _to_scipy(handle: Any) -> Any:
    return scipy.sparse.csr_array(handle.getValuesCSR()[::-1], shape=handle.size)
