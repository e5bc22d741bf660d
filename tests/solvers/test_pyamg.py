"""pyamg's hierarchies, the operators of SciPy and CuPy, and our preconditioners in their solvers."""

from functools import cache

import numpy as np
import pytest
import scipy.sparse.linalg as sparse

from hybridsolve import Settings, SettingsError, SolveError, analyze, gallery, preconditioner, solve
from hybridsolve.preconditioners import pyamg_smoothers

pyamg = pytest.importorskip("pyamg")

SYMMETRIC = {"sweep": "symmetric"}
ON_DEVICE = [
    None,
    ("gauss_seidel", {"sweep": "backward", "iterations": 2}),
    ("block_gauss_seidel", SYMMETRIC),
    ("sor", {"omega": 1.2}),
    ("sor", {"omega": 1.2, **SYMMETRIC}),
    ("jacobi", {"omega": 4 / 3, "iterations": 2}),
    "block_jacobi",
    "richardson",
    ("chebyshev", {"degree": 2}),
    ("chebyshev", {"degree": 3, "iterations": 2}),
    "jacobi_ne",
    ("gauss_seidel_ne", {"omega": 0.8, **SYMMETRIC}),
    ("gauss_seidel_nr", {"omega": 0.8, "iterations": 2}),
]


@cache
def system(name):
    if name == "elasticity":
        return pyamg.gallery.linear_elasticity((24, 20))
    if name == "convection":
        return gallery.convection_diffusion(30, 30).tocsr(), None
    return pyamg.gallery.poisson((30, 30), format="csr"), None


def load_for(matrix, *columns):
    return np.random.default_rng(0).standard_normal((matrix.shape[0], *columns))


def assert_same_cycle(matrix, hierarchy, device):
    ours, loads = preconditioner(matrix, hierarchy=hierarchy, device=device), load_for(matrix, 2)
    expected = np.column_stack([hierarchy.aspreconditioner() @ load.copy() for load in loads.T])
    np.testing.assert_allclose(ours @ loads[:, 0], expected[:, 0], atol=1e-10 * np.abs(expected).max())
    np.testing.assert_allclose(ours @ loads, expected, atol=1e-10 * np.abs(expected).max())


@pytest.mark.parametrize("name", ["elasticity", "convection"])
@pytest.mark.parametrize("smoother", ON_DEVICE, ids=str)
def test_each_smoother_gives_pyamgs_own_cycle_without_the_host(name, smoother, device, monkeypatch):
    monkeypatch.delattr(pyamg_smoothers.Smoothing, "_by_pyamg")
    matrix, modes = system(name)
    hierarchy = pyamg.smoothed_aggregation_solver(matrix, modes, presmoother=smoother, postsmoother=smoother)
    assert len(hierarchy.levels) > 2
    assert_same_cycle(matrix, hierarchy, device)


def own_smoother(matrix):
    def jacobi(rows, x, b):
        x += 0.3 * (b - rows @ x) / rows.diagonal()

    hierarchy = pyamg.ruge_stuben_solver(matrix)
    hierarchy.levels[0].presmoother = jacobi
    return hierarchy


@pytest.mark.parametrize(
    "build",
    [
        lambda matrix: pyamg.ruge_stuben_solver(matrix, presmoother=("cf_jacobi", {"f_iterations": 2, "omega": 0.7})),
        lambda matrix: pyamg.air_solver(matrix.tobsr((2, 2)), postsmoother="fc_block_jacobi"),
        lambda matrix: pyamg.ruge_stuben_solver(matrix, presmoother="schwarz", postsmoother=("gmres", {"maxiter": 2})),
        lambda matrix: pyamg.ruge_stuben_solver(matrix, max_levels=2, coarse_solver="splu"),
        lambda matrix: pyamg.ruge_stuben_solver(matrix, coarse_solver=("gauss_seidel", {"iterations": 3})),
        lambda matrix: pyamg.smoothed_aggregation_solver(matrix, max_levels=1, coarse_solver="splu"),
        own_smoother,
    ],
)
def test_other_smoothers_and_coarsest_solvers_give_pyamgs_cycle_too(build, device):
    matrix = system("poisson")[0]
    assert_same_cycle(matrix, build(matrix), device)


