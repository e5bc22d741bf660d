"""A queue on the CPU. It calls SciPy's BLAS by address, because the Python wrappers would copy a view."""

from contextlib import AbstractContextManager, nullcontext
from ctypes import CFUNCTYPE, PYFUNCTYPE, byref, c_char_p, c_double, c_int, c_void_p, py_object, pythonapi
from functools import cache
from importlib import import_module
from typing import Any

from hybridsolve.backend.kernel import Array
from hybridsolve.backend.queue import Queue, View


class CpuQueue(Queue):
    """Works at once."""

    def current(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def mark(self) -> object:
        return None

    def wait(self, mark: object) -> None:
        """Nothing is ever pending."""

    def copy(self, out: Array, source: Array) -> None:
        out[...] = source

    def multiply(self, out: View, alpha: float, a: View, b: View, beta: float, transposed: str = "") -> None:
        if out.width == 1 and transposed != "b":  # `dgemm` would first copy all of a
            operands = byref(c_double(alpha)), *_tile(a), *_tile(b), byref(c_double(beta)), *_tile(out)
            _routine("blas", "dgemv", 11)(b"N" if transposed else b"T", *_integers(a.width, a.height), *operands)
            return
        _routine("blas", "dgemm", 13)(
            b"T" if transposed == "b" else b"N",
            b"T" if transposed == "a" else b"N",
            *_integers(out.width, out.height, a.height if transposed == "a" else a.width),
            *(byref(c_double(alpha)), *_tile(b), *_tile(a), byref(c_double(beta)), *_tile(out)),
        )

    def cholesky(self, square: View, status: Array) -> None:
        _routine("lapack", "dpotrf", 5)(b"L", *_integers(square.width), *_tile(square), status.ctypes.data)

    def divide(self, tile: View, upper: View) -> None:
        sizes = _integers(tile.width, tile.height)
        _routine("blas", "dtrsm", 11)(b"L", b"L", b"N", b"N", *sizes, byref(c_double(1)), *_tile(upper), *_tile(tile))


@cache
def routine_address(library: str, name: str) -> int:
    """Return where a routine of SciPy's "blas" or "lapack" is."""
    capsule = import_module(f"scipy.linalg.cython_{library}").__pyx_capi__[name]
    signature = PYFUNCTYPE(c_char_p, py_object)(("PyCapsule_GetName", pythonapi))(capsule)
    return PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", pythonapi))(capsule, signature)


@cache
def _routine(library: str, name: str, arguments: int) -> Any:
    return CFUNCTYPE(None, *[c_void_p] * arguments)(routine_address(library, name))


def _integers(*values: int) -> list[Any]:
    return [byref(c_int(value)) for value in values]


def _tile(tile: View) -> tuple[int, Any]:
    return tile.address, byref(c_int(tile.stride))
