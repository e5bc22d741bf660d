"""Numbers for CPU kernels that do the same to several points at once: a register of `LANE_BYTES`, in either precision.

A value of this kind takes + - * / with its like and with plain numbers. `lane_intrinsics.py` defines the operations.
"""

from hybridsolve.backend.compiled import Intrinsic

LANE_BYTES = 32
SUMS = 8
"""How many `lane_sums` gives."""

local, pointer = Intrinsic("local"), Intrinsic("pointer")
load_lanes, store_lanes, splat = Intrinsic("load_lanes"), Intrinsic("store_lanes"), Intrinsic("splat")
load_doubles, lane_sums = Intrinsic("load_doubles"), Intrinsic("lane_sums")
lane_count = Intrinsic("lane_count")
lane_sum, lane_roots = Intrinsic("lane_sum"), Intrinsic("lane_roots")
