"""The linear system over its free unknowns, in Matrix Market files."""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse

from dgfem.assembly.system import System
from dgfem.mesh.cell_types import Array
from hybridsolve.backend.base import download


def free_system(system: System) -> tuple[Any, Array]:
    """Return the matrix and the load on the host, with nodes in the order in which the user's cells first use them.

    A node on a slanted support has its free directions as unknowns.
    """
    space, free = system.problem.space, system.free
    dimension, count = space.mesh.dimension, space.node_count
    frames = np.tile(np.eye(dimension), (count, 1, 1))
    slanted = (free.projectors * (1 - np.eye(dimension))).any(axis=(1, 2))
    frames[free.nodes] = free.projectors
    kept, directions = np.linalg.eigh(free.projectors[slanted])
    frames[free.nodes[slanted]] = directions * (kept > 0.5)[:, None, :]
    nodes = space.cell_nodes[space.mesh.given_order]
    nodes = nodes[nodes >= 0]
    nodes = nodes[np.sort(np.unique(nodes, return_index=True)[1])]
    columns = (nodes[:, None] * dimension + np.arange(dimension))[np.linalg.norm(frames[nodes], axis=1) > 0.5]
    basis = scipy.sparse.bsr_array((frames, np.arange(count), np.arange(count + 1))).tocsc()[:, columns]
    basis.eliminate_zeros()
    thickness = system.problem.case.thickness
    return thickness * (basis.T @ system.matrix.to_scipy().tocsr() @ basis), thickness * (
        basis.T @ download(system.load)
    )


def write_system(folder: Path, system: System) -> None:
    matrix, load = free_system(system)
    for name, values in (("A.mtx", matrix), ("b.mtx", load[:, None])):
        with (folder / name).open("wb") as file:
            scipy.io.mmwrite(file, values, symmetry="general")
