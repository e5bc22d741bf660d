"""Small mesh files in every format, written from one description so that each can be given the same faults."""

from dataclasses import dataclass

import meshio
import numpy as np

from dgfem.mesh import shapes
from dgfem.mesh.cell_types import CELL_TYPES

SUFFIXES = [".msh", ".inp", ".med", ".bdf", ".mesh", ".vtk", ".vtu", ".xdmf"]
BODY, LEFT, RIGHT = 1, 1, 2
"""Group numbers; the first is used in two dimensions."""

_ABAQUS = {
    "line": "T3D2",
    "triangle": "CPS3",
    "quad": "CPE4R",
    "tetra": "C3D4",
    "hexahedron": "C3D8I",
    "wedge": "C3D6",
    "pyramid": "C3D5",
}
_NASTRAN = {
    "line": "CROD",
    "triangle": "CTRIA3",
    "quad": "CQUAD4",
    "tetra": "CTETRA",
    "hexahedron": "CHEXA",
    "wedge": "CPENTA",
    "pyramid": "CPYRAM",
}


@dataclass
class Sketch:
    """Points with three coordinates, and blocks of (meshio's type, nodes, group number). The cells come first."""

    points: np.ndarray
    blocks: list


def box(cell):
    """Return [0, 2] x [0, 1], one unit deep in 3D and at z = 3 in 2D."""
    dimension = CELL_TYPES[cell].dimension
    raw = shapes.box([2, 1, 1][:dimension], [2, 2, 1][:dimension], CELL_TYPES[cell])
    facet = {"tetra": "triangle", "hexahedron": "quad"}.get(cell, "line")
    sides = [(facet, group.members, number) for group, number in zip(raw.boundaries, (LEFT, RIGHT), strict=False)]
    points = np.pad(raw.points, ((0, 0), (0, 3 - dimension)), constant_values=3)
    return Sketch(points, [(cell, raw.blocks[0].vertices, BODY), *sides])


def write(sketch, path):
    merged = {}
    for kind, nodes, number in sketch.blocks:
        merged.setdefault(kind, []).append(np.column_stack([nodes, np.full(len(nodes), number)]))
    tables = {kind: np.concatenate(pieces) for kind, pieces in merged.items()}
    suffix = path.suffix.lower()
    if suffix in (".inp", ".bdf"):
        path.write_text("\n".join((_abaqus if suffix == ".inp" else _nastran)(sketch)) + "\n")
        return path
    name = {".msh": "gmsh:physical", ".med": "cell_tags"}.get(suffix, "marker")
    numbers = {name: [table[:, -1] * (-1 if suffix == ".med" else 1) for table in tables.values()]}
    if suffix == ".msh":
        numbers["gmsh:geometrical"] = numbers[name]
    mesh = meshio.Mesh(sketch.points, [(kind, table[:, :-1]) for kind, table in tables.items()], cell_data=numbers)
    mesh.cell_tags = {-number: [str(number)] for *_, number in sketch.blocks}
    meshio.write(path, mesh, {".msh": "gmsh22", ".mesh": "medit"}.get(suffix, suffix[1:]))
    return path


def _numbered(sketch):
    """Yield each element's type, number, group and nodes, with gaps in both numberings."""
    elements = ((kind, number, row) for kind, nodes, number in sketch.blocks for row in nodes)
    return (
        (kind, 5 + 3 * label, number, (11 + 7 * row).tolist()) for label, (kind, number, row) in enumerate(elements)
    )


def _abaqus(sketch):
    for index, point in enumerate(sketch.points.tolist()):
        yield "*Node\n" + ", ".join(map(str, [11 + 7 * index, *point]))
    for kind, label, number, nodes in _numbered(sketch):
        yield f"*Element, type={_ABAQUS[kind]}, elset={number}\n" + ", ".join(map(str, [label, *nodes]))
    yield "*Step"


def _nastran(sketch):
    yield "BEGIN BULK"
    for index, point in enumerate(sketch.points.tolist()):
        yield f"GRID,{11 + 7 * index},," + ",".join(map(str, point))
    for kind, label, number, nodes in _numbered(sketch):
        fields = "".join(f"{field:<8}" for field in (_NASTRAN[kind], label, number, *nodes))
        yield fields[:72] + f"\n        {fields[72:]}" * (len(fields) > 72)
    yield "ENDDATA"


def counts(groups):
    return {name: group["count"] for name, group in groups.items()}


def measures(groups):
    return {name: group["measure"] for name, group in groups.items()}
