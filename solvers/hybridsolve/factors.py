"""Planning and making the factor that the settings name."""

from dataclasses import dataclass
from typing import NamedTuple

from hybridsolve.backend.base import byte_text
from hybridsolve.backend.kernel import Array
from hybridsolve.direct.analysis import Analysis, Coordinates, analyze
from hybridsolve.direct.band_cholesky import BandCholesky
from hybridsolve.direct.band_layout import BandLayout
from hybridsolve.direct.checked import SUSPECT_PIVOT, check_definite, check_regular, fault_of, with_large_diagonal
from hybridsolve.direct.multifrontal import Multifrontal
from hybridsolve.direct.pivot_kernels import DEFINITE, GENERAL, SYMMETRIC
from hybridsolve.direct.plan import FactorPlan
from hybridsolve.direct.tile_store import store_kind
from hybridsolve.errors import SettingsError, SolveError, Stop
from hybridsolve.krylov.monitor import Progress
from hybridsolve.matrices.block import BlockMatrix, Operator
from hybridsolve.matrices.pattern import Pattern
from hybridsolve.settings import Method, Ordering

KINDS = {"cholesky": DEFINITE, "bordered_cholesky": DEFINITE, "ldlt": SYMMETRIC, "lu": GENERAL}


class Inertia(NamedTuple):
    """How many eigenvalues have each sign. None is zero: a singular matrix has no factor."""

    positive: int
    negative: int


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
    layout, size = layout_of(matrix.pattern, matrix.block[0], method, ordering, coordinates), matrix.shape[0]
    plan, backend = layout.plan(sides_of(method)), matrix.backend

    def tell(share: float) -> None:
        if progress:
            progress(f"factoring, {share:.0%}; {plan}")

    if isinstance(layout, BandLayout):
        band = BandCholesky(matrix, layout, store_kind(backend, layout, reserved_bytes)(backend, layout), tell)
        if (pivots := band.pivots()) is None or (pivots < SUSPECT_PIVOT * matrix.row_sums).any():
            check_regular(matrix, band)
        return Factor(band, plan, Inertia(size, 0))

    def multifrontal(matrix: BlockMatrix, analysis: Analysis) -> Multifrontal:
        needed, room = analysis.peak_bytes(sides_of(method)) + reserved_bytes, backend.available_bytes()
        if needed > room:
            raise SettingsError(
                f"'{method}' with ordering '{analysis.ordering}' needs {byte_text(needed)} of "
                f"{'GPU ' * (backend.name == 'gpu')}memory, and {byte_text(room)} is free; choose an iterative method"
                + " or nested_dissection"
                * (analysis.ordering != "nested_dissection")
            )
        tell(0.0)
        return Multifrontal(matrix, analysis, KINDS[method], tell)

    factor = multifrontal(matrix, layout)
    if KINDS[method] == DEFINITE:
        check_definite(matrix, factor)
        return Factor(factor, plan, Inertia(size, 0))
    fault, swaps = fault_of(matrix, factor), None
    if fault is Stop.BREAKDOWN and method == "lu":
        del factor
        swaps = with_large_diagonal(matrix)
        matrix = BlockMatrix.from_scipy(backend, swaps.to_scipy().tocsr() @ matrix.to_scipy().tocsr())
        layout = analyze(matrix.pattern, 1, "auto" if ordering == "sweep" else ordering, None)
        plan = layout.plan(2)
        fault = fault_of(matrix, factor := multifrontal(matrix, layout))
    if fault is Stop.SINGULAR:
        raise SolveError(fault, "the matrix is singular to working precision")
    if fault:
        other = "try 'lu'" if method == "ldlt" else "try another ordering, or 'gmres'"
        raise SolveError(
            fault,
            f"the factors of '{method}' are too inexact to refine: the matrix is nearly singular, or needs pivots "
            f"from outside its diagonal blocks; {other}",
        )
    negative = int((factor.pivots < 0).sum())
    return Factor(factor, plan, Inertia(size - negative, negative) if method == "ldlt" else None, swaps)
