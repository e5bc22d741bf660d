"""The bytes of a Gmsh 2.2 or 4.1 file, ASCII or binary, or of an ASCII 4.0 one, as nodes and blocks of elements.

meshio is not used: it loses groups that overlap or share a number, and fails on files written with `Mesh.SaveAll`.
"""

import base64
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from dgfem.errors import InputError
from dgfem.io.meshes.formats.characters import NOT_WHOLE, Characters
from dgfem.io.meshes.listing import split_by, unsupported
from dgfem.io.meshes.pieces import CHARACTERS, in_threads
from dgfem.mesh.cell_types import Array

ELEMENTS = {
    15: ("point", 0, 1),
    1: ("line", 1, 2),
    8: ("line", 1, 3),
    2: ("triangle", 2, 3),
    9: ("triangle", 2, 6),
    3: ("quad", 2, 4),
    16: ("quad", 2, 8),
    10: ("quad", 2, 9),
    4: ("tetra", 3, 4),
    11: ("tetra", 3, 10),
    5: ("hexahedron", 3, 8),
    17: ("hexahedron", 3, 20),
    12: ("hexahedron", 3, 27),
    6: ("wedge", 3, 6),
    18: ("wedge", 3, 15),
    13: ("wedge", 3, 18),
    7: ("pyramid", 3, 5),
    19: ("pyramid", 3, 13),
    14: ("pyramid", 3, 14),
}
"""Gmsh's element type: name, dimension, nodes."""


@dataclass(frozen=True)
class Elements:
    """Elements of one type that are in the same physical groups; `nodes` are the file's node tags."""

    gmsh_type: int
    labels: Array
    nodes: Array
    groups: tuple[int, ...]


@dataclass
class GmshFile:
    names: dict[tuple[int, int], str] = field(default_factory=dict)
    """By dimension and number."""
    nodes: list[tuple[Array, Array]] = field(default_factory=list)
    """Blocks of tags and coordinates. Like any section, $Nodes may be repeated."""
    elements: list[Elements] = field(default_factory=list)
    surface_samples: Array = ()
    """From dgfem's own section, which Gmsh skips."""


