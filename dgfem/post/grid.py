"""The nodes of every cell as a VTK grid, in the user's order of cells."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from dgfem.fe.space import Space
from dgfem.mesh.cell_types import HEXAHEDRON, PYRAMID, Array, lagrange_basis, lagrange_nodes
from dgfem.post.nodes import CellNodes
from hybridsolve.facade.backend import download
from hybridsolve.facade.matrices import gathered
from hybridsolve.facade.settings import Device

VTK_TYPES = {
    "triangle": (5, 69),
    "quad": (9, 70),
    "tetra": (10, 71),
    "hexahedron": (12, 72),
    "wedge": (13, 73),
    "pyramid": (14, 72),
}
"""The linear cell's number, and the Lagrange cell's. For the pyramid's, see `pyramid_to_hexahedron`."""
TIP = 1e-4
"""The share of its height that a pyramid loses as a hexahedron. VTK takes a face with no area for a fault."""


class Source(NamedTuple):
    """An array over a grid's points: the shape of a point's entry, and what computes it on the device."""

    shape: tuple[int, ...]
    compute: Callable[[], Array]


class Layout:
    """The cells and points of a grid. Each cell has its own points, in VTK's Lagrange order, so that jumps are kept.

    If it `is_shared`, the cells of one material share their points instead, and all values are means.
    """

    def __init__(self, nodes: CellNodes, is_shared: bool = False) -> None:
        self.nodes, self.is_shared, self._space = nodes, is_shared, nodes.space
        self.has_drawn_pyramids = nodes.space.degree > 1 and PYRAMID in nodes.space.mesh.cell_types

    @cached_property
    def offsets(self) -> Array:
        """Where each cell starts in the `connectivity`, and then its length."""
        return np.r_[0, np.cumsum(self._pyramid_counts[1])] if self.has_drawn_pyramids else self.nodes.offsets

    @property
    def point_count(self) -> int:
        if not self.is_shared:
            return int(self.offsets[-1])
        return len(self._sharing[0]) if self.has_drawn_pyramids else self.nodes.group_count

    def connectivity(self) -> Array:
        if not self.is_shared:
            return np.arange(self.point_count)
        return (self._sharing[1] if self.has_drawn_pyramids else self.nodes.groups).copy()

    def cell_types(self) -> Array:
        mesh, is_lagrange = self._space.mesh, self._space.degree > 1
        types = np.array([VTK_TYPES[cell_type.name][is_lagrange] for cell_type in mesh.cell_types], np.uint8)
        return types[mesh.type_index[mesh.given_order]]

    def region(self) -> Array:
        mesh = self._space.mesh
        region = np.zeros(len(mesh.cells), np.int32)
        for group in sorted(mesh.regions, key=lambda group: -len(group.members)):
            region[group.members] = group.number or 0
        return region[mesh.given_order]

    def points(self) -> Array:
        return self.drawn(self.nodes.points())

    def drawn(self, values: Array, smooth: bool = False) -> Array:
        """Take a device array from the cells' nodes to the points."""
        backend = self.nodes.backend
        if smooth or self.is_shared:
            values = self.nodes.means(values)
            if self.is_shared and not self.has_drawn_pyramids:
                return values
            values = gathered(backend, values, self.nodes.groups)
        if not self.has_drawn_pyramids:
            return values
        given, weights = download(values), pyramid_to_hexahedron(self._space.degree)
        old, new = (self._is_pyramid.repeat(counts) for counts in self._pyramid_counts)
        result, width = np.empty((len(new), given.shape[1])), given.shape[1]
        result[~new] = given[~old]
        result[new] = (weights @ given[old].reshape(-1, weights.shape[1], width)).reshape(-1, width)
        return backend.upload(result[self._sharing[0]] if self.is_shared else result)

    @cached_property
    def _is_pyramid(self) -> Array:
        mesh = self._space.mesh
        return mesh.type_index[mesh.given_order] == mesh.cell_types.index(PYRAMID)

    @cached_property
    def _pyramid_counts(self) -> tuple[Array, Array]:
        """Each cell's nodes, and its points once pyramids are hexahedra."""
        counts = np.diff(self.nodes.offsets)
        return counts, np.where(self._is_pyramid, len(pyramid_to_hexahedron(self._space.degree)), counts)

    @cached_property
    def _sharing(self) -> tuple[Array, Array]:
        """The cells' points that are kept, and each one's place among those. A drawn pyramid keeps all of its own."""
        old, new = (self._is_pyramid.repeat(counts) for counts in self._pyramid_counts)
        labels = self.nodes.group_count + np.arange(len(new))
        labels[~new] = self.nodes.groups[~old]
        return np.unique(labels, return_index=True, return_inverse=True)[1:]


class Grid(ABC):
    """Fields on a `Layout`. An array is computed when it is first read, and only its copy on the host is kept."""

    def __init__(self, space: Space, materials: Array, device: Device, error: Array | None = None) -> None:
        self._space, self._materials, self._device = space.uniform, materials, device
        self.error = error
        """Each cell's part of a static solution's `error_estimate`, which is the root of their sum of squares."""
        mesh = space.mesh
        self.degree = np.array(space.degrees, np.uint8)[mesh.type_index[mesh.given_order]] if mesh.degrees else None
        """On an adapted mesh, the degree that each cell was solved with. All are given with the highest."""

    @cached_property
    def points(self) -> Array:
        """(point, 3)."""
        return download(self._layout().points())

    @cached_property
    def offsets(self) -> Array:
        """Cell i has the points `offsets[i]:offsets[i + 1]`."""
        return self._layout().offsets

    @cached_property
    def cell_types(self) -> Array:
        """Each cell's VTK type number."""
        return self._layout().cell_types()

    @cached_property
    def region(self) -> Array:
        """Each cell's region number, or 0. Where regions overlap, the smallest has it."""
        return self._layout().region()

    @abstractmethod
    def _sources(self, layout: Layout) -> dict[str, Source]:
        """Return the arrays by their names in a file."""

    def _layout(self, is_shared: bool = False) -> Layout:
        return Layout(CellNodes(self._space, self._materials, self._device), is_shared)

    def _on_host(self, name: str) -> Array:
        source = self._sources(self._layout())[name]
        return download(source.compute()).reshape(-1, *source.shape)


def laid_out(grids: list[Grid], is_shared: bool) -> tuple[Layout, dict[str, Source]]:
    """Return one layout for fields of one mesh and degree, and all their arrays on it."""
    layout = grids[0]._layout(is_shared)
    return layout, {name: source for grid in grids for name, source in grid._sources(layout).items()}


@cache
def pyramid_to_hexahedron(degree: int) -> Array:
    """Return a pyramid's (point, node) basis at the nodes of a hexahedron whose top face has shrunk to its tip.

    VTK has no Lagrange pyramid, and it probes its quadratic ones inexactly. In that hexahedron's coordinates a
    pyramid's functions are polynomials of the same degree, so the hexahedron shows them exactly.
    """
    x, y, z = (lagrange_nodes(HEXAHEDRON, degree) * [1, 1, 1 - TIP]).T
    return lagrange_basis(PYRAMID, degree, np.column_stack([x * (1 - z), y * (1 - z), z]))[0]
