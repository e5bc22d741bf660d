"""The solvers for matrices from SciPy, CuPy or NumPy."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse

from hybridsolve.backend.base import Backend, download
from hybridsolve.backend.choice import choose_backend
from hybridsolve.backend.kernel import Array
from hybridsolve.backend.vectors import dot, noise
from hybridsolve.eigen.pencil import Pencil, checked_rank
from hybridsolve.eigensolver import Eigenpairs, EigenSolver, work_vectors
from hybridsolve.errors import SettingsError
from hybridsolve.inverses import Structure
from hybridsolve.krylov.monitor import Progress
from hybridsolve.matrices.block import BlockMatrix
from hybridsolve.preconditioners.multigrid import CoarseSpace
from hybridsolve.settings import Device, EigenSettings, Settings
from hybridsolve.solver import Solution, Solver

BYTES_PER_ENTRY = 40
"""For the matrix and a hierarchy."""


def solve(
    matrix: Any,
    b: Array,
    settings: Settings | None = None,
    *,
    device: Device = "auto",
    block_size: int = 1,
    near_null: Array | None = None,
    prolongations: Sequence[Any] = (),
    coordinates: Array | None = None,
) -> Solution:
    """Solve A x = b, or raise `SolveError`. The solution's `x` is a NumPy array.

    `block_size` unknowns in a row form a node. `near_null` is (unknown, vector): the modes of least energy, such
    as rigid motions. `prolongations` serve `multilevel`: each maps a space to the one before it, the first to A's;
    with them, `near_null` belongs to the last space. `coordinates` is (node, axis), and may give a narrower band.
    """
    rows, b, settings = _square(matrix, "matrix", block_size), download(b), settings or Settings()
    if b.shape != rows.shape[:1]:
        raise SettingsError(f"a matrix of shape {rows.shape} and a right-hand side of shape {b.shape} are no system")
    if np.iscomplexobj(b) or not np.isfinite(b).all():
        raise SettingsError("the right-hand side must be real and finite")
    backend = choose_backend(device, rows.nnz, BYTES_PER_ENTRY * rows.nnz, settings.device_memory)
    with backend.capped(settings.device_memory):
        on_device = _upload(backend, rows, "matrix", block_size)
        solver = Solver(on_device, settings, _structure(on_device, near_null, prolongations, coordinates))
        solution = solver.solve(backend.upload(b, np.float64))
    return replace(solution, x=download(solution.x))


def eig(
    stiffness: Any,
    mass: Any = None,
    eigen: EigenSettings | None = None,
    settings: Settings | None = None,
    *,
    device: Device = "auto",
    block_size: int = 1,
    near_null: Array | None = None,
    prolongations: Sequence[Any] = (),
    coordinates: Array | None = None,
    progress: Progress | None = None,
) -> Eigenpairs:
    """Return the lowest pairs of A x = lambda B x as NumPy arrays, or raise `SolveError`.

    Both matrices are symmetric and positive semidefinite; without `mass`, B is the identity. `settings` choose the
    factor or the preconditioner. `progress` is told a line of text at each step. The rest is as in `solve`.
    """
    rows, eigen, settings = (
        _square(stiffness, "stiffness matrix", block_size),
        eigen or EigenSettings(),
        settings or Settings(),
    )
    size = rows.shape[0]
    mass_rows = _square(scipy.sparse.eye_array(size) if mass is None else mass, "mass matrix", 1)
    if mass_rows.shape != rows.shape:
        raise SettingsError(f"the stiffness matrix has {size:,} rows and the mass matrix {mass_rows.shape[0]:,}")
    vectors = work_vectors(eigen, size)
    peak_bytes = BYTES_PER_ENTRY * rows.nnz + 8 * vectors * size
    backend = choose_backend(device, rows.nnz * min(eigen.count, size), peak_bytes, settings.device_memory)
    with backend.capped(settings.device_memory):
        matrices = {
            name: _upload(backend, given, name, block_size)
            for name, given in (("stiffness matrix", rows), ("mass matrix", mass_rows))
        }
        for name, matrix in matrices.items():
            if not matrix.is_symmetric():
                raise SettingsError(f"the {name} is not symmetric; if it holds one triangle only, add the other")
        a, b = matrices.values()
        pencil = Pencil(a, b, checked_rank(b))
        return EigenSolver(
            pencil, eigen, settings, _structure(a, near_null, prolongations, coordinates), progress
        ).solve()


def _on_host(matrix: Any) -> Any:
    on_gpu = type(matrix).__module__.startswith("cupy")
    matrix = matrix.get() if on_gpu else matrix
    return matrix.tocsr() if scipy.sparse.issparse(matrix) else scipy.sparse.csr_array(matrix)


def _square(matrix: Any, name: str, block_size: int) -> Any:
    rows = _on_host(matrix)
    if rows.shape != (rows.shape[0],) * 2 or not rows.shape[0]:
        raise SettingsError(f"the {name} must be square and not empty, and its shape is {rows.shape}")
    if block_size < 1 or rows.shape[0] % block_size:
        raise SettingsError(f"block_size {block_size} does not divide the {rows.shape[0]} unknowns")
    if np.iscomplexobj(rows.data):
        raise SettingsError(f"the {name} must be real and finite")
    return rows


def _upload(backend: Backend, rows: Any, name: str, block_size: int) -> BlockMatrix:
    matrix = BlockMatrix.from_scipy(backend, rows, (block_size, block_size))
    if not math.isfinite(dot(backend, matrix.row_sums, noise(backend, matrix.shape[0]))):
        raise SettingsError(f"the {name} must be real and finite")
    return matrix


def _structure(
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
        uploaded = (BlockMatrix.from_scipy(matrix.backend, transfer, matrix.block) for transfer in transfers)
        return [CoarseSpace(prolongation) for prolongation in uploaded], near_null

    return Structure(
        symmetric=matrix.is_symmetric(),
        near_null=lambda: None if transfers else near_null,
        coarse_spaces=coarse_spaces if transfers else None,
        coordinates=None if coordinates is None else lambda: download(coordinates).reshape(nodes, -1),
    )
