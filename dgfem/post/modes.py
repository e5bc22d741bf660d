"""Mode shapes: their sign, and their values at probes and at the nodes of every cell."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from dgfem.fe.pointwise import Nodal, Point
from dgfem.fe.space import Space
from dgfem.mesh.cell_types import Array, lagrange_basis
from dgfem.post.grid import Grid, Layout, Source
from dgfem.post.nodes import in_space
from dgfem.post.probes import Location
from hybridsolve.facade.backend import download
from hybridsolve.facade.eigen import NEARLY_LARGEST
from hybridsolve.facade.settings import Device

SLANT = np.array([1.0, 0.618, 0.382])
"""Orders a mode's equal peaks. No usual plane of symmetry holds this direction."""


class ModeShapes:
    """Takes over (unknown, mode) vectors. Each gets the sign that makes its peak positive, whatever the numbering."""

    def __init__(self, space: Space, vectors: Array) -> None:
        self._space, self._nodal = space, vectors.reshape(space.node_count, space.components, -1)
        thresholds = NEARLY_LARGEST * np.maximum(vectors.max(axis=0), -vectors.min(axis=0))
        unknowns, modes = np.divmod(np.flatnonzero((vectors >= thresholds) | (vectors <= -thresholds)), len(thresholds))
        places = space.node_points(unknowns // space.components) @ SLANT[: space.mesh.dimension]
        order = np.lexsort((places, unknowns % space.components, modes))
        firsts = order[np.unique(modes[order], return_index=True)[1]]
        self._nodal *= np.sign(vectors[unknowns[firsts], modes[firsts]])

    @property
    def vectors(self) -> Array:
        return self._nodal.reshape(-1, self._nodal.shape[2])

    def at(self, location: Location) -> Array:
        """Return the (mode, component) mean over the cells that touch a point; (mode,) for a scalar field."""
        samples = []
        for cell_type, cell, reference in location:
            if self._space.conforming:
                weights = self._space.sampling(np.array([cell]), reference[None])
                samples.append(self._nodal[weights.indices].T @ weights.data)
                continue
            values = lagrange_basis(cell_type, self._space.degree_of(cell), reference[None])[0][0]
            samples.append(self._nodal[self._space.nodes_of(np.array([cell]))[0, : len(values)]].T @ values)
        mean = np.mean(samples, axis=0)
        return mean[:, 0] if self._space.scalar else mean

    def weighted_sums(self, weights: Array) -> Array:
        """Return the (mode, component) sums over the nodes, with a weight for each unknown."""
        return np.einsum("ncm,nc->mc", self._nodal, weights.reshape(self._nodal.shape[:2]))

    def projected(self, columns: Any) -> Array:
        """Return the (mode, column) products with a sparse (unknown, column) array."""
        return (columns.T @ self._nodal.reshape(columns.shape[0], -1)).T

    def fields(self, materials: Array, device: Device) -> "ModeFields":
        return ModeFields(self._space, self._nodal, materials, device)


def _value(at: Point) -> Array:
    return at.u.value if len(at.u.value) == 1 else in_space(at.u.value)


class ModeFields(Grid):
    """From (node, component, mode) values."""

    def __init__(self, space: Space, nodal: Array, materials: Array, device: Device) -> None:
        super().__init__(space, materials, device)
        self._own_space, self._nodal = space, nodal

    @cached_property
    def modes(self) -> Array:
        """(mode, point, 3) displacements, or (mode, point) values of a scalar field."""
        sources = list(self._sources(layout := self._layout()).values())
        modes = np.empty((len(sources), layout.point_count, *sources[0].shape))
        for mode, source in zip(modes, sources, strict=True):
            mode[...] = download(source.compute()).reshape(mode.shape)
        return modes

    def _sources(self, layout: Layout) -> dict[str, Source]:
        space, nodes = self._own_space, layout.nodes

        def mode(index: int) -> Array:
            parts = nodes.parts({"u": Nodal.of(nodes.backend, space, self._nodal[:, :, index])})
            return layout.drawn(nodes.evaluate(_value, 1 if space.scalar else 3, parts))

        shape = () if space.scalar else (3,)
        return {f"mode_{index + 1}": Source(shape, partial(mode, index)) for index in range(self._nodal.shape[2])}
