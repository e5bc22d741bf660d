"""Numbers for CPU kernels that work on several points at once."""

from hybridsolve.backend.lanes import (
    LANE_BYTES,
    SUMS,
    lane_count,
    lane_roots,
    lane_sums,
    load_doubles,
    load_lanes,
    local,
    pointer,
    splat,
    store_lanes,
)

__all__ = [
    "LANE_BYTES",
    "SUMS",
    "lane_count",
    "lane_roots",
    "lane_sums",
    "load_doubles",
    "load_lanes",
    "local",
    "pointer",
    "splat",
    "store_lanes",
]
