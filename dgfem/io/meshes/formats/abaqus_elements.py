"""What an Abaqus element's name says of its shape, its nodes and its faces."""

import re
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from dgfem.io.meshes.formats.abaqus_cards import Card, words
from dgfem.io.meshes.formats.abaqus_tables import element_table
from dgfem.io.meshes.formats.deck import Line
from dgfem.io.meshes.listing import DIMENSIONS, NODE_COUNTS, Elements, in_vtk_order, unsupported

FACES = {
    "triangle": [[0, 1], [1, 2], [2, 0]],
    "quad": [[0, 1], [1, 2], [2, 3], [3, 0]],
    "tetra": [[0, 1, 2, 2], [0, 3, 1, 1], [1, 3, 2, 2], [2, 3, 0, 0]],
    "hexahedron": [[0, 1, 2, 3], [4, 7, 6, 5], [0, 4, 5, 1], [1, 5, 6, 2], [2, 6, 7, 3], [3, 7, 4, 0]],
    "wedge": [[0, 1, 2, 2], [3, 5, 4, 4], [0, 3, 4, 1], [1, 4, 5, 2], [2, 5, 3, 0]],
    "pyramid": [[0, 1, 2, 3], [0, 4, 1, 1], [1, 4, 2, 2], [2, 4, 3, 3], [3, 4, 0, 0]],
}
"""The corners of S1, S2, and so on. A triangle repeats its last."""
CONNECTORS = re.compile(r"MASS|ROTARYI|HEATCAP|SPRING.|DASHPOT.|CONN[23]D2|DCOUP[23]D|GAP[A-Z]+|JOINT.*")
"""Elements with no extent."""

_ORDER = {"hexahedron": "01 12 23 30 45 56 67 74 04 15 26 37 01234567 0123 4567 0154 1265 2376 3047"}
_FAMILIES = [
    (r"(?:C|DC|DCC|AC|EC|FC|EMC|Q)3D(\d+)", ("tetra", "hexahedron", "wedge", "pyramid")),
    (r"(?:CPS|CPEG?|CG?AX|(?:DCC?|AC|EMC)(?:2D|AX)|WARP2D)(\d+)", ("triangle", "quad")),
    # Meshers write these for faces and edges that only mark a boundary.
    (r"(?:R3D|SFM3D|M3D(?=9))(\d+)", ("triangle", "quad")),
    (r"(?:T[23]D|R2D|RAX)(\d+)", ("line",)),
]
_MEMBERS = [
    (r"S(3|6)|STRI(3|6)5?|DS(3|6)|M3D(3|6)", "triangle"),
    (r"D?S(4|8|9)|M3D(4|8)", "quad"),
    (r"(?:B|PIPE)[23]([12])|B[23]3", "line"),
]
"""Shells and beams that may lie on the faces and edges of cells. A beam's number is its order."""
_REFUSED = [
    (r"(S|SC|CSS|STRI|SAXA?|DS|DSAX)\d+", "shells"),
    (r"(M3D|MG?AX)\d+", "membrane shells"),
    (r"(B|PIPE|ELBOW|FRAME)\d+", "beams"),
    (r"COH.*", "cohesive elements"),
]
_VARIANT = r"(?:[A-Z]\w*)?"


class ElementType(NamedTuple):
    shape: str
    nodes: int
    is_structural: bool = False


READ_CONNECTORS = dict.fromkeys(("SPRINGA", "SPRING2"), ElementType("line", 2))
READ_CONNECTORS |= dict.fromkeys(("SPRING1", "MASS", "DCOUP3D"), ElementType("point", 1))


@lru_cache(maxsize=1000)
def element_type(name: str) -> ElementType | None:
    for pattern, shapes in _FAMILIES:
        if match := re.fullmatch(pattern + _VARIANT, name.upper()):
            for shape in shapes:
                if int(match[1]) in NODE_COUNTS[shape]:
                    return ElementType(shape, int(match[1]))
    for pattern, shape in _MEMBERS:
        if match := re.fullmatch(f"(?:{pattern}){_VARIANT}", name.upper()):
            return ElementType(shape, int(match[match.lastindex] if match.lastindex else 1) + (shape == "line"), True)
    return None


def refused_family(name: str) -> str:
    return next((what for pattern, what in _REFUSED if re.fullmatch(pattern + _VARIANT, name)), "elements")


def check_types(cards: list[Card]) -> None:
    """Refuse the *ELEMENT cards of unknown types, and shells and beams that have no higher cells to lie on."""
    kinds = [element_type(card.required("TYPE")) for card in cards]
    top = max((DIMENSIONS[kind.shape] for kind in kinds if kind and not kind.is_structural), default=0)
    for card, kind in zip(cards, kinds, strict=True):
        if not kind or (kind.is_structural and DIMENSIONS[kind.shape] >= top):
            name = card.required("TYPE").upper()
            raise card.line.error(
                unsupported(f"{refused_family(name)} of type {name}").args[0] + ", such as CPS4 or C3D10"
            )


def read_elements(card: Card, kind: ElementType) -> tuple[Elements, list[tuple[Line, int]]]:
    """Also return the lines with surplus numbers, and the first of each."""
    # A C3D15V may have nodes on its quadrilaterals, and Gmsh calls such a wedge a C3D6.
    is_complete_wedge = kind.shape == "wedge" and [len(words(line)) for line in islice(card.lines(), 2)] == [16, 3]
    table, surplus = element_table(card, 18 if is_complete_wedge else kind.nodes)
    nodes = table[:, 1:]
    if kind.shape == "line":
        nodes = nodes[:, [0, -1]]
    elif kind.nodes == 27:
        nodes = in_vtk_order(kind.shape, nodes, _ORDER)
    return Elements(kind.shape, nodes, table[:, 0]), surplus
