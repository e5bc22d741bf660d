"""The nodes and elements of PERMAS models, read by meshio."""

import re
from pathlib import Path

from dgfem.errors import InputError
from dgfem.io.meshes.formats.numbered import filled_lines, text_of
from dgfem.io.meshes.formats.through_meshio import first_order_listing, groups_lost, read_texts
from dgfem.io.meshes.listing import Listing


def read(path: Path) -> Listing:
    text = "\n".join(" ".join(line.split()) for line in filled_lines(text_of(path).upper(), "!")).replace("\n& ", " ")
    *sections, last = re.split(r"(?m)^(?=\$)", re.sub(" ?= ?", "=", text))
    if not last.startswith(("$END", "$FIN", "$EXIT")):
        raise InputError("it ends without $END or $FIN, so it is cut off; save or copy the model again")
    lists = [section for section in sections if section.startswith("$COOR")]
    if len(lists) != 1 or not lists[0].startswith(("$COOR\n", "$COOR CART\n")):
        raise InputError("its nodes are not in one Cartesian $COOR list; export the mesh as Nastran bulk data")
    kept = lists + [section for section in sections if section.startswith("$ELEMENT")]
    listing = first_order_listing(read_texts("permas", {"mesh": "".join(kept) + "$END\n"}), "PERMAS models")
    listing.warnings += [groups_lost("sets")] * bool(re.search(r"\$[EN]SET|\bESET\b", text))
    return listing
