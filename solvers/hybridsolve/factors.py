"""Planning and making the factor that the settings name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from hybridsolve.backend.base import Backend, byte_text
from hybridsolve.backend.kernel import Array
from hybridsolve.direct.analysis import Analysis, Coordinates, analyze
from hybridsolve.direct.band_cholesky import BandCholesky
from hybridsolve.direct.band_layout import BandLayout
from hybridsolve.direct.checked import SUSPECT_PIVOT, check_definite, check_regular, fault_of, with_large_diagonal
from hybridsolve.direct.multifrontal import Multifrontal
from hybridsolve.direct.pivot_kernels import DEFINITE, GENERAL, SYMMETRIC, VANISHED
from hybridsolve.direct.plan import FactorPlan
from hybridsolve.direct.tile_store import store_kind
from hybridsolve.distributed.band import SharedBand
from hybridsolve.distributed.fronts import SharedFronts
from hybridsolve.errors import SettingsError, SolveError, Stop
from hybridsolve.krylov.monitor import Progress
from hybridsolve.matrices.block import BlockMatrix, Operator
from hybridsolve.matrices.pattern import Pattern
from hybridsolve.settings import Method, Ordering
from hybridsolve.solution import Inertia

KINDS = {"cholesky": DEFINITE, "bordered_cholesky": DEFINITE, "ldlt": SYMMETRIC, "lu": GENERAL}
PIVOT_FLOORS = (VANISHED, 1e-6, 1e-4)
"""Tried in turn. A higher floor changes the matrix more, but lets the factor's entries grow less."""


@dataclass(frozen=True, eq=False)
class Factor:
    """`swaps` permutes the rows before `inverse` takes them."""

    inverse: Operator
    plan: FactorPlan
    inertia: Inertia | None
    swaps: BlockMatrix | None = None

    def apply(self, x: Array, out: Array) -> Array:
        return self.inverse.apply(self.swaps.apply(x, self.swaps.backend.empty(x.shape)) if self.swaps else x, out)


def layout_of(
    pattern: Pattern, block: int, method: Method, ordering: Ordering, coordinates: Coordinates
) -> Analysis | BandLayout:
    """Return the factor's shape. It is found once for a pattern."""
    if method == "band_cholesky":
        return BandLayout.of(pattern, block, ordering, coordinates)
    return analyze(pattern, block, ordering, coordinates, bordered=method == "bordered_cholesky")


def sides_of(method: Method) -> int:
    return 2 if method == "lu" else 1


def factorize(
    matrix: BlockMatrix,
    method: Method,
    ordering: Ordering = "auto",
    coordinates: Coordinates = None,
    reserved_bytes: int = 0,
    progress: Progress | None = None,
) -> Factor:
    """Return a factor that refinement can rely on, leaving this much device memory for the caller, or raise."""
    layout = layout_of(matrix.pattern, matrix.block[0], method, ordering, coordinates)
    if isinstance(layout, BandLayout):
        return _band_factor(matrix, layout, reserved_bytes, progress)
    try:
        return _sparse_factor(
            matrix, layout, method, PIVOT_FLOORS[: 1 if method == "lu" else None], reserved_bytes, progress
        )
    except SolveError as error:
        if error.reason is not Stop.BREAKDOWN or method != "lu":
            raise
    swaps = with_large_diagonal(matrix)
    swapped = BlockMatrix.from_scipy(matrix.backend, swaps.to_scipy().tocsr() @ matrix.to_scipy().tocsr())
    analysis = analyze(swapped.pattern, 1, "auto" if ordering == "sweep" else ordering, None)
    return replace(_sparse_factor(swapped, analysis, method, PIVOT_FLOORS, reserved_bytes, progress), swaps=swaps)


def _band_factor(matrix: BlockMatrix, layout: BandLayout, reserved_bytes: int, progress: Progress | None) -> Factor:
    plan, backend = layout.plan(), matrix.backend
    band: BandCholesky | SharedBand
    if backend.team:
        _check_room(backend, plan, "band_cholesky", reserved_bytes)
        band = SharedBand(matrix, layout, _telling(plan, progress))
    else:
        store = store_kind(backend, layout, reserved_bytes)(backend, layout)
        band = BandCholesky(matrix, layout, store, _telling(plan, progress))
    if (pivots := band.pivots()) is None or (pivots < SUSPECT_PIVOT * matrix.row_sums).any():
        check_regular(matrix, band)
    return Factor(band, plan, Inertia(matrix.shape[0], 0))


def _sparse_factor(
    matrix: BlockMatrix,
    analysis: Analysis,
    method: Method,
    floors: Sequence[float],
    reserved_bytes: int,
    progress: Progress | None,
) -> Factor:
    plan, backend, size = analysis.plan(sides_of(method)), matrix.backend, matrix.shape[0]
    _check_room(backend, plan, method, reserved_bytes)
    for floor in floors:
        factor = (SharedFronts if backend.team else Multifrontal)(
            matrix, analysis, KINDS[method], floor, _telling(plan, progress)
        )
        if KINDS[method] == DEFINITE:
            check_definite(matrix, factor)
            return Factor(factor, plan, Inertia(size, 0))
        if not (fault := fault_of(matrix, factor)):
            negative = int((factor.pivots < 0).sum())
            return Factor(factor, plan, Inertia(size - negative, negative) if method == "ldlt" else None)
        if fault is Stop.SINGULAR:
            raise SolveError(fault, "the matrix is singular to working precision")
        del factor
    raise SolveError(
        Stop.BREAKDOWN,
        f"the factors of '{method}' are too inexact to refine: the matrix is nearly singular, or needs pivots from "
        f"outside its diagonal blocks; try {'lu' if method == 'ldlt' else 'gmres'} or another ordering",
    )


def _check_room(backend: Backend, plan: FactorPlan, method: Method, reserved_bytes: int) -> None:
    if (needed := plan.bytes // backend.ranks + reserved_bytes) > (room := backend.available_bytes()):
        raise SettingsError(
            f"'{method}' with ordering '{plan.ordering}' needs {byte_text(needed)} of "
            f"{'GPU ' * (backend.name == 'gpu')}memory{' on each rank' * (backend.ranks > 1)}, "
            f"and {byte_text(room)} is free; choose an iterative method"
            + " or nested_dissection"
            * (plan.ordering != "nested_dissection")
        )


def _telling(plan: FactorPlan, progress: Progress | None) -> Callable[[float], None]:
    """The plan is told at once, before any arithmetic."""

    def tell(share: float) -> None:
        if progress:
            progress(f"factoring, {share:.0%}; {plan}")

    tell(0.0)
    return tell
