"""One message for the many ways in which a parser or a library fails on a damaged file."""

from collections.abc import Iterator
from contextlib import contextmanager

from dgfem.errors import InputError


@contextmanager
def reporting_damage(part: str, *others: type[Exception]) -> Iterator[None]:
    """`part` is what is being read, as in "its POINTS section"; `others` are a library's own errors."""
    failures: tuple[type[Exception], ...] = (ValueError, LookupError, OverflowError, TypeError, *others)
    try:
        yield
    except InputError:
        raise
    except failures:
        raise InputError(f"{part} is damaged or cut off; save or copy the mesh again") from None
