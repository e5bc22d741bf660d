"""The condition number against the singular values."""

import numpy as np
import pytest
import scipy.sparse

from hybridsolve import condition_number, gallery

RANDOM = np.random.default_rng(0)
MATRICES = {
    "one by one": np.array([[-3.0]]),
    "poisson": gallery.poisson(25, 20).toarray(),
    "convection": gallery.convection_diffusion(25, 20, speed=20).toarray(),
    "indefinite": gallery.poisson(20, 15).toarray() - 1.3 * np.eye(300),
    "negative": -1e-20 * gallery.poisson(100).toarray(),
    "dense": gallery.dominant_dense(200),
    "random": RANDOM.normal(size=(150, 150)),
    "far from normal": np.eye(40) + 1.3 * np.eye(40, k=1),
}


@pytest.mark.parametrize("name", MATRICES)
def test_against_the_singular_values(device, name):
    assert condition_number(MATRICES[name], device=device) == pytest.approx(np.linalg.cond(MATRICES[name]), rel=0.01)


def test_lone_values_beside_a_large_cluster_are_found(device):
    diagonal = np.r_[RANDOM.uniform(1, 2, 100_000), 0.9, 2.2]
    assert condition_number(scipy.sparse.diags_array(diagonal), device=device) == pytest.approx(2.2 / 0.9, rel=0.01)


def test_a_singular_matrix_has_none(device):
    matrix = gallery.poisson(20, 20)
    assert condition_number(matrix - scipy.sparse.diags_array(matrix.sum(axis=1)), device=device) == np.inf
