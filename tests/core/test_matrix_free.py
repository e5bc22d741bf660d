"""The operator without a matrix, against the assembled terms, and the solves that use it."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import dgfem
import hybridsolve
from dgfem.errors import UnstablePenalty
from dgfem.io.case.conversion import model_of
from dgfem.io.case.loading import load_case
from dgfem.mesh.checking import check_mesh
from dgfem.mesh.forest import Forest
from dgfem.mesh.surface.true_shape import TrueShape
from dgfem.system.matrix_free import choice
from dgfem.system.matrix_free.operator import TermOperator
from dgfem.system.problem import Problem
from dgfem.system.system import System
from hybridsolve import Settings, SettingsError, gallery
from hybridsolve.backend.base import download
from hybridsolve.preconditioners.smoothers import MatrixFreeGaussSeidel
from models import CELLS, MIXED_CELLS, block, cantilever, difference, moved, problem_on, run, unit_box

FREE, STORED = "solver.format=matrix_free", "solver={method: lu}"
PLY = {"E1": 14, "E2": 1, "E3": 2, "nu12": 0.3, "nu13": 0.2, "nu23": 0.1, "G12": 0.5, "G13": 1, "G23": 1}
TWO = [{"E": 1, "nu": 0.3}, {"E": 50, "nu": 0.1, "region": "hard"}]


def both(backend, problem):
    """Return the operator, and the assembled matrix in SciPy's form."""
    free = replace(problem, model=replace(problem.model, solver=Settings(format="matrix_free")))
    operator = System.assemble(backend, free).matrix
    assert isinstance(operator, TermOperator)
    return operator, System.assemble(backend, problem).matrix.to_scipy().tocsr()


def assert_same_product(backend, problem):
    operator, matrix = both(backend, problem)
    x, y = np.random.default_rng(0).normal(size=(2, matrix.shape[0]))
    product = download(operator.multiply_add(2.0, backend.upload(x), -3.0, backend.upload(y), backend.empty(x.size)))
    assert np.abs(product - 2 * (matrix @ x) + 3 * y).max() < 1e-12 * np.abs(matrix @ x).max()
    assert operator.stored.pattern.size < operator.pattern.size
    assert "data" not in vars(operator)


@pytest.mark.parametrize("shape", ["affine", "distorted", "curved"])
@pytest.mark.parametrize("cell", CELLS + MIXED_CELLS)
def test_the_product_is_the_matrix_s(backend, cell, shape):
    raw = unit_box(cell, 2, 0.15 * (shape == "distorted"), curved=shape == "curved")
    degree, method = {"affine": (3, "sipg"), "distorted": (1, "iipg"), "curved": (2, "nipg")}[shape]
    keys = {"discretization": {"degree": degree, "method": method}, "materials": TWO}
    assert_same_product(backend, problem_on(raw, **keys))


@pytest.mark.parametrize(
    "keys",
    [
        {"discretization": {"degree": 2, "penalty": 300}},
        {"discretization": {"degree": 2, "dirichlet": "strong"}},
        {"materials": [PLY | {"orientation": 30}, TWO[1]]},
        {"supports": [{"boundary": "left", "spring": [1, 2, 3]}, {"boundary": "middle", "displacement": {"y": 0}}]},
    ],
    ids=["absolute penalty", "strong supports", "anisotropy", "springs and an inner support"],
)
def test_the_product_has_every_term(backend, keys):
    assert_same_product(backend, problem_on(unit_box("tetra", 4, 0.1), **keys))


@pytest.mark.parametrize("cell", ["quad", "tetra", "hexahedron"])
def test_the_product_on_hanging_facets_and_mixed_degrees(backend, cell):
    root, random = check_mesh(unit_box(cell, 2)), np.random.default_rng(1)
    forest = Forest.of(root, TrueShape.of(root, 1.0), 2)
    count = len(forest.leaves.roots)
    forest = forest.refined(np.arange(count) % 3 == 1, random.integers(2, 4, count))
    assert_same_product(backend, Problem.of(model_of(load_case(cantilever(cell, 1))[0]), forest.mesh(1)))


def test_a_large_translation_leaves_no_force_inside_the_body(backend):
    raw = moved(unit_box("tetra", 2, 0.1, curved=True), lambda points: points + 1e3)
    operator, _ = both(backend, problem_on(raw, discretization={"degree": 2}))
    forces = download(operator.apply(backend.upload(np.full(operator.shape[0], 1e9)), backend.empty(operator.shape[0])))
    is_computed = np.diff(download(operator.stored.pattern.indptr)) == 0
    assert is_computed.any()
    assert not forces.reshape(len(is_computed), -1)[is_computed].any()


@pytest.mark.parametrize(("single", "tolerance"), [(False, 1e-11), (True, 1e-4)])
@pytest.mark.parametrize("cell", ["tetra", "mixed"])
def test_the_sweeps_keep_their_residual_and_are_adjoint(backend, cell, single, tolerance):
    operator, matrix = both(backend, problem_on(unit_box(cell, 4, 0.1), materials=TWO))
    smoother, smoothed = MatrixFreeGaussSeidel(operator, True, 2, single), []
    loads = np.random.default_rng(0).normal(size=(2, matrix.shape[0]))
    for b in loads:
        residual = download(smoother.begin(backend.upload(b), x := backend.empty(b.size)))
        assert_allclose(residual, b - matrix @ download(x), atol=tolerance * np.abs(b).max())
        smoother.finish(backend.upload(b), x)
        smoothed.append(download(x))
    assert smoother.round() == single
    assert abs(loads[0] @ smoothed[1] - loads[1] @ smoothed[0]) < tolerance * loads[0] @ smoothed[0]
    sums = np.abs(matrix).sum(axis=1) / download(operator.row_sums)
    assert 0.5 <= sums.min() < sums.max() < 2


