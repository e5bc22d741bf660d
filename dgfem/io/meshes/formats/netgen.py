"""Netgen's `.vol` files, with the names of their materials, boundaries, edges and points.

meshio is not used: it fails on sections that Netgen now always writes, and of faces that share a name it keeps one.
"""

import re
from pathlib import Path

import numpy as np

from dgfem.errors import InputError
from dgfem.io.meshes.formats.damage import reporting_damage
from dgfem.io.meshes.formats.numbered import (
    add_numbered,
    filled_lines,
    ordered_elements,
    tables_by_width,
    text_of,
    whole,
)
from dgfem.io.meshes.listing import ABSENT, DIMENSIONS, NODE_COUNTS, Elements, Listing, joined, split_by, unsupported
from dgfem.mesh.cell_types import Array

_ORDER = {
    "triangle": "12 02 01",
    "quad": "01 23 03 12",
    "tetra": "01 02 03 12 13 23",
    "pyramid": "01 23 03 12 04 14 24 34",
    "wedge": "01 02 12 03 14 25 34 35 45",
    "hexahedron": "01 23 03 12 45 67 47 56 04 15 26 37",
}
_SHAPES = {(DIMENSIONS[shape], count): shape for shape in _ORDER for count in NODE_COUNTS[shape][:2]}
_KINDS = ("pointelements", "edgesegments", "surfaceelements", "volumeelements")
_NAMES = ("materials", "bcnames", "cd2names", "cd3names")
"""The sections that name the cells' groups, and those of each lower dimension."""
_SECTION = re.compile(r"^[ \t]*([a-z]\w*)[ \t]*$", re.MULTILINE)

Numbered = tuple[Elements, Array]


def read(path: Path) -> Listing:
    text, end, _ = text_of(path).partition("\nendmesh")  # the geometry follows
    _, *parts = _SECTION.split(text)
    if parts[:1] != ["mesh3d"] or not end:
        raise InputError("this is not a whole Netgen mesh, from mesh3d to endmesh; save or copy the mesh again")
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    with reporting_damage("its list of points"):
        dimension = {"2": 2, "3": 3}[filled_lines(sections.get("dimension", "3"))[0]]
        points = np.array([line.split() for line in _records(sections["points"])], float)[:, :dimension]
    listing = Listing(points, np.arange(1, len(points) + 1))
    corners = joined([])
    for own in range(dimension, -1, -1):
        name = next((name for name in sections if name.startswith(_KINDS[own])), None)
        with reporting_damage(f"its {_NAMES[dimension - own]} section"):
            rows = [[*line.split(None, 1), ""] for line in _records(sections.get(_NAMES[dimension - own], "0"))]
            names = {int(row[0]): row[1] for row in rows if row[1] not in ("", "default")}
        with reporting_damage(f"its {name} section"):
            found = _elements(name, own, _records(sections[name]), corners) if name else []
        if own < dimension - 1:  # Netgen lists every edge and vertex of the geometry
            found = [_only(block, np.isin(block[1], list(names))) for block in found]
        elif own == 3:
            corners = joined([block.nodes[:, : NODE_COUNTS[block.shape][0]].ravel() for block, _ in found])
        add_numbered(listing, [block for block, _ in found], [numbers for _, numbers in found], names)
    if "curvedelements" in sections:
        listing.warnings.append(
            "the curves that NGSolve's Curve adds to a mesh are not read; call SecondOrder before saving, or set "
            "mesh.curve"
        )
    return listing


def _records(body: str) -> list[str]:
    count, *lines = filled_lines(body)
    if int(count) != len(lines):
        raise ValueError
    return lines


def _only(block: Numbered, kept: Array) -> Numbered:
    elements, numbers = block
    return Elements(elements.shape, elements.nodes[kept], elements.labels[kept]), numbers[kept]


def _elements(section: str, dimension: int, lines: list[str], corners: Array) -> list[Numbered]:
    found = []
    for places, table in tables_by_width(lines):
        if dimension == 0:
            found.append((Elements("point", whole(table[:, [0]]), places + 1), whole(table[:, 1])))
        elif section == "edgesegmentsgi3":
            found.append((Elements("line", whole(table[:, [0, 1]]), places + 1), whole(table[:, 6]) + 1))
        elif dimension == 1:
            found.append((Elements("line", whole(table[:, [2, 3]]), places + 1), whole(table[:, 0])))
        else:
            number, size = (0, 1) if dimension == 3 else (1, 4)
            for count, rows in split_by(whole(table[:, size])).items():
                if not 0 < count < table.shape[1] - size:
                    raise ValueError
                nodes, labels = whole(table[rows, size + 1 : size + 1 + count]), places[rows] + 1
                numbers = whole(table[rows, number])
                block = _shaped(dimension, nodes, labels), numbers
                if count == 6 and dimension == 2:  # or the side of a prism, with middle nodes on two edges only
                    is_quad = np.isin(nodes[:, 3], corners)
                    found.append(_only((Elements("quad", nodes[:, :4], labels), numbers), is_quad))
                    block = _only(block, ~is_quad)
                found.append(block)
    return found


def _shaped(dimension: int, nodes: Array, labels: Array) -> Elements:
    if (dimension, count := nodes.shape[1]) == (3, 12):  # a prism with middle nodes on its triangles only
        nodes = np.pad(nodes[:, [0, 1, 2, 3, 4, 5, 7, 8, 6, 10, 11, 9]], ((0, 0), (0, 3)), constant_values=ABSENT)
        return Elements("wedge", nodes, labels)
    if (dimension, count) not in _SHAPES:
        raise unsupported(f"elements of {count} nodes")
    return ordered_elements(_SHAPES[dimension, count], nodes, labels, _ORDER)
