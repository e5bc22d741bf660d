"""The kernels that prepare `apply_cells`."""

import numpy as np

from dgfem.system.matrix_free.kernels import FIRST_NODE, MAP_NODES
from hybridsolve.facade.backend import Array, Kernel


@Kernel
def list_facets(
    start: int,
    stop: int,
    cells: Array,
    owners: Array,
    others: Array,
    own_tables: Array,
    other_tables: Array,
    firsts: Array,
    out: Array,
) -> None:
    """`firsts` are the first tables of both sides' rules: between affine cells, and then between any others."""
    for item in range(start, stop):
        rule = 2 if cells[owners[item], MAP_NODES] or cells[others[item], MAP_NODES] else 0
        out[item, 0], out[item, 1] = others[item], firsts[rule] + own_tables[item]
        out[item, 2] = firsts[rule + 1] + other_tables[item]


@Kernel
def place_by_cell(
    start: int,
    stop: int,
    cells: Array,
    listed: Array,
    size: int,
    components: int,
    scale: float,
    values: Array,
    out: Array,
) -> None:
    """Copy `size` values for each listed cell to its unknowns, times `scale`."""
    for item in range(start, stop):
        first = np.int64(cells[listed[item // size], FIRST_NODE]) * components
        out[first + item % size] = scale * values[item]
