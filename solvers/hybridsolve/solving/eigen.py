"""Setting one method up for an eigenproblem, and running it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from hybridsolve.backend.kernel import Array
from hybridsolve.direct.factors import factorize
from hybridsolve.eigen import buckling, lobpcg, subspace
from hybridsolve.eigen.distributed import subspace_on_rows
from hybridsolve.eigen.monitor import ROUNDING_SHARE, EigenMonitor, Spectrum
from hybridsolve.eigen.pairs import buckling_pairs, eigenpairs
from hybridsolve.eigen.pencil import Pencil
from hybridsolve.eigen.sturm import SturmCheck
from hybridsolve.errors import SettingsError, Stop
from hybridsolve.krylov.monitor import Progress
from hybridsolve.matrices.block import BlockMatrix, Operator
from hybridsolve.matrices.condensed import base_of, stiffness_ratio
from hybridsolve.settings import DIRECT_METHODS, EigenSettings, Settings
from hybridsolve.solution import FactorPlan
from hybridsolve.solving.linear import Solver
from hybridsolve.solving.preconditioning import preconditioner
from hybridsolve.solving.structure import Structure

STIFFENING = 1e-12
MILD_RATIO = 50.0
"""Up to this `stiffness_ratio`, the preconditioner of a `Condensed` matrix's base serves LOBPCG for the whole."""
INNER_REDUCTION, INNER_ITERATIONS = 1e-2, 5_000


@dataclass(frozen=True, eq=False)
class Eigenpairs:
    """Ascending `values`, and (unknown, pair) `vectors` of unit mass whose first largest entry is positive.

    `residuals` are ||A x - lambda B x|| / (lambda ||B x||). `rounding` bounds what rounding the matrix does to each
    value. `eigen` and `settings` hold what `auto` chose, and `plan` describes the factor, if there was one. `sturm` is
    None unless that check was made and could tell.
    """

    values: Array
    vectors: Array
    residuals: Array
    rounding: Array
    reason: Stop
    iterations: int
    device: str
    eigen: EigenSettings
    settings: Settings
    plan: FactorPlan | None = None
    sturm: SturmCheck | None = None


def check_eigen_settings(eigen: EigenSettings, settings: Settings) -> None:
    """Refuse a combination that cannot work, with the reason."""
    if settings.method not in ("auto", *DIRECT_METHODS):
        raise SettingsError(
            f"method '{settings.method}' solves no eigenproblem; leave it out, or choose a factorisation for 'subspace'"
        )
    if settings.format == "matrix_free" or settings.precision == "mixed":
        raise SettingsError("eigenproblems take neither format 'matrix_free' nor precision 'mixed'; leave those out")
    if eigen.method == "subspace" and settings.preconditioner not in ("auto", "none"):
        raise SettingsError(
            "'subspace' factors the matrix and takes no preconditioner; leave that out, or choose 'lobpcg'"
        )


def work_vectors(eigen: EigenSettings, rank: int) -> int:
    """Return how many vectors the method keeps."""
    if eigen.method == "subspace":
        return subspace.WORK_BLOCKS * subspace.subspace_width(eigen.count, rank)
    return lobpcg.WORK_BLOCKS * lobpcg.lobpcg_width(eigen.count, rank)


class _InnerSolve:
    """Preconditions a `Condensed` matrix by a rough solve of its saddle-point form, one column at a time."""

    def __init__(self, matrix: BlockMatrix, settings: Settings, structure: Structure) -> None:
        settings = replace(settings, method="gmres", format="bsr", max_iterations=INNER_ITERATIONS)
        self._solver = Solver(matrix, settings, structure, None, 0, lambda done, to_come: False, False)

    def apply(self, x: Array, out: Array) -> Array:
        for column in range(x.shape[1]):
            out[:, column] = self._solver.approximate(x[:, column].copy(), INNER_REDUCTION).x
        return out


