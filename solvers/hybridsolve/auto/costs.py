"""Rough seconds of the methods, which only have to rank them. They are constants, so a choice repeats."""

import math
from dataclasses import dataclass
from functools import cached_property

from hybridsolve.backend.kernel import Array
from hybridsolve.direct.augmented import factored_shape
from hybridsolve.direct.band.layout import BandLayout
from hybridsolve.direct.band.tile_store import store_kind
from hybridsolve.direct.multifrontal.analysis import Analysis, analyze
from hybridsolve.errors import SettingsError
from hybridsolve.matrices.block import BlockMatrix
from hybridsolve.matrices.condensed import base_of
from hybridsolve.matrices.matrix_free import MatrixFree
from hybridsolve.orderings.choice import Coordinates
from hybridsolve.settings import BAND_ORDERINGS, Method, Ordering


@dataclass(frozen=True, kw_only=True)
class Speed:
    operation: float
    """One of a factorisation's."""
    factor_entry: float
    """Making an entry of the factor, beside those operations."""
    factor_latency: float
    solve_entry: float
    """Reading an entry of the factor in a solve."""
    column_entry: float
    """Using it for one column."""
    solve_latency: float
    step_entry: float
    """An entry of the matrix, in one iteration with a multigrid cycle."""
    step_latency: float
    setup_steps: int
    """A hierarchy costs as much as these iterations."""


SPEEDS = {
    "cpu": Speed(
        operation=1.5e-11,
        factor_entry=1.3e-8,
        factor_latency=3e-3,
        solve_entry=1.2e-9,
        column_entry=1.5e-10,
        solve_latency=1e-3,
        step_entry=1.8e-9,
        step_latency=8e-4,
        setup_steps=8,
    ),
    "gpu": Speed(
        operation=1.5e-13,
        factor_entry=3e-10,
        factor_latency=8e-3,
        solve_entry=6e-11,
        column_entry=2e-12,
        solve_latency=2e-3,
        step_entry=2e-11,
        step_latency=7e-4,
        setup_steps=15,
    ),
}
ROW_SECONDS = 6e-7
"""The analysis of a block row, or of a group of them."""
ORDERING_GAIN = 3.0
"""The most by which METIS is expected to beat a dissection by coordinates. On machine parts it gains about two."""
STREAMED_ENTRY = 4e-10
"""An entry of a band crosses the bus twice in a solve."""
COMPUTED_SHARE = 0.4
"""Of `step_entry`, for an entry that is not stored."""
SPARE_BYTES = {"cpu": 160 << 20, "gpu": 0}
"""A large factor must leave this much for what no plan counts: compiling, threads' stacks and BLAS's buffers."""
PLANE_OPERATIONS, PLANE_ENTRIES = 9.0, 2.0
"""A plane mesh of n blocks of order b takes these times n^1.5 b^3 and n log2(n) b^2. A solid takes more."""


@dataclass(frozen=True)
class Use:
    """What a factor is for: so many solves, each of so many columns, beside arrays of so many bytes."""

    solves: int
    columns: int = 1
    reserved_bytes: int = 0
    sides: int = 1


class Costs:
    def __init__(
        self, matrix: BlockMatrix, ordering: Ordering, coordinates: Coordinates, row_groups: Array | None = None
    ) -> None:
        self._matrix, self._speed = matrix, SPEEDS[matrix.backend.name]
        self._ordering, self._where = ordering, (coordinates, row_groups)
        self._nodes = matrix.shape[0] // matrix.block[0] if row_groups is None else len(row_groups) - 1

    @cached_property
    def step(self) -> float:
        share = COMPUTED_SHARE if isinstance(base_of(self._matrix), MatrixFree) else 1.0
        return self._speed.step_latency + share * self._speed.step_entry * self._matrix.product_entries

    def iterating(self, steps: int) -> float:
        return (self._speed.setup_steps + steps) * self.step

    def guess(self, use: Use) -> float:
        """Return a hopeful time of the analysis and the factor, with no look at the pattern."""
        nodes, block = self._nodes, self._matrix.shape[0] / self._nodes
        operations = PLANE_OPERATIONS * nodes**1.5 * block**3
        return ROW_SECONDS * nodes + self._seconds(operations, PLANE_ENTRIES * nodes * math.log2(nodes) * block**2, use)

    def sparse(self, use: Use, to_beat: float = math.inf) -> float:
        """Analyse, and return the time of a block-sparse factor; infinity if it does not fit.

        No better ordering is sought if that could not bring the time below `to_beat`.
        """

        def is_hopeless(first: Analysis, seconds: float) -> bool:
            return seconds + self._seconds(first.operations, first.entries, use) / ORDERING_GAIN > to_beat

        # The analysis would only take the iteration's memory.
        if not self._fits(4 * base_of(self._matrix).entries, use):
            return math.inf
        try:
            shape = factored_shape(self._matrix, "cholesky")
            analysis = analyze(*shape, self._ordering, *self._where, is_hopeless=is_hopeless)
            peak_bytes = analysis.peak_bytes(use.sides)
        except MemoryError:
            if self._matrix.backend.comm:  # the ranks must all choose alike
                raise
            return math.inf
        return self._seconds(analysis.operations, analysis.entries, use) if self._fits(peak_bytes, use) else math.inf

    def definite(self, use: Use, to_beat: float = math.inf) -> tuple[Method, float]:
        """Return the Cholesky method and its time. A band is slower, but can stream through a GPU that is too small."""
        seconds, backend = self.sparse(use, to_beat), self._matrix.backend
        if seconds < math.inf or backend.name == "cpu" or backend.comm or self._ordering not in BAND_ORDERINGS:
            return "cholesky", seconds
        layout = BandLayout.of(*factored_shape(self._matrix, "band_cholesky"), self._ordering, *self._where)
        try:
            store_kind(backend, layout, use.reserved_bytes)
        except SettingsError:
            return "cholesky", math.inf
        traffic = STREAMED_ENTRY * layout.entries * (1 + use.solves)
        return "band_cholesky", self._seconds(layout.operations, layout.entries, use) + traffic

    def _fits(self, factor_bytes: int, use: Use) -> bool:
        backend = self._matrix.backend
        own = factor_bytes // backend.ranks
        return own + min(own, SPARE_BYTES[backend.name]) + use.reserved_bytes <= backend.available_bytes()

    def _seconds(self, operations: float, entries: float, use: Use) -> float:
        speed = self._speed
        making = speed.factor_latency + speed.operation * operations + speed.factor_entry * entries
        solving = speed.solve_latency + entries * (speed.solve_entry + speed.column_entry * use.columns)
        return use.sides * making + use.solves * solving
