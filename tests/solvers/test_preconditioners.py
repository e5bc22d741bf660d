"""Smoothers and cycles, against dense algebra."""

from itertools import chain

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from numpy.testing import assert_allclose

from hybridsolve import Settings, gallery, solve
from hybridsolve.backend.base import download
from hybridsolve.matrices.block import BlockMatrix
from hybridsolve.matrices.pattern import Pattern
from hybridsolve.preconditioners import aggregation
from hybridsolve.preconditioners.jacobi import Jacobi
from hybridsolve.preconditioners.multigrid import Level, multigrid
from hybridsolve.preconditioners.patches import PatchJacobi
from hybridsolve.preconditioners.smoothers import Chebyshev, GaussSeidel


def coupled_poisson(backend, order, *shape):
    factor = np.random.default_rng(order).normal(size=(order, order))
    host = scipy.sparse.kron(gallery.poisson(*shape), factor @ factor.T + np.eye(order), format="csr")
    return BlockMatrix.from_scipy(backend, host, (order, order)), host.toarray()


def dense(operator, backend, size):
    return np.column_stack([download(operator.apply(backend.upload(e), backend.empty(size))) for e in np.eye(size)])


@pytest.mark.parametrize("order", [1, 3, 8, 60])
def test_jacobi_inverts_the_diagonal(backend, order):
    matrix, full = coupled_poisson(backend, order, 3)
    blocks = scipy.linalg.block_diag(*[full[:order, :order]] * 3)
    assert_allclose(dense(Jacobi(matrix, True), backend, len(full)), np.linalg.inv(blocks), atol=1e-12)
    assert_allclose(dense(Jacobi(matrix, True, pointwise=True), backend, len(full)), np.diag(1 / full.diagonal()))


@pytest.mark.parametrize("sweeps", [1, 2])
def test_gauss_seidel_is_the_red_black_sweep_and_its_adjoint(backend, sweeps):
    matrix, full = coupled_poisson(backend, 8, 3, 3)
    color = np.arange(len(full)) // 8 % 2
    error = np.eye(len(full)) - np.linalg.solve(np.where(color[:, None] >= color, full, 0), full)
    error = np.linalg.matrix_power(error, sweeps)
    b, x = np.random.default_rng(0).normal(size=len(full)), backend.empty(len(full))
    smoother = GaussSeidel(matrix, True, sweeps)
    residual = download(smoother.begin(backend.upload(b), x))
    assert_allclose(residual, full @ error @ np.linalg.solve(full, b), atol=1e-11)
    assert_allclose(residual, b - full @ download(x), atol=1e-11)
    both = dense(Level(smoother), backend, len(full))
    assert_allclose(full - full @ both @ full, error.T @ full @ error, atol=1e-9)


def test_spectral_radius_is_within_the_smoothers_margin(backend):
    matrix, full = coupled_poisson(backend, 2, 20, 20)
    exact = scipy.linalg.eigvalsh(full, np.kron(np.eye(400), full[:2, :2])).max()
    assert exact / 1.05 < Chebyshev(matrix, True).radius <= exact * (1 + 1e-12)


def test_spectral_radius_ends_with_an_exhausted_space(backend):
    matrix, full = coupled_poisson(backend, 1, 3)
    assert Chebyshev(matrix, True).radius == pytest.approx(np.linalg.eigvalsh(full).max() / full[0, 0])


@pytest.mark.parametrize("patches", [[[0, 1, 4], [1, 2]], []])
def test_patches_add_up_and_leave_other_rows_their_own_blocks(backend, patches):
    matrix, full = coupled_poisson(backend, 2, 3, 3)
    expected, lists = np.zeros(full.shape), patches + [[row] for row in np.setdiff1d(range(9), [*chain(*patches)])]
    for rows in lists:
        unknowns = np.ix_(*[(2 * np.array(rows)[:, None] + [0, 1]).ravel()] * 2)
        expected[unknowns] += np.linalg.inv(full[unknowns])
    owners = np.arange(len(patches)).repeat(list(map(len, patches)) or 0)
    pattern = Pattern.from_entries(backend, owners, np.array([*chain(*patches)], int), (len(patches), 9))
    assert_allclose(dense(PatchJacobi(matrix, True, pattern), backend, len(full)), expected, atol=1e-12)


def test_aggregates_do_not_depend_on_the_slices_that_the_host_reads(backend, monkeypatch):
    matrix = coupled_poisson(backend, 1, 15, 14)[0]
    whole = download(aggregation.aggregate(matrix, 0.5).indices)
    monkeypatch.setattr(aggregation, "SLICE_ENTRIES", 3)
    assert download(aggregation.aggregate(matrix, 0.5).indices).tolist() == whole.tolist()


def test_prolongation_is_the_smoothed_image_of_the_near_null_vectors(backend):
    matrix, full = coupled_poisson(backend, 2, 15, 14)
    near_null = np.random.default_rng(0).normal(size=(210, 2, 3))
    near_null[:60, :, 2] = near_null[:60, :, 0]  # dependent on some aggregates
    smoother, aggregates = Chebyshev(matrix, True), aggregation.aggregate(matrix, 0.5)
    prolongation, coarse = aggregation.smoothed_prolongation(smoother, aggregates, backend.upload(near_null))
    damped = 4 / (3 * smoother.radius) * np.linalg.solve(np.kron(np.eye(210), full[:2, :2]), full)
    expected = (np.eye(420) - damped) @ near_null.reshape(-1, 3)
    assert_allclose(prolongation.to_scipy() @ download(coarse).reshape(-1, 3), expected, atol=1e-12)
    galerkin = aggregation.galerkin_product(prolongation.transposed(), matrix, prolongation)
    assert np.linalg.eigvalsh(galerkin.to_scipy().toarray()).min() > 0


def test_cycle_is_symmetric_and_close_to_the_inverse(backend):
    matrix, full = coupled_poisson(backend, 1, 22, 22)
    cycle = dense(multigrid(matrix, True, None), backend, len(full))
    assert_allclose(cycle, cycle.T, atol=1e-12)
    spectrum = np.linalg.eigvals(cycle @ full).real
    assert 0.5 < spectrum.min() < spectrum.max() < 1 + 1e-8


@pytest.mark.parametrize("shape", [(50, 50), (400, 400), (40, 40, 40)])
def test_amg_iterations_do_not_grow_with_the_grid(device, shape):
    matrix = gallery.poisson(*shape)
    assert solve(matrix, np.ones(matrix.shape[0]), Settings(method="cg"), device=device).iterations <= 14


def test_multilevel_takes_the_callers_prolongations(device):
    line = scipy.sparse.diags_array([0.5, 1, 0.5], offsets=[-1, 0, 1], shape=(63, 63)).tocsc()[:, 1::2]
    matrix, prolongation = gallery.poisson(63, 63), scipy.sparse.kron(line, line)
    solution = solve(matrix, np.ones(63**2), Settings(method="cg"), device=device, prolongations=[prolongation])
    assert solution.settings.preconditioner == "multilevel"
    assert solution.iterations <= 9


def test_amg_takes_a_matrix_that_cannot_be_coarsened(device):
    diagonal = np.arange(1.0, 1001)
    solution = solve(scipy.sparse.diags_array(diagonal), diagonal, Settings(preconditioner="amg"), device=device)
    assert_allclose(solution.x, 1)
