"""A coarse space that bends: degree 1, with a rotation at each vertex.

Degree 1 alone locks in a thin wall, and on curved cells it cannot even turn rigidly. Here the difference of two
vertices' rotations bows the edge between them, as in Allman, "A compatible triangular element including vertex
rotations for plane elasticity analysis", 1984. An edge that runs aslant through a wall must bow twice as much along
the wall, or it would still lock; `across` has the walls' normals for that.
"""

import numpy as np

from dgfem.mesh.cell_types import Array
from dgfem.system import node_kernels as kernels
from dgfem.system.elimination import FreeDirections
from hybridsolve.facade.matrices import BlockMatrix

FREE_SPRING, HELD_SPRING = 1e-12, 1e-4
"""Shares of a vertex's stiffness that restrain its rotation. Equal rotations everywhere move nothing, and beside a
support one vertex's alone may not."""


def with_rotations(
    linear: BlockMatrix, higher: FreeDirections, vertices: FreeDirections, across: Array, length: float
) -> BlockMatrix:
    """Return the prolongation, from that of degree 1 before supports are taken out. Rotations are times `length`."""
    backend, dimension = linear.backend, linear.block[0]
    data = backend.zeros((linear.pattern.size, dimension, dimension * (dimension + 1) // 2))
    points = (backend.upload(free.space.node_points()) for free in (higher, vertices))
    arguments = (
        dimension,
        *linear.arrays,
        *points,
        backend.upload(across),
        *higher.arrays,
        *vertices.arrays,
        length,
        data,
    )
    backend.launch(kernels.add_rotations, linear.pattern.rows, *arguments)
    return BlockMatrix(linear.pattern, data)


def restrained(
    matrix: BlockMatrix, prolongation: BlockMatrix, higher: FreeDirections, vertices: FreeDirections
) -> BlockMatrix:
    """Make the Galerkin product definite, in place: held directions and rotations get a stiffness of their own."""
    backend, dimension = matrix.backend, vertices.space.components
    is_held = backend.zeros(matrix.pattern.rows, np.int32)
    backend.launch(kernels.mark_columns, prolongation.pattern.rows, *prolongation.arrays[:2], higher.arrays[0], is_held)
    arguments = dimension, *matrix.arrays, *vertices.arrays, is_held, FREE_SPRING, HELD_SPRING
    backend.launch(kernels.restrain_vertices, matrix.pattern.rows, *arguments)
    return matrix


def turning_too(motions: Array, vertices: FreeDirections, length: float) -> Array:
    """Return the (unknown, motion) rigid motions of degree 1 in this space."""
    dimension, count = vertices.space.components, motions.shape[1]
    whole = vertices.backend.zeros((vertices.space.node_count, count, count))
    whole[:, :dimension] = motions.reshape(-1, dimension, count)
    whole[:, dimension:, dimension:] = vertices.backend.upload(length * np.eye(count - dimension))
    return whole.reshape(-1, count)
