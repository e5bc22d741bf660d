"""Reading with meshio, whose exits, printing and errors must not reach the user."""

import io
import tempfile
import warnings
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import meshio

from dgfem.io.meshes.formats.damage import reporting_damage

_FAILURES = (meshio.ReadError, AssertionError, AttributeError, NameError, SyntaxError, StopIteration)


def read_texts(file_format: str, texts: dict[str, str]) -> Any:
    """Return meshio's mesh of the first of these files, given by their names and contents.

    meshio reads copies, because it takes neither a byte-order mark nor comments in most places.
    """
    with tempfile.TemporaryDirectory() as folder, reporting_damage("the file", *_FAILURES):
        for name, text in texts.items():
            Path(folder, name).write_text(text, "ascii", errors="replace")
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()), warnings.catch_warnings(action="ignore"):
            try:
                return meshio.read(Path(folder, next(iter(texts))), file_format)
            except SystemExit:
                raise ValueError from None
