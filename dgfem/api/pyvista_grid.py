"""A grid as PyVista reads it from `solution.vtu`."""

import numpy as np
import pyvista as pv

from dgfem.post.host_grid import HostGrid
from dgfem.post.probes import COMPONENTS

_FIRST_SHOWN = "mode_1", "von_mises", "temperature"


def pyvista_grid(grid: HostGrid) -> pv.UnstructuredGrid:
    own = pv.UnstructuredGrid()
    own.points = grid.points
    cells = pv.CellArray.from_arrays(grid.offsets.astype(np.int64), grid.connectivity.astype(np.int64), deep=True)
    own.SetCells(pv.convert_array(grid.types, deep=True), cells)
    for name, values in grid.point_data.items():
        own.point_data.set_array(values, name)
        for index, label in enumerate(COMPONENTS if values.shape[1:] == (len(COMPONENTS),) else ()):
            own.GetPointData().GetArray(name).SetComponentName(index, label)
    for name, values in grid.cell_data.items():
        own.cell_data.set_array(values, name)
    own.set_active_scalars(next((name for name in _FIRST_SHOWN if name in grid.point_data), None))
    vectors = [name for name in ("mode_1", "displacement", "heat_flux") if np.ndim(grid.point_data.get(name, 0)) == 2]
    own.set_active_vectors(next(iter(vectors), None))
    return own
