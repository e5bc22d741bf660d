"""Answers against SciPy's, and honest verdicts."""

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
from numpy.testing import assert_allclose

from hybridsolve import Settings, SettingsError, SolveError, Stop, gallery, solve

POISSON, CONVECTION = gallery.poisson(30, 20), gallery.convection_diffusion(30, 20)
LOAD = np.random.default_rng(0).normal(size=600)


@pytest.mark.parametrize("preconditioner", ["none", "jacobi", "block_jacobi", "ainv", "ilut", "amg"])
@pytest.mark.parametrize("method", ["cg", "gmres", "bicgstab"])
def test_krylov_methods_agree_with_scipy(device, method, preconditioner):
    matrix = POISSON if method == "cg" else CONVECTION
    settings = Settings(method=method, preconditioner=preconditioner, rtol=1e-10)
    solution = solve(matrix, LOAD, settings, device=device, block_size=2)
    assert solution.reason is Stop.CONVERGED
    assert solution.residual == pytest.approx(
        np.linalg.norm(LOAD - matrix @ solution.x) / np.linalg.norm(LOAD), rel=0.01
    )
    assert solution.residual <= 1e-10
    assert_allclose(solution.x, scipy.sparse.linalg.spsolve(matrix.tocsc(), LOAD), atol=1e-7)


def test_cg_takes_as_many_steps_as_scipys_in_either_format(device):
    steps = []
    scipy.sparse.linalg.cg(POISSON, LOAD, rtol=1e-8, callback=steps.append)
    for storage in ("bsr", "csr"):
        solution = solve(POISSON, LOAD, Settings(preconditioner="none", format=storage), device=device, block_size=2)
        assert abs(solution.iterations - len(steps)) <= 1


@pytest.mark.parametrize(("matrix", "method"), [(POISSON, "cholesky"), (CONVECTION, "lu")])
def test_factorisations(device, matrix, method):
    assert_allclose(matrix @ solve(matrix, LOAD, Settings(method=method), device=device).x, LOAD, atol=1e-12)
    assert solve(matrix, LOAD, device="cpu").settings.method == method


def test_lu_pivots_past_a_zero_diagonal():
    assert_allclose(solve(np.array([[0.0, 2], [1, 0]]), np.array([2.0, 3])).x, [3, 1])


@pytest.mark.parametrize("method", ["cg", "gmres", "bicgstab", "cholesky"])
def test_a_tolerance_below_rounding_ends_at_the_rounding_limit(device, method):
    matrix = gallery.poisson(3000)
    exact = np.arange(1, 3001) * np.arange(3000, 0, -1) / 2 * np.pi
    solution = solve(matrix, np.full(3000, np.pi), Settings(method=method, rtol=1e-14), device=device)
    assert solution.reason is Stop.ROUNDING_LIMIT
    assert solution.residual > 1e-14
    assert solution.iterations < 70
    assert_allclose(solution.x, exact, rtol=1e-9)


@pytest.mark.parametrize("method", ["cg", "gmres", "bicgstab"])
def test_exact_and_zero_cases(device, method):
    identity, settings = scipy.sparse.eye_array(600), Settings(method=method, preconditioner="jacobi")
    assert solve(identity, LOAD, settings, device=device).iterations == 1
    assert not solve(POISSON, np.zeros(600), settings, device=device).x.any()


@pytest.mark.parametrize("method", ["cg", "gmres", "bicgstab"])
def test_no_convergence_raises(device, method):
    with pytest.raises(SolveError, match="after 3 iterations") as caught:
        solve(POISSON, LOAD, Settings(method=method, preconditioner="jacobi", max_iterations=3), device=device)
    assert caught.value.reason is Stop.MAX_ITERATIONS


@pytest.mark.parametrize(
    ("method", "preconditioner"), [("cg", "none"), ("cg", "amg"), ("cg", "ilut"), ("cg", "ainv"), ("cholesky", "none")]
)
def test_an_indefinite_matrix_raises(device, method, preconditioner):
    shifted = POISSON - 0.5 * scipy.sparse.eye_array(600)
    with pytest.raises(SolveError) as caught:
        solve(shifted, LOAD, Settings(method=method, preconditioner=preconditioner), device=device)
    assert caught.value.reason is Stop.INDEFINITE


def test_auto_solves_an_indefinite_matrix(device):
    shifted = POISSON - 0.5 * scipy.sparse.eye_array(600)
    assert_allclose(shifted @ solve(shifted, LOAD, device=device).x, LOAD, atol=1e-9)


def test_several_columns_share_one_setup(device):
    loads = np.c_[LOAD, 0 * LOAD, LOAD[::-1]]
    solution = solve(POISSON, loads, Settings(preconditioner="ilut", fill=3), device=device)
    assert_allclose(POISSON @ solution.x, loads, atol=1e-6)
    assert (len(solution.history) - 1, solution.history[0]) == (pytest.approx(solution.iterations, abs=2), 1)


@pytest.mark.parametrize("method", ["cg", "gmres", "bicgstab", "cholesky", "lu"])
def test_a_singular_matrix_gives_no_answer(device, method):
    floating = POISSON - scipy.sparse.diags_array(POISSON.sum(axis=1))
    with pytest.raises(SolveError):
        solve(floating, LOAD + 1, Settings(method=method, max_iterations=200), device=device)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"matrix": CONVECTION, "settings": Settings(method="cg")}, "symmetric"),
        ({"settings": Settings(preconditioner="multilevel")}, "coarse spaces"),
        ({"settings": Settings(method="lu", preconditioner="amg")}, "direct"),
        ({"b": LOAD[1:]}, "shape"),
        ({"b": LOAD * np.nan}, "finite"),
        ({"block_size": 7}, "divide"),
        ({"near_null": np.ones((5, 1))}, "rows"),
        ({"device": "tpu"}, "device"),
    ],
)
def test_what_cannot_work_is_refused(arguments, message):
    with pytest.raises(SettingsError, match=message):
        solve(**{"matrix": POISSON, "b": LOAD} | arguments)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_a_load_whose_norm_is_out_of_range_gives_no_answer(scale):
    with pytest.raises(SolveError, match="rescale"):
        solve(POISSON, scale * LOAD)


@pytest.mark.parametrize("block_size", [None, 1, 2])
@pytest.mark.parametrize("storage", ["csr", "coo", "reversed rows"])
def test_cupy_matrices_are_accepted_and_left_alone(gpu, device, storage, block_size):
    import cupy
    import cupyx.scipy.sparse

    rows = scipy.sparse.csr_matrix(POISSON)
    if storage == "reversed rows":
        order = np.lexsort((-rows.indices, rows.tocoo().row))
        rows = scipy.sparse.csr_matrix((rows.data[order], rows.indices[order], rows.indptr))
    matrix = cupyx.scipy.sparse.coo_matrix(rows.tocoo()) if storage == "coo" else cupyx.scipy.sparse.csr_matrix(rows)
    solution = solve(matrix, cupy.asarray(LOAD), device=device, block_size=block_size)
    assert_allclose(POISSON @ solution.x, LOAD, atol=1e-6)
    assert (matrix.get() != rows).nnz == 0
