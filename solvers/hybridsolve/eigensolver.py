"""Setting an eigenproblem's solve up, what `auto` chooses, and running it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from hybridsolve.backend.base import byte_text
from hybridsolve.backend.kernel import Array
from hybridsolve.direct.band_layout import BandLayout
from hybridsolve.direct.superlu import SuperLU, factorization_work
from hybridsolve.direct.tile_store import store_kind
from hybridsolve.eigen import lobpcg, subspace
from hybridsolve.eigen.pairs import eigenpairs
from hybridsolve.eigen.pencil import Pencil
from hybridsolve.eigen.watch import ROUNDING_SHARE, Watch
from hybridsolve.errors import SettingsError, SolveError, Stop
from hybridsolve.inverses import AFFORDABLE_WORK, Structure, band_factor, check_settings, preconditioner
from hybridsolve.krylov.monitor import Progress
from hybridsolve.matrices.block import BlockMatrix, Operator
from hybridsolve.settings import DIRECT_METHODS, EigenMethod, EigenSettings, Settings

MOST_ITERATIONS = {"subspace": 500, "lobpcg": 2_000}
STIFFENING = 1e-12
TYPICAL_STEPS = {"subspace": 20, "lobpcg": 16}
ORDERED_AT_ONCE = {"cpu": 300_000, "gpu": 30_000}
"""Beyond this many block rows, finding the band is a fair share of a good LOBPCG run, so it waits for a poor one."""


@dataclass(frozen=True)
class Speed:
    """Rough seconds of a device, which only have to rank the two methods."""

    operation: float
    """One of the band factor's."""
    factor_entry: float
    """Using an entry of the factor for one column of a solve."""
    tile: float
    """The latency of one tile in the factorisation and in all solves."""
    matrix_entry: float
    """An entry of the matrix, for one column in one LOBPCG step."""
    step: float
    """The latency of that step."""


SPEEDS = {"cpu": Speed(2.5e-11, 1.8e-10, 3e-4, 1e-9, 2e-3), "gpu": Speed(5e-14, 1e-12, 1.8e-3, 6e-12, 5e-3)}
SUPERLU_OPERATION = 6e-10
UNKNOWN_ENTRIES = 90
"""The dense arithmetic on an unknown costs as much as this many matrix entries."""


