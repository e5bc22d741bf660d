"""What CPU kernels need and Numba lacks, in LLVM's instructions. `strips.py` and `native.py` hand these out."""

from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from hybridsolve.backend.strips import LINE_BYTES, STRIP

_LONG, _INT = ir.IntType(64), ir.IntType(32)
_VECTOR = ir.VectorType(ir.DoubleType(), STRIP)
_ZEROS, _ALIGNMENT = ir.Constant(_VECTOR, None), _INT(8)
_MASKED_LOAD, _MULTIPLY_ADD = f"llvm.masked.load.v{STRIP}f64.p0", f"llvm.fmuladd.v{STRIP}f64"
_READ_INTO_EVERY_CACHE = _INT(0), _INT(3), _INT(1)


class StripType(types.Type):  # type: ignore[misc]
    pass


_strip = StripType("strip")
register_model(StripType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


@intrinsic
def zero(typing: Any) -> Any:
    return _strip(), lambda *_: _ZEROS


@intrinsic
def load(typing: Any, array: Any, offset: Any, count: Any) -> Any:
    """Return the first `count` entries from a flat offset of a contiguous array; the rest of the strip is zero."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, mask = _place(context, builder, array, *arguments)
        result = cgutils.alloca_once(builder, _VECTOR)
        with _if_whole(builder, arguments[2]) as (whole, part):
            with whole:
                builder.store(builder.load(address, align=8, typ=_VECTOR), result)
            with part:
                builder.store(_call(builder, _MASKED_LOAD, _VECTOR, address, _ALIGNMENT, mask, _ZEROS), result)
        return builder.load(result)

    return _strip(array, types.int64, types.int64), emit


@intrinsic
def store(typing: Any, array: Any, offset: Any, count: Any, strip: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, mask = _place(context, builder, array, *arguments[:3])
        with _if_whole(builder, arguments[2]) as (whole, part):
            with whole:
                builder.store(arguments[3], address, align=8)
            with part:
                name = f"llvm.masked.store.v{STRIP}f64.p0"
                _call(builder, name, ir.VoidType(), arguments[3], address, _ALIGNMENT, mask)
        return context.get_dummy_value()

    return types.none(array, types.int64, types.int64, _strip), emit


@intrinsic
def add_scaled(typing: Any, total: Any, factor: Any, strip: Any) -> Any:
    """Return total + factor * strip, for a factor that is a number or a strip."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        factors = arguments[1] if factor == _strip else _broadcast(builder, arguments[1])
        return _call(builder, _MULTIPLY_ADD, _VECTOR, factors, arguments[2], arguments[0])

    return _strip(_strip, _strip if factor == _strip else types.float64, _strip), emit


@intrinsic
def dot_rows(typing: Any, left: Any, left_offset: Any, right: Any, right_offset: Any, count: Any) -> Any:
    """Return the sum of products of `count` entries from two flat offsets. LLVM's own loop is slow on short rows."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, count = cgutils.alloca_once_value(builder, _ZEROS), arguments[4]
        rest = builder.and_(count, _LONG(STRIP - 1))
        operands = (left, *arguments[:2]), (right, *arguments[2:4])

        def add(start: Any, read: Any) -> None:
            factors = []
            for kind, own, at in operands:
                address, mask = _place(context, builder, kind, own, builder.add(at, start), rest)
                vector = ir.VectorType(context.get_value_type(kind.dtype), STRIP)
                entries = read(builder.bitcast(address, vector.as_pointer()), mask, vector, kind.dtype.bitwidth)
                factors.append(entries if vector == _VECTOR else builder.fpext(entries, _VECTOR))
            builder.store(_call(builder, _MULTIPLY_ADD, _VECTOR, *factors, builder.load(total)), total)

        def read_some(address: Any, mask: Any, vector: Any, bits: int) -> Any:
            return _call(builder, f"llvm.masked.load.v{STRIP}f{bits}.p0", vector, address, _INT(4), mask, vector(None))

        whole = builder.sub(count, rest)
        with cgutils.for_range_slice(builder, _LONG(0), whole, _LONG(STRIP)) as (start, _):
            add(start, lambda address, mask, vector, bits: builder.load(address, align=4, typ=vector))
        add(whole, read_some)
        number, name = ir.DoubleType(), f"llvm.vector.reduce.fadd.v{STRIP}f64"
        result = _call(builder, name, number, number(-0.0), builder.load(total))
        result.fastmath.add("reassoc")
        return result

    return types.float64(left, types.int64, right, types.int64, types.int64), emit


@intrinsic
def entry(typing: Any, strip: Any, index: Any) -> Any:
    return types.float64(_strip, types.int64), lambda context, builder, _, arguments: builder.extract_element(
        *arguments
    )


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any, count: Any) -> Any:
    """Ask for entries that will soon be read; they may lie beyond the array. The hardware stops at each page's end."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
        line = _LONG(8 * LINE_BYTES // array.dtype.bitwidth)
        with cgutils.for_range_slice(builder, _LONG(0), arguments[2], line) as (place, _):
            address = builder.bitcast(builder.gep(first, [place]), ir.IntType(8).as_pointer())
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, *_READ_INTO_EVERY_CACHE)
        return context.get_dummy_value()

    return types.none(array, types.int64, types.int64), emit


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
def claim(typing: Any, slots: Any, index: Any, value: Any) -> Any:
    """Put a value in an int32 slot if that holds zero, atomically, and return what it held."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        outcome = builder.cmpxchg(_entry(context, builder, slots, arguments), _INT(0), arguments[2], "monotonic")
        return builder.extract_value(outcome, 0)

    return types.int32(slots, types.int64, types.int32), emit


@intrinsic
def call(typing: Any, address: Any, pointers: Any) -> Any:
    """Call a Fortran-style routine with a tuple of addresses. Unlike a ctypes function, an address can be cached."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = [builder.inttoptr(value, cgutils.voidptr_t) for value in cgutils.unpack_tuple(builder, arguments[1])]
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(values))
        builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), values)
        return context.get_dummy_value()

    return types.none(types.int64, pointers), emit


