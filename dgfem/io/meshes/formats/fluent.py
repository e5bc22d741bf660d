"""Ansys Fluent meshes and cases, ASCII or binary. They list faces, each with the cells on its two sides.

meshio is not used: it does not build the cells from their faces, and drops the zones.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dgfem.errors import InputError
from dgfem.io.meshes.formats.damage import reporting_damage
from dgfem.io.meshes.formats.fluent_cells import cells_of_faces
from dgfem.io.meshes.formats.numbered import add_numbered
from dgfem.io.meshes.listing import NODE_COUNTS, Elements, Listing, joined, split_by, unsupported
from dgfem.mesh.cell_types import Array

_NODES, _CELLS, _FACES, _NAMES, _TREES = 10, 12, 13, (39, 45), (58, 59)
_INTERIOR, _MIXED = 2, (0, 5)
_CELL_SHAPES = {1: "triangle", 2: "tetra", 3: "quad", 4: "hexahedron", 5: "pyramid", 6: "wedge"}
_FACE_SHAPES = {2: "line", 3: "triangle", 4: "quad"}
_START = re.compile(rb"\s*\(\s*(\d{1,4})\b\s*(?:\(([^()]*)\)\s*(\()?)?")
_BRACKET = re.compile(rb'"(?:[^"\\]|\\.)*+"|[()]', re.DOTALL)
_BINARY_END = re.compile(rb"\)\s*End of Binary Section\s*\d*\s*\)")


class _Zone(NamedTuple):
    number: int
    first: int
    size: int
    details: list[int]
    """Its type, and then the dimension of its nodes or the shape of its elements."""
    body: bytes
    precision: int
    """The bytes of a binary coordinate; 0 for text."""

    def integers(self, size: int = 4) -> Array:
        if self.precision:
            return np.frombuffer(self.body, f"<i{size}").astype(np.int64)
        return np.array([int(word, 16) for word in self.body.split()], np.int64)


def read(path: Path) -> Listing:
    zones, names, totals = defaultdict[int, list[_Zone]](list), {}, {}
    with reporting_damage("the file"):
        for index, header, body in _sections(path.read_bytes().removeprefix(b"\xef\xbb\xbf").rstrip()):
            if (kind := index % 1000) in _TREES:
                raise InputError("it has hanging nodes, from Fluent's adaption; save the mesh as it was before that")
            if index in _NAMES and header:
                names[int(header[0])] = b"".join(header[2:3]).decode(errors="replace")
            elif kind in (_NODES, _CELLS, _FACES):
                number, first, last, *details = (int(word, 16) for word in header)
                if not number:
                    totals[kind] = last - first + 1
                elif last >= first:
                    precision = {0: 0, 2: 4, 3: 8}[index // 1000]
                    zones[kind].append(_Zone(number, first, last - first + 1, details, body, precision))
        if any(sum(zone.size for zone in zones[kind]) < total for kind, total in totals.items()):
            raise ValueError
    with reporting_damage("its list of nodes"):
        points = np.concatenate([_points(zone) for zone in zones[_NODES]])
        listing = Listing(points, joined([zone.first + np.arange(zone.size) for zone in zones[_NODES]]))
    with reporting_damage("its list of cells and faces"):
        if zones[_FACES]:
            _add_cells_and_faces(listing, sorted(zones[_CELLS], key=lambda zone: zone.first), zones[_FACES], names)
        else:
            listing.blocks = [_listed_cells(zone) for zone in zones[_CELLS]]
    return listing


def _sections(content: bytes) -> Iterator[tuple[int, list[bytes], bytes]]:
    """Yield each section's index, the words of its header, and its body."""
    position = 0
    while position < len(content):
        if not (start := _START.match(content, position)):
            raise ValueError
        if int(start[1]) >= 2000 and start[3]:
            if not (end := _BINARY_END.search(content, start.end())):
                raise ValueError
            body = content[start.end() : end.start()]
            body = body[1:-1] if len(body) % 4 == 2 else body  # meshio puts it on a line of its own
        else:
            depth = 0
            for end in _BRACKET.finditer(content, position):
                if not (depth := depth + {b"(": 1, b")": -1}.get(end[0], 0)):
                    break
            else:
                raise ValueError
            body = content[start.end() : end.start()].rstrip(b") \t\r\n")
        yield int(start[1]), (start[2] or b"").split(), body
        position = end.end()


def _points(zone: _Zone) -> Array:
    values = np.frombuffer(zone.body, f"<f{zone.precision}") if zone.precision else np.array(zone.body.split(), float)
    return values.astype(float).reshape(zone.size, {2 * zone.size: 2, 3 * zone.size: 3}[len(values)])


def _listed_cells(zone: _Zone) -> Elements:
    """meshio writes no faces, and lists the nodes of each cell instead."""
    shape = _CELL_SHAPES[zone.details[1]]
    nodes = zone.integers(zone.precision).reshape(zone.size, NODE_COUNTS[shape][0])
    return Elements(shape, nodes, zone.first + np.arange(zone.size))


def _faces(zone: _Zone) -> Array:
    """Return rows of four nodes, padded with 0, and two cells."""
    values, size = zone.integers(), zone.details[1]
    if zone.size > len(values):
        raise ValueError
    if size in _MIXED:
        starts, position, listed = np.empty(zone.size, np.int64), 0, values.data
        for face in range(zone.size):
            starts[face], position = position + 1, position + max(listed[position], 0) + 3
        sizes = values[starts - 1]
    else:
        starts, sizes = (size + 2) * np.arange(zone.size), np.full(zone.size, size)
    if starts[-1] + sizes[-1] + 2 != len(values) or sizes.min() < 2 or values.min() < 0:
        raise ValueError
    if sizes.max() > 4:
        raise unsupported("polyhedra")
    nodes = values[starts[:, None] + np.arange(4)] * (np.arange(4) < sizes[:, None])
    return np.column_stack([nodes, values[(starts + sizes)[:, None] + np.arange(2)]])


def _add_cells_and_faces(listing: Listing, cells: list[_Zone], faces: list[_Zone], names: dict[int, str]) -> None:
    firsts, numbers = np.array([[zone.first, zone.number] for zone in cells]).T

    def zones_of(labels: Array) -> Array:
        return numbers[np.searchsorted(firsts, labels, "right") - 1]

    tables = [_faces(zone) for zone in faces]
    blocks = cells_of_faces(*np.hsplit(np.concatenate(tables), [4]))
    if sum(len(block.labels) for block in blocks) != sum(zone.size for zone in cells):
        raise ValueError
    add_numbered(listing, blocks, [zones_of(block.labels) for block in blocks], names)
    for zone, table in zip(faces, tables, strict=True):
        # An interior zone is a boundary only if it lies between regions.
        if zone.details[0] != _INTERIOR or (zones_of(table[:, 4]) != zones_of(table[:, 5])).all():
            by_size = split_by(np.count_nonzero(table[:, :4], axis=1)).items()
            blocks = [Elements(_FACE_SHAPES[size], table[rows, :size], zone.first + rows) for size, rows in by_size]
            add_numbered(listing, blocks, [np.full(zone.size, zone.number)], names)
