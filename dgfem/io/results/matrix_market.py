"""The matrices over their free unknowns, in Matrix Market files."""

from pathlib import Path
from typing import Any

import numpy as np
import scipy

from dgfem.system.stiffness import Stiffness, StiffnessAndMass
from dgfem.system.system import System
from hybridsolve.facade.matrices import BlockMatrix


def free_system(system: Stiffness, mass: BlockMatrix | None = None) -> dict[str, Any]:
    """Return the matrix "A", any loads "b" and any mass "M", on the host and with the thickness in them."""
    basis, thickness = _free_basis(system), system.problem.model.thickness
    parts = {"A": basis.T @ system.matrix.to_scipy().tocsr() @ basis}
    if isinstance(system, System):
        parts["b"] = basis.T @ np.column_stack(system.loads_as_given())
    if mass := system.mass if isinstance(system, StiffnessAndMass) else mass:
        parts["M"] = basis.T @ mass.to_scipy().tocsr() @ basis
    return {name: thickness * part for name, part in parts.items()}


def write_system(folder: Path, system: Stiffness) -> None:
    for name, values in free_system(system).items():
        write_matrix(folder / f"{name}.mtx", values)


def write_matrix(path: Path, values: Any) -> None:
    with path.open("wb") as file:
        scipy.io.mmwrite(file, values, symmetry="general")


def _free_basis(system: Stiffness) -> Any:
    """Return the free unknowns as columns, with nodes in the order in which the user's cells first use them.

    A node on a slanted support has its free directions as unknowns.
    """
    space, free = system.problem.space, system.free
    components, count = space.components, space.node_count
    frames = np.tile(np.eye(components), (count, 1, 1))
    slanted = (free.projectors * (1 - np.eye(components))).any(axis=(1, 2))
    frames[free.nodes] = free.projectors
    kept, directions = np.linalg.eigh(free.projectors[slanted])
    frames[free.nodes[slanted]] = directions * (kept > 0.5)[:, None, :]
    nodes = space.cell_nodes[space.mesh.given_order]
    nodes = space.conforming.interpolation[nodes[nodes >= 0]].indices if space.conforming else nodes[nodes >= 0]
    nodes = np.r_[nodes, np.arange(count)]  # a deck's connections may have nodes of their own
    nodes = nodes[np.sort(np.unique(nodes, return_index=True)[1])]
    columns = (nodes[:, None] * components + np.arange(components))[np.linalg.norm(frames[nodes], axis=1) > 0.5]
    basis = scipy.sparse.bsr_array((frames, np.arange(count), np.arange(count + 1))).tocsc()[:, columns]
    basis.eliminate_zeros()
    return basis