@intrinsic
def add_product_exactly(typing: Any, total: Any, lost: Any, a: Any, x: Any) -> Any:
    """Return total + a x, and `lost` plus what rounding took from that."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # Numba lets LLVM regroup every operation that has no flag, which would cancel these errors to zero.
        total, lost, a, x = arguments
        add, subtract, multiply = (
            partial(operation, flags=("nsz",)) for operation in (builder.fadd, builder.fsub, builder.fmul)
        )
        product = multiply(a, x)
        new = add(total, product)
        taken = subtract(new, total)
        sum_error = add(subtract(total, subtract(new, taken)), subtract(product, taken))
        product_error = builder.fma(a, x, subtract(a.type(0.0), product))
        return context.make_tuple(builder, signature.return_type, [new, add(lost, add(sum_error, product_error))])

    return types.UniTuple(types.float64, 2)(*[types.float64] * 4), emit


def _entry(context: Any, builder: Any, kind: Any, arguments: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, arguments[0]).data, [arguments[1]])


def _if_whole(builder: Any, count: Any) -> Any:
    """Without AVX-512, a masked access costs several plain ones."""
    return builder.if_else(builder.icmp_signed(">=", count, _LONG(STRIP)), likely=True)


def _place(context: Any, builder: Any, kind: Any, array: Any, offset: Any, count: Any) -> tuple[Any, Any]:
    address = builder.gep(context.make_array(kind)(context, builder, array).data, [offset])
    lanes = ir.Constant(ir.VectorType(_LONG, STRIP), list(range(STRIP)))
    return builder.bitcast(address, _VECTOR.as_pointer()), builder.icmp_signed("<", lanes, _broadcast(builder, count))


def _broadcast(builder: Any, value: Any) -> Any:
    single = builder.insert_element(ir.Constant(ir.VectorType(value.type, STRIP), None), value, _INT(0))
    return builder.shuffle_vector(single, single, ir.Constant(ir.VectorType(_INT, STRIP), None))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)
