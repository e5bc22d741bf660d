"""AINV and ILU(p, tau) against dense algebra, and every preconditioner inside SciPy's solvers."""

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
from numpy.testing import assert_allclose

from hybridsolve import Settings, SolveError, gallery, preconditioner, solve
from hybridsolve.preconditioners.ilut import incomplete_factors
from hybridsolve.preconditioners.sparse_work import arrays_of

NAMES = ["ainv", "ilut"]


def textbook_ilut(full, fill, drop):
    """Return L - I + U."""
    factors = np.zeros(full.shape)
    for i, row in enumerate(full.copy()):
        for k in range(i):
            row[k] /= factors[k, k]
            if abs(row[k]) > drop:
                row[k + 1 :] -= row[k] * factors[k, k + 1 :]
        for part in (row[:i], row[i + 1 :]):
            part[abs(part) <= drop] = 0
            part[np.argsort(-abs(part))[fill:]] = 0
        factors[i] = row
    return factors


def random_matrix(size, seed, symmetric):
    """Definite, or with a definite symmetric part; no M-matrix, and in mixed units."""
    random = np.random.default_rng(seed)
    factor, skew = (random.normal(size=(size, size)) * (random.random((size, size)) < 4 / size) for _ in range(2))
    units = 10.0 ** random.integers(-3, 4, size)
    return (factor @ factor.T + 1e-3 * np.eye(size) + (not symmetric) * (skew - skew.T) / 10) * np.outer(units, units)


@pytest.mark.parametrize(("fill", "drop"), [(2, 0.0), (5, 1e-3), (100, 1e-2)])
def test_ilut_is_the_textbook_factorisation(fill, drop):
    random = np.random.default_rng(0)
    full = 3 * np.eye(60) + random.uniform(-0.5, 0.5, (60, 60)) * (random.random((60, 60)) < 0.15)
    lower, upper, pivots = incomplete_factors(arrays_of(scipy.sparse.csr_array(full)), False, fill, drop, 0.0)
    assert_allclose((lower + upper).toarray() + np.diag(pivots), textbook_ilut(full, fill, drop), atol=1e-13)
    assert max(np.diff(factor.indptr).max() for factor in (lower, upper)) <= fill


@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize("name", NAMES)
def test_without_dropping_it_is_the_inverse(device, name, symmetric):
    full = gallery.dominant_dense(40) + (not symmetric) * np.triu(np.ones((40, 40)))
    inverse = preconditioner(full, Settings(preconditioner=name, fill=40, drop=0), device=device)
    assert_allclose(inverse @ full, np.eye(40), atol=1e-10)
    assert_allclose(inverse @ full[:, 3], np.eye(40)[3], atol=1e-10)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("name", NAMES)
def test_the_symmetric_form_is_definite_whatever_is_dropped(device, name, seed):
    full = random_matrix(80, seed, symmetric=True)
    settings = Settings(preconditioner=name, fill=1 + 2 * seed, drop=10.0 ** -(1 + seed % 3))
    scale = np.sqrt(np.outer(full.diagonal(), full.diagonal()))
    inverse = scale * (preconditioner(full, settings, device=device) @ np.eye(80))
    assert_allclose(inverse, inverse.T, atol=1e-10 * abs(inverse).max())
    assert np.linalg.eigvalsh(inverse).min() > 0


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", NAMES)
def test_nonsymmetric_matrices_in_mixed_units(device, name, seed):
    full, exact = random_matrix(50, seed, symmetric=False), np.random.default_rng(seed).normal(size=50)
    exact /= np.sqrt(full.diagonal())
    solution = solve(full, full @ exact, Settings(preconditioner=name, rtol=1e-13), device=device)
    assert_allclose((solution.x - exact) * np.sqrt(full.diagonal()), 0, atol=1e-4)


@pytest.mark.parametrize("corner", [0, 1e-30, -1e-17])
@pytest.mark.parametrize("name", NAMES)
def test_zero_and_tiny_pivots_are_survived(device, name, corner):
    constraints = scipy.sparse.eye_array(10, 100, k=3) - scipy.sparse.eye_array(10, 100, k=50)
    saddle = scipy.sparse.block_array([[corner * np.eye(10), constraints], [constraints.T, gallery.poisson(10, 10)]])
    settings = Settings(method="gmres", preconditioner=name, ordering="natural")
    assert_allclose(saddle @ solve(saddle, np.ones(110), settings, device=device).x, 1, atol=1e-6)


@pytest.mark.parametrize("name", NAMES)
def test_a_zero_row_is_named(name):
    with pytest.raises(SolveError, match="singular: row 2"):
        solve(np.array([[1.0, 2], [0, 0]]), np.ones(2), Settings(preconditioner=name))


def test_a_long_chain_of_dependent_rows(device):
    matrix = gallery.poisson(50_000) + scipy.sparse.eye_array(50_000)
    assert solve(matrix, np.ones(50_000), Settings(preconditioner="ilut"), device=device).iterations == 1


@pytest.mark.parametrize("name", ["auto", "jacobi", "block_jacobi", "ainv", "ilut", "amg"])
@pytest.mark.parametrize("method", ["cg", "bicgstab", "minres"])
def test_scipys_solvers_take_our_preconditioners(device, method, name):
    units = scipy.sparse.diags_array(np.linspace(1, 30, 900))
    matrix = units @ (gallery.convection_diffusion if method == "bicgstab" else gallery.poisson)(30, 30) @ units
    steps, load, solver = [[], []], matrix @ np.ones(900), getattr(scipy.sparse.linalg, method)
    solver(matrix, load, rtol=1e-12, callback=steps[0].append)
    x, status = solver(
        matrix, load, rtol=1e-12, M=preconditioner(matrix, name, device=device), callback=steps[1].append
    )
    assert status == 0
    assert_allclose(x, 1, atol=1e-5)
    assert len(steps[1]) < len(steps[0]) / 2


@pytest.mark.parametrize("choice", [{"preconditioner": "amg", "fill": 3}, {"preconditioner": "ilut", "drop": 2}])
def test_limits_that_cannot_apply_are_refused(choice):
    with pytest.raises(ValueError, match="drop"):
        Settings(**choice)
