"""Kernels of `columns`. A stack is (block, row, column); a *part* is `span` rows, whose sums the host adds up."""

from hybridsolve.backend.kernel import Array, Kernel
from hybridsolve.backend.strips import AHEAD, STRIP, add_scaled, load, prefetch, store, zero

TILE = 16
"""The rows and columns that a warp of the GPU multiplies at a time."""
CACHED_ROWS = 48
"""Sums over this many rows of every block find them in the first-level cache."""


@Kernel
def partial_products(
    start: int,
    stop: int,
    sums: Array,
    left: Array,
    left_blocks: int,
    height: int,
    right: Array,
    right_blocks: int,
    width: int,
    rows: int,
    span: int,
    tiles: int,
) -> None:
    """sums[part] += left^T right. On the GPU, a part has `tiles` items."""
    last = height - 1
    for part in range(-(-start // tiles), -(-stop // tiles)):
        for top in range(part * span, min(rows, (part + 1) * span), CACHED_ROWS):
            bottom = min(rows, (part + 1) * span, top + CACHED_ROWS)
            for a in range(left_blocks):
                for b in range(right_blocks):
                    for i in range(0, height, 4):
                        i1, i2, i3 = min(i + 1, last), min(i + 2, last), min(i + 3, last)
                        for j in range(0, width, STRIP):
                            sum0 = sum1 = sum2 = sum3 = zero()
                            for row in range(top, bottom):
                                strip = load(right, (b * rows + row) * width + j, width - j)
                                sum0 = add_scaled(sum0, left[a, row, i], strip)
                                sum1 = add_scaled(sum1, left[a, row, i1], strip)
                                sum2 = add_scaled(sum2, left[a, row, i2], strip)
                                sum3 = add_scaled(sum3, left[a, row, i3], strip)
                            for n, total in enumerate((sum0, sum1, sum2, sum3)):
                                place = (((part * left_blocks + a) * height + i + n) * right_blocks + b) * width + j
                                count = (width - j) * (i + n <= last)
                                store(sums, place, count, add_scaled(total, 1.0, load(sums, place, count)))


@Kernel
def partial_column_dots(
    start: int,
    stop: int,
    sums: Array,
    x: Array,
    y: Array,
    weights: Array,
    weighted: int,
    width: int,
    rows: int,
    span: int,
) -> None:
    for part in range(start, stop):
        for j in range(0, width, STRIP):
            total = zero()
            for row in range(part * span, min(rows, (part + 1) * span)):
                left = add_scaled(zero(), weights[row] if weighted else 1.0, load(x, row * width + j, width - j))
                total = add_scaled(total, left, load(y, row * width + j, width - j))
            store(sums, part * width + j, width - j, total)


@Kernel
def partial_peaks(start: int, stop: int, out: Array, x: Array, floors: Array, width: int, rows: int, span: int) -> None:
    """out[part, 0] is each column's largest size, and out[part, 1] its first entry that reaches the floor, or 0."""
    for part in range(start, stop):
        for j in range(width):
            out[part, 0, j] = out[part, 1, j] = 0.0
        for row in range(part * span, min(rows, (part + 1) * span)):
            for j in range(width):
                out[part, 0, j] = max(out[part, 0, j], abs(x[row, j]))
                if abs(x[row, j]) >= floors[j] and not out[part, 1, j]:
                    out[part, 1, j] = x[row, j]


@Kernel
def combine_columns(
    start: int,
    stop: int,
    out: Array,
    out_blocks: int,
    width: int,
    stack: Array,
    blocks: int,
    depth: int,
    coefficients: Array,
    rows: int,
) -> None:
    """out = stack coefficients. An item is a tile of rows."""
    for top in range(TILE * start, min(rows, TILE * stop), 4):
        row1, row2, row3 = min(top + 1, rows - 1), min(top + 2, rows - 1), min(top + 3, rows - 1)
        for b in range(out_blocks):
            for j in range(0, width, STRIP):
                sum0 = sum1 = sum2 = sum3 = zero()
                for a in range(blocks):
                    if b == 0 and j == 0:
                        prefetch(stack, (a * rows + top) * depth + AHEAD, 4 * depth)
                    for i in range(depth):
                        strip = load(coefficients, ((a * depth + i) * out_blocks + b) * width + j, width - j)
                        sum0 = add_scaled(sum0, stack[a, top, i], strip)
                        sum1 = add_scaled(sum1, stack[a, row1, i], strip)
                        sum2 = add_scaled(sum2, stack[a, row2, i], strip)
                        sum3 = add_scaled(sum3, stack[a, row3, i], strip)
                store(out, (b * rows + top) * width + j, width - j, sum0)
                store(out, (b * rows + row1) * width + j, width - j, sum1)
                store(out, (b * rows + row2) * width + j, width - j, sum2)
                store(out, (b * rows + row3) * width + j, width - j, sum3)


@Kernel
def place_columns(start: int, stop: int, out: Array, width: int, first: int, source: Array, count: int) -> None:
    for row in range(start, stop):
        for j in range(count):
            out[row, first + j] = source[row, j]


@Kernel
def fold_parts(start: int, stop: int, folded: Array, sums: Array, size: int, parts: int, span: int) -> None:
    for item in range(start, stop):
        group, entry, total = item // size, item % size, 0.0
        for part in range(group * span, min(parts, (group + 1) * span)):
            total += sums[part, entry]
        folded[group, entry] = total
