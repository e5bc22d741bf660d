"""What the GPU benchmarks share: the peer's solve, the copy's bandwidth, and the peak of memory."""

import threading
import time

import cupy
import numpy as np
import scipy.sparse
from timing import REPEATS, median_run

from hybridsolve import gallery


def gpu_name():
    return cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()


def cudss(matrix, load):
    """Return the answer and the phase times of the median run. Whole blocks, stored zeros included, suit cuDSS."""
    from peers.cudss_peer import Cholesky

    def solve(lower, load):
        factor = Cholesky(lower)
        answer = factor.solve(load)
        factor.close()
        return answer, factor.seconds

    solve(gallery.poisson(200, 200), cupy.ones(40_000))  # loads its kernels
    lower = scipy.sparse.tril(matrix.to_scipy().tocsr(), format="csr")
    cupy.get_default_memory_pool().free_all_blocks()
    return median_run([solve(lower, load) for _ in range(REPEATS)], lambda run: sum(run[1].values()))


def seconds_of(work, calls):
    """Return the median of five timings of so many calls, for one call."""
    work()
    timings = []
    for _ in range(5):
        cupy.cuda.Device().synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            work()
        cupy.cuda.Device().synchronize()
        timings.append((time.perf_counter() - start) / calls)
    return np.median(timings)


def copy_bandwidth(array):
    """Return the bytes read and written in a second."""
    copy = cupy.empty_like(array)
    return 2 * copy.nbytes / seconds_of(lambda: copy.data.copy_from_device_async(array.data, copy.nbytes), 20)


def with_peak(work):
    """Return the result, and the most GPU memory in use beyond that at the start, as CUDA reports it."""
    cupy.get_default_memory_pool().free_all_blocks()
    free, done = [cupy.cuda.Device().mem_info[0]], threading.Event()

    def sample():
        while not done.wait(0.05):
            free.append(cupy.cuda.Device().mem_info[0])

    sampler = threading.Thread(target=sample, daemon=True)
    sampler.start()
    result = work()
    done.set()
    sampler.join()
    return result, free[0] - min(*free, cupy.cuda.Device().mem_info[0])
