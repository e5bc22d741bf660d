// How a front is stored, as in tiles.py, and the one dense product that the GPU's kernels are made of.
constexpr int TILE = 32, WARPS = 4;

struct Column {
    long long at;  // where row 0 would be
    int width;
    __device__ long long operator()(int row, int column) const { return at + (long long)row * width + column; }
};

__device__ inline long long trapezoid(long long height, long long columns) {
    const long long whole = columns / TILE;
    return TILE * whole * height - TILE * TILE * (whole * (whole - 1) / 2) + columns % TILE * (height - TILE * whole);
}

__device__ inline Column tile_column(long long base, int height, int columns, int tile) {
    const int width = min(TILE, columns - TILE * tile);
    return {base + trapezoid(height, TILE * tile) - (long long)TILE * tile * width, width};
}

__device__ inline int tile_count(int columns) { return (columns + TILE - 1) / TILE; }

struct Front {
    int first, pivots, border, height;
    long long rows, panel, update, loads, children, children_end;

    __device__ Front(const long long* fronts, int index) {
        const long long* row = fronts + 9ll * index;
        first = row[0], pivots = row[1], border = row[2], height = pivots + border;
        rows = row[3], panel = row[4], update = row[5], loads = row[6], children = row[7], children_end = row[8];
    }
    __device__ Column panel_column(int tile) const { return tile_column(panel, height, pivots, tile); }
    __device__ Column update_column(int tile) const { return tile_column(update, border, border, tile); }
    __device__ long long spare_tile() const { return update + trapezoid(border, border); }
};

__device__ inline int first_at_least(const int* values, int count, int value) {
    int first = 0;
    while (first < count) {
        const int middle = (first + count) / 2;
        if (values[middle] < value) first = middle + 1; else count = middle;
    }
    return first;
}

// A warp's sum of products, of up to TILE rows and 8 ACROSS columns, in registers.
template <int ACROSS>
struct Product {
    const int lane, rows, columns;
    double sums[4][ACROSS][2] = {};

    __device__ Product(Thread t, int rows, int columns) : lane(t.lane), rows(rows), columns(columns) {}

    template <class Left, class Right>
    __device__ Product& add(int depth, Left left, Right right) {
#pragma unroll 4
        for (int start = 0; start < depth; start += 4) {
            const int k = start + lane % 4, line = lane / 4;
            double a[4], b[ACROSS];
#pragma unroll
            for (int i = 0; i < 4; ++i) a[i] = k < depth && 8 * i + line < rows ? left(8 * i + line, k) : 0.0;
#pragma unroll
            for (int j = 0; j < ACROSS; ++j) b[j] = k < depth && 8 * j + line < columns ? right(k, 8 * j + line) : 0.0;
#pragma unroll
            for (int i = 0; i < 4; ++i)
#pragma unroll
                for (int j = 0; j < ACROSS; ++j) multiply_fragments(sums[i][j], a[i], b[j], lane);
        }
        return *this;
    }

    // The same for whole tiles of left times right transposed, from 16-byte boundaries. The order of k is free, so a
    // lane reads two neighbours at once.
    __device__ void add_tiles(const double* left, const double* right) {
        const int place = lane / 4 * TILE + 2 * (lane % 4);
#pragma unroll 2
        for (int start = place; start < place + TILE; start += 8) {
            double2 a[4], b[ACROSS];
#pragma unroll
            for (int i = 0; i < 4; ++i) a[i] = *reinterpret_cast<const double2*>(left + 8 * i * TILE + start);
#pragma unroll
            for (int j = 0; j < ACROSS; ++j) b[j] = *reinterpret_cast<const double2*>(right + 8 * j * TILE + start);
#pragma unroll
            for (int i = 0; i < 4; i += 2)
#pragma unroll
                for (int j = 0; j < ACROSS; ++j) {
#if __CUDA_ARCH__ >= 900
                    asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9},"
                        " {%0, %1, %2, %3};"
                        : "+d"(sums[i][j][0]), "+d"(sums[i][j][1]), "+d"(sums[i + 1][j][0]), "+d"(sums[i + 1][j][1])
                        : "d"(a[i].x), "d"(a[i + 1].x), "d"(a[i].y), "d"(a[i + 1].y), "d"(b[j].x), "d"(b[j].y));
#else
                    for (int m = i; m < i + 2; ++m) {
                        multiply_fragments(sums[m][j], a[m].x, b[j].x, lane);
                        multiply_fragments(sums[m][j], a[m].y, b[j].y, lane);
                    }
#endif
                }
        }
    }

    // Sets out(i, j) to base(i, j) + scale * sum. All is read before any is written, so `out` may be an operand.
    template <class Out, class Base>
    __device__ void write(Out out, double scale, Base base) {
        each([&](int i, int j, double& sum) { sum = base(i, j) + scale * sum; });
        __syncwarp();
        each([&](int i, int j, double& sum) { out(i, j) = sum; });
        __syncwarp();
    }
    template <class Out> __device__ void assign_to(Out out) { write(out, 1.0, [](int, int) { return 0.0; }); }
    template <class Out> __device__ void subtract_from(Out out) { write(out, -1.0, out); }

    template <class Visit>
    __device__ void each(Visit visit) {
#pragma unroll
        for (int i = 0; i < 4; ++i)
#pragma unroll
            for (int j = 0; j < 2 * ACROSS; ++j) {
                const int row = 8 * i + lane / 4, column = 8 * (j / 2) + 2 * (lane % 4) + j % 2;
                if (row < rows && column < columns) visit(row, column, sums[i][j / 2][j % 2]);
            }
    }
};

// Part of a row-major array.
struct Block {
    double* corner;
    long long stride;
    __device__ double& operator()(int row, int column) const { return corner[row * stride + column]; }
};

struct Transposed {
    Block block;
    __device__ double operator()(int row, int column) const { return block(column, row); }
};

__device__ inline Block rows_of(double* memory, Column column, int row) { return {memory + column(row, 0), column.width}; }
