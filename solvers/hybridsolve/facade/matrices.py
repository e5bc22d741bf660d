"""Block matrices and vectors on a device."""

from hybridsolve.backend.vectors import add_rows, combine, dot, gathered, multiply, norm, take_rows
from hybridsolve.matrices.block import BlockMatrix
from hybridsolve.matrices.condensed import Condensed, base_of
from hybridsolve.matrices.matrix_free import MatrixFree, Sweeps
from hybridsolve.matrices.pattern import Pattern
from hybridsolve.matrices.updated import LowRank, Updated, shifted, sparse_part

__all__ = [
    "BlockMatrix",
    "Condensed",
    "LowRank",
    "MatrixFree",
    "Pattern",
    "Sweeps",
    "Updated",
    "add_rows",
    "base_of",
    "combine",
    "dot",
    "gathered",
    "multiply",
    "norm",
    "shifted",
    "sparse_part",
    "take_rows",
]
