"""Writing a stored result's fields in one of meshio's formats."""

from pathlib import Path


def export_fields(folder: Path, file: Path, load_case: str | None) -> tuple[list[Path], list[str]]:
    """Return the files written, and the warnings."""
    raise NotImplementedError
