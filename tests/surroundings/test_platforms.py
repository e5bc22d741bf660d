"""What Windows and Linux on Arm lack."""

import sys
import tomllib

import numpy as np
import pytest
import scipy.sparse
from packaging.requirements import Requirement
from scipy.spatial import Delaunay

import hybridsolve
from hybridsolve import Settings
from hybridsolve.backend import cuda_source
from hybridsolve.backend.cpu import CpuBackend
from hybridsolve.matrices.block import BlockMatrix
from hybridsolve.preconditioners.aggregation import aggregate
from launcher import python
from models import CASES, ROOT

WITHOUT_POSIX = """
import os, sys, psutil
for name in ("sched_getaffinity", "sched_yield", "fork", "register_at_fork"):
    vars(os).pop(name, None)
sys.modules.update(dict.fromkeys(["pymetis", "pyamg", "resource"]))
import dgfem.__main__ as m, hybridsolve.limits as limits
limits.PROCESS = limits.Path("nowhere")
m.main()
"""


def scattered_laplacian(count, dimension):
    cells = Delaunay(np.random.default_rng(0).random((count, dimension))).simplices
    places = np.repeat(cells, dimension + 1, axis=1).ravel(), np.tile(cells, dimension + 1).ravel()
    links = scipy.sparse.coo_array((np.ones(places[0].size), places)).tocsr()
    return scipy.sparse.diags_array(links.sum(axis=1) + 1) - links


@pytest.mark.parametrize(
    ("platform", "machine", "absent"),
    [
        ("linux", "x86_64", set()),
        ("darwin", "arm64", set()),
        ("linux", "aarch64", {"pyamg", "pymetis"}),
        ("win32", "AMD64", {"pymetis", "mpich"}),
    ],
)
def test_packages_without_a_wheel_are_not_required(platform, machine, absent):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needs = map(Requirement, project["dependencies"] + project["optional-dependencies"]["mpi"])
    place = {"sys_platform": platform, "platform_machine": machine}
    assert {need.name for need in needs if need.marker and not need.marker.evaluate(place)} == absent


def test_a_case_runs_without_what_windows_lacks(tmp_path):
    arguments = "run", CASES / "le1.yaml", "--out", tmp_path, "--device", "cpu", "--set", "solver.method=cg"
    done = python("-c", WITHOUT_POSIX, *arguments)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "solution.vtu").exists()


@pytest.mark.parametrize(("ordering", "taken"), [("auto", "minimum_degree"), ("nested_dissection",) * 2])
def test_a_matrix_is_factored_without_metis(monkeypatch, ordering, taken):
    monkeypatch.setitem(sys.modules, "pymetis", None)
    monkeypatch.setattr("hybridsolve.direct.multifrontal.analysis.METIS_PATIENCE", 0)
    matrix, x = scattered_laplacian(1500, 2), np.sin(np.arange(1500))
    solution = hybridsolve.solve(matrix, matrix @ x, Settings(method="cholesky", ordering=ordering), device="cpu")
    assert solution.settings.ordering == taken
    assert np.allclose(solution.x, x, rtol=0, atol=1e-10)


@pytest.mark.parametrize("code", "ilq")
def test_both_type_codes_of_an_integer_have_one_cuda_type(code):
    array = np.zeros(1, code)
    assert cuda_source.signature((array,)) == ({4: "int*", 8: "long long*"}[array.itemsize],)


@pytest.mark.parametrize("seed", range(4))
def test_aggregates_are_small_and_hold_every_node_that_has_neighbours(seed):
    links = scipy.sparse.random_array((300, 300), density=0.006, rng=seed)
    links = (links + links.T + scipy.sparse.eye_array(300)).tocsr()
    aggregates, groups = aggregate(BlockMatrix.from_scipy(CpuBackend(), links), 0.0), np.full(300, -1)
    groups[np.diff(aggregates.indptr) > 0], count = aggregates.indices, aggregates.columns
    assert ((groups >= 0) == (np.diff(links.indptr) > 1)).all()
    assert groups.max() == count - 1
    for group in range(count):
        steps = scipy.sparse.csgraph.shortest_path(links[groups == group][:, groups == group], unweighted=True)
        assert len(steps) > 1
        assert steps.max(axis=1).min() <= 2
