"""Reading with meshio, whose exits, printing and errors must not reach the user."""

import io
import struct
import tempfile
import warnings
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import meshio

from dgfem.io.meshes.formats.damage import reporting_damage
from dgfem.io.meshes.listing import Listing, unsupported
from dgfem.io.meshes.objects import from_meshio

_FAILURES = (meshio.ReadError, AssertionError, AttributeError, NameError, SyntaxError, StopIteration, struct.error)


def read_texts(file_format: str, texts: dict[str, str]) -> Any:
    """Return meshio's mesh of the first of these files, given by their names and contents.

    meshio reads copies, because it takes neither a byte-order mark nor comments in most places.
    """
    with tempfile.TemporaryDirectory() as folder:
        for name, text in texts.items():
            Path(folder, name).write_text(text, "ascii", errors="replace")
        return read_source(file_format, Path(folder, next(iter(texts))))


def read_source(file_format: str, source: Path | io.StringIO) -> Any:
    with (
        reporting_damage("the file", *_FAILURES),
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()),
        warnings.catch_warnings(action="ignore"),
    ):
        try:
            return meshio.read(source, file_format)
        except SystemExit:
            raise ValueError from None


def first_order_listing(mesh: Any, what: str) -> Listing:
    """For the formats in which meshio does not put the middle nodes in VTK's order."""
    if higher := next((block.type for block in mesh.cells if block.type[-1].isdecimal()), None):
        raise unsupported(f"{higher} cells, which are not read from {what}")
    with reporting_damage("the file"):
        return from_meshio(mesh)


def groups_lost(groups: str) -> str:
    return f"its {groups} are not read; choose faces with 'where', or save the mesh as MED"
