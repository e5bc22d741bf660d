"""Choosing a device, and writing kernels for it."""

from hybridsolve.backend.base import Backend, byte_text, download, in_host_pieces
from hybridsolve.backend.choice import BYTES_PER_ENTRY, choose_backend, device_for, take_gpu, wants_gpu
from hybridsolve.backend.cpu import CpuBackend, helper, host_loop, inlined, loop_of
from hybridsolve.backend.cuda_check import start_cuda
from hybridsolve.backend.kernel import WARP, Array, Kernel, Loop, SizedKernel, lanes_for
from hybridsolve.backend.loading import warm_clock
from hybridsolve.backend.native import claim

__all__ = [
    "BYTES_PER_ENTRY",
    "WARP",
    "Array",
    "Backend",
    "CpuBackend",
    "Kernel",
    "Loop",
    "SizedKernel",
    "byte_text",
    "choose_backend",
    "claim",
    "device_for",
    "download",
    "helper",
    "host_loop",
    "in_host_pieces",
    "inlined",
    "lanes_for",
    "loop_of",
    "start_cuda",
    "take_gpu",
    "wants_gpu",
    "warm_clock",
]
