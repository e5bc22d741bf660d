"""What a caller knows about its matrix, and which settings can work on it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from hybridsolve.backend.kernel import Array
from hybridsolve.backend.vectors import norm
from hybridsolve.distributed.petsc import missing_petsc
from hybridsolve.errors import SettingsError
from hybridsolve.matrices.block import BlockMatrix, Operator
from hybridsolve.orderings.choice import Coordinates
from hybridsolve.preconditioners.multigrid import CoarseSpace
from hybridsolve.preconditioners.pyamg_cycle import has_pyamg
from hybridsolve.settings import (
    BAND_ORDERINGS,
    CHOLESKY_METHODS,
    DIRECT_METHODS,
    KRYLOV_METHODS,
    Preconditioner,
    Settings,
)


@dataclass(frozen=True, kw_only=True)
class Structure:
    """What the caller knows about the matrix. The callables run only if a method needs them.

    `near_null` gives (unknown, vector) low-energy modes of the matrix. `coarse_spaces` gives nested subspaces, and
    those modes on the last. `defeats_aggregation` says that there are low-energy modes beyond these, and
    `difficulty` gives how many times dearer than usual multigrid will be otherwise. `coarse_solver` may give an inverse
    of a space's matrix, which it is told is definite or not. `project` removes, in place, the directions of a device
    vector that are only uncoupled placeholders.

    `row_groups` is a host array of integer offsets: group g is the block rows `row_groups[g]:row_groups[g + 1]`, and
    the rows of a group share their columns. Smoothers and block Jacobi then invert a group's whole diagonal block, and
    orderings keep a group together. Without it, each block row is a group. `stiff_rows` gives a few block rows, on the
    host, that a penalty couples even in the coarse spaces. Multigrid smooths them more.

    With `may_be_indefinite`, `auto` solves an indefinite matrix. With `unproven`, any method must raise if the matrix,
    or its symmetric part, is not positive definite. With `rounded`, the matrix is a rounded form of a problem that the
    caller knows better, so the caller judges what rounding does, and refines beyond its limit.
    """

    symmetric: bool
    near_null: Callable[[], Array | None] = lambda: None
    coarse_spaces: Callable[[], tuple[Sequence[CoarseSpace], Array]] | None = None
    defeats_aggregation: bool = False
    difficulty: Callable[[], float] = lambda: 1.0
    coarse_solver: Callable[[BlockMatrix, bool], Operator | None] = lambda matrix, definite: None
    coordinates: Coordinates = None
    row_groups: Array | None = None
    stiff_rows: Callable[[], Array | None] = lambda: None
    project: Callable[[Array], Array] = lambda vector: vector
    hierarchy: Any = None
    """The caller's own, for `pyamg`."""
    may_be_indefinite: bool = False
    unproven: bool = False
    rounded: bool = False

    @property
    def best_preconditioner(self) -> Preconditioner:
        return "multilevel" if self.coarse_spaces else "amg"

    def stiffened(self, matrix: BlockMatrix, share: float) -> "Structure":
        """Return the structure of the matrix with its diagonal raised by this share."""
        if not (given := self.coarse_spaces):
            return self

        def coarse_spaces() -> tuple[Sequence[CoarseSpace], Array]:
            spaces, near_null = given()
            return [_stiffened(space, matrix, share) for space in spaces], near_null

        return replace(self, coarse_spaces=coarse_spaces)


def check_settings(settings: Settings, symmetric: bool, has_coarse_spaces: bool, has_coordinates: bool) -> None:
    """Refuse a combination that cannot work, with the reason."""
    is_krylov = settings.method in ("auto", *KRYLOV_METHODS)
    if settings.method in ("cg", "schur", "ldlt", *CHOLESKY_METHODS) and not symmetric:
        raise SettingsError(
            f"method '{settings.method}' needs a symmetric matrix, and this one is not; choose gmres, bicgstab or lu"
        )
    if settings.method in DIRECT_METHODS and settings.preconditioner not in ("auto", "none"):
        raise SettingsError(f"method '{settings.method}' is direct and takes no preconditioner; leave that out")
    if settings.method == "band_cholesky" and settings.ordering not in BAND_ORDERINGS:
        raise SettingsError(f"ordering '{settings.ordering}' gives no band; leave it out, or choose method 'cholesky'")
    if settings.method == "petsc" and (reason := missing_petsc()):
        raise SettingsError(f"method 'petsc' was asked for, but {reason}; install it, or choose another method")
    if settings.method == "petsc" and settings.preconditioner in ("ainv", "ilut", "pyamg"):
        raise SettingsError(
            f"method 'petsc' has no '{settings.preconditioner}'; choose multilevel, amg or block_jacobi"
        )
    if settings.preconditioner == "pyamg" and not has_pyamg():
        raise SettingsError(
            "preconditioner 'pyamg' needs that package; install it with 'pip install pyamg', or choose 'amg'"
        )
    if settings.preconditioner == "multilevel" and not has_coarse_spaces:
        raise SettingsError("preconditioner 'multilevel' needs coarse spaces; give prolongations, or choose 'amg'")
    if settings.precision == "mixed" and not (is_krylov and settings.preconditioner in ("auto", "amg", "multilevel")):
        raise SettingsError(
            "precision 'mixed' is for cg, gmres and bicgstab with 'multilevel' or 'amg'; choose those, or omit it"
        )
    if settings.format == "matrix_free" and not (
        is_krylov and settings.preconditioner in ("auto", "none", "multilevel")
    ):
        raise SettingsError(
            "format 'matrix_free' is for cg, gmres and bicgstab with 'multilevel' or 'none'; choose those, or omit it"
        )
    if settings.ordering == "sweep" and not has_coordinates:
        raise SettingsError("ordering 'sweep' needs coordinates; give them, or choose 'rcm'")


def _stiffened(space: CoarseSpace, finest: BlockMatrix, share: float) -> CoarseSpace:
    """A level that a large penalty does not reach must still outweigh the penalty's rounding errors on null vectors."""
    if not space.matrix:
        return space
    fine, coarse = (norm(m.backend, m.row_sums) / math.sqrt(m.shape[0]) for m in (finest, space.matrix))
    return replace(space, matrix=space.matrix.stiffened(share * max(1.0, 0.1 * fine / (coarse or fine))))
