"""Tecplot text files of one finite-element zone, read by meshio."""

import io
import re
from pathlib import Path

from dgfem.errors import InputError
from dgfem.io.meshes.formats.damage import UNENDED
from dgfem.io.meshes.formats.numbered import text_of
from dgfem.io.meshes.formats.through_meshio import first_order_listing, read_source
from dgfem.io.meshes.listing import Listing


class _Ending(io.StringIO):
    """meshio would wait for ever for the rest of a file that is cut off."""

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        if not (line := super().readline(size)):
            raise ValueError
        return line


def read(path: Path) -> Listing:
    if len(re.findall(r"(?mi)^\s*ZONE\b", text := text_of(path))) > 1:  # meshio would read the first alone
        raise InputError("it holds several zones; save each as a file, and name the files under mesh.parts")
    listing = first_order_listing(read_source("tecplot", _Ending(text)), "Tecplot files")
    listing.warnings += [UNENDED] * (not text.endswith("\n"))
    return listing
