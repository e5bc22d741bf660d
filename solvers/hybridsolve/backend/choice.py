"""Which device does the work."""

from functools import cache
from typing import Literal, TypeVar

from hybridsolve.backend.base import Backend
from hybridsolve.backend.cpu import CpuBackend
from hybridsolve.errors import SettingsError
from hybridsolve.settings import Device, Settings

GPU_BREAK_EVEN_ENTRIES = 10_000_000
"""A matrix with fewer stored entries is solved on the CPU before CUDA has started."""

Given = TypeVar("Given", bound=Device | Backend)


@cache
def missing_gpu() -> str | None:
    """Return why no GPU can be used, or None if one can."""
    try:
        import cupy
    except ImportError:
        return "CuPy is not installed (install dgfem with its 'gpu' extra)"
    try:
        return None if cupy.cuda.runtime.getDeviceCount() else "CUDA sees no device"
    except cupy.cuda.runtime.CUDARuntimeError as error:
        return f"CUDA does not start ({error})"


def take_gpu(turn: int) -> None:
    """Make this process use the GPU of this number, modulo those that are present."""
    if not missing_gpu():
        from cupy.cuda import runtime

        runtime.setDevice(turn % runtime.getDeviceCount())


def wants_gpu(device: Device, entries: int) -> bool:
    return device == "gpu" or (device == "auto" and entries >= GPU_BREAK_EVEN_ENTRIES)


def device_for(settings: Settings, device: Given) -> Given | Literal["cpu"]:
    """Narrow the choice to where the method can run."""
    if settings.method == "petsc" and device == "gpu":
        raise SettingsError("method 'petsc' runs on the CPU; leave the device out, or choose another method")
    return "cpu" if settings.method == "petsc" and device == "auto" else device


def choose_backend(device: Device | Backend, entries: int = 0, peak_bytes: int = 0, cap: int | None = None) -> Backend:
    """Return the named backend; `auto` takes the GPU if there is one, the matrix is large and the work fits."""
    if isinstance(device, Backend):
        return device
    if device not in ("auto", "cpu", "gpu"):
        raise SettingsError(f"device is {device!r}; choose auto, cpu or gpu")
    if not wants_gpu(device, entries) or (device == "auto" and missing_gpu()):
        return CpuBackend()
    if reason := missing_gpu():
        raise SettingsError(f"device 'gpu' was asked for, but {reason}; choose 'cpu' or 'auto'")
    from hybridsolve.backend.gpu import GpuBackend

    gpu = GpuBackend()
    return CpuBackend() if device == "auto" and peak_bytes > min(gpu.available_bytes(), cap or peak_bytes) else gpu
