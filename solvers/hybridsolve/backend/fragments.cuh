// An 8 x 8 sum of an 8 x 4 and a 4 x 8 matrix. A lane holds a[lane / 4][lane % 4], b[lane % 4][lane / 4], and two
// neighbours in row lane / 4 of the sum.
__device__ inline void multiply_fragments(double (&sum)[2], double a, double b, int lane) {
#if __CUDA_ARCH__ >= 800
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+d"(sum[0]), "+d"(sum[1]) : "d"(a), "d"(b));
#else
    for (int k = 0; k < 4; ++k) {
        const double left = __shfl_sync(~0u, a, (lane & ~3) + k);
        for (int j = 0; j < 2; ++j) sum[j] += left * __shfl_sync(~0u, b, 8 * (lane & 3) + 4 * j + k);
    }
#endif
}
