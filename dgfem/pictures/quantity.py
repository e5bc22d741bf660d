"""Reading the field that a name such as `stress.xx` or `mode_2` asks for."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyvista as pv

from dgfem.errors import InputError, suggest
from dgfem.mesh.cell_types import CELL_TYPES, HEXAHEDRON, PYRAMID, Array, degree_with, lagrange_nodes
from dgfem.model.expression import AXES
from dgfem.pictures.pieces import Pieces
from dgfem.pictures.request import MESH
from dgfem.post.grid import TIP, VTK_TYPES, pyramid_to_hexahedron

BY_CELL = "error", "degree"
MODE = re.compile(r"mode_(\d+)")


@dataclass(frozen=True, eq=False)
class Quantity:
    array: str
    component: str
    """Empty for a scalar, and for a vector's magnitude."""
    values: Array
    """(point, 1), or the (point, 3) vectors whose magnitude is meant."""
    peak: float
    """The largest entry of the whole array, against which a component may be mere noise."""
    motion: Array | None
    """The displacement that goes with it."""

    @property
    def mode(self) -> int | None:
        return int(found[1]) if (found := MODE.fullmatch(self.array)) else None


def read_quantity(path: Path, field: str | None) -> tuple[pv.UnstructuredGrid, Quantity]:
    """Read the grid with only the arrays that the field needs. The default is von Mises stress, or the first mode."""
    if not path.is_file():
        raise InputError(f"{path} is missing; run the case again")
    damaged = InputError(f"{path} is damaged; run the case again")
    reader = pv.XMLUnstructuredGridReader(path)
    if not (names := reader.point_array_names + [name for name in reader.cell_array_names if name in BY_CELL]):
        raise damaged
    field = field or ("von_mises" if "von_mises" in names else names[0])
    name, _, component = (field, "", "") if field in names else field.partition(".")
    if name not in names:
        raise InputError(f"--field: the result has no '{name}'; {_remedy(name, names)}")
    mover = name if MODE.fullmatch(name) else "displacement"
    reader.disable_all_point_arrays()
    for wanted in {name, mover}.intersection(reader.point_array_names):
        reader.enable_point_array(wanted)
    reader.reader.Update()
    grid = pv.wrap(reader.reader.GetOutput())
    if not grid.n_cells or name not in (grid.cell_data if name in BY_CELL else grid.point_data):
        raise damaged
    by_cell, grid = grid.cell_data.get(name), _with_own_points(grid)
    if by_cell is not None:
        grid.point_data[name] = np.repeat(by_cell, np.diff(pv.convert_array(grid.GetCells().GetOffsetsArray())))
    _restore_pyramids(grid)
    array = np.asarray(grid.point_data[name], float).reshape(grid.n_points, -1)
    if not np.isfinite(array).all():
        raise InputError(f"{path} has values of {name} that are not finite; run the case again")
    motion = grid.point_data.get(mover)
    motion = np.asarray(motion, float) if motion is not None and motion.ndim == 2 else None
    return grid, Quantity(name, component, array[:, _columns(grid, name, component)], np.abs(array).max(), motion)


def _with_own_points(grid: pv.UnstructuredGrid) -> pv.UnstructuredGrid:
    """Undo a compact file's sharing of points, and bring those back to double precision."""
    rows = pv.convert_array(grid.GetCells().GetConnectivityArray())
    if grid.points.dtype == float and np.array_equal(rows, np.arange(grid.n_points)):
        return grid
    own, offsets = pv.UnstructuredGrid(), pv.convert_array(grid.GetCells().GetOffsetsArray())
    own.points = np.asarray(grid.points, float)[rows]
    cells = pv.CellArray.from_arrays(offsets.astype(np.int64), np.arange(len(rows)), deep=True)
    own.SetCells(pv.convert_array(grid.celltypes, deep=True), cells)
    own.cell_data.update(grid.cell_data)
    for name, values in grid.point_data.items():
        own.point_data.set_array(np.asarray(values, float)[rows], name)
        own.GetPointData().GetArray(name).CopyComponentNames(grid.GetPointData().GetArray(name))
    return own


def _remedy(name: str, names: list[str]) -> str:
    if name.startswith("mode") and not name.isalpha() and (count := sum(map(bool, map(MODE.fullmatch, names)))):
        return f"it has mode_1 to mode_{count}"
    return suggest(name, [MESH, *names])


def _columns(grid: pv.UnstructuredGrid, name: str, component: str) -> list[int]:
    array = grid.GetPointData().GetArray(name)
    count = array.GetNumberOfComponents()
    is_vector = count == len(AXES) and not array.HasAComponentName() and "principal" not in name
    if not component and (count == 1 or is_vector):
        return list(range(count))
    if count == 1:
        raise InputError(f"--field: {name} has no components; write just {name}")
    labels = list(AXES) if is_vector else [array.GetComponentName(k) or str(k + 1) for k in range(count)]
    if component not in labels:
        cause = f"has no component '{component}'" if component else "needs a component"
        raise InputError(f"--field: {name} {cause}; choose from {', '.join(f'{name}.{label}' for label in labels)}")
    return [labels.index(component)]


def cells_of(grid: pv.UnstructuredGrid) -> tuple[list[Pieces], Array]:
    """Return the cells by type, and each point's region. The cells' points follow each other."""
    offsets, found = pv.convert_array(grid.GetCells().GetOffsetsArray()), []
    types, counts = grid.celltypes, np.diff(offsets)
    for name, (linear, lagrange) in VTK_TYPES.items():
        shape = CELL_TYPES[name]
        if shape is PYRAMID:  # as `_restore_pyramids` leaves it
            lagrange = pv.CellType.LAGRANGE_PYRAMID
        if (cells := np.flatnonzero((types == linear) | (types == lagrange))).size:
            written = HEXAHEDRON if shape is PYRAMID and types[cells[0]] == lagrange else shape
            degree = degree_with(written, counts[cells[0]])
            found.append(Pieces(shape, degree, offsets[cells, None] + np.arange(len(lagrange_nodes(shape, degree)))))
    return found, np.repeat(grid.cell_data["region"], counts)


def _restore_pyramids(grid: pv.UnstructuredGrid) -> None:
    """Find the hexahedra that stand for pyramids, and make their first points the pyramids' nodes again.

    Only then do their faces match their neighbours'.
    """
    cells = np.flatnonzero(grid.celltypes == VTK_TYPES["pyramid"][1])
    offsets = pv.convert_array(grid.GetCells().GetOffsetsArray())
    corners = np.asarray(grid.points)[offsets[cells, None] + [0, 2, 4, 6]]
    base, top = np.linalg.norm(corners[:, ::2] - corners[:, 1::2], axis=2).T
    if not (cells := cells[top < 10 * TIP * base]).size:
        return
    weights = pyramid_to_hexahedron(degree_with(HEXAHEDRON, offsets[cells[0] + 1] - offsets[cells[0]]))
    rows, fit = offsets[cells, None] + np.arange(len(weights)), np.linalg.pinv(weights)
    for array in (grid.points, *grid.point_data.values()):
        values = np.asarray(array).reshape(grid.n_points, -1)
        first = values[rows[:, :1]]
        values[rows[:, : len(fit)]] = first + fit @ (values[rows] - first)
    grid.celltypes[cells] = pv.CellType.LAGRANGE_PYRAMID