class _Numbers:
    """Reads a section's numbers in order, from text or from binary values."""

    def __init__(self, content: bytes, start: int, end: int, binary: bool, are_whole: bool) -> None:
        self.binary, self.position = binary, 0
        self.data: Array = memoryview(content)[start:end]
        if not binary:
            pieces = in_threads(_integers if are_whole else _reals, _between_words(self.data))
            self.data = np.concatenate([np.empty(0, np.int64 if are_whole else float), *pieces])

    def take(self, dtype: str | list[tuple[str, str, int]], count: int) -> Array:
        if count < 0:
            raise ValueError
        if self.binary:
            values = np.frombuffer(self.data, dtype, count, self.position)
            self.position += values.nbytes
            return values.view("<i8") if dtype == "<u8" else values
        values, self.position = self.data[self.position : self.position + count], self.position + count
        if len(values) < count:
            raise ValueError
        return values if dtype == "<f8" else _whole(values)

    def one(self, dtype: str) -> int:
        return int(self.take(dtype, 1)[0])

    def rest(self) -> Array:
        return self.take("<i4", (len(self.data) - self.position) // (4 if self.binary else 1))

    def finish(self) -> None:
        if bytes(self.data[self.position :]).strip() if self.binary else self.position < len(self.data):
            raise ValueError


def _between_words(text: memoryview) -> Iterator[memoryview]:
    while text:
        gap = re.compile(rb"\s|\Z").search(text, CHARACTERS)
        yield text[: (end := gap.end() if gap else len(text))]
        text = text[end:]


def _reals(text: memoryview) -> Array:
    characters = Characters(text)
    return _reals_of(characters, *characters.words())


def _reals_of(characters: Characters, starts: Array, ends: Array) -> Array:
    values = characters.reals(starts, ends)
    others = np.flatnonzero(np.isnan(values))
    words = (characters.bytes[start:end] for start, end in zip(starts[others], ends[others], strict=True))
    values[others] = np.fromstring(b" ".join(words), sep=" ").reshape(len(others))
    return values


def _integers(text: memoryview) -> Array:
    characters = Characters(text)
    starts, ends = characters.words()
    values = characters.integers(starts, ends)
    if (others := np.flatnonzero(values == NOT_WHOLE)).size:
        values[others] = _whole(_reals_of(characters, starts[others], ends[others]))
    return values


def _whole(values: Array) -> Array:
    if values.dtype.kind == "f" and not (np.abs(values) < 2**53).all():
        raise ValueError
    return values.astype(np.int64, copy=False)


def parse(content: bytes) -> GmshFile:
    """Return what the file holds, or raise `InputError` with the cause."""
    header = re.search(rb"\$MeshFormat\s+(\S+) +([01]) +(\d+)\s", content[:10_000])
    if not header:
        raise InputError("this is not a Gmsh mesh: it has no $MeshFormat section; save it from Gmsh as .msh")
    version, binary = header[1].decode(errors="replace"), header[2] == b"1"
    is_40 = version in ("4", "4.0") and not binary
    if version not in ("2", "2.0", "2.1", "2.2", "4.1") and not is_40:
        raise InputError(f"Gmsh format {version} is not supported; save the mesh in format 4.1 or 2.2")
    if binary and (header[3] != b"8" or content[header.end() : header.end() + 4] != b"\1\0\0\0"):
        raise InputError("this binary file is damaged, or not little-endian 64-bit; save the mesh as ASCII")
    result, position = GmshFile(), header.start()
    entities: dict[tuple[int, int], tuple[int, ...]] = {}
    while opening := re.compile(rb"\$(\w+)[ \t]*\r?\n").search(content, position):
        name, start = opening[1].decode(), opening.end()
        if (end := content.find(b"$End" + opening[1], start)) < 0:
            raise InputError(f"the file ends inside its ${name} section; it was cut off, so save or copy it again")
        position = end + len(name) + 4
        try:
            if name == "PhysicalNames":
                lines = re.findall(r'^\s*(\d+)\s+(\d+)\s+"(.*)"', content[start:end].decode(), re.MULTILINE)
                result.names |= {(int(dimension), int(number)): text for dimension, number, text in lines if text}
            elif name == "SurfaceSamples":
                result.surface_samples = np.frombuffer(base64.b64decode(content[start:end]), "<f8").reshape(-1, 2, 3)
                if not np.isfinite(result.surface_samples).all():
                    raise ValueError
            elif name in ("Entities", "PartitionedEntities", "Nodes", "Elements") and version[0] == "4":
                numbers = _Numbers(content, start, end, binary, name == "Elements")
                if name == "Nodes":
                    result.nodes += _nodes_4(numbers, is_40)
                elif name == "Elements":
                    result.elements += _elements_4(numbers, entities, is_40)
                else:
                    entities |= _entities_4(numbers, name != "Entities", is_40)
                numbers.finish()
            elif name in ("Nodes", "ParametricNodes", "Elements"):
                body = content.index(b"\n", start) + 1
                count, numbers = int(content[start:body]), _Numbers(content, body, end, binary, name == "Elements")
                if name == "Nodes":
                    result.nodes.append(_nodes_22(numbers, count))
                elif name == "ParametricNodes":
                    result.nodes.append(_parametric_nodes_22(numbers, count))
                else:
                    result.elements += _elements_22(numbers.rest(), count, binary)
                numbers.finish()
        except InputError:
            raise
        except UnicodeDecodeError:
            raise InputError("its group names are not UTF-8 text; save it as UTF-8, or rename the groups") from None
        except (ValueError, IndexError, OverflowError):
            raise InputError(f"its ${name} section is damaged; save the mesh again") from None
    if not result.nodes or not result.elements:
        raise InputError("it holds no nodes or no elements; mesh the geometry before saving, or copy the file again")
    return result


def _node_count(gmsh_type: int) -> int:
    if gmsh_type not in ELEMENTS:
        raise unsupported(f"elements of Gmsh type {gmsh_type}")
    return ELEMENTS[gmsh_type][2]


def _entities_4(numbers: _Numbers, partitioned: bool, is_40: bool) -> dict[tuple[int, int], tuple[int, ...]]:
    entities = {}
    if partitioned:
        numbers.one("<u8")
        numbers.take("<i4", 2 * numbers.one("<u8"))
    for dimension, count in enumerate(numbers.take("<u8", 4)):
        for _ in range(count):
            tag, parent_dimension = numbers.one("<i4"), dimension
            if partitioned:
                parent_dimension = numbers.take("<i4", 2)[0]
                numbers.take("<i4", numbers.one("<u8"))
            numbers.take("<f8", 6 if dimension or is_40 else 3)
            groups = tuple(np.abs(numbers.take("<i4", numbers.one("<u8"))).tolist())
            # The cut between two partitions carries the groups of what it cuts.
            entities[dimension, tag] = groups if parent_dimension == dimension else ()
            if dimension:
                numbers.take("<i4", numbers.one("<u8"))
    return entities


def _block_headers(numbers: _Numbers, is_40: bool) -> Iterator[list[int]]:
    """Yield each block's dimension, entity and third number."""
    for _ in range(numbers.take("<u8", 2 if is_40 else 4)[0]):
        yield numbers.take("<i4", 3)[[1, 0, 2] if is_40 else [0, 1, 2]].tolist()


def _nodes_4(numbers: _Numbers, is_40: bool) -> Iterator[tuple[Array, Array]]:
    for dimension, _, parametric in _block_headers(numbers, is_40):
        count, width = numbers.one("<u8"), 3 + dimension * parametric
        if width < 3:
            raise ValueError
        if is_40:
            yield _nodes_22(numbers, count, 1 + width)
        else:
            yield numbers.take("<u8", count), numbers.take("<f8", count * width).reshape(count, width)[:, :3]


def _elements_4(numbers: _Numbers, entities: dict[tuple[int, int], tuple[int, ...]], is_40: bool) -> list[Elements]:
    blocks = []
    for dimension, entity, gmsh_type in _block_headers(numbers, is_40):
        count, width = numbers.one("<u8"), 1 + _node_count(gmsh_type)
        rows = numbers.take("<u8", count * width).reshape(count, width)
        blocks.append(Elements(gmsh_type, rows[:, 0], rows[:, 1:], entities.get((dimension, entity), ())))
    return [block for block in blocks if len(block.labels)]


def _nodes_22(numbers: _Numbers, count: int, width: int = 4) -> tuple[Array, Array]:
    if numbers.binary:
        records = numbers.take([("tag", "<i4", 1), ("point", "<f8", 3)], count)
        return records["tag"].ravel().astype(np.int64), records["point"]
    rows = numbers.take("<f8", width * count).reshape(count, width)
    return _whole(rows[:, 0]), rows[:, 1:4]


def _parametric_nodes_22(numbers: _Numbers, count: int) -> tuple[Array, Array]:
    """A node is followed by its entity's dimension and tag, then by one parameter on a curve or two on a surface."""
    nodes = []
    for _ in range(count):
        nodes.append(_nodes_22(numbers, 1))
        numbers.take("<f8", int(numbers.take("<i4", 2)[0]) % 3)
    tags, points = map(np.concatenate, zip(*nodes, strict=True))
    return tags, points


def _elements_22(values: Array, count: int, binary: bool) -> list[Elements]:
    """A text record is label, type, tag count, tags, nodes. In binary, a header of type, count and tag count leads."""
    runs: dict[int, list[tuple[Array, Array, Array]]] = defaultdict(list)
    position = 0
    while position < len(values):
        gmsh_type, repeats, tags = values[position : position + 3].tolist()
        if not binary:
            gmsh_type, repeats = repeats, 1
        nodes = _node_count(gmsh_type)
        if repeats < 1 or tags < 0:
            raise ValueError
        width = 3 + repeats * (1 + tags + nodes) if binary else 3 + tags + nodes
        same = slice(0 if binary else 1, 3)
        records = _alike_records(values[position:], width, same)
        position += records.size
        rows = records[:, 3:].reshape(-1, 1 + tags + nodes) if binary else records
        runs[gmsh_type].append((rows[:, 0], rows[:, 1 if binary else 3] * (tags > 0), rows[:, -nodes:]))
    blocks = []
    for gmsh_type, pieces in runs.items():
        labels, groups, tags = map(np.concatenate, zip(*pieces, strict=True)) if len(pieces) > 1 else pieces[0]
        for group, places in split_by(groups).items():
            members = slice(places[0], places[-1] + 1) if places[-1] - places[0] < len(places) else places
            blocks.append(Elements(gmsh_type, labels[members], tags[members], (abs(group),) if group else ()))
    if sum(len(block.labels) for block in blocks) != count:
        raise ValueError
    return blocks


def _alike_records(values: Array, width: int, same: slice) -> Array:
    """Return the leading records of this width whose `same` columns match the first's, looking ever further ahead."""
    available, reach = len(values) // width, 16
    while True:
        records = values[: min(reach, available) * width].reshape(-1, width)
        differing = np.flatnonzero((records[:, same] != records[0, same]).any(axis=1))
        if differing.size or reach >= available:
            return records[: differing[0]] if differing.size else records
        reach *= 8
