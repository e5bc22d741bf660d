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
from dgfem.fe.terms import VALUES_PER_BLOCK, BlockTerm
from dgfem.mesh.cell_types import Array, lagrange_basis
from dgfem.mesh.mapping import batches, determinant, differentiate, interpolate, inverse
from dgfem.physics.materials import Materials, Medium
from dgfem.physics.tensors import VOIGT, ZZ
from hybridsolve.facade.threads import each_in_threads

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
        plain = self._plain_strain(nodal)
        return plain + self._added(plain[..., None])[..., 0] if self.element.assumes_strain else plain

    def added_strain(self, nodal: Array) -> Array:
        """Return what the assumed strain has beyond that of the nodes' displacements."""
        return self._added(self._plain_strain(nodal)[..., None])[..., 0]

    def added_energy(self, nodal: Array) -> float:
        """Return the same for twice the energy."""
        added, energy = self.added_strain(nodal)[..., None], 0.0
        if self.element.has_mean_strain:
            corners = nodal[:, : len(self.element.cell_type.corners)]
            energy = ((self._hourglass_modes @ (corners - corners[:, :1])) ** 2).sum()
        return float(energy - self._work(added, added).sum())

    def added_stiffness(self) -> Array:
        """Return the (cell, unknown, unknown) change from the fully integrated matrix."""
        if not self.element.has_mean_strain:
            couplings = self._work(self._mode_strains, self._compatible)
            return -couplings.mT @ np.linalg.solve(self._mode_stiffness, couplings)
        added, modes = self._added(self._compatible), self._hourglass_modes
        return np.kron(modes.mT @ modes, np.eye(self.space.components)) - self._work(added, added)

    def added_mass(self) -> Array:
        """Return the same for the mass that moves with the incompatible modes."""
        dimension, bubbles = self.space.components, self._bubbles[0]
        plain, modes = (np.kron(own[:, None], np.eye(dimension)) for own in (self._basis[0], bubbles))
        masses = self.weights * self.materials.density[self.materials.index[self.cells], None]
        moving = plain + modes @ self._amplitudes(self._compatible)[:, None]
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

    def _plain_strain(self, nodal: Array) -> Array:
        values, gradients = self._basis
        nodal = nodal[:, : values.shape[1]]
        local = differentiate(gradients, nodal) @ inverse(self._jacobians)
        strain = np.zeros((*local.shape[:2], 6))
        for a, k in np.ndindex(local.shape[2:]):
            strain[..., VOIGT[a, k]] += local[..., a, k]
        if self.space.revolved:
            strain[..., ZZ] = interpolate(values, nodal)[..., 0] / self.points[..., 0]
        return strain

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

    def _added(self, strains: Array) -> Array:
        """Return what is added to (cell, point, 6, column) strains."""
        if self.element.has_mean_strain:
            return self._mean(strains) - strains
        return self._mode_strains @ self._amplitudes(strains)[:, None]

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
    def _mode_stiffness(self) -> Array:
        return self._work(self._mode_strains, self._mode_strains)

    def _amplitudes(self, strains: Array) -> Array:
        """Return the (cell, mode, column) ones of the least energy."""
        return -np.linalg.solve(self._mode_stiffness, self._work(self._mode_strains, strains))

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

    @property
    def _hourglass_modes(self) -> Array:
        """(cell, mode, corner), times the roots of their stiffness. No linear field has a part in them."""
        dimension, signs = self.space.components, 2 * np.array(self.element.cell_type.corners) - 1
        products = (own for count in range(2, dimension + 1) for own in itertools.combinations(signs.T, count))
        modes, gradients = np.array([np.prod(own, axis=0) for own in products]), self._mean(self._gradients)[:, 0]
        corners = self._geometry[:, : len(signs)]
        shapes = modes - modes @ (corners - corners[:, :1]) @ gradients.mT
        young = 1 / np.linalg.pinv(self.materials.stiffness, hermitian=True)[:, range(dimension), range(dimension)]
        sizes = young.mean(axis=1)[self.materials.index[self.cells]] * self.weights.sum(axis=1)
        sizes *= HOURGLASS * (gradients**2).sum(axis=(1, 2)) * 8 / len(signs)  # a quadrilateral is a slice of a brick
        return sizes[:, None, None] ** 0.5 * shapes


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


def added_energy(space: Space, materials: Materials, nodal: Array) -> float:
    """Return what the assumed strains of (cell, node, component) displacements add to their strain energy."""
    kinds = (pair for pair in elements_of(space.mesh) if pair[0].assumes_strain) if space.as_listed else ()
    pieces = [(element, own) for element, cells in kinds for own in batches(cells, VALUES_PER_BLOCK)]
    return (
        sum(each_in_threads(lambda own: ElementCells(space, materials, *own).added_energy(nodal[own[1]]), pieces)) / 2
    )
