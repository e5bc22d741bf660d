"""Numbers in a report's tables."""

from collections.abc import Iterable, Sequence

from dgfem.report.markup import NOT_RECORDED

NEGLIGIBLE = 5e-7
"""Beside the largest of its kind, a smaller number lies below the last of six digits."""


def number(value: float | None, digits: int = 6) -> str:
    return NOT_RECORDED if value is None else f"{value + 0.0:.{digits}g}"


def alike(rows: Iterable[Sequence[float] | float]) -> list[list[str]]:
    """Return numbers of one kind, such as the components of forces, with 0 for what is negligible among them."""
    lists = [as_list(row) for row in rows]
    floor = NEGLIGIBLE * max((abs(value) for row in lists for value in row), default=0.0)
    return [[number(value if abs(value) >= floor else 0.0) for value in row] for row in lists]


def as_list(value: Sequence[float] | float) -> list[float]:
    """A moment or a rotation is one number in 2D."""
    return list(value) if isinstance(value, Sequence) else [value]


def vector(value: Sequence[float] | float) -> str:
    (parts,) = alike([value])
    return f"({', '.join(parts)})" if len(parts) > 1 else parts[0]
