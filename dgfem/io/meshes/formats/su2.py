"""SU2 meshes, read by meshio. It drops the markers' names, so it is given their numbers instead."""

import re
from dataclasses import replace
from pathlib import Path

from dgfem.errors import InputError
from dgfem.io.meshes.formats.damage import UNENDED, reporting_damage
from dgfem.io.meshes.formats.numbered import add_numbered, filled_lines, text_of
from dgfem.io.meshes.formats.through_meshio import read_texts
from dgfem.io.meshes.listing import Listing
from dgfem.io.meshes.objects import meshio_elements


def read(path: Path) -> Listing:
    text = text_of(path)
    _, *parts = re.split(r"(?m)^(\w+) *=", "\n".join(lines := filled_lines(text, "%")))
    if parts[::2].count("NDIME") > 1:
        raise InputError("it holds several zones; save each as a file, and name the files under mesh.parts")
    names, kept, markers = dict[int, str](), [], 0
    with reporting_damage("the file"):
        for keyword, body in zip(parts[::2], parts[1::2], strict=True):
            value, *rows = body.strip().split("\n")
            if keyword == "NMARK":
                markers = int(value)
            elif keyword == "MARKER_TAG":
                names[len(names) + 1] = value
                kept.append(f"MARKER_TAG={len(names)}")
            elif keyword in ("NELEM", "NPOIN", "MARKER_ELEMS") and int(value.split()[0]) != len(rows):
                raise ValueError  # meshio would take the rows that there are
            elif keyword == "NDIME" or (rows and keyword in ("NELEM", "NPOIN", "MARKER_ELEMS")):
                kept.append(f"{keyword}={body.strip()}")
        if not markers == len(names) == parts[::2].count("MARKER_ELEMS"):
            raise ValueError
        mesh = read_texts("su2", {"mesh": "\n".join(kept) + "\n"})
    listing = Listing(mesh.points, warnings=[UNENDED] * (markers > 0 and text.endswith(lines[-1])))
    tagged = list(zip(mesh.cells, mesh.cell_data["su2:tag"], strict=True))
    for block in (block for block, tags in tagged if not tags.any()):
        listing.blocks.append(meshio_elements(block, listing.element_count))
    facets = [(meshio_elements(block, 0), tags) for block, tags in tagged if tags.any()]
    add_numbered(listing, [block for block, _ in facets], [tags for _, tags in facets], names)
    # The numbers are ours, and could be mistaken for a marker that is named by one.
    listing.groups = [replace(group, number=None) for group in listing.groups]
    return listing
