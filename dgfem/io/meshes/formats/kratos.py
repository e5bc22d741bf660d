"""The nodes and elements of Kratos models, read by meshio."""

import re
from pathlib import Path

from dgfem.errors import InputError
from dgfem.io.meshes.formats.numbered import filled_lines, text_of
from dgfem.io.meshes.formats.through_meshio import first_order_listing, groups_lost, read_texts
from dgfem.io.meshes.listing import Listing, unsupported

_GEOMETRIES = {"2D3": "Triangle", "2D4": "Quadrilateral", "3D4": "Tetrahedra", "3D6": "Prism", "3D8": "Hexahedra"}


def read(path: Path) -> Listing:
    text = "\n".join(filled_lines(text_of(path), "//")) + "\n"
    blocks = re.findall(r"(?ms)^(Begin (Nodes|Elements)\b[^\n]*\n(.*?)^End \2\n)", text)
    if not blocks or len(blocks) != len(re.findall(r"(?m)^Begin (Nodes|Elements)\b", text)):
        raise InputError("it has no whole list of nodes and elements; save or copy the model again")
    lists = [[line.split()[0] for line in body.splitlines()] for _, kind, body in blocks if kind == "Nodes"]
    if lists != [[str(number + 1) for number in range(sum(map(len, lists)))]]:  # meshio ignores the numbers
        raise InputError("its nodes are not numbered 1, 2, 3 in one list; renumber them, or save the mesh as MED")
    kept = re.sub(r"(?m)^Begin Elements(.*)", _with_geometry, "".join(block for block, *_ in blocks))
    listing = first_order_listing(read_texts("mdpa", {"mesh": kept}), "Kratos models")
    listing.warnings += [groups_lost("conditions and sub-model parts")] * bool(re.search("Begin (Cond|SubModel)", text))
    return listing


def _with_geometry(heading: re.Match[str]) -> str:
    """meshio knows the names of geometries, and not those of elements, which end alike."""
    size = re.search(r"\dD\d+", name := heading[1].strip())
    if not size or size[0] not in _GEOMETRIES or re.search("Shell|Membrane|Surface|Quadrilateral3D", name):
        raise unsupported(f"elements of type '{name}', which are not read from Kratos models")
    return f"Begin Elements {_GEOMETRIES[size[0]]}{size[0]}"
