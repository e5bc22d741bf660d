"""Vector and block-matrix kernels, against NumPy and SciPy."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from hybridsolve.backend import vectors
from hybridsolve.backend.base import download
from hybridsolve.matrices.block import BlockMatrix
from hybridsolve.matrices.pattern import Pattern


def random_blocks(rows, columns, block, per_row, seed):
    """Return a SciPy matrix with some empty rows and one full one."""
    random = np.random.default_rng(seed)
    pattern = scipy.sparse.random_array((rows, columns), density=per_row / columns, rng=random, format="lil")
    pattern[1], pattern[-1], pattern[2] = 0, 0, 1
    pattern = pattern.tocsr()
    return scipy.sparse.bsr_array(
        (random.normal(size=(pattern.nnz, *block)), pattern.indices, pattern.indptr),
        shape=(rows * block[0], columns * block[1]),
    )


@pytest.mark.parametrize("size", [1, 33, 1000, 1_300_001])
def test_vector_arithmetic(backend, size):
    x, y = np.random.default_rng(size).normal(size=(2, size))
    on_x, on_y = backend.upload(x), backend.upload(y)
    assert vectors.dot(backend, on_x, on_y) == pytest.approx(x @ y, abs=1e-13 * size)
    assert_allclose(
        download(vectors.combine(backend, backend.empty(size), 2, on_x, -3, on_y)), 2 * x - 3 * y, atol=1e-14
    )
    dots, out = vectors.Dots(backend, size, 2), backend.empty(size)
    dots.add_ratio(out, on_x, -1.0, dots.take(0, on_x, on_x), dots.take(1, on_y, on_y), on_y)
    assert_allclose(download(out), x - (x @ x) / (y @ y) * y, atol=1e-12)
    assert_array_equal(download(vectors.multiply(backend, backend.empty(size), on_x, on_y)), x * y)


def test_rows_are_added_and_taken(backend):
    target = backend.zeros((5, 2, 3))
    vectors.add_rows(backend, target, np.array([4, 1, 4]), np.arange(18.0).reshape(3, 2, 3))
    taken = vectors.take_rows(backend, target, np.array([1, 0, 4]))
    assert_array_equal(taken.reshape(3, 6), [np.arange(6, 12), np.zeros(6), np.arange(12, 24, 2)])


@pytest.mark.parametrize(
    ("rows", "block"), [(50, (1, 1)), (40_000, (1, 1)), (50, (2, 3)), (3000, (8, 8)), (20, (30, 30)), (9, (81, 81))]
)
def test_product_with_a_vector(backend, rows, block):
    host = random_blocks(rows, rows + 3, block, 5, seed=rows)
    matrix, random = BlockMatrix.from_scipy(backend, host, block), np.random.default_rng(0)
    x, b = random.normal(size=host.shape[1]), random.normal(size=host.shape[0])
    poisoned = backend.upload(np.full(len(b), np.nan))
    assert_allclose(download(matrix.apply(backend.upload(x), poisoned)), host @ x, atol=1e-11)
    assert_allclose(download(matrix.residual(backend.upload(b), backend.upload(x), poisoned)), b - host @ x, atol=1e-11)
    assert_allclose(download(matrix.row_sums), abs(host).sum(axis=1))


@pytest.mark.parametrize(
    ("sizes", "per_row"),
    [((1, 1, 1), 2), ((3, 2, 3), 70), ((6, 3, 6), 7), ((6, 6, 6), 70), ((3, 3, 6), 7), ((12, 9, 10), 7)],
)
def test_transpose_and_matrix_product(backend, sizes, per_row):
    left, right = random_blocks(150, 120, sizes[:2], per_row, seed=1), random_blocks(120, 130, sizes[1:], 4, seed=2)
    a, b = BlockMatrix.from_scipy(backend, left, sizes[:2]), BlockMatrix.from_scipy(backend, right, sizes[1:])
    for found, expected in ((a.transposed(), left.T), (a @ b, left @ right)):
        assert found.to_scipy().has_canonical_format
        assert_allclose(found.to_scipy().toarray(), expected.toarray(), atol=1e-12)


@pytest.mark.parametrize(("columns", "per_row"), [(300, 60), (100_000, 3), (100_000, 60)])
def test_a_products_pattern_may_have_long_and_scattered_rows(backend, columns, per_row):
    left, right = random_blocks(40, 200, (1, 1), per_row, seed=1), random_blocks(200, columns, (1, 1), 40, seed=2)
    found = BlockMatrix.from_scipy(backend, left).pattern @ BlockMatrix.from_scipy(backend, right).pattern
    expected = (left @ right).tocsr().sorted_indices()
    assert_array_equal(download(found.indptr), expected.indptr)
    assert_array_equal(download(found.indices), expected.indices)


@pytest.mark.parametrize("rows", [0, 1, 257, 1_300_001])
def test_rows_are_allocated_by_their_counts(backend, rows):
    counts = np.random.default_rng(rows).integers(4, size=rows, dtype=np.int32)
    pattern = Pattern.allocate(backend, backend.upload(counts), 4)
    assert_array_equal(download(pattern.indptr), np.r_[0, counts.cumsum()])
    assert pattern.size == counts.sum()


def test_a_few_long_rows_are_multiplied(backend):
    host, x = random_blocks(20, 90, (6, 6), 60, seed=0), np.random.default_rng(0).normal(size=540)
    found = BlockMatrix.from_scipy(backend, host, (6, 6)).apply(backend.upload(x), backend.empty(120))
    assert_allclose(download(found), host @ x, atol=1e-11)


def test_pattern_from_a_table_is_sorted_and_distinct(backend):
    table = backend.upload(np.array([[2, -1, 2], [-1, -1, -1], [3, 0, 2], [1, 2, 0]], np.int32))
    pattern = Pattern.from_table(backend, table, 4, diagonal=True)
    assert download(pattern.indptr).tolist() == [0, 2, 3, 6, 10]
    assert download(pattern.indices).tolist() == [0, 2, 1, 0, 2, 3, 0, 1, 2, 3]


def test_conversion_sums_duplicates_and_leaves_the_callers_matrix(backend):
    host = scipy.sparse.csr_array(([1.0, 2.0, 3.0], [1, 0, 1], [0, 3, 3]), shape=(2, 2))
    assert BlockMatrix.from_scipy(backend, host).to_scipy().toarray().tolist() == [[2, 4], [0, 0]]
    assert host.indices.tolist() == [1, 0, 1]
