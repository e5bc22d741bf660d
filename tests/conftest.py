import pytest

from hybridsolve.backend.choice import choose_backend, missing_gpu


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
