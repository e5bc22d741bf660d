"""The multigrid cycle over the caller's coarse spaces, if any, and then over smoothed aggregates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from hybridsolve.backend.columns import Scratch
from hybridsolve.backend.kernel import Array
from hybridsolve.backend.threads import blas_threads
from hybridsolve.backend.vectors import combine
from hybridsolve.errors import SolveError, Stop
from hybridsolve.matrices.block import BlockMatrix, Operator
from hybridsolve.matrices.groups import RowGroups
from hybridsolve.matrices.matrix_free import MatrixFree
from hybridsolve.matrices.pattern import Pattern
from hybridsolve.preconditioners import aggregation
from hybridsolve.preconditioners.focusing import Focus, coarse_rows
from hybridsolve.preconditioners.precision import is_too_soft
from hybridsolve.preconditioners.smoothers import (
    CHEBYSHEV_DEGREE,
    SMOOTHED_RANGE,
    Chebyshev,
    GaussSeidel,
    MatrixFreeGaussSeidel,
    Smoother,
)

COARSEST_UNKNOWNS = 300
SLOWEST_COARSENING = 0.6
SWOLLEN_ROW = 300
"""Coarsening one way only widens the rows the other way. With this many blocks in a row, it goes all ways."""
COARSEST_SHIFT = 1e-14
"""Added to the unit diagonal of the coarsest matrix, in case its basis is dependent."""
OVERSHOOT = 2.0
"""The weight of the first of two visits to a level. Both together then gain up to threefold on its slowest modes, and
overshoot on none by more than an eighth."""


@dataclass(frozen=True)
class CoarseSpace:
    """A subspace of the level above. Without a `matrix`, its operator is the Galerkin product.

    `sweeps` of Gauss-Seidel smooth the level above; that pays where its blocks have few neighbours, and so few
    colours. With none, a Chebyshev polynomial of this `degree` does.

    `clusters` is a (cluster, block row) pattern of rows that are coupled stiffly. Chebyshev smoothers relax each
    cluster as one, and on the level above all that is interpolated from it. If the last space `bends` easily, the
    aggregated levels below it are visited twice. If it `locks` them, its matrix is better factored.
    """

    prolongation: BlockMatrix
    matrix: BlockMatrix | None = None
    sweeps: int = 0
    degree: int = CHEBYSHEV_DEGREE
    clusters: Pattern | None = None
    bends: bool = False
    locks: bool = False
    cycles: dict[tuple[bool, bool], Operator] = field(default_factory=dict, init=False)
    """What was built on `matrix`, as definite or not, and as single or not. It serves any matrix above."""

    @cached_property
    def restriction(self) -> BlockMatrix:
        return self.prolongation.transposed()

    def patches(self) -> Pattern | None:
        """Return the (cluster, block row) pattern for a Chebyshev smoother on the level above."""
        return self.clusters @ self.restriction.pattern if self.clusters and not self.sweeps else None


class Level:
    """Smooth, correct from the coarser level, smooth again. Without a coarser level it only smooths."""

    coarser: Operator | None = None
    visits_twice = is_rounded = False

    def __init__(self, smoother: Smoother, definite: bool = True, stiff_rows: Array | None = None) -> None:
        self.smoother = smoother
        needs_focus = isinstance(smoother, Chebyshev) and stiff_rows is not None and len(stiff_rows)
        self._focus = Focus(smoother.matrix, definite, stiff_rows) if needs_focus else None

    def connect(self, matrix: BlockMatrix, space: CoarseSpace) -> BlockMatrix:
        """Attach a coarse space, and return its matrix."""
        self._prolongation, self._restriction = space.prolongation, space.restriction
        self._scratch = Scratch(matrix.backend)
        self._coarse = space.matrix or aggregation.galerkin_product(self._restriction, matrix, self._prolongation)
        return self._coarse

    @property
    def is_replayable(self) -> bool:
        """Whether a cycle on one vector is nothing but launches, as it is unless it ends in a factor."""
        coarser = self.coarser
        return coarser.is_replayable if isinstance(coarser, Level) else isinstance(coarser, BlockMatrix | None)

    def round(self) -> None:
        """Take this level and those below to single precision, as far as their smoothers agree."""
        if not self.is_rounded and self.smoother.round():
            self.is_rounded = True
            if self.coarser:
                self._prolongation, self._restriction = self._prolongation.in_single(), self._restriction.in_single()
        if isinstance(self.coarser, Level):
            self.coarser.round()
            self.is_rounded |= self.coarser.is_rounded

    def apply(self, x: Array, out: Array) -> Array:
        residual = self.smoother.begin(x, out)
        if self._focus:
            self._focus.begin(residual, out)
        if self.coarser:
            b, correction, more = self._scratch.shaped(3, self._restriction.shape[0], *x.shape[1:])
            self.coarser.apply(self._restriction.apply(residual, b), correction)
            if self.visits_twice:  # this residual needs double precision, since the coarser levels magnify its errors
                self.coarser.apply(self._coarse.multiply_add(-OVERSHOOT, correction, 1.0, b, b), more)
                flat = correction.reshape(-1)
                combine(self._coarse.backend, flat, OVERSHOOT, flat, 1.0, more.reshape(-1))
            self._prolongation.multiply_add(1.0, correction, 1.0, out, out)
        if self._focus:
            self._focus.finish(x, out)
        self.smoother.finish(x, out)
        return out


def multigrid(
    matrix: BlockMatrix,
    definite: bool,
    near_null: Array | None,
    spaces: Sequence[CoarseSpace] = (),
    factor: Callable[[BlockMatrix, bool], Operator | None] = lambda matrix, locks: None,
    groups: RowGroups | None = None,
    stiff_rows: Array | None = None,
    single: bool = False,
) -> Operator:
    """Return the cycle. `near_null` is (unknown, vector) on the last of `spaces`, or on `matrix` if there are none.

    `factor` is offered each of the caller's coarse matrices, and told if its space `locks`; if it returns an inverse,
    the hierarchy ends there. `groups` are those of the rows of `matrix`, and `stiff_rows` those that need a `Focus`.
    With `single`, the levels for which that is safe work in single precision.
    """
    builder = _Builder(definite, near_null, single, factor)
    if spaces:
        builder = replace(builder, clusters=spaces[-1].clusters, bends=spaces[-1].bends)
    cycle = builder.over_spaces(matrix, spaces, groups, stiff_rows)
    if single and isinstance(cycle, Level):
        probed = cycle.coarser if isinstance(cycle.coarser, Level) else cycle
        if is_too_soft(probed.smoother.matrix, probed):
            cycle.is_rounded = isinstance(cycle.smoother, MatrixFreeGaussSeidel) and cycle.smoother.round()
        else:
            cycle.round()
    return cycle


def bending_cycle(
    factor: Callable[[BlockMatrix, bool], Operator | None] | None, matrix: BlockMatrix, definite: bool, near_null: Array
) -> Operator:
    """Return the cycle of the matrix of a space that `bends`. One that `locks` is given a `factor` to try first."""
    inverse = factor(matrix, definite) if factor else None
    return inverse or _Builder(definite, near_null, bends=True).over_spaces(matrix, (), None, None)


@dataclass(frozen=True)
class _Builder:
    definite: bool
    near_null: Array | None
    single: bool = False
    factor: Callable[[BlockMatrix, bool], Operator | None] = lambda matrix, locks: None
    clusters: Pattern | None = None
    bends: bool = False

    def over_spaces(
        self, matrix: BlockMatrix, spaces: Sequence[CoarseSpace], groups: RowGroups | None, stiff_rows: Array | None
    ) -> Operator:
        if not spaces:
            return self._over_aggregates(matrix, _by_node(matrix, self.near_null), groups, stiff_rows, self.clusters)
        space, key = spaces[0], (self.definite, self.single)
        level = Level(self._smoother(matrix, space, groups), self.definite, stiff_rows)
        coarse, stiff_rows = level.connect(matrix, space), coarse_rows(stiff_rows, matrix.block[0], space.prolongation)
        level.coarser = (
            space.cycles.get(key)
            or self.factor(coarse, space.locks)
            or self.over_spaces(coarse, spaces[1:], None, stiff_rows)
        )
        if space.matrix:
            space.cycles[key] = level.coarser
        return level

    def _smoother(self, matrix: BlockMatrix, space: CoarseSpace, groups: RowGroups | None) -> Smoother:
        if isinstance(matrix, MatrixFree):
            return MatrixFreeGaussSeidel(matrix, self.definite, space.sweeps, self.single)
        if space.sweeps:
            return GaussSeidel(matrix, self.definite, space.sweeps, groups)
        reach = SMOOTHED_RANGE * (space.degree / CHEBYSHEV_DEGREE) ** 2
        return Chebyshev(matrix, self.definite, groups, space.degree, reach, space.patches())

    def _over_aggregates(
        self,
        matrix: BlockMatrix,
        near_null: Array,
        groups: RowGroups | None = None,
        stiff_rows: Array | None = None,
        patches: Pattern | None = None,
    ) -> Operator:
        if matrix.shape[0] <= COARSEST_UNKNOWNS:
            return _dense_inverse(matrix, self.definite)
        swollen = (groups.quotient() if groups else matrix.pattern).mean_length > SWOLLEN_ROW
        threshold = 0.0 if swollen else aggregation.STRENGTH_THRESHOLD
        finish_aggregating = aggregation.start_aggregating(matrix, threshold, groups, stiff_rows)
        smoother = Chebyshev(matrix, self.definite, groups, patches=patches)
        level, aggregates = Level(smoother, self.definite, stiff_rows), finish_aggregating()
        if aggregates.columns * near_null.shape[2] > SLOWEST_COARSENING * matrix.shape[0]:
            aggregates = aggregation.aggregate(matrix, 0.0, groups)
        if aggregates.size:
            prolongation, near_null = aggregation.smoothed_prolongation(smoother, aggregates, near_null)
            coarse = level.connect(matrix, CoarseSpace(prolongation))
            level.coarser = self._over_aggregates(coarse, near_null)
            level.visits_twice = self.bends and isinstance(level.coarser, Level)
        return level


def _by_node(matrix: BlockMatrix, near_null: Array | None) -> Array:
    nodes, order = matrix.pattern.rows, matrix.block[0]
    if near_null is None:
        near_null = np.broadcast_to(np.eye(order), (nodes, order, order))
    return matrix.backend.upload(near_null, np.float64).reshape(nodes, order, -1)


def _dense_inverse(matrix: BlockMatrix, definite: bool) -> BlockMatrix:
    dense = matrix.to_dense()
    scale = np.abs(dense.diagonal())
    scale = np.sqrt(np.where(scale > 0, scale, 1.0))
    scale = np.outer(scale, scale)
    scaled = dense / scale + COARSEST_SHIFT * np.eye(len(dense))
    try:
        with blas_threads(1):
            inverse = (_definite_inverse(scaled) if definite else np.linalg.inv(scaled)) / scale
    except np.linalg.LinAlgError:
        raise SolveError(Stop.INDEFINITE, "the matrix is not positive definite: its coarsest level is not") from None
    return BlockMatrix.from_dense(matrix.backend, inverse, matrix.block)


def _definite_inverse(scaled: Array) -> Array:
    """Rounding may leave a nearly singular matrix a little short of definite, which is no error."""
    try:
        half = np.linalg.inv(np.linalg.cholesky(scaled, upper=True))
    except np.linalg.LinAlgError:
        np.linalg.cholesky(scaled + np.sqrt(COARSEST_SHIFT) * np.eye(len(scaled)))
        inverse = np.linalg.inv(scaled)
        return (inverse + inverse.T) / 2
    return half @ half.T