@dataclass(eq=False)
class EigenSolver:
    """Runs the method that `eigen` names, on the factor or the preconditioner that `settings` name.

    `setup_done` is called when that stands, for callers that time the stages.
    """

    pencil: Pencil
    eigen: EigenSettings
    settings: Settings
    structure: Structure
    progress: Progress | None
    setup_done: Callable[[], None]
    _plan: FactorPlan | None = None

    def solve(self, abandon: Callable[[int], bool] = lambda steps: False) -> Eigenpairs:
        """Return the lowest pairs, or raise `SolveError`."""
        pencil, limit = self.pencil, self.settings.max_iterations or 0
        monitor = EigenMonitor(self.eigen, limit, self.progress, abandon)
        if self.eigen.method == "subspace":
            iterate = subspace_on_rows if pencil.backend.comm else subspace.subspace
            block = iterate(pencil, lambda matrix, width: self._inverse(matrix, subspace.WORK_BLOCKS * width), monitor)
        else:
            block = lobpcg.lobpcg(pencil, self.stiffened_inverse(STIFFENING * pencil.may_be_singular), monitor)
        return self._answer(eigenpairs(pencil, block, self.eigen.count), monitor)

    def solve_buckling(self, ceiling: float, count_below: Callable[[float], int | None]) -> Eigenpairs | None:
        """Return the lowest positive pairs under the ceiling, if there are any, for a mass of either sign."""
        vectors = lobpcg.WORK_BLOCKS * lobpcg.lobpcg_width(self.eigen.count, self.pencil.size)
        invert, factored = partial(self._inverse, vectors=vectors), self.settings.method in DIRECT_METHODS
        monitor = EigenMonitor(self.eigen, self.settings.max_iterations or 0, self.progress)
        block = buckling.lowest_factors(self.pencil, invert, factored, count_below, ceiling, monitor)
        return None if block is None else self._answer(buckling_pairs(self.pencil, block), monitor)

    def solve_preconditioned(self, inverse: Operator, limit: int, ceiling: float | None) -> Eigenpairs | None:
        """Do `solve` or, given a ceiling, `solve_buckling`, by at most `limit` steps of LOBPCG on this one inverse."""
        pencil, monitor = self.pencil, EigenMonitor(self.eigen, limit, self.progress)
        if ceiling is None:
            return self._answer(eigenpairs(pencil, lobpcg.lobpcg(pencil, inverse, monitor), self.eigen.count), monitor)
        block = buckling.lowest_factors(pencil, lambda matrix: inverse, False, lambda shift: None, ceiling, monitor)
        return None if block is None else self._answer(buckling_pairs(pencil, block), monitor)

    def stiffened_inverse(self, share: float) -> Operator:
        """Return an inverse of the stiffness, with its diagonal raised by this share."""
        return self._inverse(self.pencil.stiffness, work_vectors(self.eigen, self.pencil.rank), share)

    def _inverse(self, matrix: BlockMatrix, vectors: int, stiffening: float = 0.0) -> Operator:
        """Return the preconditioner, or a factor that leaves room for these vectors."""
        inverse: Operator
        if (settings := self.settings).method in DIRECT_METHODS:
            where = settings.ordering, self.structure.coordinates, self.structure.row_groups
            matrix = matrix.stiffened(stiffening) if stiffening else matrix
            inverse = factor = factorize(matrix, settings.method, *where, 8 * vectors * matrix.shape[0], self.progress)
            self._plan = factor.plan
        elif stiffness_ratio(matrix) > MILD_RATIO:
            structure = self.structure.stiffened(base_of(matrix), stiffening) if stiffening else self.structure
            inverse = _InnerSolve(matrix.stiffened(stiffening) if stiffening else matrix, settings, structure)
        else:
            inverse = preconditioner(matrix, settings, self.structure, True, stiffening)
        self.setup_done()
        return inverse

    def _answer(self, pairs: tuple[Spectrum, Array, Array], monitor: EigenMonitor) -> Eigenpairs:
        (spectrum, residuals, vectors), settings = pairs, self.settings
        limited = (~spectrum.zero & (ROUNDING_SHARE * spectrum.rounding > self.eigen.tol * spectrum.values)).any()
        if self._plan:
            settings = replace(settings, preconditioner="none", ordering=self._plan.ordering)
        reason = Stop.ROUNDING_LIMIT if limited else Stop.CONVERGED
        run = reason, monitor.iterations, self.pencil.backend.name, self.eigen, settings
        return Eigenpairs(spectrum.values, vectors, residuals, spectrum.rounding, *run, self._plan)
