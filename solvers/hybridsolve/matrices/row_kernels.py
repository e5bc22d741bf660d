"""The product of a matrix of small blocks with a vector, which can take a step of relaxation on the way."""

from hybridsolve.backend.kernel import Array, Loop, SizedKernel
from hybridsolve.backend.lanes import lane_sum, load_doubles, local, pointer
from hybridsolve.backend.strips import AHEAD, prefetch

LARGEST_ORDER = 6


@SizedKernel
def small_product(R: int, C: int) -> Loop:
    """out = alpha A x + beta y or, if `relaxes`, out = hold x + keep out + D^-1 (alpha A x + beta y).

    An item is a block row. A zero factor means that nothing is read.
    """

    def loop(
        start: int,
        stop: int,
        indptr: Array,
        indices: Array,
        data: Array,
        alpha: float,
        x: Array,
        beta: float,
        y: Array,
        out: Array,
        relaxes: int,
        inverse: Array,
        hold: float,
        keep: float,
    ) -> None:
        zeros = local(0.0, C)
        for j in range(C):
            zeros[j] = 0.0
        totals, sums, columns = local(0.0, R), local(load_doubles(zeros, 0, C), R), pointer(indices, 0)
        for row in range(start, stop):
            for i in range(R):
                sums[i] = load_doubles(zeros, 0, C)
            if R * C == 1:
                prefetch(data, indptr[row] + AHEAD, 1)
            for k in range(indptr[row], indptr[row + 1] if alpha else 0):
                block, values = pointer(data, k * R * C), load_doubles(pointer(x, 0), columns[k] * C, C)
                if R * C > 1:
                    prefetch(data, k * R * C + AHEAD, R * C)
                for i in range(R):
                    sums[i] += load_doubles(block, i * C, C) * values
            own, result = pointer(x, row * R), pointer(out, row * R)
            for i in range(R):
                totals[i] = alpha * lane_sum(sums[i]) + (beta * pointer(y, row * R)[i] if beta else 0.0)
            for i in range(R):
                total = totals[i]
                if R == C and relaxes:
                    total = (hold * own[i] if hold else 0.0) + (keep * result[i] if keep else 0.0)
                    for j in range(R):
                        total += pointer(inverse, row * R * R)[i * R + j] * totals[j]
                result[i] = total

    return loop
