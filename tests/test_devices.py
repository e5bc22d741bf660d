"""Every CUDA kernel compiles, the two devices agree, and `auto` chooses between them."""

import importlib
import pkgutil

import numpy as np
import pytest
import scipy.linalg

import dgfem
import hybridsolve
from hybridsolve import Settings, gallery
from hybridsolve.backend import choice, cuda_source
from hybridsolve.backend.cpu import CpuBackend
from hybridsolve.backend.kernel import Kernel, SizedKernel
from hybridsolve.direct import factors
from hybridsolve.direct.band.tile_store import Window
from hybridsolve.direct.multifrontal import shares, solve_kernels
from hybridsolve.matrices.block import BlockMatrix
from hybridsolve.matrices.groups import RowGroups
from hybridsolve.preconditioners import precision
from hybridsolve.preconditioners.smoothers import GaussSeidel
from models import CELLS, cantilever, difference, run

WIDE = {name: getattr(solve_kernels, name) for name in ("solve_triangle", "subtract_forward", "subtract_backward")}
"""Only the GPU launches these for many columns at once."""


class Alone:
    """A communicator of one rank that needs no MPI."""

    rank, size = 0, 1

    def least_share(self, free_bytes, place):
        return free_bytes

    def sum(self, array, at=None):
        return array

    broadcast = sum


def kernel_names():
    names = set()
    for package in (dgfem, hybridsolve):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not module.name.endswith(("__main__", ".geometry.child", ".gpu", ".gpu_copies", ".gpu_queue")):
                members = vars(importlib.import_module(module.name))
                names |= {name for name, member in members.items() if isinstance(member, Kernel | SizedKernel)}
    return names


def test_every_kernel_compiles_for_the_arguments_that_it_gets(monkeypatch, launches):
    nvrtc = pytest.importorskip("cuda.bindings.nvrtc")
    run(cantilever("quad", 16), "cpu", "solver.method=cg", "discretization.dirichlet=strong")
    run(cantilever("quad", 2), "cpu", "solver.preconditioner=jacobi", "materials.0.nu=0.49")
    run(cantilever("quad", 4), "cpu", "solver.method=cg", "discretization.penalty=20")
    for choice_of in ("{preconditioner: ilut, format: coo}", "{preconditioner: none, format: dense}"):
        run(cantilever("quad", 2), "cpu", f"solver={choice_of}")
    run(cantilever("tetra", 2), "cpu", "solver.method=cg", "discretization.degree=2")
    run(cantilever("tetra", 2), "cpu", "solver.format=matrix_free")
    with monkeypatch.context() as patch:
        patch.setattr(precision, "FEWEST_ENTRIES", 0)
        sheet = "mesh.cells=[10, 10, 1]", "mesh.size=[50, 50, 1]", "discretization.degree=2"
        run(cantilever("tetra", 1), "cpu", *sheet, "solver.precision=mixed")
    run("membrane", "cpu", "mesh.cells=[20, 20]", "discretization.method=sipg", "eigen.method=lobpcg")
    assert run(cantilever("quad", 2)).load_cases["default"].fields.smoothed_stress.any()
    hybridsolve.solve(scipy.linalg.hilbert(10), np.ones(10), device="cpu")
    hybridsolve.eig(gallery.poisson(400), eigen=hybridsolve.EigenSettings(method="lobpcg"), device="cpu")
    grouped = BlockMatrix.from_scipy(CpuBackend(), gallery.dominant_dense(6), (2, 2))
    for b in (np.ones(6), np.ones((6, 2))):
        GaussSeidel(grouped, True, 1, RowGroups(grouped.pattern, [0, 1, 3])).begin(b, np.empty(b.shape))
    with monkeypatch.context() as patch:
        patch.setattr(shares, "PANEL_COLUMNS", 100)
        hybridsolve.solve(
            gallery.poisson(20, 20), np.ones(400), Settings(method="lu"), device=CpuBackend().shared_by(Alone())
        )
    monkeypatch.setattr(factors, "store_kind", lambda *_: Window)  # the GPU's schedule
    run(
        cantilever("tetra", 2, problem="vibration", materials=[{"E": 1, "nu": 0.3, "density": 1}], supports=[]),
        "cpu",
        "eigen.method=subspace",
        "solver.method=band_cholesky",
    )
    assert {kernel.name for kernel, _ in launches} == kernel_names()

    options = [option.encode() for option in (*cuda_source.OPTIONS, "--gpu-architecture=sm_90")]
    launches |= {(member[4], types) for kernel, types in launches if (member := WIDE.get(kernel.name))}
    for kernel, types in launches:
        _, program = nvrtc.nvrtcCreateProgram(cuda_source.source(kernel, types).encode(), b"kernel.cu", 0, [], [])
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
        log = b" " * nvrtc.nvrtcGetProgramLogSize(program)[1]
        nvrtc.nvrtcGetProgramLog(program, log)
        assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, f"{kernel.name}: {log.decode()}"


@pytest.mark.parametrize("method", ["sipg", "nipg", "continuous"])
@pytest.mark.parametrize("degree", [1, 2, 3])
@pytest.mark.parametrize("cell", CELLS)
def test_devices_agree_to_the_solvers_tolerance(gpu, cell, degree, method):
    count = (48 if cell in ("triangle", "quad") else 9) // degree
    case = cantilever(cell, count, discretization={"method": method, "degree": degree})
    on_cpu, on_gpu = (run(case, device, "solver.preconditioner=multilevel") for device in ("cpu", gpu))
    assert on_gpu.device == "gpu"
    assert abs(on_gpu.solver.iterations - on_cpu.solver.iterations) <= 2
    assert difference(on_gpu, on_cpu) < 1e-8


@pytest.mark.parametrize(("cell", "degree"), [("triangle", 1), ("tetra", 2), ("hexahedron", 2), ("quad", 3)])
def test_devices_agree_on_rubber(gpu, cell, degree):
    case = cantilever(cell, 4, materials=[{"E": 1, "nu": 0.4999}], discretization={"degree": degree})
    assert difference(*(run(case, device, "solver.method=gmres") for device in ("cpu", gpu))) < 1e-8


def test_a_gpu_solve_repeats_bit_for_bit(gpu):
    assert difference(*(run(cantilever("triangle", 100), gpu) for _ in range(2))) == 0


def test_auto_takes_the_gpu_for_large_work_that_fits(gpu):
    large = choice.GPU_BREAK_EVEN_ENTRIES
    assert choice.choose_backend("auto", large).name == "gpu"
    assert choice.choose_backend("auto", large - 1).name == "cpu"
    assert choice.choose_backend("auto", large, peak_bytes=10**15).name == "cpu"


def test_without_a_gpu_auto_takes_the_cpu_and_gpu_is_an_error(monkeypatch):
    monkeypatch.setattr(choice, "missing_gpu", lambda: "CUDA sees no device")
    assert choice.choose_backend("auto", 10**12).name == "cpu"
    with pytest.raises(dgfem.InputError, match="'gpu' was asked for, but CUDA sees no device"):
        dgfem.run(cantilever("quad", 2), device="gpu")
