"""The band factor against SciPy, under both schedules and in both stores."""

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
from numpy.testing import assert_allclose

from hybridsolve import Settings, SettingsError, SolveError, Stop, gallery, solve
from hybridsolve.backend.base import download
from hybridsolve.backend.cpu import CpuBackend
from hybridsolve.direct.band import layout as band_layout
from hybridsolve.direct.band import threads, tile_store
from hybridsolve.direct.band.cholesky import BandCholesky
from hybridsolve.direct.band.layout import BandLayout
from hybridsolve.direct.band.narrow import NARROW
from hybridsolve.direct.band.tile_store import Resident, Window
from hybridsolve.matrices.block import BlockMatrix

BAND = Settings(method="band_cholesky")


def random_definite(random, nodes, block):
    """Return a matrix with a ragged profile, and some rows that touch no other."""
    rows = random.integers(nodes, size=2 * nodes)
    columns = np.minimum(rows + random.geometric(1 / random.integers(1, 30), size=rows.size), nodes - 1)
    graph = scipy.sparse.coo_array((random.normal(size=rows.size), (rows, columns)), shape=(nodes, nodes))
    half = scipy.sparse.kron(graph, random.normal(size=(block, block)))
    return (half + half.T + scipy.sparse.diags_array(abs(half + half.T).sum(axis=1) + 0.1)).tocsr()


def shuffled(matrix, seed=0):
    order = np.random.default_rng(seed).permutation(matrix.shape[0])
    return matrix[order][:, order], order


@pytest.mark.parametrize("store", [Resident, Window])
@pytest.mark.parametrize("seed", range(12))
def test_solves_match_scipy_at_any_size_width_and_column_count(backend, monkeypatch, store, seed):
    random = np.random.default_rng(seed)
    width, block, columns = random.choice([1, 5, 16, 40]), int(random.choice([1, 3])), random.integers(1, 40)
    monkeypatch.setitem(band_layout.TILE_WIDTHS, backend.name, (width, width))
    monkeypatch.setattr(threads, "OPERATIONS_PER_THREAD", 1)
    host = random_definite(random, random.integers(1, 400), block)
    matrix = BlockMatrix.from_scipy(backend, host, (block, block))
    layout = BandLayout.of(matrix.pattern, matrix.block[0], random.choice(["natural", "rcm"]))
    factor = BandCholesky(matrix, layout, store(backend, layout))
    for shape in ((host.shape[0], *rest) for rest in ([columns], [], [2], [3], [NARROW + 1], [NARROW])):
        b = random.normal(size=shape)
        x = download(factor.apply(backend.upload(b), backend.empty(shape)))
        assert_allclose(x, np.linalg.solve(host.toarray(), b), atol=1e-11)


@pytest.mark.parametrize("store", [Resident, Window])
def test_a_wide_band_has_a_backward_error_of_rounding(backend, store):
    host = gallery.poisson(24, 24, 20)
    matrix, b = BlockMatrix.from_scipy(backend, host), np.random.default_rng(0).normal(size=(host.shape[0], 18))
    layout = BandLayout.of(matrix.pattern, 1, "natural")
    x = download(BandCholesky(matrix, layout, store(backend, layout)).apply(backend.upload(b), backend.empty(b.shape)))
    assert layout.half_bandwidth == 24 * 24
    assert abs(host @ x - b).max() < 1e-14 * 12 * abs(x).max()


def test_auto_keeps_the_narrowest_ordering():
    grid, _ = gallery.membrane(40)
    mixed, order = shuffled(grid)
    points = np.column_stack(np.divmod(order, 41)) / 3

    def band(host, ordering, coordinates=None):
        layout = BandLayout.of(BlockMatrix.from_scipy(CpuBackend(), host).pattern, 1, ordering, coordinates)
        assert sorted(layout.order) == list(range(host.shape[0]))
        reordered = host[layout.order][:, layout.order].tocoo()
        assert layout.half_bandwidth == abs(reordered.row - reordered.col).max()
        return layout.ordering, layout.half_bandwidth

    assert band(grid, "auto") == ("natural", 42)
    assert band(mixed, "auto", lambda: points) == ("sweep", 41)
    assert band(mixed, "auto")[1] < 90 < 1500 < band(mixed, "natural")[1]


def test_rcm_starts_from_a_far_end_of_each_part():
    strips, _ = shuffled(scipy.sparse.block_diag([gallery.poisson(5, 200), gallery.poisson(300, 3)], "csr"))
    assert BandLayout.of(BlockMatrix.from_scipy(CpuBackend(), strips).pattern, 1, "rcm").half_bandwidth <= 6


@pytest.mark.parametrize("ordering", ["natural", "rcm"])
@pytest.mark.parametrize("row", [0, 255, 777, 1570, 1598, 1599])
def test_an_indefinite_matrix_is_refused_by_row(device, ordering, row):
    matrix = gallery.poisson(40, 40).tolil()
    matrix[row, row] = -1
    with pytest.raises(SolveError, match=f"not positive definite.* row {row + 1} ") as failure:
        solve(matrix, np.ones(1600), Settings(method="band_cholesky", ordering=ordering), device=device)
    assert (failure.value.reason, failure.value.row) == (Stop.INDEFINITE, row)


@pytest.mark.parametrize("seed", range(6))
def test_a_singular_matrix_is_refused_whatever_sign_rounding_gives_its_pivot(device, seed):
    random = np.random.default_rng(seed)
    weights = scipy.sparse.triu(gallery.poisson(30, 20), 1).tocsr()
    weights.data *= random.uniform(0.5, 2, weights.nnz)
    floating = weights + weights.T - scipy.sparse.diags_array((weights + weights.T).sum(axis=1))
    matrix = scipy.sparse.block_diag([gallery.poisson(50), floating], "csr")
    with pytest.raises(SolveError, match=r"not positive definite.* row") as failure:
        solve(matrix, matrix @ random.normal(size=650), BAND, device=device)
    assert failure.value.row >= 50


def test_a_band_beyond_memory_is_refused_before_it_is_allocated(device, monkeypatch):
    monkeypatch.setattr(tile_store, "_carve", None)
    matrix, _ = shuffled(gallery.poisson(1000, 1000))
    with pytest.raises(SettingsError, match=r"half-bandwidth 99\d,\d+ \(ordering 'natural'\) needs [\d,]+ GB"):
        solve(matrix, np.ones(10**6), Settings(method="band_cholesky", ordering="natural"), device=device)


def test_a_cap_streams_the_factor_and_holds(gpu):
    import cupy

    matrix, b, pool = gallery.poisson(300, 300), np.ones(90_000), cupy.get_default_memory_pool()
    exact = solve(matrix, b, BAND, device=gpu).x
    pool.free_all_blocks()
    before, cap = pool.total_bytes(), 50 * 10**6
    capped = solve(matrix, b, Settings(method="band_cholesky", device_memory=cap), device=gpu)
    assert pool.total_bytes() - before <= cap < 8 * 90_000 * 300
    assert not pool.get_limit()
    assert_allclose(capped.x, exact, rtol=1e-12)
    with pytest.raises(SettingsError, match="GPU memory for its window"):
        solve(matrix, b, Settings(method="band_cholesky", device_memory=cap // 4), device=gpu)
