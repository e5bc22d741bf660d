"""What `mpiexec` tells a process through its environment. It is read before NumPy, Numba or MPI is imported."""

import os
from dataclasses import dataclass

VARIABLES = (
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"),
    ("PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"),
)
"""Open MPI's, and those of MPICH and its relatives."""
THREAD_VARIABLES = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def allowed_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Launch:
    rank: int = 0
    size: int = 1
    on_this_host: int = 1

    @classmethod
    def of_process(cls) -> "Launch":
        for rank, size, local in VARIABLES:
            if size in os.environ:
                return cls(*(int(os.environ.get(name, os.environ[size])) for name in (rank, size, local)))
        return cls()

    def share_cores(self) -> None:
        """Give this rank its part of the host's cores, and no more than it is bound to. The user's own limits stay."""
        allowed = allowed_cores()
        is_bound = allowed * self.on_this_host <= (os.cpu_count() or 1)
        for name in THREAD_VARIABLES:
            os.environ.setdefault(name, str(allowed if is_bound else max(1, allowed // self.on_this_host)))