@dataclass(frozen=True, eq=False)
class Eigenpairs:
    """Ascending `values`, and (unknown, pair) `vectors` of unit mass whose first largest entry is positive.

    `residuals` are ||A x - lambda B x|| / (lambda ||B x||). `rounding` bounds what rounding the matrix does to each
    value. `eigen` and `settings` hold what `auto` chose.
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


def check_eigen_settings(eigen: EigenSettings, settings: Settings) -> None:
    """Refuse a combination that cannot work, with the reason."""
    if settings.method not in ("auto", *DIRECT_METHODS):
        raise SettingsError(
            f"method '{settings.method}' solves no eigenproblem; leave it out, or choose a factorisation for 'subspace'"
        )
    if eigen.method == "subspace" and settings.preconditioner not in ("auto", "none"):
        raise SettingsError(
            "'subspace' factors the matrix and takes no preconditioner; leave that out, or choose 'lobpcg'"
        )


def work_vectors(eigen: EigenSettings, rank: int) -> int:
    """Return how many vectors the method keeps."""
    if eigen.method == "subspace":
        return subspace.WORK_BLOCKS * subspace.subspace_width(eigen.count, rank)
    return lobpcg.WORK_BLOCKS * lobpcg.lobpcg_width(eigen.count, rank)


class EigenSolver:
    """`setup_done` is called when a factor or a preconditioner stands, for callers that time the stages."""

    def __init__(
        self,
        pencil: Pencil,
        eigen: EigenSettings,
        settings: Settings,
        structure: Structure,
        progress: Progress | None = None,
        setup_done: Callable[[], None] = lambda: None,
    ) -> None:
        check_eigen_settings(eigen, settings)
        check_settings(settings, True, bool(structure.coarse_spaces), bool(structure.coordinates))
        if eigen.count > pencil.rank:
            what = "unknowns" if pencil.rank == pencil.size else "unknowns with mass"
            raise SettingsError(f"{eigen.count:,} eigenpairs were asked for, but there are only {pencil.rank:,} {what}")
        self._pencil, self._eigen, self._settings, self._structure = pencil, eigen, settings, structure
        self._progress, self._setup_done, self._speed = progress, setup_done, SPEEDS[pencil.backend.name]

    def solve(self) -> Eigenpairs:
        """Return the lowest pairs, or raise `SolveError`."""
        method, settings = self._eigen.method, self._settings
        if method == "auto" and settings.method != "auto":
            method = "subspace"
        if method == "subspace":
            return self._subspace()
        if method == "lobpcg" or settings.preconditioner != "auto":
            return self._lobpcg(lambda steps: False)
        pencil, typical = self._pencil, TYPICAL_STEPS["lobpcg"]
        poor = self._structure.defeats_aggregation
        if not self._vectors_fit("lobpcg") or (
            (poor or pencil.stiffness.pattern.rows <= ORDERED_AT_ONCE[pencil.backend.name])
            and self._subspace_seconds < self._lobpcg_seconds(typical * (30 if poor else 1))
        ):
            return self._subspace()
        try:
            # Giving up once it has cost what the other method would loses at most half the time.
            return self._lobpcg(
                lambda steps: steps >= 2 * typical and self._lobpcg_seconds(steps) > self._subspace_seconds
            )
        except SolveError as error:
            if error.reason is not Stop.MAX_ITERATIONS or settings.max_iterations or self._subspace_seconds == math.inf:
                raise
        return self._subspace()

    def _subspace(self) -> Eigenpairs:
        eigen, settings = self._begin("subspace")
        if settings.method == "auto":
            banded = settings.ordering != "auto" or self._band_seconds <= self._superlu_seconds
            settings = replace(settings, method="band_cholesky" if banded else "cholesky")

        def factorize(matrix: BlockMatrix, columns: int) -> Operator:
            factor = self._factor(matrix, settings, subspace.WORK_BLOCKS * columns)
            self._setup_done()
            return factor

        watch = Watch(eigen, settings.max_iterations or 0, self._progress)
        block = subspace.subspace(self._pencil, factorize, watch)
        return self._answer(block, watch, eigen, settings)

    def _lobpcg(self, abandon: Callable[[int], bool]) -> Eigenpairs:
        eigen, settings = self._begin("lobpcg")
        matrix, stiffening = self._pencil.stiffness, STIFFENING * self._pencil.may_be_singular
        if settings.method in DIRECT_METHODS:
            matrix = matrix.stiffened(stiffening) if stiffening else matrix
            inverse = self._factor(matrix, settings, work_vectors(eigen, self._pencil.rank))
        else:
            if settings.preconditioner == "auto":
                settings = replace(settings, preconditioner=self._structure.best_preconditioner)
            inverse = preconditioner(matrix, settings, self._structure, True, stiffening)
        self._setup_done()
        watch = Watch(eigen, settings.max_iterations or 0, self._progress, abandon)
        block = lobpcg.lobpcg(self._pencil, inverse, watch)
        del inverse
        return self._answer(block, watch, eigen, settings)

    def _begin(self, method: EigenMethod) -> tuple[EigenSettings, Settings]:
        if not self._vectors_fit(method):
            raise SettingsError(
                f"{self._eigen.count:,} eigenpairs by {method} need {byte_text(self._vector_bytes(method))} for "
                f"vectors alone, and {byte_text(self._pencil.backend.available_bytes())} is free; ask for fewer"
            )
        limit = self._settings.max_iterations or MOST_ITERATIONS[method]
        return replace(self._eigen, method=method), replace(self._settings, max_iterations=limit)

    def _factor(self, matrix: BlockMatrix, settings: Settings, vectors: int) -> Operator:
        if settings.method != "band_cholesky":
            return SuperLU(matrix, definite=True)  # even for `lu`: a negative eigenvalue must not pass unseen
        own = matrix.pattern is self._pencil.stiffness.pattern
        layout = self._layout if own else BandLayout.of(matrix, self._layout.ordering, self._structure.coordinates)
        return band_factor(matrix, layout, 8 * vectors * matrix.shape[0], self._progress)

    def _answer(self, block: Array, watch: Watch, eigen: EigenSettings, settings: Settings) -> Eigenpairs:
        spectrum, residuals, vectors = eigenpairs(self._pencil, block, eigen.count)
        limited = (~spectrum.zero & (ROUNDING_SHARE * spectrum.rounding > eigen.tol * spectrum.values)).any()
        if settings.method in DIRECT_METHODS:
            ordering = self._layout.ordering if settings.method == "band_cholesky" else "auto"
            settings = replace(settings, preconditioner="none", ordering=ordering)
        reason = Stop.ROUNDING_LIMIT if limited else Stop.CONVERGED
        run = reason, watch.iterations, self._pencil.backend.name, eigen, settings
        return Eigenpairs(spectrum.values, vectors, residuals, spectrum.rounding, *run)

    def _vector_bytes(self, method: EigenMethod) -> int:
        return 8 * self._pencil.size * work_vectors(replace(self._eigen, method=method), self._pencil.rank)

    def _vectors_fit(self, method: EigenMethod) -> bool:
        return self._vector_bytes(method) <= self._pencil.backend.available_bytes()

    @cached_property
    def _layout(self) -> BandLayout:
        return BandLayout.of(self._pencil.stiffness, self._settings.ordering, self._structure.coordinates)

    def _lobpcg_seconds(self, steps: int) -> float:
        pencil = self._pencil
        entries = pencil.stiffness.data.size + UNKNOWN_ENTRIES * pencil.size
        columns = lobpcg.lobpcg_width(self._eigen.count, pencil.rank)
        return steps * (self._speed.step + self._speed.matrix_entry * entries * columns)

    @property
    def _subspace_seconds(self) -> float:
        return min(self._band_seconds, self._superlu_seconds)

    @cached_property
    def _band_seconds(self) -> float:
        pencil, layout, speed = self._pencil, self._layout, self._speed
        try:
            store_kind(pencil.backend, layout, self._vector_bytes("subspace"))
        except SettingsError:
            return math.inf
        columns = TYPICAL_STEPS["subspace"] * subspace.subspace_width(self._eigen.count, pencil.rank)
        solves = speed.factor_entry * layout.entries + speed.matrix_entry * UNKNOWN_ENTRIES * pencil.size / 4
        return speed.operation * layout.operations + speed.tile * len(layout.tiles) + columns * solves

    @cached_property
    def _superlu_seconds(self) -> float:
        """It wins only where no ordering gives a narrow band."""
        if self._band_seconds < 1:
            return math.inf
        work = factorization_work(self._pencil.stiffness)
        return SUPERLU_OPERATION * work + 1e-4 * self._pencil.size if work <= AFFORDABLE_WORK else math.inf
