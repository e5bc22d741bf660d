"""Every storage format's product against SciPy's, and what `auto` takes."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

from hybridsolve import Settings, SettingsError, gallery, solve
from hybridsolve.backend.base import download
from hybridsolve.matrices.block import BlockMatrix
from hybridsolve.matrices.formats import best_block_size, best_format, stored_as

FORMATS = ["csr", "coo", "bsr", "ell", "hyb", "dense"]


def arrow(size):
    matrix = gallery.poisson(size).tolil()
    matrix[0, 1:] = matrix[1:, 0] = 1 / size
    return matrix.tocsr()


@pytest.mark.parametrize("storage", FORMATS)
@pytest.mark.parametrize(
    ("rows", "order", "density"), [(1, 1, 1), (5, 1, 0), (700, 1, 0.004), (300, 3, 0.1), (40, 8, 1)]
)
def test_products_with_empty_and_full_rows(backend, storage, rows, order, density):
    random, size = np.random.default_rng(rows), rows * order
    full = random.normal(size=(size, size)) * (random.random((size, size)) < density)
    full[1::7], full[2:3] = 0, density
    product, x = stored_as(BlockMatrix.from_scipy(backend, full, (order, order)), storage), random.normal(size=size)
    poisoned = backend.upload(np.full(size, np.nan))
    assert_allclose(download(product.apply(backend.upload(x), poisoned)), full @ x, atol=1e-12)


@pytest.mark.parametrize("storage", FORMATS)
def test_cg_in_every_format(device, storage):
    matrix, load = gallery.poisson(20, 15), np.ones(300)
    solution = solve(matrix, load, Settings(preconditioner="jacobi", format=storage), device=device)
    assert solution.settings.format == storage
    assert_allclose(matrix @ solution.x, load, atol=1e-6)


def test_auto_goes_by_the_shape(backend):
    def chosen(matrix, order=1):
        return best_format(BlockMatrix.from_scipy(backend, matrix, (order, order)), alone=True)

    assert (chosen(gallery.dominant_dense(30)), chosen(gallery.poisson(30, 30), 2)) == ("dense", "bsr")
    expected = ("ell", "hyb") if backend.name == "gpu" else ("csr", "csr")
    assert (chosen(gallery.poisson(30, 30)), chosen(arrow(3000))) == expected


@pytest.mark.parametrize("storage", ["ell", "dense"])
def test_a_format_that_cannot_fit_is_refused(device, storage):
    size = 10**6
    matrix = scipy.sparse.vstack([np.ones((1, size)), scipy.sparse.eye_array(size - 1, size, k=1)])
    with pytest.raises(SettingsError, match="is free; choose"):
        solve(matrix, np.ones(size), Settings(preconditioner="none", format=storage), device=device)


@pytest.mark.parametrize("order", [1, 2, 3, 8, 30])
def test_true_blocks_are_found_and_shifted_ones_are_not(order):
    shuffle = np.random.default_rng(0).permutation(240)
    matrix = scipy.sparse.kron(gallery.poisson(16, 15)[shuffle][:, shuffle], np.ones((order, order)), format="csr")
    assert best_block_size(matrix) == order
    assert best_block_size(matrix[1 : 1 - order or None, 1 : 1 - order or None]) == 1
