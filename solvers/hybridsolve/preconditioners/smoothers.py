"""Smoothers for a multigrid cycle. `finish` is the adjoint of `begin`, so the cycle is symmetric.

Adams, Brezina, Hu and Tuminaro, "Parallel multigrid smoothing: polynomial versus Gauss-Seidel", 2003.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from itertools import islice

import numpy as np

from hybridsolve.backend.base import download
from hybridsolve.backend.columns import Scratch, column_lanes
from hybridsolve.backend.kernel import Array
from hybridsolve.backend.threads import pool
from hybridsolve.backend.vectors import combine, even_noise
from hybridsolve.krylov.lanczos import lanczos
from hybridsolve.matrices.block import BlockMatrix, Operator
from hybridsolve.matrices.group_kernels import EARLIER, LATER, SAME
from hybridsolve.matrices.groups import RowGroups
from hybridsolve.matrices.matrix_free import MatrixFree
from hybridsolve.matrices.pattern import Pattern
from hybridsolve.preconditioners import relaxation_kernels as kernels
from hybridsolve.preconditioners.coloring import Coloring, by_rows, by_runs
from hybridsolve.preconditioners.jacobi import GroupJacobi, Jacobi, SparseScaling, block_jacobi
from hybridsolve.preconditioners.patches import PatchJacobi
from hybridsolve.preconditioners.precision import pays_and_survives

CHEBYSHEV_DEGREE = 3
LANCZOS_STEPS = 10
RADIUS_MARGIN = 1.1
"""Lanczos approaches the spectral radius from below, and Chebyshev amplifies what lies beyond its interval."""
SMOOTHED_RANGE = 12.0
"""Chebyshev damps the eigenvalues within this ratio of the largest; coarser levels take the rest."""


class Smoother(ABC):
    """Smooths a vector or an (unknown, column) block."""

    matrix: BlockMatrix

    @abstractmethod
    def begin(self, b: Array, x: Array) -> Array:
        """Smooth from zero into `x`, and return the residual in an array that the smoother owns."""

    @abstractmethod
    def finish(self, b: Array, x: Array) -> None:
        """Smooth `x` in place."""

    @abstractmethod
    def round(self) -> bool:
        """Go over to single precision if that pays and is safe, and say whether it did."""


class Chebyshev(Smoother):
    """A Chebyshev polynomial in D^-1 A, which damps the eigenvalues within the ratio `reach` of the largest.

    D has a block for each row, or for each of the `groups`. With `patches`, D^-1 is the sum of their inverses.
    """

    def __init__(
        self,
        matrix: BlockMatrix,
        definite: bool,
        groups: RowGroups | None = None,
        degree: int = CHEBYSHEV_DEGREE,
        reach: float = SMOOTHED_RANGE,
        patches: Pattern | None = None,
    ) -> None:
        self.matrix = self._stored = matrix
        self.jacobi = PatchJacobi(matrix, definite, patches) if patches else block_jacobi(matrix, definite, groups)
        self.radius = spectral_radius(matrix, self.jacobi)
        self._scratch, self._step = Scratch(matrix.backend), Scratch(matrix.backend)
        upper = RADIUS_MARGIN * self.radius
        centre, half_width = upper * (1 + 1 / reach) / 2, upper * (1 - 1 / reach) / 2
        self._gains_and_keeps = [(1 / centre, 0.0)]
        ratio = half_width / centre
        for _ in range(degree - 1):
            previous, ratio = ratio, 1 / (2 * centre / half_width - ratio)
            self._gains_and_keeps.append((2 * ratio / half_width, ratio * previous))

    def round(self) -> bool:
        if self._stored is self.matrix and pays_and_survives(self.matrix, self.jacobi.as_matrix()):
            self._stored = self.matrix.in_single()
            if isinstance(self.jacobi, SparseScaling):
                self.jacobi.inverse = self.jacobi.inverse.in_single()
        return self._stored is not self.matrix

    def begin(self, b: Array, x: Array) -> Array:
        self.from_zero(b, x)
        return self._stored.residual(b, x, self._scratch.shaped(*b.shape))

    def from_zero(self, b: Array, x: Array) -> None:
        if self._is_fused(b):
            self._iterate_fused(b, x, from_zero=True)
        else:
            self.jacobi.relax(b, *self._gains_and_keeps[0], self._step.shaped(*b.shape), 0.0, x)
            self._iterate(b, x, self._gains_and_keeps[1:])

    def finish(self, b: Array, x: Array) -> None:
        if self._is_fused(b):
            self._iterate_fused(b, x, from_zero=False)
        else:
            self._iterate(b, x, self._gains_and_keeps)

    def _is_fused(self, b: Array) -> bool:
        """Say whether one kernel takes a whole step."""
        return isinstance(self.jacobi, Jacobi) and (b.ndim == 2 or self.matrix.has_small_blocks)

    def _iterate(self, b: Array, x: Array, gains_and_keeps: list[tuple[float, float]]) -> None:
        residual, step = self._scratch.shaped(*b.shape), self._step.shaped(*b.shape)
        for gain, keep in gains_and_keeps:
            self.jacobi.relax(self._stored.residual(b, x, residual), gain, keep, step, 1.0, x)

    def _iterate_fused(self, b: Array, x: Array, from_zero: bool) -> None:
        """Each iterate overwrites the one before the last, which takes the place of a stored step."""
        spare = self._scratch.shaped(*b.shape)
        relax = self._stored.relax if b.ndim == 1 else partial(_relax_columns, self._stored)
        current, older = (spare, x) if from_zero and len(self._gains_and_keeps) % 2 else (x, spare)
        for step, (gain, keep) in enumerate(self._gains_and_keeps):
            hold = 0.0 if from_zero and step == 0 else 1 + keep
            relax(self.jacobi.inverse, b, hold, current, 0.0 if from_zero and step == 1 else -keep, gain, older)
            current, older = older, current
        if current is not x:
            combine(self.matrix.backend, x.reshape(-1), 1.0, current.reshape(-1), 0.0, current.reshape(-1))


class Colored(Smoother):
    """Block Gauss-Seidel in colour order: forwards, then backwards. The `graph` of its blocks must be symmetric.

    A sweep from zero needs only the earlier colours' blocks, and the residual only the later ones' times the last
    sweep's change. So `begin` reads the matrix once for each sweep.
    """

    def __init__(self, matrix: BlockMatrix, sweeps: int, graph: Pattern, color: Callable[..., Coloring]) -> None:
        self.matrix, self._sweeps = matrix, sweeps
        self._scratch, self._change = Scratch(matrix.backend), Scratch(matrix.backend)
        # Colouring is serial work for the host, which goes on while the coarser levels are built.
        self._coloring = pool().submit(color, download(graph.indptr), download(graph.indices))

    @cached_property
    def _order(self) -> Coloring:
        (colors, *sweeps), upload = self._coloring.result(), self.matrix.backend.upload
        return Coloring(upload(colors), *([upload(rows) for rows in own] for own in sweeps))

    def begin(self, b: Array, x: Array) -> Array:
        residual, change = self._scratch.shaped(*b.shape), x
        self._sweep(self._order.forwards, b, x, later=False)
        for _ in range(self._sweeps - 1):
            change, flat = self._change.shaped(*x.shape), x.reshape(-1)
            before = combine(self.matrix.backend, change.reshape(-1), 1.0, flat, 0.0, flat)
            self._sweep(self._order.forwards, b, x, later=True)
            combine(self.matrix.backend, before, 1.0, flat, -1.0, before)
        self._launch(None, False, True, change, 0.0, b, False, residual)
        return residual

    def finish(self, b: Array, x: Array) -> None:
        self._sweep(self._order.backwards * self._sweeps, b, x, later=True)

    def _sweep(self, colored_rows: list[Array], b: Array, x: Array, later: bool) -> None:
        for rows in colored_rows:
            self._launch(rows, True, later, x, 1.0, b, True, x)

    @abstractmethod
    def _launch(
        self, rows: Array | None, earlier: bool, later: bool, x: Array, beta: float, b: Array, solve: bool, out: Array
    ) -> None:
        """Set out = beta b - A x in these rows, times D^-1 if `solve`. A has only the flagged colours' columns."""


