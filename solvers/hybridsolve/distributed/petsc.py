"""PETSc's Krylov methods and multigrid, on rows that each rank has built for itself, under our own stopping rule."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from itertools import zip_longest
from typing import Any, TypeAlias

import numpy as np

from hybridsolve.backend.base import Backend
from hybridsolve.backend.kernel import Array
from hybridsolve.backend.vectors import noise, norm
from hybridsolve.distributed.communicator import Communicator
from hybridsolve.distributed.petsc_indices import beyond_indices
from hybridsolve.distributed.redundant import MakeCycle, RedundantCycle
from hybridsolve.distributed.rows import RowPartition
from hybridsolve.errors import SettingsError, SolveError, Stop
from hybridsolve.krylov.monitor import PROBE_REDUCTION, Monitor, Progress
from hybridsolve.krylov.refinement import Forces, Residual, refine
from hybridsolve.matrices.block import BlockMatrix
from hybridsolve.matrices.pattern import Pattern
from hybridsolve.settings import Settings
from hybridsolve.solution import Solution

ONE_LEVEL = {"none": "none", "jacobi": "jacobi", "block_jacobi": "pbjacobi"}
MOST_ITERATIONS = {True: 5_000, False: 1_000_000}
"""With multigrid, and without."""
RESTART, SMOOTHING_STEPS = 60, 2
TRIAL_STEPS = 40
DEPENDENT = 1e-10
OUT_OF_MEMORY = 55
AGGREGATION_OPTIONS = {"pc_gamg_threshold": 0.01, "pc_gamg_coarse_eq_limit": 300, "mg_levels_pc_type": "pbjacobi"}
FRUGAL_PRODUCTS = "mat_product_clear", True

MakeScaling: TypeAlias = Callable[[Any, bool], object]
"""Of a PETSc matrix and whether it is definite. It returns the context of a preconditioner of type `python`."""


@cache
def missing_petsc() -> str | None:
    """Return why PETSc cannot be used, or None if it can."""
    try:
        from petsc4py import PETSc  # noqa: F401
    except ImportError:
        return "petsc4py is not installed (environment.yml makes a conda environment that has it)"
    return None


@contextmanager
def _own_errors() -> Iterator[None]:
    from petsc4py import PETSc

    try:
        yield
    except PETSc.Error as error:
        if error.ierr == OUT_OF_MEMORY:
            raise MemoryError from None
        cause = str(error).splitlines()[-1].partition("] ")[2] or error
        raise SettingsError(f"PETSc failed: {cause}; check PETSC_OPTIONS, or choose another method") from None


@dataclass(frozen=True)
class Level:
    """A rank's rows, as SciPy BSR matrices whose columns are numbered through all ranks in turn.

    `prolongation` maps the next level to this one. The last has `near_null`, its rows of the low-energy modes. The
    first may have `row_groups`, the offsets of groups within the rank's block rows; then it has them on every rank.
    """

    matrix: Any
    prolongation: Any = None
    near_null: Array | None = None
    row_groups: Array | None = None
    cycle: MakeCycle | None = None
    """Takes the place of GAMG on the last level, if that fits on every rank."""
    scaling: MakeScaling | None = None
    """Takes the place of the inverted diagonal in the level's smoother. It too is given on every rank, or on none."""


def _group_diagonal(rows: Any, offsets: Array, first: int) -> Any:
    """Return the groups' diagonal blocks of SciPy BSR rows that begin at this block row of the whole matrix."""
    sizes, lengths = np.diff(offsets), np.diff(rows.indptr)
    starts, ends = (
        (first + edges).astype(np.int32).repeat(sizes).repeat(lengths) for edges in (offsets[:-1], offsets[1:])
    )
    kept = np.flatnonzero((starts <= rows.indices) & (rows.indices < ends))
    return type(rows)((rows.data[kept], rows.indices[kept], np.searchsorted(kept, rows.indptr)), shape=rows.shape)


class _Matrix:
    """A PETSc matrix, as far as a `Monitor` needs it."""

    def __init__(self, backend: Backend, handle: Any, row_sums: Array) -> None:
        self.backend, self.handle, self.row_sums = backend, handle, row_sums

    def vector(self, array: Array) -> Any:
        """Return a PETSc vector in the array's memory."""
        vector = self.handle.createVecLeft()
        vector.placeArray(array)
        return vector

    def apply(self, x: Array, out: Array) -> Array:
        self.handle.mult(self.vector(x), self.vector(out))
        return out

    def residual(self, b: Array, x: Array, out: Array) -> Array:
        return np.subtract(b, self.apply(x, np.empty(x.size)), out=out)


