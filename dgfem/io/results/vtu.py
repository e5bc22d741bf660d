"""Writing fields as a VTK unstructured grid, without VTK. Each array goes to the file while the next is computed."""

import math
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from dgfem.io.case.model import Output
from dgfem.mesh.cell_types import Array
from dgfem.post.grid import Grid, Layout, Source, laid_out
from dgfem.post.host_grid import exchange_hexahedron_edges
from dgfem.post.probes import COMPONENTS
from hybridsolve.facade.backend import in_host_pieces

# meshio reads no later version.
_HEADER = '<VTKFile type="UnstructuredGrid" version="1.0" byte_order="LittleEndian" header_type="UInt64">'
_TYPE_NAMES = {"f": "Float", "i": "Int", "u": "UInt"}
_SHOWN = {"Scalars": ("von_mises", "temperature"), "Vectors": ("displacement", "heat_flux")}
SINGLE_RANGE = 1e-30, 1e38
"""An array's largest entry must lie between these for single precision to keep its digits."""
MOST_REMOTENESS = 1000
"""In its own widths. Further from the origin, single precision would distort a cell by more than 1e-4."""


class _Block(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    compute: Callable[[], Array]

    @property
    def nbytes(self) -> int:
        return np.dtype(self.dtype).itemsize * math.prod(self.shape)


def write_vtu(path: Path, grids: list[Grid], output: Output | None = None) -> list[str]:
    """Write fields of one mesh and degree as the case's `output` asks, or else all in full. Return any warning."""
    output = output or Output()
    layout, sources = laid_out(grids, output.points == "shared")
    if isinstance(names := output.fields, list):
        sources = {
            name: source
            for name, source in sources.items()
            if name in names or ("modes" in names and name.startswith("mode_"))
        }
    error = grids[0].error if not isinstance(names, list) or "error" in names else None
    by_cell = {name: own for name, own in (("error", error), ("degree", grids[0].degree)) if own is not None}
    if _write(path, layout, sources, by_cell, output.precision == "single"):
        return []
    _write(path, layout, sources, by_cell, False)
    return [f"{path.name} is in double precision, since single precision cannot hold its values in these units"]


def _write(path: Path, layout: Layout, sources: dict[str, Source], by_cell: dict[str, Array], is_single: bool) -> bool:
    """Return whether every array fitted its type."""
    points, cells, (real, whole) = (
        layout.point_count,
        len(layout.offsets) - 1,
        ("<f4", "<i4") if is_single else ("<f8", "<i8"),
    )
    has_single_points = is_single and not layout.has_drawn_pyramids and layout.nodes.remoteness() <= MOST_REMOTENESS
    types = layout.cell_types()
    sections = {
        "Points": {"Points": _Block("<f4" if has_single_points else "<f8", (points, 3), layout.points)},
        "Cells": {
            "connectivity": _Block(
                whole,
                (int(layout.offsets[-1]),),
                lambda: exchange_hexahedron_edges(layout.connectivity(), layout.offsets, types),
            ),
            "offsets": _Block(whole, (cells,), lambda: layout.offsets[1:]),
            "types": _Block("u1", (cells,), lambda: types),
        },
        "PointData": {name: _Block(real, (points, *own.shape), own.compute) for name, own in sources.items()},
        "CellData": {"region": _Block("<i4", (cells,), layout.region)},
    }
    for name, values in by_cell.items():
        sections["CellData"][name] = _Block(real if values.dtype.kind == "f" else "<i4", (cells,), values.view)
    # meshio finds an array by its offset while it renumbers the offsets, and mixes two up unless the last comes first.
    blocks = [block for arrays in sections.values() for block in arrays.values()][::-1]
    with path.open("wb") as file, ThreadPoolExecutor(1) as writer:
        writes = [writer.submit(lambda: bool(file.write(_header(sections, points, cells))))]
        for block in blocks:
            array = block.compute()
            layout.nodes.backend.synchronize()
            if not writes[-1].result():
                return False
            writes.append(writer.submit(_append, file, block, array))
        fits = writes[-1].result()
        file.write(b"\n</AppendedData>\n</VTKFile>\n")
    return fits


def _header(sections: dict[str, dict[str, _Block]], points: int, cells: int) -> bytes:
    piece = f'<Piece NumberOfPoints="{points}" NumberOfCells="{cells}">'
    lines = ['<?xml version="1.0"?>', _HEADER, "<UnstructuredGrid>", piece]
    offset = sum(8 + block.nbytes for blocks in sections.values() for block in blocks.values())
    for section, blocks in sections.items():
        lines.append(f"<{section}{_shown(blocks)}>")
        for name, block in blocks.items():
            dtype = np.dtype(block.dtype)
            kind = f"{_TYPE_NAMES[dtype.kind]}{8 * dtype.itemsize}"
            layout = f' NumberOfComponents="{block.shape[1]}"' if block.shape[1:] else ""
            if block.shape[1:] == (len(COMPONENTS),):
                layout += "".join(f' ComponentName{k}="{label}"' for k, label in enumerate(COMPONENTS))
            offset -= 8 + block.nbytes
            lines.append(f'<DataArray type="{kind}" Name="{name}"{layout} format="appended" offset="{offset}"/>')
        lines.append(f"</{section}>")
    return "\n".join([*lines, "</Piece>", "</UnstructuredGrid>", '<AppendedData encoding="raw">', "_"]).encode()


def _shown(blocks: dict[str, _Block]) -> str:
    """Return the attributes that name the arrays which a viewer shows first. The first mode is shown alone."""
    if "mode_1" in blocks:
        return ' Vectors="mode_1"' if blocks["mode_1"].shape[1:] else ' Scalars="mode_1"'
    firsts = {role: next((name for name in names if name in blocks), None) for role, names in _SHOWN.items()}
    return "".join(f' {role}="{name}"' for role, name in firsts.items() if name)


def _append(file: BinaryIO, block: _Block, array: Array) -> bool:
    """Return whether the array fitted the block's type."""
    file.write(block.nbytes.to_bytes(8, "little"))
    origin, dtype, turn, sizes = file.tell(), np.dtype(block.dtype), threading.Lock(), [0.0]

    def put(start: int, piece: Array) -> None:
        if dtype == "<f4":
            sizes.append(size := max(piece.max(), -piece.min()))
            if size > SINGLE_RANGE[1]:
                return
        piece = piece.astype(dtype, copy=False)
        with turn:
            file.seek(origin + start * dtype.itemsize)
            file.write(piece.data)

    in_host_pieces(array, put)
    file.seek(origin + block.nbytes)
    return not max(sizes) or bool(SINGLE_RANGE[0] <= max(sizes) <= SINGLE_RANGE[1])
