"""What an Abaqus element's name says of its shape, its nodes and its faces."""

import re

from dgfem.mesh.formats.abaqus_cards import Card, element_table
from dgfem.mesh.listing import NODE_COUNTS, PYRAMIDS, WEDGES, Elements, in_vtk_order, unsupported

FACES = {
    "triangle": [[0, 1], [1, 2], [2, 0]],
    "quad": [[0, 1], [1, 2], [2, 3], [3, 0]],
    "tetra": [[0, 1, 2], [0, 3, 1], [1, 3, 2], [2, 3, 0]],
    "hexahedron": [[0, 1, 2, 3], [4, 7, 6, 5], [0, 4, 5, 1], [1, 5, 6, 2], [2, 6, 7, 3], [3, 7, 4, 0]],
}
"""The corners of S1, S2, ..."""
CONNECTORS = re.compile(r"MASS|ROTARYI|HEATCAP|SPRING.|DASHPOT.|CONN[23]D2|DCOUP[23]D|GAP[A-Z]+|JOINT.*")
"""Elements with no extent."""

_HEXAHEDRON = "01 12 23 30 45 56 67 74 04 15 26 37"
_FAMILIES = [
    (r"(?:C|DC|DCC|AC|EC|FC|EMC|Q)3D(\d+)", ("tetra", "hexahedron")),
    (r"(?:CPS|CPEG?|CG?AX|(?:DCC?|AC|EMC)(?:2D|AX)|WARP2D)(\d+)", ("triangle", "quad")),
    # Meshers write these for faces and edges that only mark a boundary.
    (r"(?:R3D|SFM3D|M3D(?=9))(\d+)", ("triangle", "quad")),
    (r"(?:T[23]D|R2D|RAX)(\d+)", ("line",)),
]
_REFUSED = [
    (r"[A-Z]+3D(6|15|18)", WEDGES),
    (r"[A-Z]+3D(5|13)", PYRAMIDS),
    (r"(S|SC|CSS|STRI|SAXA?|DS|DSAX)\d+", "shells"),
    (r"(M3D|MG?AX)\d+", "membrane shells"),
    (r"(B|PIPE|ELBOW|FRAME)\d+", "beams"),
    (r"COH.*", "cohesive elements"),
]
_VARIANT = r"(?:[A-Z]\w*)?"


def read_elements(card: Card) -> Elements:
    name = card.required("TYPE").upper()
    for pattern, shapes in _FAMILIES:
        if match := re.fullmatch(pattern + _VARIANT, name):
            for shape in shapes:
                if int(match[1]) in NODE_COUNTS[shape]:
                    return _elements(card, shape, int(match[1]))
    what = next((what for pattern, what in reversed(_REFUSED) if re.fullmatch(pattern + _VARIANT, name)), "elements")
    raise card.line.error(unsupported(f"{what} of type {name}").args[0] + ", such as CPS4 or C3D10")


def _elements(card: Card, shape: str, count: int) -> Elements:
    table = element_table(card, count)
    nodes = table[:, 1:]
    if shape == "line":
        nodes = nodes[:, [0, -1]]
    elif count == 27:
        nodes = in_vtk_order(shape, nodes, f"{_HEXAHEDRON} 01234567 0123 4567 0154 1265 2376 3047")
    return Elements(shape, nodes, table[:, 0])
