"""Why a solve stops, and the exceptions that the package raises."""

from collections.abc import Sequence
from enum import StrEnum


class Stop(StrEnum):
    """The reason that a solve ended. Only the first two come with an answer."""

    CONVERGED = "converged"
    ROUNDING_LIMIT = "rounding_limit"
    MAX_ITERATIONS = "max_iterations"
    INDEFINITE = "indefinite"
    SINGULAR = "singular"
    BREAKDOWN = "breakdown"
    MISSED_EIGENVALUE = "missed_eigenvalue"


class SolveError(RuntimeError):
    """A solve failed; `reason` says how. `row`, counted from 0, is where a factorisation found the fault."""

    history: Sequence[float] = ()
    """The relative residuals of an iteration that did not converge."""

    def __init__(self, reason: Stop, message: str, row: int | None = None) -> None:
        super().__init__(reason, message, row)
        self.reason, self.row = reason, row

    def __str__(self) -> str:
        return str(self.args[1])


class SettingsError(ValueError):
    """The settings cannot work on this matrix or this machine."""
