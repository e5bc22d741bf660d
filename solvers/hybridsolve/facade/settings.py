"""The choices that `Settings` and `EigenSettings` offer."""

from hybridsolve.settings import (
    DIRECT_METHODS,
    KRYLOV_METHODS,
    SMALLEST_TOL,
    Device,
    EigenMethod,
    Format,
    Method,
    Ordering,
    Precision,
    Preconditioner,
)

__all__ = [
    "DIRECT_METHODS",
    "KRYLOV_METHODS",
    "SMALLEST_TOL",
    "Device",
    "EigenMethod",
    "Format",
    "Method",
    "Ordering",
    "Precision",
    "Preconditioner",
]
