"""Rigid motions on a device: the modes that multigrid must know."""

import numpy as np

from dgfem.fe.space import Space
from dgfem.mesh.cell_types import Array
from dgfem.system import node_kernels as kernels
from hybridsolve.facade.backend import Backend, CpuBackend


def rigid_motions(backend: Backend, points: Array) -> Array:
    """Return the (unknown, motion) translations, then rotations about the first point."""
    count, dimension = points.shape
    motions = backend.zeros((count, dimension, dimension * (dimension + 1) // 2))
    backend.launch(kernels.fill_rigid_motions, count, dimension, backend.upload(points), motions)
    return motions.reshape(count * dimension, -1)


def nodal_motions(space: Space, shifts: Array = 0.0) -> Array:
    """Return the (unknown, motion) motions without strain on the host, for a space whose nodes may hold rotations.

    They are those of the nodes' places plus `shifts`.
    """
    nodes = space.deck_nodes
    dimension = space.components
    if space.scalar or space.revolved:
        return np.outer(~nodes.turns, np.eye(dimension)[-1]).reshape(-1, 1)
    motions = rigid_motions(CpuBackend(), space.node_points() + shifts).reshape(space.node_count, dimension, -1)
    slopes = rigid_motions(CpuBackend(), np.eye(dimension + 1)[:, 1:].copy()).reshape(dimension + 1, dimension, -1)
    slopes = slopes[1:] - slopes[0]
    motions[nodes.turns] = slopes[[1, 2, 0], [2, 0, 1]] if dimension == 3 else [slopes[0, 1], 0 * slopes[0, 1]]
    return motions.reshape(-1, motions.shape[2])
