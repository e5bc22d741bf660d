"""I-DEAS universal files, as Salome and Gmsh write them: nodes, elements and groups. meshio has no such format."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from dgfem.errors import InputError
from dgfem.io.meshes.formats.damage import reporting_damage
from dgfem.io.meshes.formats.numbered import ordered_elements, text_of, whole
from dgfem.io.meshes.listing import (
    GMSH_ORDER,
    NODE_COUNTS,
    ElementGroup,
    Elements,
    Listing,
    Lookup,
    joined,
    unsupported,
)
from dgfem.mesh.cell_types import Array
from dgfem.mesh.mesh import Group

_DELIMITER = re.compile(r"\n[ \t]{0,5}-1[ \t]*(?=\n|\Z)")
"""It ends in column 6; a number that is -1 ends in column 10."""
_NODES, _ELEMENTS, _OLD_ELEMENTS = ("781", "2411"), "2412", ("71", "780")
_GROUPS = dict.fromkeys(("2417", "2429", "2430", "2432"), 2) | dict.fromkeys(("2435", "2452", "2467", "2477"), 4)
"""By dataset, how many numbers describe a member."""
_NODE, _ELEMENT = 7, 8
_SURFACES = (40, 50, 60, 70, 80, 90)
"""Plane stress, plane strain, plate, membrane, axisymmetric and shell; the last digit gives the shape."""
_LINEAR = {11: "line", 21: "line", 111: "tetra", 112: "wedge", 115: "hexahedron"}
_LINEAR |= {family + last: shape for family in _SURFACES for last, shape in ((1, "triangle"), (4, "quad"))}
_QUADRATIC = {22: "line", 23: "line", 24: "line", 113: "wedge", 114: "pyramid", 116: "hexahedron", 118: "tetra"}
_QUADRATIC |= {family + last: shape for family in _SURFACES for last, shape in ((2, "triangle"), (5, "quad"))}
_COLUMNS = {
    ("line", 3): [0, 2, 1],
    ("triangle", 6): [0, 2, 4, 1, 3, 5],
    ("quad", 8): [0, 2, 4, 6, 1, 3, 5, 7],
    ("quad", 9): [0, 2, 4, 6, 1, 3, 5, 7, 8],
    ("tetra", 10): [0, 2, 4, 9, 1, 3, 5, 6, 7, 8],
    ("pyramid", 13): [0, 2, 4, 6, 12, 1, 3, 5, 7, 8, 9, 10, 11],
    ("wedge", 15): [0, 2, 4, 9, 11, 13, 1, 3, 5, 10, 12, 14, 6, 7, 8],
    ("hexahedron", 20): [0, 2, 4, 6, 12, 14, 16, 18, 1, 3, 5, 7, 13, 15, 17, 19, 8, 9, 10, 11],
}
"""VTK's order. The file goes round the base, then up the sides, then round the top."""


def read(path: Path) -> Listing:
    parts = _DELIMITER.split("\n" + text_of(path))
    if len(parts) % 2 == 0 or any(between.strip() for between in parts[::2]):
        raise InputError("it is damaged or cut off: a dataset lacks its first or last line, -1; save or copy it again")
    datasets = [[*part.split(None, 1), "", ""][:2] for part in parts[1::2]]
    tables, blocks = [np.empty((0, 7))], []
    for name, body in datasets:
        with reporting_damage(f"its dataset {name}"):
            if name in _NODES and body:
                values = np.fromstring(body.upper().replace("D", "E"), sep=" ")
                tables.append(values.reshape((body.rstrip().count("\n") + 1) // 2, 7))
                whole(tables[-1][:, :4])
            elif name == _ELEMENTS:
                blocks += _elements(_integers(body))
            elif name in _OLD_ELEMENTS:
                raise InputError(f"its elements are in the old dataset {name}; save the mesh again, with dataset 2412")
    nodes = np.concatenate(tables)
    listing = Listing(nodes[:, 4:], whole(nodes[:, 0]), blocks)
    for name, body in datasets:
        if name in _GROUPS:
            with reporting_damage(f"its dataset {name}"):
                _add_groups(listing, body.split("\n") if body else [], _GROUPS[name])
    return listing


def _integers(text: str) -> Array:
    if re.search(r"[^\d\s]", text.replace(" -", " ")):
        raise ValueError
    return np.fromstring(text.strip(), np.int64, sep=" ")


def _elements(values: Array) -> list[Elements]:
    starts, start, listed = defaultdict[tuple[int, int], list[int]](list), 0, values.data
    while start < len(values):
        descriptor, count = listed[start + 1], listed[start + 5]
        if count < 1:
            raise ValueError
        if descriptor not in _LINEAR and descriptor not in _QUADRATIC:
            raise unsupported(f"elements of I-DEAS type {descriptor}, such as element {listed[start]}")
        starts[descriptor, count].append(start)
        start += _header(descriptor) + count
    if start != len(values):
        raise ValueError
    blocks = []
    for (descriptor, count), places in starts.items():
        nodes, labels = values[np.add.outer(places, _header(descriptor) + np.arange(count))], values[places]
        shape = _LINEAR.get(descriptor) or _QUADRATIC[descriptor]
        if descriptor in _LINEAR or count == NODE_COUNTS[shape][0]:
            # Gmsh lists complete second-order cells under the linear type, in its own order.
            blocks.append(ordered_elements(shape, nodes, labels, GMSH_ORDER))
        elif (shape, count) in _COLUMNS:
            blocks.append(Elements(shape, nodes[:, _COLUMNS[shape, count]], labels))
        else:
            raise unsupported(f"elements of I-DEAS type {descriptor} with {count} nodes")
    return blocks


def _header(descriptor: int) -> int:
    """A beam has three more numbers, for its orientation and sections."""
    return 9 if descriptor < _SURFACES[0] else 6


def _add_groups(listing: Listing, lines: list[str], width: int) -> None:
    elements, start = Lookup(joined([block.labels for block in listing.blocks])), 0
    while start < len(lines):
        if not lines[start].strip():
            start += 1
            continue
        number, *_, count = map(int, lines[start].split())
        name, first = lines[start + 1].strip() or str(number), start + 2
        start = first - (-max(count, 0) * width // 8)
        members = _integers(" ".join(lines[first:start])).reshape(max(count, 0), width)
        labels, nodes = (members[members[:, 0] == kind, 1] for kind in (_ELEMENT, _NODE))
        if (missing := labels[(rows := elements.rows(labels)) < 0]).size:
            raise InputError(
                f"group '{name}' has element {missing[0]}, which the file does not hold; save the mesh as MED or "
                "Gmsh, because a .unv file leaves out some elements, such as pyramids"
            )
        if labels.size:
            listing.groups.append(ElementGroup(name, rows, number))
        # Gmsh may also list the nodes of a group's elements.
        if nodes.size and not np.isin(nodes, _nodes_of(listing, labels)).all():
            listing.node_sets.append(Group(name, nodes, None if labels.size else number))


def _nodes_of(listing: Listing, labels: Array) -> Array:
    return joined([block.nodes[np.isin(block.labels, labels)].ravel() for block in listing.blocks])
