constexpr int DEFINITE = 0, SYMMETRIC = 1, GENERAL = 2;
constexpr double SUBSTITUTE = 1e-8, DIAGONAL_SHARE = 0.64;

// cosine times the unit vector `first`, plus sine times the unit vector `second`.
struct Direction {
    int first, second;
    double cosine, sine;

    __device__ Direction of_lane(int lane) const {
        return {__shfl_sync(~0u, first, lane), __shfl_sync(~0u, second, lane), __shfl_sync(~0u, cosine, lane),
                __shfl_sync(~0u, sine, lane)};
    }
    __device__ double times_rows(Block a, int column) const { return cosine * a(first, column) + sine * a(second, column); }
    __device__ double times_lanes(double value) const {
        return cosine * __shfl_sync(~0u, value, first) + sine * __shfl_sync(~0u, value, second);
    }
};

// The first live lane of largest `size`.
__device__ inline int largest_lane(Thread t, bool live, double size) {
    size = live ? fmax(size, 0.0) : -1.0;
    double largest = size;
    for (int step = TILE / 2; step; step /= 2) largest = fmax(largest, __shfl_xor_sync(~0u, largest, step));
    return t.least(size == largest ? t.lane : TILE);
}

// A lane has a column of `a`. `down` is the left vector's entry of the same number.
__device__ inline void subtract_outer(Thread t, Block a, int width, double down, double across) {
    t.sync();
    for (int top = 0; top < width; top += 8) {
        double rows[8];
#pragma unroll
        for (int i = 0; i < 8; ++i) rows[i] = a(top + i, t.lane) - __shfl_sync(~0u, down, top + i) * across;
#pragma unroll
        for (int i = 0; i < 8; ++i) a(top + i, t.lane) = rows[i];
    }
    t.sync();
}

// Lane s holds the direction of step s.
__device__ inline void invert(Thread t, Block rest, int width, Direction directions, Block factor, Block inverse) {
    for (int i = 0; i < TILE; ++i) rest(i, t.lane) = i == t.lane;
    t.sync();
    double next = t.lane < width ? factor(t.lane, 0) : 0.0;
    for (int step = 0; step < width; ++step) {
        const double line = next;
        if (t.lane < width && step + 1 < width) next = factor(t.lane, step + 1);
        const Direction direction = directions.of_lane(step);
        const double solved = direction.times_rows(rest, t.lane) / direction.times_lanes(line);
        if (t.lane < width) inverse(step, t.lane) = solved;
        subtract_outer(t, rest, width, line, solved);
    }
}

// Without pivoting, a lane keeps its columns of the tile and of the inverse in registers. Each step moves their rows
// up by one, so that the pivot's is always the first.
__device__ inline void factor_in_order(Thread t, Block a, int width, double floor, Block factor, Block inverse,
                                       double* pivots) {
    double column[TILE], rest[TILE];
#pragma unroll
    for (int i = 0; i < TILE; ++i) column[i] = a(i, t.lane), rest[i] = i == t.lane;
#pragma unroll 1
    for (int step = 0; step < width; ++step) {
        if (t.lane == step && !(fabs(column[0]) >= floor)) column[0] = fmax(floor, SUBSTITUTE);
        const double pivot = __shfl_sync(~0u, column[0], step), scale = rsqrt(fabs(pivot)), sign = copysign(1.0, pivot);
        const double across = t.lane >= step ? column[0] * scale : 0.0, solved = rest[0] * sign * scale;
        if (t.lane == 0) pivots[step] = pivot;
        if (t.lane < width) factor(t.lane, step) = across, inverse(step, t.lane) = solved;
#pragma unroll
        for (int i = 1; i < TILE; ++i) {
            const double line = __shfl_sync(~0u, across, step + i);
            column[i - 1] = column[i] - line * (sign * across), rest[i - 1] = rest[i] - line * solved;
        }
    }
}

__device__ void factor_diagonal(Thread t, const int* members, const long long* fronts, int tile, int kind, double floor,
                                double* lower, double* upper, double* lower_work, double* upper_work, double* pivots) {
    __shared__ double memory[WARPS][TILE * (TILE + 1)];
    const Front front(fronts, members[t.item]);
    const Column column = front.panel_column(tile);
    const int width = column.width, lane = t.lane;
    const Block a{memory[t.item % WARPS], TILE + 1};
    const Block below = rows_of(lower, column, TILE * tile), above = rows_of(upper, column, TILE * tile);
    const Block left_factor{lower_work + front.spare_tile(), width}, right_factor{upper_work + front.spare_tile(), width};
#pragma unroll 8
    for (int i = 0; i < TILE; ++i)
        a(i, lane) = i >= width || lane >= width ? 0.0 : i >= lane ? below(i, lane) : above(lane, i);
    t.sync();

    if (kind == DEFINITE)
        return factor_in_order(t, a, width, floor, right_factor, below, pivots + front.first + TILE * tile);

    unsigned live_rows = ~0u >> (TILE - width), live_columns = live_rows;
    Direction left{}, right{}, own_left{}, own_right{};
    bool paired = false;
    for (int step = 0; step < width; ++step) {
        const bool live = live_columns >> lane & 1;
        if (paired) {
            left = right = {left.first, left.second, -left.sine, left.cosine};
            paired = false;
        } else {
            int row = __ffs(live_rows) - 1;
            double size = 0;
            for (int i = 0; i < width; ++i)
                if ((live_rows >> i & 1) && fabs(a(i, lane)) > size) size = fabs(a(i, lane)), row = i;
            int q = largest_lane(t, live, size), p = __shfl_sync(~0u, row, q);
            if (kind == SYMMETRIC) {
                const int r = largest_lane(t, live, fabs(a(lane, lane)));
                if (!(fabs(a(p, q)) > fmax(floor, fabs(a(r, r)) / DIAGONAL_SHARE))) p = q = r;
            }
            left = {p, p, 1.0, 0.0}, right = {q, q, 1.0, 0.0};
            paired = kind == SYMMETRIC && p != q;
            if (paired) {
                const double angle = 0.5 * atan2(2 * a(p, q), a(p, p) - a(q, q)), half_turns = angle / 3.141592653589793;
                left = right = {p, q, cospi(half_turns), sinpi(half_turns)};
            } else if (!(fabs(a(p, q)) >= floor)) {
                t.sync();
                if (lane == q) a(p, q) = fmax(floor, SUBSTITUTE);
                t.sync();
            }
        }
        if (lane == step) own_left = left, own_right = right;
        double across = live ? left.times_rows(a, lane) : 0.0;
        const double pivot = right.times_lanes(across), scale = rsqrt(fabs(pivot)), sign = copysign(1.0, pivot);
        across *= scale;
        const double down = kind != GENERAL ? sign * across : live_rows >> lane & 1 ? sign * scale * a(lane, right.first) : 0.0;
        if (lane == 0) pivots[front.first + TILE * tile + step] = kind == GENERAL ? fabs(pivot) : pivot;
        if (lane < width) {
            right_factor(lane, step) = across;
            if (kind == GENERAL) left_factor(lane, step) = down;
        }
        if (!paired) live_rows &= ~(1u << left.first | 1u << left.second), live_columns &= ~(1u << right.first | 1u << right.second);
        subtract_outer(t, a, width, down, across);
    }
    invert(t, a, width, own_left, left_factor, below);
    if (kind == GENERAL) invert(t, a, width, own_right, right_factor, above);
}
