"""The two ways in which a run fails. Each message names the place, the cause and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import TypeAlias

Key: TypeAlias = tuple[str | int, ...]
"""A path into the case, such as `("materials", 0, "nu")`."""

MOST_LISTED = 12


class InputError(ValueError):
    """The case or its mesh cannot stand. The command exits with status 2."""

    def __init__(self, message: str, key: Key = ()) -> None:
        super().__init__(message)
        self.key = key
        self.place = ""

    def __str__(self) -> str:
        return ": ".join(part for part in (self.place, ".".join(map(str, self.key)), self.args[0]) if part)


class SolveFailure(RuntimeError):
    """The linear solve gave no answer. The command exits with status 3."""


class UnstablePenalty(SolveFailure):
    """The penalty is below the critical one."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return the remedy for a word that is none of `choices`."""
    choices = list(choices)
    by_lower = {choice.lower(): choice for choice in choices}
    if near := get_close_matches(word.lower(), by_lower, n=1):
        return f"did you mean '{by_lower[near[0]]}'?"
    more = ", ..." if len(choices) > MOST_LISTED else ""
    return f"choose from {', '.join(choices[:MOST_LISTED])}{more}" if choices else "there is none to choose from"


def point_text(point: Iterable[float]) -> str:
    return "(" + ", ".join(f"{value + 0.0:.6g}" for value in point) + ")"
