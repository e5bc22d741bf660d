"""Vector registers for CPU kernels on many columns: a *strip* is up to `STRIP` neighbouring entries of a row.

Numba cannot keep such short rows in registers by itself. `intrinsics.py` defines the operations.
"""

from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found,unused-ignore]

from hybridsolve.backend.compiled import Intrinsic

STRIP = 16 if __cpu_features__.get("AVX512F") else 8
"""Two registers on x86, so that the sums of four rows and their operands never spill."""
LINE_BYTES = 64
AHEAD = 512
"""The entries by which a prefetch leads a stream."""

zero, load, store = Intrinsic("zero"), Intrinsic("load"), Intrinsic("store")
add_scaled, entry, prefetch = Intrinsic("add_scaled"), Intrinsic("entry"), Intrinsic("prefetch")
dot_rows = Intrinsic("dot_rows")