class GaussSeidel(Colored):
    """On a stored matrix. A vector is bound by the matrix's bytes, and a block by its own, so each has its kernels."""

    def __init__(self, matrix: BlockMatrix, definite: bool, sweeps: int, groups: RowGroups | None = None) -> None:
        self.jacobi, self._stored = block_jacobi(matrix, definite, groups), matrix
        graph, sizes = (groups.quotient(), groups.sizes) if groups else (matrix.pattern, 1)
        super().__init__(matrix, sweeps, graph, partial(by_rows, sizes=sizes))

    def round(self) -> bool:
        jacobi = self.jacobi
        if (
            self._stored is self.matrix
            and isinstance(jacobi, Jacobi)
            and pays_and_survives(self.matrix, jacobi.as_matrix())
        ):
            self._stored, jacobi.inverse = self.matrix.in_single(), jacobi.inverse.astype(np.float32)
        return self._stored is not self.matrix

    def begin(self, b: Array, x: Array) -> Array:
        if b.ndim == 1 or isinstance(self.jacobi, GroupJacobi):
            return super().begin(b, x)
        x.fill(0)
        for step, rows in enumerate(self._order.forwards * self._sweeps):
            _relax_columns(self._stored, self.jacobi.inverse, b, float(step > 0), x, 0.0, 1.0, x, rows)
        return self._stored.residual(b, x, self._scratch.shaped(*b.shape))

    def _launch(
        self, rows: Array | None, earlier: bool, later: bool, x: Array, beta: float, b: Array, solve: bool, out: Array
    ) -> None:
        matrix, jacobi = self._stored, self.jacobi
        if isinstance(jacobi, GroupJacobi):
            groups, parts = jacobi.groups, EARLIER * earlier + LATER * later
            rows = groups.members.indices if rows is None else rows
            residual = self._scratch.shaped(*b.shape) if solve else out
            groups.multiply_rows(matrix, rows, self._order.colors, parts, -1.0, x, beta, b, residual)
            if solve:
                groups.multiply_rows(jacobi.inverse, rows, self._order.colors, SAME, 1.0, residual, 0.0, b, out)
        elif b.ndim == 2:
            _relax_columns(matrix, jacobi.inverse, b, 1.0, x, 0.0, 1.0, x, rows)
        else:
            count, *listing = _listing(matrix, rows)
            product = self._order.colors, int(earlier), int(later), *matrix.arrays, x, beta, b
            arguments = *listing, *product, int(solve), jacobi.inverse, out
            matrix.backend.launch(kernels.sweep_rows[jacobi.order], count, *arguments, lanes=column_lanes(jacobi.order))


