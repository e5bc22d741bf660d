"""Solving, analysing and preconditioning a matrix, and finding its eigenpairs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import scipy.sparse

from hybridsolve import spectrum
from hybridsolve.api.factorization import Analysis, solve_columns
from hybridsolve.api.inputs import load_columns, placed, square_rows, structure_of, uploaded, with_hierarchy
from hybridsolve.api.operators import AppliedInverse, is_operator, solve_operator
from hybridsolve.auto.eigen import AutoEigenSolver
from hybridsolve.auto.linear import AutoSolver
from hybridsolve.backend.base import Backend
from hybridsolve.backend.choice import BYTES_PER_ENTRY, choose_backend
from hybridsolve.backend.kernel import Array
from hybridsolve.eigen.pencil import Pencil, checked_rank
from hybridsolve.errors import SettingsError
from hybridsolve.krylov.monitor import Progress
from hybridsolve.settings import DIRECT_METHODS, Device, EigenSettings, Preconditioner, Settings
from hybridsolve.solution import Solution
from hybridsolve.solving import preconditioning
from hybridsolve.solving.eigen import Eigenpairs, work_vectors
from hybridsolve.solving.structure import check_settings


def solve(
    matrix: Any,
    b: Array,
    settings: Settings | None = None,
    *,
    device: Device | Backend = "auto",
    block_size: int | None = None,
    near_null: Array | None = None,
    prolongations: Sequence[Any] = (),
    coordinates: Array | None = None,
    progress: Progress | None = None,
    hierarchy: Any = None,
) -> Solution:
    """Solve A x = b for a vector or for (unknown, column) loads, or raise `SolveError`. `x` is a NumPy array.

    `block_size` unknowns in a row form a node; left out, it is found from the pattern. `near_null` is (unknown,
    vector): the modes of least energy, such as rigid motions. `prolongations` serve `multilevel`: each maps a space to
    the one before it, the first to A's; with them, `near_null` belongs to the last space. `coordinates` is (node,
    axis), and makes the ordering quicker. `progress` is told a line of text at each step. Of several columns, the
    solution reports the worst.

    `hierarchy` is a pyamg `MultilevelSolver`, whose V-cycle is then the preconditioner. For cg, gmres and bicgstab,
    `matrix` may be a `LinearOperator` of SciPy or CuPy, with a hierarchy or with no preconditioner.
    """
    settings = settings or Settings()
    if is_operator(matrix):
        return solve_operator(matrix, b, settings, device, hierarchy, progress)
    with placed(matrix, settings, device, block_size, near_null, prolongations, coordinates) as (on_device, structure):
        settings, structure = with_hierarchy(settings, structure, hierarchy, on_device.shape)
        loads = len(load_columns(b, on_device.shape[0]))
        return solve_columns(AutoSolver(on_device, settings, structure, progress, loads), b)


def analyze(
    matrix: Any,
    settings: Settings | None = None,
    *,
    device: Device = "auto",
    block_size: int | None = None,
    coordinates: Array | None = None,
) -> Analysis:
    """Order the matrix for the direct method that the settings name, without factoring it. The rest is as in `solve`.

    Method `auto` plans for `cholesky` or, if the matrix is not symmetric, for `lu`.
    """
    settings = settings or Settings()
    with placed(matrix, settings, device, block_size, None, (), coordinates) as (on_device, structure):
        return Analysis(on_device, settings, structure)


def preconditioner(
    matrix: Any,
    settings: Settings | Preconditioner = "auto",
    *,
    device: Device = "auto",
    block_size: int | None = None,
    near_null: Array | None = None,
    prolongations: Sequence[Any] = (),
    hierarchy: Any = None,
) -> Any:
    """Return an approximate inverse as a `LinearOperator`, for the `M` of SciPy's and CuPy's solvers.

    A symmetric matrix gets the definite form that CG needs, unless `settings.method` is another. The rest is as in
    `solve`.
    """
    settings = settings if isinstance(settings, Settings) else Settings(preconditioner=settings)
    if settings.method in (*DIRECT_METHODS, "schur"):
        raise SettingsError(f"method '{settings.method}' is direct and has no preconditioner; leave the method out")
    if settings.method == "petsc":
        raise SettingsError("method 'petsc' keeps its preconditioner to itself; leave the method out")
    with placed(matrix, settings, device, block_size, near_null, prolongations) as (on_device, structure):
        settings, structure = with_hierarchy(settings, structure, hierarchy, on_device.shape)
        check_settings(settings, structure.symmetric, bool(structure.coarse_spaces), False)
        if settings.preconditioner == "auto":
            settings = replace(settings, preconditioner=structure.best_preconditioner)
        definite = structure.symmetric and settings.method in ("auto", "cg")
        inverse, backend = preconditioning.preconditioner(on_device, settings, structure, definite), on_device.backend
    return AppliedInverse(backend, inverse, on_device.shape[0], definite)


def condition_number(
    matrix: Any,
    *,
    device: Device | Backend = "auto",
    block_size: int | None = None,
    near_null: Array | None = None,
    prolongations: Sequence[Any] = (),
    progress: Progress | None = None,
) -> float:
    """Return the condition number in the 2-norm, to about 1 %; infinity if singular. The rest is as in `solve`."""
    with placed(matrix, Settings(), device, block_size, near_null, prolongations) as (on_device, structure):
        return spectrum.condition_number(on_device, structure, progress)


def eig(
    stiffness: Any,
    mass: Any = None,
    eigen: EigenSettings | None = None,
    settings: Settings | None = None,
    *,
    device: Device | Backend = "auto",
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
        square_rows(stiffness, "stiffness matrix", block_size),
        eigen or EigenSettings(),
        settings or Settings(),
    )
    size = rows.shape[0]
    mass_rows = square_rows(scipy.sparse.eye_array(size) if mass is None else mass, "mass matrix", 1)
    if mass_rows.shape != rows.shape:
        raise SettingsError(f"the stiffness matrix has {size:,} rows and the mass matrix {mass_rows.shape[0]:,}")
    vectors = work_vectors(eigen, size)
    peak_bytes = BYTES_PER_ENTRY * rows.nnz + 8 * vectors * size
    backend = choose_backend(device, rows.nnz * min(eigen.count, size), peak_bytes, settings.device_memory)
    with backend.capped(settings.device_memory):
        matrices = {
            name: uploaded(backend, given, name, block_size)
            for name, given in (("stiffness matrix", rows), ("mass matrix", mass_rows))
        }
        for name, matrix in matrices.items():
            if not matrix.is_symmetric:
                raise SettingsError(f"the {name} is not symmetric; if it holds one triangle only, add the other")
        a, b = matrices.values()
        pencil = Pencil(a, b, checked_rank(b))
        return AutoEigenSolver(
            pencil, eigen, settings, structure_of(a, near_null, prolongations, coordinates), progress
        ).solve()
