"""FLAC3D grids, text or binary, read by meshio. Groups of zones and of faces keep their names."""

import re
from collections import Counter
from pathlib import Path

from dgfem.errors import InputError
from dgfem.io.meshes.formats.damage import UNENDED
from dgfem.io.meshes.formats.numbered import filled_lines, text_of
from dgfem.io.meshes.formats.through_meshio import first_order_listing, read_source, read_texts
from dgfem.io.meshes.listing import ElementGroup, Listing, joined, unsupported


def read(path: Path) -> Listing:
    if is_binary := "\0" in (text := text_of(path))[:8]:
        mesh = read_source("flac3d", path)
    else:
        if re.search(r"(?m)^\s*Z\s+B7\b", text):
            raise unsupported("zones of seven corners")
        # meshio needs a slot for each group, and a comment after its members.
        lines = re.sub(r"""(?m)^([ZF]GROUP\s+["'].*?["'])$""", r"\1 SLOT 1", "\n".join(filled_lines(text, "*")))
        mesh = read_texts("flac3d", {"mesh": re.sub(r"(?m)^(?=[A-Z])", "*\n", lines) + "\n"})
    # Its sets count through all blocks, unlike those of its other readers.
    sets, mesh.cell_sets, mesh.cell_data = mesh.cell_sets, {}, {}
    listing = first_order_listing(mesh, "FLAC3D grids")
    names = {key: key.partition(":")[2].rpartition(":")[0] for key in sets}
    uses, faces = Counter(names.values()), sum(len(block) for block in mesh.cells if block.dim == 2)
    for key, pieces in sets.items():
        if ((members := joined(pieces)) < faces * key.startswith("zone")).any():
            raise InputError(f"group '{names[key]}' lists a zone or face that is not there; save the grid again")
        listing.groups.append(ElementGroup(names[key] if uses[names[key]] == 1 else key, members))
    listing.warnings += [UNENDED] * (not is_binary and not text.endswith("\n"))
    return listing
