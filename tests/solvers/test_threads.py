"""NumPy's work on batches, in threads."""

import numpy as np
import pytest

import dgfem.mesh.mapping
from hybridsolve.backend import threads
from models import run


def test_answers_keep_their_order_and_the_first_error_is_raised(monkeypatch):
    monkeypatch.setattr(threads, "THREADS", 3)
    for count in range(9):
        assert threads.each_in_threads(str, iter(range(count))) == list(map(str, range(count)))
    with pytest.raises(ValueError, match="'first'"):
        threads.each_in_threads(int, ["1", "2", "3", "first", "second", "4"])


def test_results_do_not_depend_on_the_batches(monkeypatch):
    whole = run("inclusion").load_cases["default"]
    monkeypatch.setattr(threads, "THREADS", 3)
    monkeypatch.setattr(dgfem.mesh.mapping, "VALUES_PER_BATCH", 5000)
    parts = run("inclusion").load_cases["default"]
    assert (parts.strain_energy, parts.errors) == (pytest.approx(whole.strain_energy), pytest.approx(whole.errors))
    assert np.allclose(parts.fields.stress, whole.fields.stress, rtol=0, atol=1e-10)
