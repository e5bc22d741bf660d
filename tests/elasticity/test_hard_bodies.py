"""Multigrid on thin walls, stretched cells and jumps in stiffness, in both precisions."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

from dgfem.mesh.checking import check_mesh
from dgfem.mesh.hinges import parted_at_hinges
from dgfem.mesh.mesh import Group
from dgfem.mesh.proportions import ClosePairs, Skin
from dgfem.system.rigid_motions import rigid_motions
from dgfem.system.stiffness import unconstrained_stiffness
from hybridsolve import Settings, gallery, solve
from hybridsolve.auto import plans
from hybridsolve.backend.base import download
from hybridsolve.matrices.block import BlockMatrix
from hybridsolve.matrices.pattern import Pattern
from hybridsolve.preconditioners import patches, precision
from models import box, cantilever, difference, dimension_of, moved, problem_on, rotation, run, run_on, with_middles


def plate(cell="tetra", span=50, count=10):
    dimension = dimension_of(cell)
    return box(cell, [1.0, 1.0, 1 / span][-dimension:], [count, count, 1] if dimension == 3 else [6 * count, 1])


def rolled(raw):
    """Return a plate as a quarter of a pipe's wall."""

    def roll(points):
        x, y, z = np.moveaxis(points, -1, 0)
        return np.stack([x, (0.7 + z) * np.sin(1.5 * y), (0.7 + z) * np.cos(1.5 * y)], axis=-1)

    return moved(with_middles(raw), roll)


def regridded(cell, *lines):
    raw = box(cell, [len(own) - 1.0 for own in lines], [len(own) - 1 for own in lines])
    return moved(
        raw, lambda at: np.stack([np.interp(at[:, k], range(len(own)), own) for k, own in enumerate(lines)], 1)
    )


def checkerboard(cell, count):
    raw = box(cell, [1.0] * dimension_of(cell), [count] * dimension_of(cell))
    is_odd = np.floor(3 * raw.points[raw.blocks[0].vertices].mean(axis=1)).sum(axis=1) % 2 == 1
    return replace(raw, regions=[Group("stiff", np.flatnonzero(is_odd))])


EVEN, GRADED = np.linspace(0, 1, 5), np.r_[0, np.geomspace(1e-3, 1, 4)]
JUMP = {"materials": [{"E": 1, "nu": 0.3}, {"E": 1e4, "nu": 0.3, "region": "stiff"}]}
ROLLERS = {
    "supports": [{"boundary": "left", "displacement": [0, 0, 0]}, {"boundary": "top", "displacement": {"normal": 0}}]
}
BODIES = {
    "plate": (lambda: plate(), {}, 40),
    "plate of hexahedra": (lambda: plate("hexahedron"), {}, 40),
    "slanted plate on rollers": (lambda: moved(plate(), lambda points: points @ rotation(3, 1)), ROLLERS, 40),
    "sheet": (lambda: plate(span=200), {}, 70),
    "pipe wall": (lambda: rolled(plate()), {}, 40),
    "strip": (lambda: plate("triangle", 400), {}, 70),
    "graded": (lambda: regridded("tetra", GRADED, GRADED, GRADED), {}, 35),
    "thin layer": (lambda: regridded("tetra", EVEN, EVEN, np.sort(np.r_[EVEN, 0.50005])), {}, 30),
    "checkerboard": (lambda: checkerboard("tetra", 6), JUMP, 60),
    "plane checkerboard": (lambda: checkerboard("triangle", 24), JUMP, 60),
}


@pytest.mark.parametrize("method", ["sipg", "continuous"])
@pytest.mark.parametrize("body", BODIES)
def test_few_iterations_give_the_factor_s_answer(device, body, method):
    make, keys, most = BODIES[body]
    raw = make()
    case = cantilever(raw.blocks[0].cell_type.name, 1, discretization={"method": method, "degree": 2}, **keys)
    iterated, factored = (run_on(raw, case | {"solver": {"method": own}}, device) for own in ("cg", "cholesky"))
    assert iterated.solver.iterations <= most
    assert difference(iterated, factored) < 1e-5
    assert iterated.load_cases["default"].max_von_mises == pytest.approx(
        factored.load_cases["default"].max_von_mises, 1e-4
    )


def test_a_free_plate_s_modes_come_from_the_bending_space(device):
    keys = {"problem": "vibration", "supports": [], "loads": [], "materials": [{"E": 1, "nu": 0.3, "density": 1}]}
    case = cantilever("tetra", 1, discretization={"method": "continuous", "degree": 2}, **keys)
    iterated, factored = (
        run_on(plate(), case | {"eigen": {"method": own, "count": 9, "tol": 1e-7}}, device)
        for own in ("lobpcg", "subspace")
    )
    assert iterated.solver.iterations < 40
    assert_allclose(iterated.frequencies[6:], factored.frequencies[6:], rtol=1e-5)


