"""The solvers for matrices from SciPy, CuPy or NumPy."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import LinearOperator

from hybridsolve import inverses, spectrum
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
from hybridsolve.matrices.formats import best_block_size
from hybridsolve.preconditioners.multigrid import CoarseSpace
from hybridsolve.settings import DIRECT_METHODS, Device, EigenSettings, Preconditioner, Settings
from hybridsolve.solver import Solution, Solver, worst

BYTES_PER_ENTRY = 40
"""For the matrix and a hierarchy."""


def solve(
    matrix: Any,
    b: Array,
    settings: Settings | None = None,
    *,
    device: Device = "auto",
    block_size: int | None = None,
    near_null: Array | None = None,
    prolongations: Sequence[Any] = (),
    coordinates: Array | None = None,
    progress: Progress | None = None,
) -> Solution:
    """Solve A x = b for a vector or for (unknown, column) loads, or raise `SolveError`. `x` is a NumPy array.

    `block_size` unknowns in a row form a node; left out, it is found from the pattern. `near_null` is (unknown,
    vector): the modes of least energy, such as rigid motions. `prolongations` serve `multilevel`: each maps a space to
    the one before it, the first to A's; with them, `near_null` belongs to the last space. `coordinates` is (node,
    axis), and may give a narrower band. `progress` is told a line of text at each step. Of several columns, the
    solution reports the worst.
    """
    b, settings = download(b), settings or Settings()
    with _placed(matrix, settings, device, block_size, near_null, prolongations, coordinates) as (on_device, structure):
        if b.ndim not in (1, 2) or len(b) != on_device.shape[0] or not b.size:
            raise SettingsError(
                f"a matrix of shape {on_device.shape} and a right-hand side of shape {b.shape} are no system"
            )
        if np.iscomplexobj(b) or not np.isfinite(b).all():
            raise SettingsError("the right-hand side must be real and finite")
        solver = Solver(on_device, settings, structure, progress)
        on_host = (solver.solve(on_device.backend.upload(column, np.float64)) for column in b.reshape(len(b), -1).T)
        solutions = [replace(solution, x=download(solution.x)) for solution in on_host]
    return replace(worst(solutions), x=np.column_stack([solution.x for solution in solutions]).reshape(b.shape))


def preconditioner(
    matrix: Any,
    settings: Settings | Preconditioner = "auto",
    *,
    device: Device = "auto",
    block_size: int | None = None,
    near_null: Array | None = None,
    prolongations: Sequence[Any] = (),
) -> Any:
    """Return an approximate inverse as a `LinearOperator`, for the `M` of SciPy's solvers. The rest is as in `solve`.

    A symmetric matrix gets the definite form that CG needs, unless `settings.method` is another.
    """
    settings = settings if isinstance(settings, Settings) else Settings(preconditioner=settings)
    if settings.method in DIRECT_METHODS:
        raise SettingsError(f"method '{settings.method}' is direct and has no preconditioner; leave the method out")
    with _placed(matrix, settings, device, block_size, near_null, prolongations) as (on_device, structure):
        inverses.check_settings(settings, structure.symmetric, bool(structure.coarse_spaces), False)
        if settings.preconditioner == "auto":
            settings = replace(settings, preconditioner=structure.best_preconditioner)
        definite = structure.symmetric and settings.method in ("auto", "cg")
        inverse, backend = inverses.preconditioner(on_device, settings, structure, definite), on_device.backend

    def apply(x: Array) -> Array:
        if np.iscomplexobj(x):
            return apply(x.real) + 1j * apply(x.imag)
        return download(inverse.apply(backend.upload(x, np.float64), backend.empty(x.shape)))

    adjoint = apply if definite else None
    return LinearOperator(on_device.shape, apply, adjoint, matmat=apply, dtype=np.float64, rmatmat=adjoint)


def condition_number(
    matrix: Any,
    *,
    device: Device = "auto",
    block_size: int | None = None,
    near_null: Array | None = None,
    prolongations: Sequence[Any] = (),
    progress: Progress | None = None,
) -> float:
    """Return the condition number in the 2-norm, to about 1 %; infinity if singular. The rest is as in `solve`."""
    with _placed(matrix, Settings(), device, block_size, near_null, prolongations) as (on_device, structure):
        return spectrum.condition_number(on_device, structure, progress)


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
    factor or the preconditioner. The rest is as in `solve`.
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
            if not matrix.is_symmetric:
                raise SettingsError(f"the {name} is not symmetric; if it holds one triangle only, add the other")
        a, b = matrices.values()
        pencil = Pencil(a, b, checked_rank(b))
        return EigenSolver(
            pencil, eigen, settings, _structure(a, near_null, prolongations, coordinates), progress
        ).solve()


@contextmanager
def _placed(
    matrix: Any,
    settings: Settings,
    device: Device,
    block_size: int | None,
    near_null: Array | None,
    prolongations: Sequence[Any],
    coordinates: Array | None = None,
) -> Iterator[tuple[BlockMatrix, Structure]]:
    """Yield a linear system's matrix on its device, under the cap on memory."""
    rows = _square(matrix, "matrix", 1 if block_size is None else block_size)
    if block_size is None:
        block_size = best_block_size(rows) if coordinates is None and not len(prolongations) else 1
    backend = choose_backend(device, rows.nnz, BYTES_PER_ENTRY * rows.nnz, settings.device_memory)
    with backend.capped(settings.device_memory):
        on_device = _upload(backend, rows, "matrix", block_size)
        yield on_device, replace(_structure(on_device, near_null, prolongations, coordinates), may_be_indefinite=True)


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
        symmetric=matrix.is_symmetric,
        near_null=lambda: None if transfers else near_null,
        coarse_spaces=coarse_spaces if transfers else None,
        coordinates=None if coordinates is None else lambda: download(coordinates).reshape(nodes, -1),
    )
