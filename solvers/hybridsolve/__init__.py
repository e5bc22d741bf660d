"""Sparse linear solvers for the CPU and the GPU. Only the names in `__all__` are public."""

from typing import TYPE_CHECKING, Any

from hybridsolve.errors import SettingsError, SolveError, Stop
from hybridsolve.settings import Settings

if TYPE_CHECKING:
    from hybridsolve.api import solve

__all__ = ["Settings", "SettingsError", "SolveError", "Stop", "solve"]


def __getattr__(name: str) -> Any:
    # The solvers import Numba and SciPy, which a program that only reads `Settings` should not wait for.
    if name != "solve":
        raise AttributeError(f"module 'hybridsolve' has no attribute {name!r}")
    from hybridsolve.api import solve

    return solve
