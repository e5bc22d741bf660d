"""AVS UCD text files, read by meshio. Groups are the elements' material numbers."""

import re
from pathlib import Path

from dgfem.io.meshes.formats.damage import UNENDED, reporting_damage
from dgfem.io.meshes.formats.numbered import filled_lines, text_of
from dgfem.io.meshes.formats.through_meshio import read_texts
from dgfem.io.meshes.listing import Listing, joined, numbered_groups, unsupported
from dgfem.io.meshes.objects import meshio_elements


def read(path: Path) -> Listing:
    text = text_of(path).lower()
    if second_order := re.search(r"\b(line|tri|quad|tet|pyr|prism|hex)2\b", text):
        raise unsupported(f"elements of type {second_order[0]}, which are not read from AVS UCD files")
    with reporting_damage("the file"):
        header, *lines = filled_lines(text)
        nodes, cells, _, _, _ = map(int, header.split())
        # The fields after the cells are left out.
        mesh = read_texts("avsucd", {"mesh": "\n".join([f"{nodes} {cells} 0 0 0", *lines[: nodes + cells]])})
        listing = Listing(mesh.points.reshape(nodes, 3))
        listing.groups = numbered_groups(joined(mesh.cell_data["avsucd:material"]))
        count = 1
        for block in mesh.cells:
            listing.blocks.append(meshio_elements(block, count))
            count += len(block)
    if text.rpartition("\n")[2].strip() == lines[nodes + cells - 1]:
        listing.warnings.append(UNENDED)
    return listing
