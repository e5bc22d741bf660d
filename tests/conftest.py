import pytest

from hybridsolve.backend import cuda_source
from hybridsolve.backend.choice import choose_backend, missing_gpu
from hybridsolve.backend.cpu import CpuBackend


@pytest.fixture(autouse=True)
def launches(monkeypatch):
    """Record each CPU launch with its CUDA types. Arguments that the GPU could not take fail here too."""
    seen, launch = set(), CpuBackend.launch

    def record(backend, kernel, count, *arguments, **sharing):
        seen.add((kernel, cuda_source.signature(arguments)))
        assert all(argument.flags.c_contiguous for argument in arguments if getattr(argument, "ndim", 0))
        launch(backend, kernel, count, *arguments, **sharing)

    monkeypatch.setattr(CpuBackend, "launch", record)
    return seen


@pytest.fixture
def gpu():
    if reason := missing_gpu():
        pytest.skip(reason)
    return "gpu"


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    return request.getfixturevalue("gpu") if request.param == "gpu" else "cpu"


@pytest.fixture
def backend(device):
    return choose_backend(device)
