"""Building the factor or the preconditioner that the settings name."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hybridsolve.backend.base import download
from hybridsolve.backend.kernel import Array
from hybridsolve.backend.vectors import dot, multiply, noise, norm
from hybridsolve.direct.band_cholesky import BandCholesky
from hybridsolve.direct.band_layout import BandLayout
from hybridsolve.direct.superlu import SuperLU, factorization_work
from hybridsolve.direct.tile_store import store_kind
from hybridsolve.errors import SettingsError, SolveError, Stop
from hybridsolve.krylov.monitor import EPSILON, Progress
from hybridsolve.matrices.block import BlockMatrix, Operator
from hybridsolve.preconditioners.ainv import ApproximateInverse
from hybridsolve.preconditioners.ilut import IncompleteLU
from hybridsolve.preconditioners.jacobi import Identity, Jacobi
from hybridsolve.preconditioners.multigrid import CoarseSpace, multigrid
from hybridsolve.settings import DIRECT_METHODS, Preconditioner, Settings

AFFORDABLE_WORK = 4e11
"""About two minutes of SuperLU."""
SUSPECT_PIVOT = 1e-4
"""A pivot this small beside its row may be what rounding left of a zero."""


@dataclass(frozen=True, kw_only=True)
class Structure:
    """What the caller knows about the matrix. The callables run only if a method needs them.

    `near_null` gives (unknown, vector) low-energy modes of the matrix. `coarse_spaces` gives nested subspaces, and
    those modes on the last. `defeats_aggregation` says that there are low-energy modes beyond these. `coordinates`
    gives a (block row, axis) array on the host. `project` removes, in place, the directions of a device vector that
    are only uncoupled placeholders.

    With `may_be_indefinite`, `auto` solves an indefinite matrix. With `unproven`, any method must raise if the matrix,
    or its symmetric part, is not positive definite.
    """

    symmetric: bool
    near_null: Callable[[], Array | None] = lambda: None
    coarse_spaces: Callable[[], tuple[Sequence[CoarseSpace], Array]] | None = None
    defeats_aggregation: bool = False
    coordinates: Callable[[], Array] | None = None
    project: Callable[[Array], Array] = lambda vector: vector
    may_be_indefinite: bool = False
    unproven: bool = False

    @property
    def best_preconditioner(self) -> Preconditioner:
        return "multilevel" if self.coarse_spaces else "amg"


def check_settings(settings: Settings, symmetric: bool, has_coarse_spaces: bool, has_coordinates: bool) -> None:
    """Refuse a combination that cannot work, with the reason."""
    if settings.method in ("cg", "cholesky", "band_cholesky") and not symmetric:
        raise SettingsError(
            f"method '{settings.method}' needs a symmetric matrix, and this one is not; choose gmres, bicgstab or lu"
        )
    if settings.method in DIRECT_METHODS and settings.preconditioner not in ("auto", "none"):
        raise SettingsError(f"method '{settings.method}' is direct and takes no preconditioner; leave that out")
    if settings.method in ("cholesky", "lu") and settings.ordering != "auto":
        raise SettingsError(
            f"method '{settings.method}' orders for itself; leave the ordering out, or choose band_cholesky"
        )
    if settings.preconditioner == "multilevel" and not has_coarse_spaces:
        raise SettingsError("preconditioner 'multilevel' needs coarse spaces; give prolongations, or choose 'amg'")
    if settings.ordering == "sweep" and not has_coordinates:
        raise SettingsError("ordering 'sweep' needs coordinates; give them, or choose 'rcm'")


def preconditioner(
    matrix: BlockMatrix, settings: Settings, structure: Structure, definite: bool, stiffening: float = 0.0
) -> Operator:
    """With `stiffening`, every level's diagonal is raised by that share, so the matrix may be semidefinite."""
    name, limits = settings.preconditioner, (settings.fill or 0, float(settings.drop or 0))
    if name == "none":
        return Identity()
    matrix = matrix.stiffened(stiffening) if stiffening else matrix
    if name in ("jacobi", "block_jacobi"):
        return Jacobi(matrix, definite, pointwise=name == "jacobi")
    if name == "ainv":
        return ApproximateInverse(matrix, definite, *limits)
    if name == "ilut":
        return IncompleteLU(matrix, definite, *limits, reorder=settings.ordering != "natural")
    if name == "amg" or not structure.coarse_spaces:
        return multigrid(matrix, definite, structure.near_null())

    def factor(coarse: BlockMatrix) -> Operator | None:
        wanted = structure.defeats_aggregation and factorization_work(coarse) <= AFFORDABLE_WORK
        return SuperLU(coarse, definite) if wanted else None

    spaces, near_null = structure.coarse_spaces()
    if stiffening:
        spaces = [_stiffened(space, matrix, stiffening) for space in spaces]
    return multigrid(matrix, definite, near_null, spaces, factor)


def _stiffened(space: CoarseSpace, finest: BlockMatrix, share: float) -> CoarseSpace:
    """A level that a large penalty does not reach must still outweigh the penalty's rounding errors on null vectors."""
    if not space.matrix:
        return space
    fine, coarse = (norm(m.backend, m.row_sums) / math.sqrt(m.shape[0]) for m in (finest, space.matrix))
    return replace(space, matrix=space.matrix.stiffened(share * max(1.0, 0.1 * fine / (coarse or fine))))


def band_factor(
    matrix: BlockMatrix, layout: BandLayout, reserved_bytes: int, progress: Progress | None
) -> BandCholesky:
    """Factor, leaving this much device memory for the caller, or raise if the matrix is not positive definite."""
    store = store_kind(matrix.backend, layout, reserved_bytes)(matrix.backend, layout)
    factor = BandCholesky(
        matrix, layout, store, lambda share: progress(f"factoring, {share:.0%}") if progress else None
    )
    if (pivots := factor.pivots()) is None or (pivots < SUSPECT_PIVOT * matrix.row_sums).any():
        _check_regular(matrix, factor)
    return factor


def _check_regular(matrix: BlockMatrix, factor: Operator) -> None:
    """Rounding may leave a singular matrix positive pivots. One step of inverse iteration finds its null vector."""
    backend, size = matrix.backend, matrix.shape[0]
    b = multiply(backend, backend.empty(size), noise(backend, size), matrix.row_sums)
    x = factor.apply(b, backend.empty(size))
    energy, weight = dot(backend, x, b), dot(backend, x, multiply(backend, b, matrix.row_sums, x))
    if not EPSILON * weight / 4 < energy < math.inf:
        row = int(np.nan_to_num(download(x) * download(b), nan=np.inf).argmax())
        message = f"the matrix is not positive definite: it is singular to working precision, at row {row + 1}"
        raise SolveError(Stop.SINGULAR, f"{message} (counted from 1)", row)
