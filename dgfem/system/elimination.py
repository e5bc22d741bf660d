"""Taking held directions out of matrices and vectors, on the device.

A held unknown keeps its place, uncoupled and with zero on the right. So blocks keep their size, and a support along
a slanted normal needs no change of frame.
"""

from typing import Any

import numpy as np
import scipy

from dgfem.fe.space import Space
from dgfem.mesh.cell_types import Array
from dgfem.system import node_kernels as kernels
from dgfem.system.constraints import NodeConstraints
from dgfem.system.links import Held
from hybridsolve.facade.backend import Backend, lanes_for
from hybridsolve.facade.matrices import BlockMatrix, add_rows


class FreeDirections:
    """The projector Q on what the constraints, if any, leave free at each node of a space."""

    def __init__(self, backend: Backend, space: Space, constraints: NodeConstraints | Held | None) -> None:
        self.backend, self.space = backend, space
        self._components = components = space.components
        self.nodes = constraints.nodes if constraints else np.empty(0, np.int64)
        self.projectors = constraints.free if constraints else np.empty((0, components, components))
        labels = backend.zeros(space.node_count, np.int32)
        add_rows(backend, labels, self.nodes, 1 + np.arange(len(self.nodes), dtype=np.int32))
        self.arrays = labels, backend.upload(np.r_[np.eye(components)[None], self.projectors])

    def constrain(self, matrix: BlockMatrix, columns: "FreeDirections | None" = None) -> BlockMatrix:
        """Project a square matrix of this space in place or, given `columns`, a map from that space to this."""
        if len(self.nodes) or (columns and len(columns.nodes)):
            width = matrix.block[0] // self._components
            self.backend.launch(
                kernels.project_blocks,
                matrix.pattern.rows,
                *(self._components, width, *self.arrays, *(columns or self).arrays, int(not columns), *matrix.arrays),
                lanes=lanes_for(matrix.pattern.mean_length * width**2),
            )
        return matrix

    def project(self, vectors: Array) -> Array:
        """Project an (unknown,) or (unknown, column) device array in place."""
        if len(self.nodes):
            nodal = vectors.reshape(self.space.node_count, self._components, -1)
            self.backend.launch(
                kernels.project_nodes, len(nodal), self._components, nodal.shape[2], *self.arrays, nodal
            )
        return vectors

    def projected(self, columns: Any) -> Any:
        """Return the same of a sparse (unknown, column) array on the host."""
        unknowns = self.nodes[:, None] * self._components + np.arange(self._components)
        places = unknowns.repeat(self._components), np.tile(unknowns, self._components).ravel()
        held = (np.eye(self._components) - self.projectors).ravel()
        return columns - scipy.sparse.csr_array((held, places), shape=(columns.shape[0],) * 2) @ columns
