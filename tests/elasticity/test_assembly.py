"""The block assembly against scikit-fem's forms, and the kernels against their NumPy twin."""

import numpy as np
import pytest
import scipy.spatial
import skfem
from numpy.testing import assert_allclose
from skfem.helpers import ddot, dot, eye, mul, sym_grad, trace

from dgfem.assembly.assembler import Assembler
from dgfem.assembly.facet_form import FacetForm
from dgfem.assembly.system import System
from dgfem.mesh.cell_types import HEXAHEDRON, node_numbers
from dgfem.mesh.gmsh import read_gmsh
from hybridsolve.backend.base import download
from models import CELLS, MESHES, dimension_of, lame, problem_on, unit_box

SKFEM = {
    "triangle": (skfem.MeshTri, [skfem.ElementTriP1, skfem.ElementTriP2, skfem.ElementTriP3]),
    "quad": (skfem.MeshQuad, [skfem.ElementQuad1, skfem.ElementQuad2]),
    "tetra": (skfem.MeshTet, [skfem.ElementTetP1, skfem.ElementTetP2]),
    "hexahedron": (skfem.MeshHex, [skfem.ElementHex1, skfem.ElementHex2]),
}
MATERIALS = [{"region": "soft", "E": 1, "nu": 0.3}, {"region": "hard", "E": 7, "nu": 0.1}]
ETA = 300.0


def skfem_system(problem, theta):
    """Return the textbook matrix and load in our numbering, for `left` held at u = x."""
    space, mesh = problem.space, problem.space.mesh
    name, dimension = mesh.cell_types[0].name, mesh.dimension
    hexahedron = node_numbers(HEXAHEDRON, 1, skfem.ElementHex1.doflocs)
    cells = mesh.cells[:, hexahedron] if name == "hexahedron" else mesh.cells
    grid = SKFEM[name][0](np.ascontiguousarray(mesh.points.T), np.ascontiguousarray(cells.T))
    scalar = SKFEM[name][1][space.degree - 1]()
    element = skfem.ElementVector(scalar if space.continuous else skfem.ElementDG(scalar))
    order = 2 * space.degree + 2 * (name == "hexahedron")  # the same Gauss points, where integrands are rational
    moduli = np.array([lame(entry["E"], entry["nu"]) for entry in MATERIALS])[problem.materials.index]
    corners = np.unique(mesh.side_corners(problem.supports.sides))
    held = np.flatnonzero(np.isin(grid.facets, corners).all(axis=0) & (grid.f2t[1] < 0))
    inside, wall = (
        skfem.Basis(grid, element, intorder=order),
        skfem.FacetBasis(grid, element, facets=held, intorder=order),
    )

    def stress(u, cells):
        lam, mu = moduli[cells].T[..., None]
        return 2 * mu * sym_grad(u) + eye(lam * trace(sym_grad(u)), dimension)

    def facet_term(trial, test, trial_sign, test_sign, share):
        def form(u, v, w):
            flux_u, flux_v = share * mul(stress(u, trial.tind), w.n), share * mul(stress(v, test.tind), w.n)
            return dot(test_sign * v, ETA * trial_sign * u - flux_u) + theta * dot(flux_v, trial_sign * u)

        return skfem.BilinearForm(form).assemble(trial, test)

    matrix = skfem.BilinearForm(lambda u, v, w: ddot(stress(u, slice(None)), sym_grad(v))).assemble(inside)
    matrix += facet_term(wall, wall, 1, 1, 1.0)
    if not space.continuous:
        sides = [skfem.InteriorFacetBasis(grid, element, side=side, intorder=order) for side in (0, 1)]
        matrix += sum(facet_term(sides[i], sides[j], (-1) ** i, (-1) ** j, 0.5) for i in (0, 1) for j in (0, 1))
    load = skfem.LinearForm(lambda v, w: -v[dimension - 1]).assemble(inside)
    load += skfem.LinearForm(lambda v, w: dot(ETA * v + theta * mul(stress(v, wall.tind), w.n), w.x)).assemble(wall)

    ours, theirs = space.node_points()[space.cell_nodes], inside.mapping.F(scalar.doflocs.T).transpose(1, 2, 0)
    numbers = np.empty(space.node_count * dimension, int)
    for cell, nodes in enumerate(space.cell_nodes):
        local = scipy.spatial.distance.cdist(ours[cell], theirs[cell]).argmin(axis=1)
        numbers.reshape(-1, dimension)[nodes] = inside.element_dofs[:, cell].reshape(-1, dimension)[local]
    return matrix.toarray()[np.ix_(numbers, numbers)], load[numbers]


