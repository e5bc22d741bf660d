"""A kernel is one loop written twice: for Numba here, and for CUDA in the `.cu` file of the same name.

The Python twin takes `(start, stop, *arguments)` and does the items in that range. The CUDA twin is a
`__device__` function of `(Thread, *arguments)`; `Thread::width` lanes share each item.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

Array: TypeAlias = Any
"""A NumPy or CuPy array, whichever the backend holds."""

Loop: TypeAlias = Callable[..., None]

WARP = 32


@dataclass(frozen=True, eq=False)
class Kernel:
    """`function` is the loop or, for a sized kernel, makes the loop from the CUDA twin's template arguments."""

    function: Callable[..., Any]
    sizes: tuple[int, ...] = ()
    threaded: bool = True

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def cuda_file(self) -> Path:
        return Path(inspect.getfile(self.function)).with_suffix(".cu")


class SizedKernel:
    """A family of kernels, indexed by compile-time sizes: `product[8, 8]`.

    On the CPU a size too large to unroll arrives as 0, and the loop reads it from its arrays.
    """

    def __init__(self, factory: Callable[..., Loop]) -> None:
        self._factory = factory
        self._members: dict[int | tuple[int, ...], Kernel] = {}

    def __getitem__(self, sizes: int | tuple[int, ...]) -> Kernel:
        if sizes not in self._members:
            self._members[sizes] = Kernel(self._factory, sizes if isinstance(sizes, tuple) else (sizes,))
        return self._members[sizes]


def serial_kernel(loop: Loop) -> Kernel:
    """Mark a loop whose items write to shared places: one thread on the CPU, atomics on the GPU."""
    return Kernel(loop, threaded=False)


def lanes_for(work_per_item: float, most: int = WARP) -> int:
    """Return the power of two of GPU lanes that this many steps of one item keep busy.

    Only a kernel whose lanes never wait for each other may have more than a warp.
    """
    return min(most, 1 << max(0, int(work_per_item).bit_length() - 1))
