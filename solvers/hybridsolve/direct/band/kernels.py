"""Kernels of `BandCholesky`."""

from hybridsolve.backend.kernel import Array, Kernel, serial_kernel
from hybridsolve.backend.lanes import pointer

ITEM_ROWS = 8


@serial_kernel
def scatter_columns(
    start: int,
    stop: int,
    tile: Array,
    width: int,
    first: int,
    order: Array,
    position: Array,
    block: int,
    indptr: Array,
    indices: Array,
    entries: Array,
) -> None:
    """Write the reordered matrix's columns from `first` on into a zero tile. By symmetry they are read as rows."""
    for column in range(start, stop):
        row, i = order[(first + column) // block], (first + column) % block
        for k in range(indptr[row], indptr[row + 1]):
            for j in range(block):
                place = position[indices[k]] * block + j - first
                if place >= column:
                    tile[place, column] = entries[(k * block + i) * block + j]


@Kernel
def lift_diagonal(start: int, stop: int, tile: Array, width: int, corner: Array, down: int, across: int) -> None:
    """Move the tile's diagonal block to `corner`, with these strides. Leave the identity, which a division inverts."""
    for i in range(start, stop):
        for j in range(width):
            pointer(corner, 0)[i * down + j * across], tile[i, j] = tile[i, j], i == j


@Kernel
def find_failed_pivot(start: int, stop: int, corner: Array, width: int, stride: int, status: Array) -> None:
    """Mend a factored corner's status: cuSOLVER may take the root of a negative last pivot, and report nothing."""
    for i in range(status[0] or width):
        if not corner[i, i] > 0:
            status[0] = i + 1
            break


@Kernel
def multiply_narrow(
    start: int,
    stop: int,
    rows: Array,
    columns: Array,
    target: int,
    count: int,
    subtracts: int,
    tile: Array,
    top: int,
    width: int,
    transposed: int,
    source: int,
    depth: int,
) -> None:
    """Set `count` of the `rows`, from `target` on, to T times `depth` others, or subtract that from them.

    T is the tile from row `top` on, or its transpose. An item is `ITEM_ROWS` rows.
    """
    entries, length = pointer(rows, 0), columns[0]
    for i in range(start * ITEM_ROWS, min(count, stop * ITEM_ROWS)):
        for j in range(length):
            total, place = 0.0, (target + i) * length + j
            for k in range(depth):
                total += (tile[top + k, i] if transposed else tile[top + i, k]) * entries[(source + k) * length + j]
            entries[place] = entries[place] - total if subtracts else total
