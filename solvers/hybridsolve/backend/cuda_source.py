"""The CUDA text of one launch. It needs no GPU, so the compiler can check every kernel anywhere."""

from pathlib import Path
from typing import Any

import numpy as np

from hybridsolve.backend.kernel import Kernel

THREADS_PER_BLOCK = 128
OPTIONS = ("--std=c++17",)

_ARRAY_TYPES = {
    np.dtype(np.float64): "double*",
    np.dtype(np.float32): "float*",
    np.dtype(np.int32): "int*",
    np.dtype(np.int64): "long long*",
    np.dtype(np.uint8): "unsigned char*",
}
"""Not by type codes: each integer has two, and which they are depends on the platform."""
_SCALAR_TYPES = {int: "long long", float: "double", np.float64: "double"}


def signature(arguments: tuple[Any, ...]) -> tuple[str, ...]:
    """Return the C type of each argument: a Python int or float, or an array of a type in `_ARRAY_TYPES`."""
    return tuple(
        [_ARRAY_TYPES[value.dtype] if getattr(value, "ndim", 0) else _SCALAR_TYPES[type(value)] for value in arguments]
    )


def source(kernel: Kernel, types: tuple[str, ...]) -> str:
    """Return a program whose entry point, `NAME_entry`, hands arguments of these types to the kernel.

    Writing the entry point from the real arguments turns a wrong array type into a compile error. The headers in
    this folder and in the kernel's come before it. A file may define `RESIDENT_BLOCKS`, to hold its registers to what
    so many blocks leave.
    """
    parameters = "".join(f", {c_type} a{index}" for index, c_type in enumerate(types))
    names = "".join(f", a{index}" for index in range(len(types)))
    sizes = f"<{', '.join(map(str, kernel.sizes))}>" if kernel.sizes else ""
    headers = [file for own in (Path(__file__), kernel.cuda_file) for file in sorted(own.parent.glob("*.cuh"))]
    definitions = "\n".join(file.read_text("utf-8") for file in dict.fromkeys([*headers, kernel.cuda_file]))
    return f"""constexpr int THREADS_PER_BLOCK = {THREADS_PER_BLOCK}, FLOAT_ARRAYS = {types.count("float*")};
{definitions}
#ifndef RESIDENT_BLOCKS
#define RESIDENT_BLOCKS 0
#endif
extern "C" __global__ void __launch_bounds__(THREADS_PER_BLOCK, RESIDENT_BLOCKS)
{kernel.name}_entry(long long count, long long lanes{parameters}) {{
    const Thread thread(lanes);
    if (thread.item < count) {kernel.name}{sizes}(thread{names});
}}
"""
