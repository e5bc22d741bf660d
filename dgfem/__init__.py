"""Interior-penalty DG elasticity and eigenproblems on the CPU and the GPU. Only the names in `__all__` are public."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dgfem.errors import InputError, SolveFailure

if TYPE_CHECKING:
    from dgfem.api.loading import load
    from dgfem.api.matrices import assemble
    from dgfem.api.running import run
    from dgfem.api.studies import run_study

__all__ = ["InputError", "SolveFailure", "assemble", "load", "run", "run_study"]

_MODULES = {"assemble": "matrices", "load": "loading", "run": "running", "run_study": "studies"}


def __getattr__(name: str) -> Any:
    # The pipeline imports NumPy and SciPy, which `dgfem --help` should not wait for.
    if name not in _MODULES:
        raise AttributeError(f"module 'dgfem' has no attribute {name!r}")
    return getattr(import_module(f"dgfem.api.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
