"""Our own multigrid as the coarse solver of PETSc's. Every rank runs it on the whole coarse level.

GAMG's aggregates lock in a thin wall, and cost several times the iterations.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from hybridsolve.backend.kernel import Array
from hybridsolve.distributed.communicator import Communicator
from hybridsolve.matrices.block import BlockMatrix, Operator
from hybridsolve.matrices.pattern import Pattern

MakeCycle: TypeAlias = Callable[[BlockMatrix, bool, Array], Operator]
"""Of a matrix, whether it is definite, and its low-energy modes."""

BYTES_PER_ENTRY = 40
"""Of the level's matrix, with the levels below it and their making."""


class RedundantCycle:
    """The context of a PETSc preconditioner of type `python`. `rows` are this rank's, in SciPy's BSR format."""

    def __init__(self, comm: Communicator, rows: Any, near_null: Array, definite: bool, make: MakeCycle) -> None:
        def joined(own: Array) -> Array:
            return comm.allgatherv(np.ascontiguousarray(own), _starts(comm, len(own)))

        self._comm, self._starts = comm, _starts(comm, rows.shape[0])
        indptr = np.r_[0, np.cumsum(joined(np.diff(rows.indptr)))].astype(np.int32)
        pattern = Pattern(comm.backend("cpu"), indptr, joined(rows.indices).astype(np.int32), len(indptr) - 1)
        self._cycle = make(BlockMatrix(pattern, joined(rows.data)), definite, joined(near_null))

    @staticmethod
    def fits(comm: Communicator, rows: Any) -> bool:
        return bool(BYTES_PER_ENTRY * comm.allgather(rows.data.size).sum() <= comm.backend("cpu").available_bytes() / 2)

    def apply(self, _: object, x: Any, out: Any) -> None:
        whole, (first, last) = (
            self._comm.allgatherv(x.array_r.copy(), self._starts),
            self._starts[self._comm.rank :][:2],
        )
        out.array_w[:] = self._cycle.apply(whole, np.empty(whole.size))[first:last]


def _starts(comm: Communicator, count: int) -> Array:
    return np.r_[0, np.cumsum(comm.allgather(count))].astype(int)
