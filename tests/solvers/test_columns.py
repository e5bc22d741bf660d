"""Kernels on many columns against NumPy, and every preconditioner on a block against itself on vectors."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

from hybridsolve import gallery
from hybridsolve.backend.base import download
from hybridsolve.backend.columns import column_dots, inner_products, recombine, set_columns, signed_peaks
from hybridsolve.matrices.block import BlockMatrix
from hybridsolve.preconditioners.jacobi import Jacobi
from hybridsolve.preconditioners.multigrid import CoarseSpace, multigrid


@pytest.mark.parametrize("seed", range(10))
def test_dense_arithmetic_matches_numpy(backend, seed):
    random = np.random.default_rng(seed)
    rows, height, width = int(random.choice([1, 3, 130, 9001])), *random.integers(1, 40, 2).tolist()
    left, right = random.normal(size=(3, rows, height)), random.normal(size=(2, rows, width))
    coefficients, weights = random.normal(size=(3 * height, 2 * width)), random.normal(size=rows)
    x, y = backend.upload(left), backend.upload(right)
    assert_allclose(inner_products(backend, x, y), np.hstack(left).T @ np.hstack(right), atol=1e-11)
    assert_allclose(
        column_dots(backend, x[0], x[1], backend.upload(weights)), weights @ (left[0] * left[1]), atol=1e-11
    )
    combined = download(recombine(backend, x, coefficients, backend.empty(right.shape)))
    assert_allclose(np.hstack(combined), np.hstack(left) @ coefficients, atol=1e-12)
    sizes = np.abs(right[0])
    firsts = right[0][(sizes >= 0.7 * sizes.max(axis=0)).argmax(axis=0), np.arange(width)]
    assert_allclose(signed_peaks(backend, y[0], 0.7), np.copysign(sizes.max(axis=0), firsts))
    wide = backend.zeros((rows, width + 3))
    set_columns(backend, wide, 2, y[0])
    assert_allclose(download(wide), np.pad(right[0], ((0, 0), (2, 1))))


@pytest.mark.parametrize("dtype", [np.float64, np.int32])
def test_a_large_array_goes_to_the_device_and_back(backend, dtype):
    host = np.random.default_rng(0).integers(0, 2**30, (1_000_003, 7)).astype(dtype)
    on_device = backend.upload(host)
    assert (on_device.sum(axis=0).tolist(), on_device[-1].tolist()) == (host.sum(axis=0).tolist(), host[-1].tolist())
    np.testing.assert_array_equal(download(on_device), host)


@pytest.mark.parametrize("block", [(1, 1), (2, 3), (18, 18)])
@pytest.mark.parametrize("columns", [1, 16, 35])
def test_products_match_scipy(backend, block, columns):
    random = np.random.default_rng(0)
    host = scipy.sparse.random_array((20 * block[0], 30 * block[1]), density=0.05, rng=random)
    x, y = random.normal(size=(host.shape[1], columns)), random.normal(size=(host.shape[0], columns))
    out = backend.upload(y.copy())
    BlockMatrix.from_scipy(backend, host, block).multiply_add(2.0, backend.upload(x), -3.0, out, out)
    assert_allclose(download(out), 2 * host @ x - 3 * y, atol=1e-12)


@pytest.mark.parametrize("block", [1, 2])
def test_sums_and_symmetry_match_scipy(backend, block):
    a, blocks = gallery.poisson(6, 5), (block, block)
    matrix = BlockMatrix.from_scipy(backend, a, blocks)
    for b in (scipy.sparse.eye_array(30), a @ a):
        total = matrix.plus(0.5, BlockMatrix.from_scipy(backend, b, blocks))
        assert_allclose(total.to_scipy().toarray(), (a + b / 2).toarray())
    assert_allclose(matrix.stiffened(0.25).to_scipy().toarray(), a.toarray() + np.eye(30))
    assert matrix.is_symmetric
    for place in ((0, 1), (3, 29)):
        skewed = a + scipy.sparse.coo_array(([1e-9], ([place[0]], [place[1]])), shape=a.shape)
        assert not BlockMatrix.from_scipy(backend, skewed, blocks).is_symmetric


@pytest.mark.parametrize("name", ["jacobi", "amg", "one sweep", "two sweeps"])
def test_a_preconditioner_treats_a_block_as_its_columns(backend, name):
    matrix = BlockMatrix.from_scipy(backend, scipy.sparse.kron(gallery.poisson(40, 40), [[2, 1], [1, 3]]), (2, 2))
    pairs = scipy.sparse.kron(scipy.sparse.eye_array(800), np.tile(np.eye(2), (2, 1)))
    space = CoarseSpace(BlockMatrix.from_scipy(backend, pairs, (2, 2)), sweeps=1 + (name == "two sweeps"))
    inverse = Jacobi(matrix, True) if name == "jacobi" else multigrid(matrix, True, None, [space] * (name != "amg"))
    b = np.random.default_rng(0).normal(size=(3200, 19))
    together = download(inverse.apply(backend.upload(b), backend.upload(np.full(b.shape, np.nan))))
    for column in (0, 18):
        alone = download(inverse.apply(backend.upload(b[:, column]), backend.empty(3200)))
        assert_allclose(together[:, column], alone, atol=1e-11)
