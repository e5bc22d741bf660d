"""What compiled CPU threads need to share work and to call BLAS, and Numba lacks."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


@intrinsic
def fetch_add(typing: Any, counters: Any, index: Any, amount: Any) -> Any:
    """Add atomically to an int64 counter, and return its earlier value. Earlier writes are published with it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.atomic_rmw("add", _entry(context, builder, counters, arguments), arguments[2], "acq_rel")

    return types.int64(counters, types.int64, types.int64), emit


@intrinsic
def acquire(typing: Any, counters: Any, index: Any) -> Any:
    """Read an int64 counter, and see all that was published with it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_entry(context, builder, counters, arguments), "acquire", 8, typ=ir.IntType(64))

    return types.int64(counters, types.int64), emit


@intrinsic
def call(typing: Any, address: Any, pointers: Any) -> Any:
    """Call a Fortran-style routine with a tuple of addresses. Unlike a ctypes function, an address can be cached."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = [builder.inttoptr(value, cgutils.voidptr_t) for value in cgutils.unpack_tuple(builder, arguments[1])]
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(values))
        builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), values)
        return context.get_dummy_value()

    return types.none(types.int64, pointers), emit


def _entry(context: Any, builder: Any, kind: Any, arguments: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, arguments[0]).data, [arguments[1]])
