"""The operations of `lanes.py`, in LLVM's instructions."""

import operator
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from hybridsolve.backend.lanes import LANE_BYTES, SUMS

_INT = ir.IntType(32)
_INSTRUCTIONS = {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}
_NEIGHBOURS = [0, 2, 8, 10, 4, 6, 12, 14], [1, 3, 9, 11, 5, 7, 13, 15]
_FOLDS = {
    8: (_NEIGHBOURS, _NEIGHBOURS, ([0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15])),
    4: (([0, 4, 2, 6], [1, 5, 3, 7]), ([0, 1, 4, 5], [2, 3, 6, 7]), (list(range(8)),)),
}
"""By the count of lanes: three steps, each of which makes one value of two by adding these picks from their lanes."""


class LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, number: Any, width: int = 0) -> None:
        self.number, width = number, width or 8 * LANE_BYTES // number.bitwidth
        self.vector = ir.VectorType(ir.FloatType() if number.bitwidth == 32 else ir.DoubleType(), width)
        super().__init__(f"lanes({number}, {width})")


register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))


@intrinsic(prefer_literal=True)
def local(typing: Any, like: Any, count: Any) -> Any:
    """Return a pointer to room on the stack for a constant count of such values. A few stay in registers."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        entry = context.get_value_type(kind)
        with builder.goto_entry_block():
            room = builder.alloca(ir.ArrayType(entry, count.literal_value))
        return builder.bitcast(room, entry.as_pointer())

    kind = types.unliteral(like)
    return (types.CPointer(kind)(like, count), emit) if isinstance(count, types.IntegerLiteral) else None


@intrinsic
def pointer(typing: Any, array: Any, offset: Any) -> Any:
    """Return the address of a contiguous array's flat entry. Indexing it costs no test for a negative index."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])

    return types.CPointer(array.dtype)(array, types.int64), emit


@intrinsic
def load_lanes(typing: Any, address: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_vector_at(builder, kind, *arguments), align=4, typ=kind.vector)

    kind = LanesType(address.dtype)
    return kind(address, types.int64), emit


@intrinsic(prefer_literal=True)
def load_doubles(typing: Any, address: Any, offset: Any, count: Any) -> Any:
    """Return a constant count of entries as that many lanes of double precision."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        stored = LanesType(address.dtype, count.literal_value)
        entries = builder.load(_vector_at(builder, stored, *arguments[:2]), align=4, typ=stored.vector)
        return entries if stored == signature.return_type else builder.fpext(entries, signature.return_type.vector)

    if not isinstance(count, types.IntegerLiteral):
        return None
    return LanesType(types.float64, count.literal_value)(address, types.int64, count), emit


@intrinsic
def store_lanes(typing: Any, address: Any, offset: Any, value: Any) -> Any:
    """Write lanes of the entries' precision, or of a higher one."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = LanesType(address.dtype, value.vector.count)
        entries = arguments[2] if kind == value else builder.fptrunc(arguments[2], kind.vector)
        builder.store(entries, _vector_at(builder, kind, *arguments[:2]), align=4)
        return context.get_dummy_value()

    return types.none(address, types.int64, value), emit


@intrinsic
def splat(typing: Any, like: Any, number: Any) -> Any:
    """Return a number in all lanes, in the precision of an array's or a pointer's entries."""
    kind = LanesType(like.dtype)
    return kind(like, number), lambda context, builder, _, given: _as_lanes(context, builder, given[1], number, kind)


@intrinsic
def lane_sum(typing: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        number = value.vector.element
        total = _call(builder, "vector.reduce.fadd", value, number, number(-0.0), arguments[0])
        total.fastmath.add("reassoc")
        return context.cast(builder, total, value.number, types.float64)

    return types.float64(value), emit


@intrinsic
def lane_sums(typing: Any, values: Any, offset: Any) -> Any:
    """Return the sums of `SUMS` consecutive values as the lanes of one, in double precision."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first, result = builder.gep(arguments[0], [arguments[1]]), signature.return_type.vector
        parts = [builder.load(builder.gep(first, [_INT(index)])) for index in range(SUMS)]
        for masks in _FOLDS[values.dtype.vector.count]:
            pairs, picks = (
                zip(parts[::2], parts[1::2], strict=True),
                [ir.VectorType(_INT, len(own))(own) for own in masks],
            )
            parts = [reduce(builder.fadd, [builder.shuffle_vector(*pair, own) for own in picks]) for pair in pairs]
        return parts[0] if parts[0].type == result else builder.fpext(parts[0], result)

    return LanesType(types.float64, SUMS)(values, types.int64), emit


@intrinsic
def lane_count(typing: Any, like: Any) -> Any:
    """Return the lanes in the precision of an array's or a pointer's entries."""
    return types.int64(like), lambda *_: ir.IntType(64)(LanesType(like.dtype).vector.count)


@intrinsic
def lane_roots(typing: Any, value: Any) -> Any:
    return value(value), lambda context, builder, _, arguments: _call(builder, "sqrt", value, value.vector, *arguments)


def _define(operation: Any, instruction: str) -> None:
    def result(left: Any, right: Any) -> Any:
        return next((kind for kind in (left, right) if isinstance(kind, LanesType)), None)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kinds = zip(arguments, signature.args, strict=True)
        operands = [_as_lanes(context, builder, *own, signature.return_type) for own in kinds]
        return getattr(builder, instruction)(*operands, flags=("contract", "nsz"))

    type_callable(operation)(lambda context: result)
    for kinds in ((LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)):
        lower_builtin(operation, *kinds)(emit)


for _name, _instruction in _INSTRUCTIONS.items():
    _define(getattr(operator, _name), _instruction)
    _define(getattr(operator, f"i{_name}"), _instruction)


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, kind: LanesType) -> Any:
    if given == kind:
        return value
    first = builder.insert_element(kind.vector(None), context.cast(builder, value, given, kind.number), _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, kind.vector.count)(None))


def _vector_at(builder: Any, kind: LanesType, address: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(address, [offset]), kind.vector.as_pointer())


def _call(builder: Any, name: str, kind: LanesType, result: Any, *arguments: Any) -> Any:
    name = f"llvm.{name}.v{kind.vector.count}f{kind.number.bitwidth}"
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)
