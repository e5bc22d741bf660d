// What every kernel is given: its item, and its place among the `width` lanes that share it.
// The methods need them all in one warp.
struct Thread {
    long long item;
    int lane, width;
    unsigned mask;

    __device__ explicit Thread(int lanes) : width(lanes) {
        const long long index = blockIdx.x * (long long)blockDim.x + threadIdx.x;
        item = index >> (__ffs(lanes) - 1);
        lane = index & (lanes - 1);
        mask = lanes < 32 ? ((1u << lanes) - 1) << ((threadIdx.x & 31) - lane) : 0xffffffffu;
    }

    __device__ void sync() const { __syncwarp(mask); }

    __device__ double sum(double value) const {
        for (int step = width / 2; step; step /= 2) value += __shfl_xor_sync(mask, value, step);
        return value;
    }

    __device__ double largest(double value) const {
        for (int step = width / 2; step; step /= 2) value = fmax(value, __shfl_xor_sync(mask, value, step));
        return value;
    }

    // The sum over this lane and those before it.
    __device__ int running_sum(int value) const {
        for (int step = 1; step < width; step *= 2) {
            const int earlier = __shfl_up_sync(mask, value, step, width);
            if (lane >= step) value += earlier;
        }
        return value;
    }

    __device__ int least(int value) const {
        for (int step = width / 2; step; step /= 2) value = min(value, __shfl_xor_sync(mask, value, step));
        return value;
    }
};

// The position of `column` among the sorted indices[first:last], or -1.
__device__ inline int find(const int* indices, int first, int last, int column) {
    while (first < last) {
        const int middle = first + (last - first) / 2, here = indices[middle];
        if (here == column) return middle;
        if (here < column) first = middle + 1; else last = middle;
    }
    return -1;
}
