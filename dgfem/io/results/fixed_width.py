"""Tables of numbers in Fortran's fixed columns. Python's own formatting would take longer than the solve."""

import numpy as np

from dgfem.mesh.cell_types import Array

_TRIPLES = np.array([list(b"%03d" % number) for number in range(1000)], np.uint8)


def text(*columns: bytes | Array) -> bytes:
    """Return a line for each row of (row, character) arrays. Bytes are the same on all lines."""
    arrays = [np.frombuffer(own, np.uint8)[None] if isinstance(own, bytes) else own for own in (*columns, b"\n")]
    count = next(len(own) for own in columns if not isinstance(own, bytes))
    return np.hstack([np.broadcast_to(own, (count, own.shape[1])) for own in arrays]).tobytes()


def integers(values: Array, width: int) -> Array:
    """Return (row,) or (row, column) numbers, which are not negative, as Iw."""
    digits = _digits(values, width)
    digits[..., :-1][values[..., None] < 10 ** np.arange(width - 1, 0, -1)] = ord(" ")
    return digits.reshape(len(values), width * int(np.prod(values.shape[1:])))


def reals(values: Array, decimals: int, blanks: int = 0) -> Array:
    """Return (row, column) numbers as in -1.23450E+02, each after some blanks."""
    sizes = np.where(np.abs(values) < 1e-98, 0.0, np.abs(values).clip(max=9e98))
    powers = np.floor(np.log10(np.where(sizes > 0, sizes, 1))).astype(np.int32)
    scales = 10.0 ** (decimals - np.arange(-100, 100))
    mantissas = np.rint(sizes * scales[powers + 100]).astype(np.int32)
    is_rounded_up = mantissas == 10 ** (decimals + 1)
    mantissas[is_rounded_up] //= 10
    powers += is_rounded_up
    out, digits = np.full((*values.shape, blanks + decimals + 7), ord(" "), np.uint8), _digits(mantissas, decimals + 1)
    out[..., blanks] = np.where((values < 0) & (sizes > 0), ord("-"), ord(" "))
    out[..., blanks + 1], out[..., blanks + 2], out[..., blanks + 3 : -4] = digits[..., 0], ord("."), digits[..., 1:]
    out[..., -4], out[..., -3] = ord("E"), np.where(powers < 0, ord("-"), ord("+"))
    out[..., -2:] = _digits(np.abs(powers), 2)
    return out.reshape(len(values), values.shape[1] * out.shape[2])


def fraction(value: float, digits: int = 7) -> str:
    """Return a number as in 0.1234500E+03."""
    mantissa, power = f"{abs(value):.{digits - 1}E}".split("E")
    return f"{'-' if value < 0 else ' '}0.{mantissa.replace('.', '')}E{int(power) + bool(value):+03d}"


def _digits(values: Array, width: int) -> Array:
    triples = [_TRIPLES.take(values // 1000**power % 1000, axis=0) for power in range((width - 1) // 3, -1, -1)]
    return np.ascontiguousarray(np.concatenate(triples, axis=-1)[..., -width:])
