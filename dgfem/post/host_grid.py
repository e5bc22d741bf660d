"""A grid with all of its arrays on the host, as other libraries take it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dgfem.mesh.cell_types import CELL_TYPES, Array, CellType, degree_with
from dgfem.mesh.mesh import Mesh
from dgfem.post.grid import VTK_TYPES, Grid, laid_out
from hybridsolve.facade.backend import download


class Block(NamedTuple):
    """The `cells` of one shape, with their (cell, node) points."""

    shape: CellType
    degree: int
    cells: Array
    nodes: Array


@dataclass(frozen=True, eq=False)
class HostGrid:
    """Cell i has the points `connectivity[offsets[i]:offsets[i + 1]]`, in VTK's present order."""

    points: Array
    connectivity: Array
    offsets: Array
    types: Array
    point_data: dict[str, Array]
    cell_data: dict[str, Array]
    mesh: Mesh | None = None
    """The one that was solved on. A file does not hold it."""

    @classmethod
    def of(cls, grids: list[Grid]) -> "HostGrid":
        layout, sources = laid_out(grids, is_shared=False)
        by_point = {name: download(own.compute()).reshape(-1, *own.shape).copy() for name, own in sources.items()}
        by_cell = {"region": layout.region(), "error": grids[0].error, "degree": grids[0].degree}
        return cls(
            *(download(layout.points()), layout.connectivity(), layout.offsets, layout.cell_types(), by_point),
            {name: own.copy() for name, own in by_cell.items() if own is not None},
            layout.nodes.space.mesh,
        )

    def blocks(self) -> Iterator[Block]:
        for first in np.sort(np.unique(self.types, return_index=True)[1]):
            shape = next(CELL_TYPES[name] for name, numbers in VTK_TYPES.items() if self.types[first] in numbers)
            cells, count = np.flatnonzero(self.types == self.types[first]), np.diff(self.offsets[first : first + 2])[0]
            nodes = self.connectivity[self.offsets[cells, None] + np.arange(count)]
            yield Block(shape, degree_with(shape, count), cells, nodes)


def exchange_hexahedron_edges(connectivity: Array, offsets: Array, types: Array) -> Array:
    """Go in place between VTK's present order of a Lagrange hexahedron's nodes and that of its files before 2.1."""
    if (cells := np.flatnonzero(types == VTK_TYPES["hexahedron"][1])).size:
        per_edge = round(np.cbrt(offsets[cells[0] + 1] - offsets[cells[0]])) - 2
        edge = offsets[cells, None] + 8 + 10 * per_edge + np.arange(per_edge)
        connectivity[edge], connectivity[edge + per_edge] = connectivity[edge + per_edge], connectivity[edge]
    return connectivity