@pytest.mark.parametrize(
    ("cell", "degree", "method", "theta"),
    [(cell, degree + 1, "sipg", -1) for cell in CELLS for degree in range(len(SKFEM[cell][1]))]
    + [(cell, 1, method, theta) for cell in CELLS for method, theta in (("nipg", 1), ("iipg", 0))]
    + [(cell, 2, "continuous", -1) for cell in ("triangle", "quad", "tetra")],
)
def test_system_matches_scikit_fem(backend, cell, degree, method, theta):
    dimension = dimension_of(cell)
    problem = problem_on(
        unit_box(cell, 2 if dimension == 3 else 3, distortion=0.15),
        discretization={"method": method, "degree": degree, "penalty": ETA, "dirichlet": "weak"},
        materials=MATERIALS,
        supports=[{"boundary": "left", "displacement": list("xyz"[:dimension])}],
        loads=[{"body_force": [0] * (dimension - 1) + [-1]}],
    )
    system, (matrix, load) = System(backend, problem), skfem_system(problem, theta)
    assert_allclose(system.matrix.to_scipy().toarray(), matrix, atol=1e-12 * np.abs(matrix).max())
    assert_allclose(download(system.load), load, atol=1e-12 * np.abs(load).max())


@pytest.mark.parametrize(
    "choice", [{"method": "sipg"}, {"method": "nipg"}, {"penalty": 20, "penalty_exponent": 1.5}], ids=str
)
@pytest.mark.parametrize("degree", [1, 2, 3])
@pytest.mark.parametrize("cell", [*CELLS, "mixed"])
def test_facet_kernel_matches_the_numpy_form(backend, cell, degree, choice):
    changes = {"discretization": {"degree": degree, **choice}}
    rubbers = [MATERIALS[0] | {"nu": 0.49}, MATERIALS[1] | {"nu": 0.45}]
    if cell == "mixed":
        problem = problem_on(read_gmsh(MESHES / "mixed_tri_quad.msh"), **changes)
    else:
        problem = problem_on(unit_box(cell, 2, distortion=0.1, curved=True), materials=rubbers, **changes)
    mesh, order = problem.space.mesh, problem.space.block_order
    assembler = Assembler(backend, problem.space, problem.materials, problem.penalty)
    found = assembler.discontinuous_matrix(backend.zeros((len(mesh.cells), order, order)), np.empty(0, int))

    first = np.flatnonzero(mesh.opposite.ravel() > np.arange(mesh.opposite.size))
    sides = np.array([first, mesh.opposite.ravel()[first]])
    shape = len(first), len(assembler.side_tables.weights), mesh.dimension, mesh.dimension
    blocks = FacetForm(assembler, sides, np.broadcast_to(np.eye(mesh.dimension), shape)).blocks()
    expected = np.zeros(found.shape)
    for cells, block in zip(sides.T // mesh.sides_per_cell, blocks, strict=True):
        unknowns = (cells[:, None] * order + np.arange(order)).ravel()
        expected[np.ix_(unknowns, unknowns)] += block
    assert np.abs(found.to_scipy().toarray() - expected).max() < 1e-12 * np.abs(expected).max()


def test_h_in_a_numeric_penalty_is_cell_measure_over_facet_measure(backend):
    def matrix(**penalty):
        problem = problem_on(unit_box("quad", 4), discretization={"degree": 1, **penalty})
        return System(backend, problem).matrix.to_scipy().toarray()

    assert_allclose(matrix(penalty=5, penalty_exponent=2, penalty_factor=3), matrix(penalty=5 * 16 * 3), atol=1e-11)
