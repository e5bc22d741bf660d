"""scikit-fem's mesh and element for one of our spaces."""

import numpy as np
import skfem

from dgfem.mesh.cell_types import HEXAHEDRON, node_numbers

SKFEM = {
    "triangle": (skfem.MeshTri, [skfem.ElementTriP1, skfem.ElementTriP2, skfem.ElementTriP3]),
    "quad": (skfem.MeshQuad, [skfem.ElementQuad1, skfem.ElementQuad2]),
    "tetra": (skfem.MeshTet, [skfem.ElementTetP1, skfem.ElementTetP2]),
    "hexahedron": (skfem.MeshHex, [skfem.ElementHex1, skfem.ElementHex2]),
}
ELEMENTS = [(cell, degree + 1) for cell, (_, elements) in SKFEM.items() for degree in range(len(elements))]


class Twin:
    """`inside` and `wall` are the bases on the cells and on the supports. `numbers` are its unknowns in our order."""

    def __init__(self, problem, extra_order=0):
        space, mesh = problem.space, problem.space.mesh
        name, components = mesh.cell_types[0].name, space.components
        hexahedron = node_numbers(HEXAHEDRON, 1, skfem.ElementHex1.doflocs)
        cells = mesh.cells[:, hexahedron] if name == "hexahedron" else mesh.cells
        self.grid = grid = SKFEM[name][0](np.ascontiguousarray(mesh.points.T), np.ascontiguousarray(cells.T))
        scalar = SKFEM[name][1][space.degree - 1]()
        element = scalar if space.continuous else skfem.ElementDG(scalar)
        self.element = element = element if space.scalar else skfem.ElementVector(element)
        # The same Gauss points as ours, where integrands are rational.
        self.order = order = 2 * space.degree + 2 * (name == "hexahedron") + extra_order
        corners = np.unique(mesh.side_corners(problem.supports.sides))
        held = np.flatnonzero(np.isin(grid.facets, corners).all(axis=0) & (grid.f2t[1] < 0))
        self.inside = skfem.Basis(grid, element, intorder=order)
        self.wall = skfem.FacetBasis(grid, element, facets=held, intorder=order)

        ours = space.node_points()[space.cell_nodes]
        theirs = self.inside.mapping.F(scalar.doflocs.T).transpose(1, 2, 0)
        local = np.linalg.norm(ours[:, :, None] - theirs[:, None], axis=3).argmin(axis=2)
        by_node = self.inside.element_dofs.T.reshape(len(cells), -1, components)
        self.numbers = np.empty(space.node_count * components, int)
        self.numbers.reshape(-1, components)[space.cell_nodes] = np.take_along_axis(by_node, local[..., None], 1)

    def interior_terms(self, facet_term):
        """Sum `facet_term(trial, test, trial_sign, test_sign, share)` over the four pairs of sides."""
        sides = [skfem.InteriorFacetBasis(self.grid, self.element, side=side, intorder=self.order) for side in (0, 1)]
        return sum(facet_term(sides[i], sides[j], (-1) ** i, (-1) ** j, 0.5) for i in (0, 1) for j in (0, 1))

    def dense(self, matrix):
        return matrix.toarray()[np.ix_(self.numbers, self.numbers)]