def tied(**keys):
    parts = {"a": block("tetra", [2, 3, 2]), "b": block("hexahedron", [3, 2, 3], at=[1, 0, 0])}
    supports = [{"where": "x == 0", "displacement": [0, 0, 0]}, {"where": "x == 2", "displacement": {"y": 0.3}}]
    return cantilever("tetra", 1, mesh={"parts": parts}, ties="auto", supports=supports, **keys)


@pytest.mark.parametrize(
    "case",
    [
        tied(discretization={"degree": 2}),
        tied(discretization={"degree": 1, "dirichlet": "strong"}),
        cantilever("tetra", 3, discretization={"degree": 2, "method": "nipg"}),
        cantilever("tetra", 3, discretization={"degree": 2}, materials=[{"E": 1, "nu": 0.4999}]),
        cantilever("tetra", 3, discretization={"degree": 2, "penalty_factor": 1e5}),
        cantilever("tetra", 3, materials=[{"E": 1e40, "nu": 0.3}]),
        cantilever("tetra", 3, loads=[{"body_force": [0, 0, 1e-45]}]),
    ],
    ids=["ties", "strong supports", "nipg", "rubber", "huge penalty", "huge modulus", "tiny load"],
)
def test_a_solve_gives_the_factor_s_stresses_and_reactions(device, case):
    free, stored = run(case, device, FREE), run(case, device, STORED)
    ours, theirs = free.load_cases["default"], stored.load_cases["default"]
    assert free.solver.iterations < 80
    assert difference(free, stored) < 1e-6
    assert ours.max_von_mises == pytest.approx(theirs.max_von_mises, rel=1e-5, abs=0)
    for name, force in theirs.reactions.items():
        assert_allclose(ours.reactions[name], force, atol=1e-6 * np.abs(force).max())


def test_conduction_needs_no_matrix(device):
    free, stored = (run("t4", device, own, "solver.precision=double").heat for own in (FREE, STORED))
    assert free.probes["E"].temperature == pytest.approx(stored.probes["E"].temperature, rel=1e-7)


def test_a_wire_that_rounding_makes_singular_is_still_solved(device):
    mesh = {"shape": "box", "cell": "tetra", "cells": [400, 1, 1], "size": [1000, 1, 1]}
    case = cantilever("tetra", 1, mesh=mesh, discretization={"degree": 2}, materials=[{"E": 1e12, "nu": 0}])
    assert run(case, device, FREE, "solver.method=cg").load_cases["default"].max_displacement == pytest.approx(
        1.5, 1e-3
    )


def test_a_penalty_that_is_too_small_is_found(device):
    with pytest.raises(UnstablePenalty):
        run(cantilever("tetra", 3), device, FREE, "discretization.penalty_factor=0.05")


def test_auto_chooses_it_for_large_cells_and_can_still_factor(device, monkeypatch):
    monkeypatch.setattr(choice, "FEWEST_ENTRIES", 0)
    made, initialize = [], TermOperator.__init__
    monkeypatch.setattr(TermOperator, "__init__", lambda self, *given: (made.append(self), initialize(self, *given))[1])
    run(cantilever("tetra", 2), device)
    run(case := cantilever("tetra", 2, discretization={"degree": 2}), device, "solver.preconditioner=block_jacobi")
    assert not made
    loads = {f"{k}": [{"body_force": [k, 0, -1]}] for k in range(30)}
    many = run(case | {"loads": [], "load_cases": loads}, device, "discretization.dirichlet=strong")
    assert (len(made), many.solver.method) == (1, "cholesky")
    expected = run(case, device, STORED, "discretization.dirichlet=strong").load_cases["default"]
    assert many.load_cases["0"].max_von_mises == pytest.approx(expected.max_von_mises, rel=1e-8)


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["discretization.method=continuous"], "continuous elements"),
        (["model=axisymmetric"], "axisymmetric"),
        (["problem=vibration", "loads=[]", "materials.0.density=1"], "eigenproblems"),
        (["solver.method=cholesky"], "cg, gmres and bicgstab"),
        (["solver.preconditioner=ilut"], "'multilevel' or 'none'"),
    ],
)
def test_what_needs_a_matrix_is_refused_by_name(overrides, words):
    with pytest.raises(dgfem.InputError, match=words):
        run(cantilever("quad", 2), "cpu", FREE, *overrides)


def test_eigenproblems_refuse_mixed_precision_at_its_key():
    with pytest.raises(dgfem.InputError, match=r"solver\.precision: 'mixed' is not for eigenproblems"):
        run("column", "cpu", "solver.precision=mixed")


def test_a_bare_matrix_is_refused():
    with pytest.raises(SettingsError, match="stored already"):
        hybridsolve.solve(gallery.poisson(5, 5), np.ones(25), Settings(format="matrix_free"), device="cpu")