class PetscSolver:
    """`levels` are taken one by one, so the caller can free each. Vectors are a rank's own rows."""

    @_own_errors()
    def __init__(
        self,
        comm: Communicator,
        levels: Iterable[Level],
        settings: Settings,
        symmetric: bool,
        progress: Progress | None = None,
    ) -> None:
        from petsc4py import PETSc

        self._petsc, self._comm, self._progress, self._symmetric = PETSc, comm, progress, symmetric
        self._cycles = settings.preconditioner not in ONE_LEVEL
        self.settings = replace(
            settings, method="petsc", max_iterations=settings.max_iterations or MOST_ITERATIONS[self._cycles]
        )
        self._operators: list[Any] = []
        self._prolongations: list[Any] = []
        self._scalings: list[MakeScaling | None] = []
        self._diagonal: Any = None
        self._redundant: RedundantCycle | None = None
        self._group_orders: Array = None
        for level in levels:
            self._add(level)
            del level
        self._krylov = self._krylov_for(self._matrix.handle, self._diagonal, symmetric)

    @_own_errors()
    def solve(
        self,
        b: Array,
        start: Array | None = None,
        patience: float = math.inf,
        forces: Forces | None = None,
        compensated: Residual | None = None,
    ) -> Solution:
        """Give up once the iterations so far predict more than `patience` in all. The rest is as in `refine`."""
        backend = self._matrix.backend
        if not norm(backend, b):
            return Solution(np.zeros(b.size), Stop.CONVERGED, 0, 0.0, self.settings, backend.name)
        x = np.zeros(b.size) if start is None else start.copy()
        monitor = Monitor(self._matrix, b, x, self.settings.rtol, self._progress)
        monitor.abandon = lambda done, to_come: done >= min(TRIAL_STEPS, patience) and done + to_come > patience
        self._iterate(self._krylov, self._matrix, monitor)
        reason = refine(monitor, lambda residual, share, _: self.correct(monitor, residual, share), compensated, forces)
        run = monitor.iterations, monitor.relative_residual, self.settings
        return Solution(x, reason, *run, "cpu", monitor.history, error=monitor.error)

    @_own_errors()
    def correct(self, monitor: Monitor, residual: Array, reduction: float) -> tuple[Array, float]:
        """Return a correction and its error. Its iterations count in the monitor."""
        with monitor.correction(self._matrix, residual, reduction) as inner:
            self._iterate(self._krylov, self._matrix, inner)
        return inner.x, inner.error

    @_own_errors()
    def prove_definite(self, project: Callable[[Array], Array]) -> None:
        """Raise unless the symmetric part is definite: CG must solve for the projection of random loads."""
        matrix, krylov, size = self._matrix, self._krylov, self._matrix.handle.size[0]
        if not self._symmetric:
            part, diagonal = (whole and self._symmetric_part(whole) for whole in (matrix.handle, self._diagonal))
            matrix, krylov = _Matrix(matrix.backend, part, matrix.row_sums), self._krylov_for(part, diagonal, True)
        b = project(noise(matrix.backend, size)[slice(*matrix.handle.getOwnershipRange())].copy())
        monitor = Monitor(matrix, b, np.zeros(b.size), PROBE_REDUCTION / math.sqrt(size), None)
        self._iterate(krylov, matrix, monitor)

    def close(self) -> None:
        """Free PETSc's memory now. Left alone, it waits for a time when all ranks are known to have let go."""
        for handle in filter(None, (self._krylov, self._diagonal, *self._operators, *self._prolongations)):
            handle.destroy()
        self._petsc.garbage_cleanup(self._comm.mpi_comm)

    def _add(self, level: Level) -> None:
        if excess := beyond_indices(level.matrix.shape[1], int(self._comm.allgather(level.matrix.data.size).max())):
            raise SettingsError(excess)
        rows, (block, _), petsc, mpi_comm = level.matrix, level.matrix.blocksize, self._petsc, self._comm.mpi_comm
        sizes = (rows.shape[0], rows.shape[1]), (rows.shape[0], rows.shape[1])
        aggregates = self._cycles and level.prolongation is None
        if aggregates and level.cycle and RedundantCycle.fits(self._comm, rows):
            self._redundant = RedundantCycle(self._comm, rows, level.near_null, self._symmetric, level.cycle)
        if aggregates:  # aggregation takes no block format
            handle = self._plain(rows, sizes, block)
            if level.near_null is not None:
                handle.setNearNullSpace(self._null_space(handle, level.near_null.T))
        else:
            arrays = *(array.astype(petsc.IntType) for array in (rows.indptr, rows.indices)), rows.data.reshape(-1)
            handle = petsc.Mat().createBAIJ(sizes, block, csr=arrays, comm=mpi_comm)
        if self._operators:
            finer = self._prolongations.pop()
            self._prolongations.append(self._plain(finer, (self._operators[-1].sizes[0], sizes[1]), 1))
        else:
            backend, indptr = self._comm.backend("cpu").with_split_rows(), rows.indptr.astype(np.int32)
            own = BlockMatrix(Pattern(backend, indptr, rows.indices, rows.shape[1] // block), rows.data)
            self._matrix = _Matrix(backend, handle, own.row_sums)
            if (
                level.row_groups is not None
                and not aggregates
                and self.settings.preconditioner not in ("none", "jacobi")
            ):
                first = handle.getOwnershipRange()[0] // block
                self._diagonal = self._plain(_group_diagonal(rows, level.row_groups, first), sizes, block)
                self._group_orders = (np.diff(level.row_groups) * block).astype(petsc.IntType)
        self._operators.append(handle)
        self._scalings.append(level.scaling)
        if level.prolongation is not None:
            self._prolongations.append(level.prolongation)

    def _symmetric_part(self, handle: Any) -> Any:
        part = handle.transpose(self._petsc.Mat())
        part.axpy(1.0, handle)
        part.scale(0.5)
        return part

    def _plain(self, blocks: Any, sizes: Any, block: int) -> Any:
        rows = blocks.tocsr()
        if block == 1:
            rows.eliminate_zeros()
        arrays = *(array.astype(self._petsc.IntType) for array in (rows.indptr, rows.indices)), rows.data
        return self._petsc.Mat().createAIJ(sizes, block, csr=arrays, comm=self._comm.mpi_comm)

    def _null_space(self, handle: Any, modes: Array) -> Any:
        vectors: list[Any] = []
        for mode in modes:
            vector = handle.createVecLeft()
            vector.array[:] = mode
            length = vector.norm()
            for earlier in vectors:
                vector.axpy(-vector.dot(earlier), earlier)
            if vector.normalize() > DEPENDENT * length:
                vectors.append(vector)
        return self._petsc.NullSpace().create(vectors=vectors, comm=self._comm.mpi_comm)

    def _krylov_for(self, handle: Any, diagonal: Any, symmetric: bool) -> Any:
        """Chebyshev on the diagonal blocks smooths alike however the rows are shared out.

        With groups of rows, `diagonal` holds their blocks, in the only format from which PETSc inverts unequal ones.
        """
        petsc, levels = self._petsc, len(self._operators)
        krylov = petsc.KSP().create(self._comm.mpi_comm)
        krylov.setOperators(handle, diagonal if levels == 1 else None)
        krylov.setType("cg" if symmetric else "gmres")
        krylov.setGMRESRestart(RESTART)
        krylov.setPCSide(petsc.PC.Side.LEFT if symmetric else petsc.PC.Side.RIGHT)
        krylov.setNormType(petsc.KSP.NormType.UNPRECONDITIONED)
        krylov.setTolerances(max_it=self.settings.max_iterations)
        last = cycle = krylov.getPC()
        if diagonal:
            diagonal.setVariableBlockSizes(self._group_orders)
        if levels > 1:
            cycle.setType("mg")
            cycle.setMGLevels(levels)
            for index, operator in enumerate([*self._operators[:0:-1], handle]):
                smoother = cycle.getMGSmoother(index)
                grouped = diagonal if operator is handle else None
                smoother.setOperators(operator, grouped)
                if index:
                    cycle.setMGInterpolation(index, self._prolongations[-index])
                    smoother.setTolerances(max_it=SMOOTHING_STEPS)
                    smoother.getPC().setType("vpbjacobi" if grouped else "pbjacobi")
                    if scaling := self._scalings[-1 - index]:
                        smoother.getPC().setType("python")
                        smoother.getPC().setPythonContext(scaling(operator, symmetric))
            last = cycle.getMGCoarseSolve().getPC()
        last.setType("vpbjacobi" if diagonal and levels == 1 else ONE_LEVEL.get(self.settings.preconditioner, "gamg"))
        if self._redundant and symmetric == self._symmetric:
            last.setType("python")
            last.setPythonContext(self._redundant)
        options, prefix = petsc.Options(), last.getOptionsPrefix() or ""
        for name, value in [*((prefix + name, value) for name, value in AGGREGATION_OPTIONS.items()), FRUGAL_PRODUCTS]:
            if name not in options and last.getType() != "python":
                options[name] = value
        last.setFromOptions()
        krylov.setFromOptions()
        krylov.setUp()
        return krylov

    def _iterate(self, krylov: Any, matrix: _Matrix, monitor: Monitor) -> None:
        """Solve for corrections until the true residual agrees with PETSc's own."""
        reasons, monitor.limit = self._petsc.KSP.ConvergedReason, self.settings.max_iterations or 0
        change, restarts = np.zeros(monitor.x.size), krylov.getType() == "gmres"

        def test(_: object, step: int, estimate: float) -> int:
            if not math.isfinite(estimate):
                return int(reasons.DIVERGED_NANORINF)
            # GMRES restarts here, where a residual that rounding holds up is seen as such.
            done = step and (monitor.is_done(estimate, x_is_current=False) or (restarts and step == RESTART))
            return int(reasons.CONVERGED_RTOL) * bool(done)

        krylov.setConvergenceTest(test)
        reason = monitor.verdict(settled=False)
        while not reason and monitor.iterations < monitor.limit:
            krylov.solve(matrix.vector(monitor.residual), matrix.vector(change))
            if krylov.getConvergedReason() in (reasons.DIVERGED_INDEFINITE_MAT, reasons.DIVERGED_INDEFINITE_PC):
                raise SolveError(Stop.INDEFINITE, "the matrix is not positive definite: PETSc's CG found that out")
            if krylov.getConvergedReason() < 0 and krylov.getConvergedReason() != reasons.DIVERGED_MAX_IT:
                raise SolveError(Stop.BREAKDOWN, f"PETSc broke down, with reason {krylov.getConvergedReason()}")
            monitor.x += change
            reason = monitor.verdict(settled=monitor.iterations < monitor.limit)
        if not reason:
            raise monitor.failure("petsc", self.settings.preconditioner)


class PetscOnWhole:
    """PETSc on a matrix that every rank has. Each gives it a range of the rows, and gets the whole solution."""

    def __init__(
        self,
        matrices: Sequence[BlockMatrix],
        prolongations: Sequence[BlockMatrix],
        near_null: Array | None,
        row_groups: Array | None,
        cycle: MakeCycle | None,
        scalings: Sequence[MakeScaling | None],
        settings: Settings,
        symmetric: bool,
        progress: Progress | None,
    ) -> None:
        backend = matrices[0].backend if matrices[0].backend.comm else Communicator(alone=True).backend("cpu")
        splits = [
            RowPartition(matrices[0], backend, row_groups),
            *(RowPartition(each, backend) for each in matrices[1:]),
        ]
        modes = None if near_null is None else near_null.reshape(len(near_null), -1)[splits[-1].own]
        levels = (
            Level(split.rows(matrix), prolongation and split.rows(prolongation), modes, split.groups, cycle, scaling)
            for split, matrix, prolongation, scaling in zip_longest(splits, matrices, prolongations, scalings)
        )
        self._matrix = matrices[0]
        self._split, self._solver = splits[0], PetscSolver(backend.comm, levels, settings, symmetric, progress)

    def solve(self, b: Array, start: Array | None, rounded: bool, forces: Forces | None) -> Solution:
        own, whole = self._split.own, self._split.whole

        def compensated(b: Array, x: Array, out: Array) -> Array:
            out[:] = self._matrix.compensated_residual(whole(b), whole(x), np.empty(self._matrix.shape[0]))[own]
            return out

        solution = self._solver.solve(
            b[own],
            None if start is None else start[own],
            forces=(lambda x: forces(whole(x))) if forces else None,
            compensated=None if rounded else compensated,
        )
        return replace(solution, x=whole(solution.x))

    def correct(self, monitor: Monitor, residual: Array, reduction: float) -> tuple[Array, float]:
        change, error = self._solver.correct(monitor, residual[self._split.own], reduction)
        return self._split.whole(change), error
