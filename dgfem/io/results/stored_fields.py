"""Reading back the VTU files of a result folder, without VTK."""

from functools import cached_property
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from dgfem.errors import InputError
from dgfem.mesh.cell_types import Array
from dgfem.post.host_grid import HostGrid, exchange_hexahedron_edges

_APPENDED = b'<AppendedData encoding="raw">\n'
_BY_CELL = "region", "error", "degree"


class StoredFields:
    """The arrays of a solved result's `fields`, from its file. Each is read when it is first asked for."""

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self._stamp = self._present_stamp()

    def __getattr__(self, name: str) -> Array:
        if name.startswith("_"):
            raise AttributeError(name)
        names, array = list(self._listing[1]["PointData"]), None
        if name in _BY_CELL:
            array = self._read("CellData", name) if name in self._listing[1]["CellData"] else None
        elif name in names or name == "points":
            array = self._at_nodes(name)
        elif name == "modes" and (modes := [own for own in names if own.startswith("mode_")]):
            array = np.stack([self._at_nodes(own) for own in modes])
        else:
            raise AttributeError(f"{self._path.name} has no '{name}', only {', '.join(names)}")
        setattr(self, name, array)
        return array

    @cached_property
    def offsets(self) -> Array:
        return np.r_[0, self._read("Cells", "offsets")]

    @cached_property
    def cell_types(self) -> Array:
        return self._read("Cells", "types")

    def _grid(self) -> HostGrid:
        arrays = self._listing[1]
        by_point, by_cell = (
            {name: self._read(kind, name) for name in arrays[kind]} for kind in ("PointData", "CellData")
        )
        points, types = self._read("Points", "Points"), self.cell_types.copy()
        return HostGrid(points, self._connectivity.copy(), self.offsets, types, by_point, by_cell)

    @cached_property
    def _connectivity(self) -> Array:
        return exchange_hexahedron_edges(self._read("Cells", "connectivity"), self.offsets, self.cell_types)

    def _at_nodes(self, name: str) -> Array:
        values = self._read("Points", "Points") if name == "points" else self._read("PointData", name)
        return values[self._connectivity].astype(float, copy=False)

    def _present_stamp(self) -> tuple[int, int] | None:
        return (self._path.stat().st_mtime_ns, self._path.stat().st_size) if self._path.is_file() else None

    def _check_unchanged(self) -> None:
        if self._stamp is None:
            raise InputError(f"{self._path} is missing; run the case again")
        if self._stamp != self._present_stamp():
            raise InputError(f"{self._path} has changed since its result was loaded; load the folder again")

    def _damage(self) -> InputError:
        return InputError(f"{self._path} is damaged, or another program has saved it; run the case again")

    @cached_property
    def _listing(self) -> tuple[int, dict[str, dict[str, dict[str, str]]]]:
        """Where the arrays start, and the attributes of each, by section and name."""
        self._check_unchanged()
        try:
            with self._path.open("rb") as file:
                header = b"".join(iter(lambda: file.readline() or _APPENDED, _APPENDED))
            (piece,) = ElementTree.fromstring(header + b"</VTKFile>").iter("Piece")
        except (OSError, ValueError, ElementTree.ParseError):
            raise self._damage() from None
        sections = {own.tag: {array.get("Name", ""): array.attrib for array in own} for own in piece}
        return len(header) + len(_APPENDED) + 1, sections

    def _read(self, section: str, name: str) -> Array:
        self._check_unchanged()
        start, sections = self._listing
        try:
            attributes = sections[section][name]
            dtype, width = np.dtype(attributes["type"].lower()), int(attributes.get("NumberOfComponents", 0))
            with self._path.open("rb") as file:
                file.seek(start + int(attributes["offset"]))
                count = int.from_bytes(file.read(8), "little") // dtype.itemsize
                if not count or count * dtype.itemsize > self._path.stat().st_size - file.tell():
                    raise ValueError
                values = np.fromfile(file, dtype.newbyteorder("<"), count)
            return values.reshape(-1, width) if width else values
        except (OSError, ValueError, KeyError, TypeError):
            raise self._damage() from None


def read_grid(path: Path) -> HostGrid:
    return StoredFields(path)._grid()