def test_the_bending_space_has_the_rigid_motions_of_curved_cells(backend):
    keys = {"problem": "vibration", "supports": [], "materials": [{"E": 1, "nu": 0.3, "density": 1}]}
    problem = problem_on(rolled(plate()), discretization={"method": "continuous", "degree": 2}, **keys)
    (space,), motions = unconstrained_stiffness(backend, problem).hierarchy.levels
    prolonged = space.prolongation.to_scipy() @ download(motions)
    exact = download(rigid_motions(backend, problem.space.node_points()))
    assert space.prolongation.block == (3, 6)
    assert_allclose(prolonged @ np.linalg.lstsq(prolonged, exact)[0], exact, atol=1e-12)


@pytest.mark.parametrize(
    ("cell", "size", "expected"), [("tetra", [1, 1, 0.01], 1.02**1.5 * 100), ("quad", [1, 0.01], 1.01**2 * 100)]
)
def test_slenderness_is_a_plate_s_span_over_its_thickness(cell, size, expected):
    raw = moved(box(cell, size, [3] * len(size)), lambda points: points @ rotation(len(size), 0) + 50)
    assert Skin(check_mesh(raw)).slenderness() == pytest.approx(expected)


def test_clusters_run_through_the_thickness():
    mesh = check_mesh(box("tetra", [1, 1, 0.01], [4, 4, 2]))
    firsts = ClosePairs(mesh, 4.0).clusters(np.full(5, 4.0))
    assert_allclose(mesh.points[firsts, :2], mesh.points[:, :2])
    assert len(np.unique(firsts)) == 25
    assert np.bincount(ClosePairs(mesh, 4.0).clusters(np.array([0, 0, 4, 1e3]))).max() == 2


def test_only_hinges_part_a_mesh():
    mesh, nothing = check_mesh(box("quad", [2.0, 2.0], [2, 2])), np.empty(0, int)
    x, y = (mesh.geometry.mean(axis=1) > 1).T
    parted, sides = parted_at_hinges(mesh, np.where(x == y, 1e3, 1.0), nothing)
    assert parted.points[len(mesh.points) :].tolist() == [[1, 1]]
    assert not np.intersect1d(*parted.cells[x == y]).size
    assert len(sides) == 4
    assert parted_at_hinges(mesh, np.where(x, 1e3, 1.0), nothing) is None
    assert parted_at_hinges(mesh, np.where(x == y, 1e3, 1.0), np.arange(9)) is None
    assert parted_at_hinges(mesh, np.ones(4), nothing) is None


def test_patches_add_their_inverses_unless_they_are_too_large(backend, monkeypatch):
    monkeypatch.setattr(patches, "LARGEST_PATCH", 10)
    monkeypatch.setitem(patches.SLAB_ENTRIES, backend.name, 100)
    full = scipy.sparse.kron(gallery.poisson(5, 4), [[2, 1], [0.5, 3]]).toarray()
    members = [[0, 1, 4, 5, 9], [4, 5, 6], [7, 19], *([row] for row in (2, 3, 8, *range(10, 19)))]
    expected = np.zeros(full.shape)
    for own in members:
        places = np.ix_(*[(2 * np.array(own)[:, None] + [0, 1]).ravel()] * 2)
        expected[places] += np.linalg.inv(full[places])
    listed = np.r_[members[0], 8:14, members[1], members[2]]
    given = Pattern.from_entries(backend, np.repeat(range(4), [5, 6, 3, 2]), listed, (4, 20))
    inverse = patches.PatchJacobi(BlockMatrix.from_scipy(backend, full, (2, 2)), False, given).inverse
    assert_allclose(inverse.to_dense(), expected, atol=1e-13)


@pytest.mark.parametrize("method", ["sipg", "nipg", "continuous"])
@pytest.mark.parametrize("body", ["plate", "graded"])
def test_single_precision_costs_no_iterations_and_no_digits(device, monkeypatch, body, method):
    monkeypatch.setattr(precision, "FEWEST_ENTRIES", 0)
    case = cantilever("tetra", 1, discretization={"method": method, "degree": 2})
    mixed, double = (
        run_on(BODIES[body][0](), case | {"solver": {"preconditioner": "multilevel", "precision": own}}, device)
        for own in ("mixed", "double")
    )
    assert abs(mixed.solver.iterations - double.solver.iterations) <= 2
    assert difference(mixed, double) < 1e-7


@pytest.mark.parametrize(
    ("scale", "shape", "used"), [(1.0, (40, 40), "mixed"), (1e50, (40, 40), "double"), (1.0, (2_000_000,), "double")]
)
def test_single_precision_is_used_only_where_it_is_safe(device, monkeypatch, scale, shape, used):
    monkeypatch.setattr(precision, "FEWEST_ENTRIES", 0)
    monkeypatch.setitem(plans.ROUNDED_ENTRIES, device, 0)
    matrix = scale * gallery.poisson(*shape)
    solution = solve(matrix, np.ones(matrix.shape[0]), Settings(method="cg", rtol=1e-3), device=device)
    assert solution.settings.precision == used


def test_the_thin_panel_sags_as_a_beam(device):
    result = run("thin_panel", device)
    sag = 1.5 * 7.85e-9 * 9810 * 400**4 / (210000 * 4**2)
    assert result.load_cases["default"].probes["tip"].displacement[2] == pytest.approx(-sag, rel=2e-3)
    assert result.solver.iterations < 40
