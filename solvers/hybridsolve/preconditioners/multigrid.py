"""The V-cycle over the caller's coarse spaces, if any, and then over smoothed aggregates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from hybridsolve.backend.columns import Scratch
from hybridsolve.backend.kernel import Array
from hybridsolve.backend.threads import blas_threads
from hybridsolve.errors import SolveError, Stop
from hybridsolve.matrices.block import BlockMatrix, Operator
from hybridsolve.matrices.groups import RowGroups
from hybridsolve.preconditioners import aggregation
from hybridsolve.preconditioners.focusing import Focus, coarse_rows
from hybridsolve.preconditioners.smoothers import CHEBYSHEV_DEGREE, SMOOTHED_RANGE, Chebyshev, GaussSeidel, Smoother

COARSEST_UNKNOWNS = 300
SLOWEST_COARSENING = 0.6
SWOLLEN_ROW = 300
"""Coarsening one way only widens the rows the other way. With this many blocks in a row, it goes all ways."""
COARSEST_SHIFT = 1e-14
"""Added to the unit diagonal of the coarsest matrix, in case its basis is dependent."""


@dataclass(frozen=True)
class CoarseSpace:
    """A subspace of the level above. Without a `matrix`, its operator is the Galerkin product.

    `sweeps` of Gauss-Seidel smooth the level above; that pays where its blocks have few neighbours, and so few
    colours. With none, a Chebyshev polynomial of this `degree` does.
    """

    prolongation: BlockMatrix
    matrix: BlockMatrix | None = None
    sweeps: int = 0
    degree: int = CHEBYSHEV_DEGREE
    cycles: dict[bool, Operator] = field(default_factory=dict, init=False)
    """What was built on `matrix`, as definite or not. It serves any matrix above that this space is used with."""

    @cached_property
    def restriction(self) -> BlockMatrix:
        return self.prolongation.transposed()


class Level:
    """Smooth, correct from the coarser level, smooth again. Without a coarser level it only smooths."""

    coarser: Operator | None = None

    def __init__(self, smoother: Smoother, definite: bool = True, stiff_rows: Array | None = None) -> None:
        self.smoother = smoother
        needs_focus = isinstance(smoother, Chebyshev) and stiff_rows is not None and len(stiff_rows)
        self._focus = Focus(smoother.matrix, definite, stiff_rows) if needs_focus else None

    def connect(self, matrix: BlockMatrix, space: CoarseSpace) -> BlockMatrix:
        """Attach a coarse space, and return its matrix."""
        self._prolongation, self._restriction = space.prolongation, space.restriction
        self._scratch = Scratch(matrix.backend)
        return space.matrix or aggregation.galerkin_product(self._restriction, matrix, self._prolongation)

    @property
    def is_replayable(self) -> bool:
        """Whether a cycle on one vector is nothing but launches, as it is unless it ends in a factor."""
        coarser = self.coarser
        return coarser.is_replayable if isinstance(coarser, Level) else isinstance(coarser, BlockMatrix | None)

    def apply(self, x: Array, out: Array) -> Array:
        residual = self.smoother.begin(x, out)
        if self._focus:
            self._focus.begin(residual, out)
        if self.coarser:
            b, correction = self._scratch.shaped(2, self._restriction.shape[0], *x.shape[1:])
            self.coarser.apply(self._restriction.apply(residual, b), correction)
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
    factor: Callable[[BlockMatrix], Operator | None] = lambda matrix: None,
    groups: RowGroups | None = None,
    stiff_rows: Array | None = None,
) -> Operator:
    """Return the cycle. `near_null` is (unknown, vector) on the last of `spaces`, or on `matrix` if there are none.

    `factor` is offered each of the caller's coarse matrices; if it returns an inverse, the hierarchy ends there.
    `groups` are those of the rows of `matrix`, and `stiff_rows` those that need a `Focus`.
    """
    if not spaces:
        return _aggregation_cycle(matrix, definite, _by_node(matrix, near_null), groups, stiff_rows)
    space = spaces[0]
    reach = SMOOTHED_RANGE * (space.degree / CHEBYSHEV_DEGREE) ** 2
    smoother = (
        GaussSeidel(matrix, definite, space.sweeps, groups)
        if space.sweeps
        else Chebyshev(matrix, definite, groups, space.degree, reach)
    )
    level, stiff_rows = (
        Level(smoother, definite, stiff_rows),
        coarse_rows(stiff_rows, matrix.block[0], space.prolongation),
    )
    coarse = level.connect(matrix, space)
    level.coarser = (
        space.cycles.get(definite)
        or factor(coarse)
        or multigrid(coarse, definite, near_null, spaces[1:], factor, None, stiff_rows)
    )
    if space.matrix:
        space.cycles[definite] = level.coarser
    return level


def _aggregation_cycle(
    matrix: BlockMatrix,
    definite: bool,
    near_null: Array,
    groups: RowGroups | None = None,
    stiff_rows: Array | None = None,
) -> Operator:
    if matrix.shape[0] <= COARSEST_UNKNOWNS:
        return _dense_inverse(matrix, definite)
    smoother = Chebyshev(matrix, definite, groups)
    level = Level(smoother, definite, stiff_rows)
    swollen = (groups.quotient() if groups else matrix.pattern).mean_length > SWOLLEN_ROW
    aggregates = aggregation.aggregate(matrix, 0.0 if swollen else aggregation.STRENGTH_THRESHOLD, groups, stiff_rows)
    if aggregates.columns * near_null.shape[2] > SLOWEST_COARSENING * matrix.shape[0]:
        aggregates = aggregation.aggregate(matrix, 0.0, groups)
    if aggregates.size:
        prolongation, near_null = aggregation.smoothed_prolongation(smoother, aggregates, near_null)
        coarse = level.connect(matrix, CoarseSpace(prolongation))
        level.coarser = _aggregation_cycle(coarse, definite, near_null)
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
