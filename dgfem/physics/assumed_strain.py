"""The strain of a deck's elements at their integration points, and what an assumed strain changes in their matrices.

An element of degree 1 with reduced integration has its mean strain, and a small stiffness against hourglass modes:
Flanagan and Belytschko, "A uniform strain hexahedron and quadrilateral with orthogonal hourglass control", 1981.
One with incompatible modes can also bend: Taylor, Beresford and Wilson, "A non-conforming element for stress
analysis", 1976. Both keep a uniform strain exact on any shape. They need whole cells, so the host computes them.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dgfem.fe.batches import DeviceMesh
from dgfem.fe.deck_elements import Element, elements_of
from dgfem.fe.rules import element_rule
from dgfem.fe.space import Space
from dgfem.fe.terms import BlockTerm
from dgfem.mesh.cell_types import Array, lagrange_basis
from dgfem.mesh.mapping import determinant, differentiate, interpolate, inverse
from dgfem.physics.materials import Materials, Medium
from dgfem.physics.tensors import VOIGT, ZZ

HOURGLASS = 5e-4
"""The stiffness of an hourglass mode, over Young's modulus, the volume and the squared gradients; as in CalculiX."""


@dataclass(frozen=True, eq=False)
class ElementCells:
    """Some cells of one element, at the points of its rule. Unknowns are by node, and then by component."""

    space: Space
    materials: Materials
    element: Element
    cells: Array

    def strain(self, nodal: Array) -> Array:
        """Return the (cell, point, 6) engineering strain of (cell, node, component) displacements."""
        values, gradients = self._basis
        nodal = nodal[:, : values.shape[1]]
        local = differentiate(gradients, nodal) @ inverse(self._jacobians)
        strain = np.zeros((*local.shape[:2], 6))
        for a, k in np.ndindex(local.shape[2:]):
            strain[..., VOIGT[a, k]] += local[..., a, k]
        if self.space.revolved:
            strain[..., ZZ] = interpolate(values, nodal)[..., 0] / self.points[..., 0]
        return strain + self.added_strain(nodal) if self.element.assumes_strain else strain

    def added_strain(self, nodal: Array) -> Array:
        """Return what the assumed strain has beyond that of the nodes' displacements."""
        corners = nodal[:, : len(self.element.cell_type.corners)]
        return (self._added @ (corners - corners[:, :1] * self._rigid_axes).reshape(len(nodal), 1, -1, 1))[..., 0]

    def added_stiffness(self) -> Array:
        """Return the (cell, unknown, unknown) change from the fully integrated matrix."""
        relieved = -self._work(self._added, self._added)
        return relieved + self._hourglass_stiffness() if self.element.has_mean_strain else relieved

    def added_mass(self) -> Array:
        """Return the same for the mass that moves with the incompatible modes."""
        dimension, bubbles = self.space.components, self._bubbles[0]
        plain, modes = (np.kron(own[:, None], np.eye(dimension)) for own in (self._basis[0], bubbles))
        masses = self.weights * self.materials.density[self.materials.index[self.cells], None]
        moving = plain + modes @ self._amplitudes[:, None]
        both = [
            (own * masses[..., None, None] ** 0.5).reshape(len(masses), -1, own.shape[-1]) for own in (moving, plain)
        ]
        return both[0].mT @ both[0] - both[1].mT @ both[1]

    @cached_property
    def points(self) -> Array:
        return interpolate(self._map[0], self._geometry)

    @cached_property
    def weights(self) -> Array:
        return self.space.swept(self.element.rule[1] * determinant(self._jacobians), self.points)

    @property
    def _rigid_axes(self) -> Array:
        """Those along which a shift strains nothing. Taking it off first keeps the strain's digits."""
        return np.array([0.0, 1.0]) if self.space.revolved else np.ones(self.space.components)

    @cached_property
    def _basis(self) -> tuple[Array, Array]:
        return lagrange_basis(self.element.cell_type, self.element.degree, self.element.rule[0])

    @cached_property
    def _map(self) -> tuple[Array, Array]:
        return lagrange_basis(self.element.cell_type, self.space.mesh.order, self.element.rule[0])

    @cached_property
    def _geometry(self) -> Array:
        return self.space.mesh.nodes_of(self.element.cell_type, self.cells)

    @cached_property
    def _jacobians(self) -> Array:
        return differentiate(self._map[1], self._geometry)

    @cached_property
    def _gradients(self) -> Array:
        return self._basis[1] @ inverse(self._jacobians)

    @cached_property
    def _compatible(self) -> Array:
        return self._strains(self._basis[0], self._gradients)

    @cached_property
    def _added(self) -> Array:
        """(cell, point, 6, unknown)."""
        if self.element.has_mean_strain:
            return self._mean(self._compatible) - self._compatible
        return self._mode_strains @ self._amplitudes[:, None]

    @property
    def _bubbles(self) -> tuple[Array, Array]:
        """The incompatible modes' values and reference gradients."""
        points = self.element.rule[0]
        return 4 * points * (1 - points), (4 - 8 * points)[:, None] * np.eye(points.shape[1])

    @cached_property
    def _mode_strains(self) -> Array:
        """They take their directions from the cell's centre, and have no mean."""
        cell_type, (values, gradients) = self.element.cell_type, self._bubbles
        centre = differentiate(
            lagrange_basis(cell_type, self.space.mesh.order, cell_type.centre[None])[1], self._geometry
        )
        shares = determinant(centre) / determinant(self._jacobians)
        strains = self._strains(values, gradients @ inverse(centre) * shares[..., None, None])
        return strains - self._mean(strains)

    @cached_property
    def _amplitudes(self) -> Array:
        """(cell, mode, unknown): those of the least energy."""
        modes = self._mode_strains
        return -np.linalg.solve(self._work(modes, modes), self._work(modes, self._compatible))

    def _strains(self, values: Array, gradients: Array) -> Array:
        """Return the (cell, point, 6, unknown) strains of functions with (point, node) values, along each axis."""
        dimension = self.space.components
        strains = np.zeros((*gradients.shape[:2], 6, gradients.shape[2], dimension))
        for a, k in np.ndindex(dimension, dimension):
            strains[:, :, VOIGT[a, k], :, a] = gradients[..., k]
        if self.space.revolved:
            strains[:, :, ZZ, :, 0] = values / self.points[..., :1]
        return strains.reshape(*strains.shape[:3], -1)

    def _mean(self, values: Array) -> Array:
        shares = self.weights / self.weights.sum(axis=1, keepdims=True)
        return np.einsum("cp,cp...->c...", shares, values)[:, None]

    def _work(self, left: Array, right: Array) -> Array:
        stiffness = self.materials.stiffness[self.materials.index[self.cells], None]
        stresses = (stiffness * self.weights[..., None, None]) @ right
        return left.reshape(len(left), -1, left.shape[3]).mT @ stresses.reshape(len(left), -1, right.shape[3])

    def _hourglass_stiffness(self) -> Array:
        dimension, signs = self.space.components, 2 * np.array(self.element.cell_type.corners) - 1
        products = (own for count in range(2, dimension + 1) for own in itertools.combinations(signs.T, count))
        modes, gradients = np.array([np.prod(own, axis=0) for own in products]), self._mean(self._gradients)[:, 0]
        corners = self._geometry[:, : len(signs)]
        shapes = modes - modes @ (corners - corners[:, :1]) @ gradients.mT
        young = 1 / np.linalg.pinv(self.materials.stiffness, hermitian=True)[:, range(dimension), range(dimension)]
        sizes = young.mean(axis=1)[self.materials.index[self.cells]] * self.weights.sum(axis=1)
        sizes *= HOURGLASS * (gradients**2).sum(axis=(1, 2)) * 8 / len(signs)  # a quadrilateral is a slice of a brick
        return np.kron(sizes[:, None, None] * (shapes.mT @ shapes), np.eye(dimension))


def assumed_terms(
    mesh: DeviceMesh, materials: Medium, blocks: Callable[[ElementCells], Array], with_mean_strain: bool = True
) -> Iterator[BlockTerm]:
    """Yield a term of these blocks for each element that assumes its strain."""
    space = mesh.space
    if not (space.as_listed and isinstance(materials, Materials)):
        return
    for element, cells in elements_of(space.mesh):
        if element.assumes_strain and (with_mean_strain or not element.has_mean_strain):

            def of_cells(own: Array, element: Element = element) -> Array:
                return blocks(ElementCells(space, materials, element, own))

            yield BlockTerm(of_cells, mesh.in_cells(element_rule(element), cells), {})
