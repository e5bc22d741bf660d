"""Writing fields as a VTK unstructured grid, without VTK."""

from pathlib import Path

import numpy as np

from dgfem.fields.modes import ModeFields
from dgfem.fields.nodal import Fields
from dgfem.fields.probes import COMPONENTS

# Under a version before 2.2, VTK reads two edges of a Lagrange hexahedron in the other order.
_HEADER = '<VTKFile type="UnstructuredGrid" version="2.2" byte_order="LittleEndian" header_type="UInt64">'
STATIC_ARRAYS = (
    "displacement",
    "stress",
    "strain",
    "von_mises",
    "principal_stress",
    "smoothed_stress",
    "smoothed_von_mises",
)
_TYPE_NAMES = {"f": "Float", "i": "Int", "u": "UInt"}


def write_vtu(path: Path, fields: Fields | ModeFields) -> None:
    if isinstance(fields, ModeFields):
        point_data = {f"mode_{number}": mode for number, mode in enumerate(fields.modes, 1)}
        shown = ' Scalars="mode_1"' if fields.modes.ndim == 2 else ' Vectors="mode_1"'
    else:
        point_data = {name: getattr(fields, name) for name in STATIC_ARRAYS}
        shown = ' Scalars="von_mises" Vectors="displacement"'
    sections = {
        "Points": {"Points": fields.points},
        "Cells": {
            "connectivity": np.arange(len(fields.points)),
            "offsets": fields.offsets[1:],
            "types": fields.cell_types,
        },
        "PointData": point_data,
        "CellData": {"region": fields.region},
    }
    piece = f'<Piece NumberOfPoints="{len(fields.points)}" NumberOfCells="{len(fields.region)}">'
    lines, offset = ['<?xml version="1.0"?>', _HEADER, "<UnstructuredGrid>", piece], 0
    for section, arrays in sections.items():
        active = shown if section == "PointData" else ""
        lines.append(f"<{section}{active}>")
        for name, array in arrays.items():
            kind = f"{_TYPE_NAMES[array.dtype.kind]}{8 * array.itemsize}"
            layout = f' NumberOfComponents="{array.shape[1]}"' if array.ndim == 2 else ""
            if array.shape[1:] == (len(COMPONENTS),):
                layout += "".join(f' ComponentName{k}="{label}"' for k, label in enumerate(COMPONENTS))
            lines.append(f'<DataArray type="{kind}" Name="{name}"{layout} format="appended" offset="{offset}"/>')
            offset += 8 + array.nbytes
        lines.append(f"</{section}>")
    lines += ["</Piece>", "</UnstructuredGrid>", '<AppendedData encoding="raw">', "_"]
    with path.open("wb") as file:
        file.write("\n".join(lines).encode())
        for arrays in sections.values():
            for array in arrays.values():
                file.write(array.nbytes.to_bytes(8, "little"))
                file.write(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)
        file.write(b"\n</AppendedData>\n</VTKFile>\n")