class MatrixFreeGaussSeidel(Colored):
    """Its precision is settled when it is made, since inverses in double precision might not fit beside it."""

    def __init__(self, matrix: MatrixFree, definite: bool, sweeps: int, single: bool) -> None:
        super().__init__(matrix, sweeps, matrix.cells, by_runs if matrix.backend.name == "cpu" else by_rows)
        self._relax, self._is_rounded = matrix.sweeps(definite, single)

    def round(self) -> bool:
        return self._is_rounded

    def _launch(
        self, rows: Array | None, earlier: bool, later: bool, x: Array, beta: float, b: Array, solve: bool, out: Array
    ) -> None:
        if b.ndim == 1:
            self._relax(rows, self._order.colors, earlier, later, x, beta, b, solve, out)
        for column in range(b.shape[1] if b.ndim == 2 else 0):
            given, own = x[:, column].copy(), out[:, column].copy()
            self._relax(rows, self._order.colors, earlier, later, given, beta, b[:, column].copy(), solve, own)
            out[:, column] = own


def _listing(matrix: BlockMatrix, rows: Array | None) -> tuple[int, Array, int]:
    """Return the count of a kernel's block rows, and its arguments `rows` and `listed`. None stands for all."""
    return (matrix.pattern.rows, matrix.pattern.indptr, 0) if rows is None else (rows.size, rows, 1)


def _relax_columns(
    matrix: BlockMatrix,
    inverse: Array,
    b: Array,
    hold: float,
    x: Array,
    keep: float,
    gain: float,
    out: Array,
    rows: Array | None = None,
) -> None:
    """Do `BlockMatrix.relax` for a block of columns."""
    columns, (count, *listing) = b.shape[1], _listing(matrix, rows)
    arguments = *listing, *matrix.arrays, inverse, b, hold, x, keep, gain, out, columns
    matrix.backend.launch(kernels.relax_columns[matrix.block[0]], count, *arguments, lanes=column_lanes(columns))


def spectral_radius(matrix: BlockMatrix, jacobi: Operator) -> float:
    """Estimate the largest eigenvalue of D^-1 A by Lanczos steps in the inner product of D^-1."""
    backend, size = matrix.backend, matrix.shape[0]
    start = matrix.apply(even_noise(backend, matrix.row_sums), backend.empty(size))
    projections = list(islice(lanczos(backend, matrix, jacobi, start, LANCZOS_STEPS), LANCZOS_STEPS))
    return float(np.abs(projections[-1].ritz()[0]).max()) if projections else 1.0
