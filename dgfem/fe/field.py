"""A function of a space, on the host."""

from dataclasses import dataclass

import numpy as np

from dgfem.fe.points import CellPoints
from dgfem.fe.quadrature import cell_rule
from dgfem.fe.space import Space
from dgfem.mesh.cell_types import Array, CellType, lagrange_basis, lagrange_nodes
from dgfem.mesh.mapping import adjugate, determinant, differentiate, interpolate

DEGENERATE = 1e-3
"""Where the Jacobian determinant falls to this share of its value at the centre, a gradient is taken further in."""
INWARD = 0.1
DISTORTED = 0.7
"""In a mended mesh, a cell whose least determinant is under this share of its largest."""


@dataclass(frozen=True, eq=False)
class Field:
    """`nodal` is (cell, node, component), with the nodes of the space's `uniform` one."""

    space: Space
    nodal: Array

    def interpolated(self, cells: Array, basis: Array) -> Array:
        """Return (cell, point, component) values, from the basis functions' (point, node) or (cell, point, node)."""
        return interpolate(basis, self.nodal[cells, : basis.shape[-1]])

    def gradients(self, at: CellPoints) -> Array:
        """Return the (cell, point, component, axis) gradient."""
        scaled = self._scaled_gradients(at.cells, at.reference_gradients, at.jacobians)
        return scaled / determinant(at.jacobians)[..., None, None]

    def gradients_at(self, cell_type: CellType, cells: Array, reference: Array) -> Array:
        """Return the same at reference points of the cells, which may lie on their boundaries."""
        gradients, determinants = self._gradients(cell_type, cells, np.vstack([cell_type.centre, reference]))
        if (degenerate := determinants < DEGENERATE * determinants[:, :1]).any():
            rows, inside = degenerate.any(axis=1), reference + INWARD * (cell_type.centre - reference)
            safe = self._gradients(cell_type, cells[rows], np.vstack([cell_type.centre, inside]))
            gradients[degenerate], determinants[degenerate] = (array[degenerate[rows]] for array in safe)
        gradients = gradients[:, 1:] / determinants[:, 1:, None, None]
        if self.space.mesh.mended and self.space.mesh.order == 2:
            self._even_out(cell_type, cells, reference, gradients)
        return gradients

    def _even_out(self, cell_type: CellType, cells: Array, reference: Array, gradients: Array) -> None:
        """Give distorted cells the least-squares fit of their gradient by polynomials of one degree less.

        The gradient's error grows as the inverse of the Jacobian determinant, so it spikes where a cell is nearly
        folded. The fit weighs each point by its volume, and keeps the cell's mean gradient and its moments.
        """
        mesh, degree = self.space.mesh, self.space.degree
        points, weights = cell_rule(cell_type, 2 * degree + 2)
        basis_gradients = lagrange_basis(cell_type, 2, lagrange_nodes(cell_type, 2))[1]
        at_nodes = determinant(differentiate(basis_gradients, mesh.nodes_of(cell_type, cells)))
        if (rows := at_nodes.min(axis=1) < DISTORTED * at_nodes.max(axis=1)).any():
            scaled, volumes = self._gradients(cell_type, cells[rows], points)
            basis = lagrange_basis(cell_type, degree - 1, points)[0]
            tests = basis.T * weights
            fit = np.linalg.solve((tests * volumes[:, None]) @ basis, tests @ scaled.reshape(*volumes.shape, -1))
            gradients[rows] = (lagrange_basis(cell_type, degree - 1, reference)[0] @ fit).reshape(
                -1, *gradients.shape[1:]
            )

    def _scaled_gradients(self, cells: Array, reference_gradients: Array, jacobians: Array) -> Array:
        """Return the gradient times the Jacobian determinant."""
        local = differentiate(reference_gradients, self.nodal[cells, : reference_gradients.shape[1]])
        return _multiply(local, adjugate(jacobians))

    def _gradients(self, cell_type: CellType, cells: Array, reference: Array) -> tuple[Array, Array]:
        mesh = self.space.mesh
        jacobians = differentiate(lagrange_basis(cell_type, mesh.order, reference)[1], mesh.nodes_of(cell_type, cells))
        gradients = lagrange_basis(cell_type, self.space.degree, reference)[1]
        return self._scaled_gradients(cells, gradients, jacobians), determinant(jacobians)


def _multiply(left: Array, right: Array) -> Array:
    """Return the products of many tiny matrices; `@` pays a call for each."""
    result = np.empty_like(left)
    for i, j in np.ndindex(left.shape[-2:]):
        result[..., i, j] = sum(left[..., i, k] * right[..., k, j] for k in range(left.shape[-1]))
    return result