@pytest.mark.parametrize(
    ("name", "build", "method"),
    [
        ("poisson", lambda matrix, _: pyamg.ruge_stuben_solver(matrix), "cg"),
        ("poisson", lambda matrix, _: pyamg.pairwise_solver(matrix), "cg"),
        ("poisson", lambda matrix, _: pyamg.aggregation.adaptive_sa_solver(matrix)[0], "cg"),
        ("poisson", lambda matrix, _: pyamg.ruge_stuben_solver(matrix, presmoother=None), "gmres"),
        ("elasticity", pyamg.smoothed_aggregation_solver, "cg"),
        ("elasticity", pyamg.rootnode_solver, "cg"),
        ("convection", lambda matrix, _: pyamg.air_solver(matrix), "gmres"),
        ("convection", lambda matrix, _: pyamg.solver(matrix, pyamg.solver_configuration(matrix, verb=False)), "gmres"),
    ],
)
@pytest.mark.parametrize("form", [lambda matrix: matrix, sparse.aslinearoperator], ids=["matrix", "operator"])
def test_a_hierarchy_takes_about_pyamgs_iterations(name, build, method, form, device):
    matrix, modes = system(name)
    hierarchy, load, residuals = build(matrix, modes), load_for(matrix), []
    hierarchy.solve(load, tol=1e-8, accel=method.replace("gm", "fgm"), residuals=residuals)
    solution = solve(form(matrix), load, hierarchy=hierarchy, device=device)
    assert (solution.settings.method, solution.settings.preconditioner, solution.device) == (method, "pyamg", device)
    assert abs(solution.iterations - (len(residuals) - 1)) <= 2
    exact = sparse.spsolve(matrix.tocsc(), load)
    assert np.linalg.norm(solution.x - exact) < 1e-6 * np.linalg.norm(exact)


def test_the_named_preconditioner_repeats_itself_and_leaves_numpys_generator_alone(device):
    (matrix, modes), before = system("elasticity"), np.random.get_state()[1:3]  # noqa: NPY002
    first, second = (
        solve(matrix, load_for(matrix), Settings(preconditioner="pyamg"), near_null=modes, device=device) for _ in "12"
    )
    assert first.iterations < 20
    np.testing.assert_allclose(first.history, second.history, rtol=1e-6)
    np.testing.assert_equal(np.random.get_state()[1:3], before)  # noqa: NPY002


@pytest.mark.parametrize(
    ("name", "shift", "asked", "method"),
    [
        ("poisson", 0, "auto", "cg"),
        ("poisson", 0.04, "auto", "gmres"),
        ("convection", 0, "auto", "gmres"),
        ("convection", 0, "bicgstab", "bicgstab"),
    ],
)
def test_an_operator_is_solved_from_its_products_alone(name, shift, asked, method, device):
    matrix = system(name)[0] - shift * pyamg.gallery.stencil_grid([1.0], (900,))
    loads = load_for(matrix, 2)
    solution = solve(sparse.LinearOperator(matrix.shape, matrix.dot), loads, Settings(method=asked), device=device)
    exact = sparse.spsolve(matrix.tocsc(), loads)
    assert solution.settings.method == method
    assert np.linalg.norm(solution.x - exact) < 1e-6 * np.linalg.norm(exact)


def test_what_cannot_work_is_refused_with_its_cause():
    (matrix, _), other = system("poisson"), system("convection")[0]
    operator, load, hierarchy = sparse.aslinearoperator(matrix), load_for(matrix), pyamg.ruge_stuben_solver(matrix)
    for call, cause in (
        (lambda: solve(operator, load, Settings(method="cholesky")), "no entries"),
        (lambda: solve(operator, load, Settings(preconditioner="amg")), "no entries"),
        (lambda: analyze(operator), "only solve takes one"),
        (lambda: solve(sparse.aslinearoperator(other), load, Settings(method="cg")), "needs a symmetric matrix"),
        (lambda: solve(1j * operator, load), "real and finite"),
        (lambda: solve(matrix, load, hierarchy=matrix), "must be a pyamg MultilevelSolver"),
        (lambda: solve(matrix, load, Settings(preconditioner="ilut"), hierarchy=hierarchy), "leave out 'ilut'"),
        (lambda: solve(matrix, load, Settings(method="lu"), hierarchy=hierarchy), "is direct"),
        (lambda: solve(matrix[:100, :100], load[:100], hierarchy=hierarchy), "has 900 unknowns, and the matrix 100"),
    ):
        with pytest.raises(SettingsError, match=cause):
            call()
    with pytest.raises(SolveError, match="did not converge"):
        solve(operator, load, Settings(max_iterations=3))


@pytest.mark.parametrize("place", ["cpu", "gpu"])
def test_our_preconditioners_serve_cupys_solvers_and_its_operators_serve_ours(place, gpu):
    import cupy
    import cupyx.scipy.sparse
    import cupyx.scipy.sparse.linalg as theirs

    matrix = system("poisson")[0]
    rows, load = theirs.aslinearoperator(cupyx.scipy.sparse.csr_matrix(matrix)), load_for(matrix)
    exact = sparse.spsolve(matrix.tocsc(), load)
    for name in ("amg", "pyamg", "ilut"):
        inverse, steps = preconditioner(matrix, name, device=place), []
        answers = (
            theirs.cg(rows, cupy.asarray(load), M=inverse, callback=steps.append),
            theirs.gmres(rows, cupy.asarray(load), M=inverse),
        )
        assert len(steps) < 15
        for x, status in answers:
            assert status == 0
            np.testing.assert_allclose(x.get(), exact, atol=1e-3 * np.abs(exact).max())
    np.testing.assert_allclose(solve(rows, cupy.asarray(load), device=place).x, exact, atol=1e-6 * np.abs(exact).max())
