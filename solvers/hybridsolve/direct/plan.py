"""What a factorisation will cost, as it is reported before any arithmetic."""

from dataclasses import dataclass

import numpy as np

from hybridsolve.backend.base import byte_text
from hybridsolve.backend.kernel import Array
from hybridsolve.orderings.graph import Graph, inverse
from hybridsolve.orderings.narrow import half_bandwidth
from hybridsolve.settings import Ordering


@dataclass(frozen=True, kw_only=True)
class FactorPlan:
    """`nonzeros` counts the factors' entries, and `fill` those that the matrix's blocks lack.

    The bandwidths are half-bandwidths, before and after ordering. `bytes` is the factorisation's peak.
    """

    ordering: Ordering
    block_size: int
    bandwidth_before: int
    bandwidth: int
    nonzeros: int
    fill: int
    operations: float
    bytes: int

    def __str__(self) -> str:
        return (
            f"{self.ordering}, half-bandwidth {self.bandwidth_before:,} to {self.bandwidth:,}, "
            f"{self.nonzeros:,} entries ({self.fill:,} fill), {self.operations:.2g} operations, {byte_text(self.bytes)}"
        )


def plan_of(
    graph: Graph, block: int, ordering: Ordering, order: Array, sides: int, lower: int, operations: float, peak: int
) -> FactorPlan:
    """`lower` counts the entries of one triangular factor. An LU factorisation has two `sides`."""
    before, after = (
        half_bandwidth(*graph, places) for places in (np.arange(order.size, dtype=np.int32), inverse(order))
    )
    unknowns, given = graph.nodes * block, graph.indices.size * block**2
    nonzeros, given = (lower, (given + unknowns) // 2) if sides == 1 else (2 * lower - unknowns, given)
    return FactorPlan(
        ordering=ordering,
        block_size=block,
        bandwidth_before=(before + 1) * block - 1,
        bandwidth=(after + 1) * block - 1,
        nonzeros=nonzeros,
        fill=max(0, nonzeros - given),
        operations=sides * operations,
        bytes=peak,
    )
