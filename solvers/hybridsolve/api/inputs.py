"""Checking what a caller of the public functions gives, and putting it on a device."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse

from hybridsolve.backend.base import Backend, download
from hybridsolve.backend.choice import BYTES_PER_ENTRY, choose_backend, device_for
from hybridsolve.backend.kernel import Array
from hybridsolve.backend.vectors import dot, noise
from hybridsolve.errors import SettingsError
from hybridsolve.matrices.block import BlockMatrix
from hybridsolve.matrices.formats import best_block_size
from hybridsolve.preconditioners.multigrid import CoarseSpace
from hybridsolve.preconditioners.pyamg_cycle import is_symmetric
from hybridsolve.settings import Device, Settings
from hybridsolve.solving.structure import Structure


@contextmanager
def placed(
    matrix: Any,
    settings: Settings,
    device: Device | Backend,
    block_size: int | None,
    near_null: Array | None,
    prolongations: Sequence[Any],
    coordinates: Array | None = None,
) -> Iterator[tuple[BlockMatrix, Structure]]:
    """Yield a linear system's matrix on its device, under the cap on memory."""
    rows = square_rows(matrix, "matrix", 1 if block_size is None else block_size)
    if block_size is None:
        block_size = 1 if len(prolongations) else _block_size(rows, coordinates)
    backend = choose_backend(device_for(settings, device), rows.nnz, BYTES_PER_ENTRY * rows.nnz, settings.device_memory)
    with backend.capped(settings.device_memory):
        on_device = uploaded(backend, rows, "matrix", block_size)
        yield on_device, replace(structure_of(on_device, near_null, prolongations, coordinates), may_be_indefinite=True)


def is_on_gpu(matrix: Any) -> bool:
    return any(kind.__module__.startswith("cupy") for kind in type(matrix).__mro__)


def _on_host(matrix: Any) -> Any:
    if hasattr(matrix, "matvec"):
        raise SettingsError("a LinearOperator has no entries, and only solve takes one; give the sparse matrix")
    matrix = matrix.get() if is_on_gpu(matrix) else matrix
    return matrix.tocsr() if scipy.sparse.issparse(matrix) else scipy.sparse.csr_array(matrix)


def square_rows(matrix: Any, name: str, block_size: int) -> Any:
    """Return the matrix in SciPy's CSR format, or as it is if it is in CuPy's."""
    rows = matrix if is_on_gpu(matrix) and getattr(matrix, "format", None) == "csr" else _on_host(matrix)
    if rows.shape != (rows.shape[0],) * 2 or not rows.shape[0]:
        raise SettingsError(f"the {name} must be square and not empty, and its shape is {rows.shape}")
    if block_size < 1 or rows.shape[0] % block_size:
        raise SettingsError(f"block_size {block_size} does not divide the {rows.shape[0]} unknowns")
    if np.iscomplexobj(rows.data):
        raise SettingsError(f"the {name} must be real and finite")
    return rows


def uploaded(backend: Backend, rows: Any, name: str, block_size: int) -> BlockMatrix:
    if is_on_gpu(rows) and block_size == 1 and rows.dtype == np.float64 and rows.has_canonical_format:
        matrix = BlockMatrix.from_rows(backend, rows, (1, 1))
    else:
        matrix = BlockMatrix.from_scipy(backend, _on_host(rows), (block_size, block_size))
    if not math.isfinite(dot(backend, matrix.row_sums, noise(backend, matrix.shape[0]))):
        raise SettingsError(f"the {name} must be real and finite")
    return matrix


def structure_of(
    matrix: BlockMatrix, near_null: Array | None, prolongations: Sequence[Any], coordinates: Array | None
) -> Structure:
    transfers = [_on_host(prolongation) for prolongation in prolongations]
    sizes, nodes = [matrix.shape[0], *(transfer.shape[1] for transfer in transfers)], matrix.pattern.rows
    if [transfer.shape[0] for transfer in transfers] != sizes[:-1] or any(n % matrix.block[0] for n in sizes):
        raise SettingsError("each prolongation needs a row for each unknown of the space before it, in whole blocks")
    if near_null is not None and len(near_null) != sizes[-1]:
        raise SettingsError(f"near_null has {len(near_null)} rows, but its space has {sizes[-1]} unknowns")
    if coordinates is not None and (len(coordinates) != nodes or not np.isfinite(download(coordinates)).all()):
        raise SettingsError(f"coordinates needs a row of finite numbers for each of the {nodes} nodes")

    def coarse_spaces() -> tuple[list[CoarseSpace], Array]:
        blocks = (BlockMatrix.from_scipy(matrix.backend, transfer, matrix.block) for transfer in transfers)
        return [CoarseSpace(prolongation) for prolongation in blocks], near_null

    return Structure(
        symmetric=matrix.is_symmetric,
        near_null=lambda: None if transfers else near_null,
        coarse_spaces=coarse_spaces if transfers else None,
        coordinates=None if coordinates is None else lambda: download(coordinates).reshape(nodes, -1),
    )


def with_hierarchy(
    settings: Settings, structure: Structure, hierarchy: Any, shape: tuple[int, int]
) -> tuple[Settings, Structure]:
    """Make a pyamg hierarchy, if there is one, the preconditioner."""
    if hierarchy is None:
        return settings, structure
    if not hasattr(hierarchy, "coarse_solver"):
        raise SettingsError("hierarchy must be a pyamg MultilevelSolver, such as smoothed_aggregation_solver returns")
    if settings.preconditioner not in ("auto", "pyamg"):
        raise SettingsError(f"a hierarchy is the preconditioner; leave out '{settings.preconditioner}'")
    if (finest := hierarchy.levels[0].A).shape != shape:
        raise SettingsError(f"the hierarchy has {finest.shape[0]:,} unknowns, and the matrix {shape[0]:,}")
    if finest.dtype != np.float64:
        raise SettingsError(f"the hierarchy holds {finest.dtype}; build it from a matrix of float64")
    if not all(hasattr(level, "presmoother") for level in hierarchy.levels[:-1]):
        raise SettingsError("the hierarchy has no smoothers; give it some with pyamg's change_smoothers")
    method = "gmres" if settings.method == "auto" and not is_symmetric(hierarchy) else settings.method
    return replace(settings, method=method, preconditioner="pyamg"), replace(structure, hierarchy=hierarchy)


def _block_size(rows: Any, coordinates: Array | None) -> int:
    """Coordinates have a row for each node, and so tell its size."""
    if coordinates is None:
        return best_block_size(_on_host(rows))
    return rows.shape[0] // len(coordinates) if len(coordinates) and not rows.shape[0] % len(coordinates) else 1


def load_columns(b: Array, size: int) -> Array:
    """Return the right-hand sides as the rows of a NumPy array."""
    b = download(b)
    if b.ndim not in (1, 2) or len(b) != size or not b.size:
        raise SettingsError(f"a matrix of shape {(size, size)} and a right-hand side of shape {b.shape} are no system")
    if np.iscomplexobj(b) or not np.isfinite(b).all():
        raise SettingsError("the right-hand side must be real and finite")
    return b.reshape(size, -1).T
