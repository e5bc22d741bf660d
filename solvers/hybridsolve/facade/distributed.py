"""MPI ranks, and PETSc on the rows that each has assembled."""

from hybridsolve.distributed.communicator import Communicator, Dismissed, why_alone
from hybridsolve.distributed.petsc import Level, PetscSolver, missing_petsc
from hybridsolve.distributed.petsc_indices import beyond_indices
from hybridsolve.preconditioners.distributed import RankPatches

__all__ = [
    "Communicator",
    "Dismissed",
    "Level",
    "PetscSolver",
    "RankPatches",
    "beyond_indices",
    "missing_petsc",
    "why_alone",
]
