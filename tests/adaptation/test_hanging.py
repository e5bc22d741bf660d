"""Meshes with hanging facets and mixed degrees, refined at random."""

from dataclasses import replace

import numpy as np
import pytest

from dgfem.analysis.progress import Stages
from dgfem.analysis.static import solve_system, static_answer
from dgfem.fe.measures import cell_measures
from dgfem.io.case.conversion import model_of
from dgfem.io.case.loading import load_case
from dgfem.mesh.checking import check_mesh
from dgfem.mesh.forest import Forest
from dgfem.mesh.surface.true_shape import TrueShape
from dgfem.post.error_estimate import ErrorEstimate
from dgfem.post.gauges import Gauges
from dgfem.system.problem import Problem
from hybridsolve.backend.choice import choose_backend
from models import CELLS, MIXED_CELLS, box, cantilever, dimension_of, ring, stirred


def planted(raw):
    root = check_mesh(raw)
    return Forest.of(root, TrueShape.of(root, 1.0), 2)


def at_random(forest, rounds, highest):
    random = np.random.default_rng(3)
    for _ in range(rounds):
        count = len(forest.leaves.roots)
        degrees = random.integers(2, highest + 1, count)
        forest = forest.refined(np.arange(count) == random.integers(count), degrees)
    return forest


def solved(mesh, case, device):
    problem, stages = Problem.of(model_of(load_case(case)[0]), mesh), Stages()
    answer = static_answer(problem, *solve_system(problem, choose_backend(device), stages))
    answer = replace(answer, estimates={"default": ErrorEstimate(np.zeros(len(mesh.cells)))})  # a run's check gives it
    return answer.result(Gauges.of(problem.model, problem.space), stages)


@pytest.mark.parametrize("method", ["sipg", "continuous"])
@pytest.mark.parametrize("cell", CELLS + MIXED_CELLS[:2])
def test_a_quadratic_displacement_is_exact_with_its_stress_and_reactions(device, cell, method):
    """Pure bending at nu = 0, under the moment of its end."""
    dimension = dimension_of(cell)
    raw = stirred(cell, 2, seed=1) if cell in ("triangle", "quad", "tetra") else box(cell, [1.0] * 3, [2, 1, 1])
    mesh = at_random(planted(raw), *{2: (3, 6), 3: (2, 3)}[dimension]).mesh(1)
    exact = ["x * y", "-x**2 / 2", 0][:dimension]
    case = cantilever(cell, 1, discretization={"method": method}, materials=[{"E": 3, "nu": 0}])
    case |= {
        "loads": [{"boundary": "right", "traction": ["3 * y", 0, 0][:dimension]}],
        "exact": {"displacement": exact},
    }
    result = solved(mesh, case | {"solver": {"method": "cg", "rtol": 1e-11}}, device).load_cases["default"]
    assert len(set(mesh.degrees)) > 1
    assert result.errors["energy"] < 1e-7
    assert result.max_von_mises == pytest.approx(3)
    assert result.reactions["left"][0] == pytest.approx(-1.5)


def test_new_nodes_lie_on_the_circle():
    forest, errors = planted(ring("triangle", [1, 2], 4, angle=90)), []
    for _ in range(3):
        errors.append(abs(cell_measures(forest.mesh(2)).sum() - 0.75 * np.pi))
        forest = forest.refined(np.ones(len(forest.leaves.roots), bool), forest.leaves.degrees)
    assert np.divide(errors[:-1], errors[1:]) == pytest.approx(16, rel=0.05)


@pytest.mark.parametrize("method", ["sipg", "continuous"])
@pytest.mark.parametrize("cell", ["triangle", "tetra"])
def test_multigrid_does_not_mind_the_depth(device, cell, method):
    case = cantilever(cell, 1, discretization={"method": method}, solver={"method": "cg"})
    forest = planted(stirred(cell, 12 if cell == "triangle" else 3, seed=0))
    uniform = solved(forest.mesh(1), case, device).solver.iterations
    for _ in range(12):
        at_corner = (np.abs(forest.leaves.nodes[:, : dimension_of(cell) + 1]).sum(axis=2) == 0).any(axis=1)
        forest = forest.refined(at_corner, forest.leaves.degrees)
    assert forest.leaves.levels.max() == 12
    assert 1 < solved(forest.mesh(1), case, device).solver.iterations <= 2 * uniform
