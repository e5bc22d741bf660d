"""Ten eigenpairs of the square membrane on the GPU, beside subspace iteration on cuDSS. The matrices are given.

usage: python benchmarks/eigen_gpu.py [CELLS]...    (900, 1000 and 1200 cells a side if left out)
Needs the `gpu` extra and nvidia-cudss-cu13==0.7.1.6. dgfem's times start from SciPy matrices, and end with NumPy
vectors. The peer's leave out both transfers.
"""

import sys
import threading
import time

import cupy
import cupyx.scipy.sparse
import numpy as np
import scipy.linalg
from peers.cudss_peer import Cholesky

from hybridsolve import EigenSettings, Settings, eig, gallery

COUNT, TOL, REPEATS = 10, 1e-10, 3
ROWS = {
    "auto": ("auto", Settings()),
    "subspace": ("subspace", Settings(method="band_cholesky")),
    "subspace, 3 GB": ("subspace", Settings(method="band_cholesky", device_memory=3 * 10**9)),
}


def subspace_on_cudss(stiffness, mass):
    """Return the seconds of each phase, the values, and the iterations."""
    width, mass = min(2 * COUNT, COUNT + 8), cupyx.scipy.sparse.csr_matrix(mass)
    factor, loads = Cholesky(stiffness, width), mass @ cupy.random.default_rng(0).random((mass.shape[0], width))
    phases, values, iterations = dict(factor.seconds), np.full(width, np.inf), 0
    cupy.cuda.Device().synchronize()
    start = time.perf_counter()
    while True:
        vectors, previous, iterations = factor.solve(loads), values, iterations + 1
        weighted = mass @ vectors
        values, coefficients = scipy.linalg.eigh((vectors.T @ loads).get(), (vectors.T @ weighted).get())
        if (abs(values - previous) <= TOL * values)[:COUNT].all():
            break
        loads = weighted @ cupy.asarray(coefficients)
    phases["iterate"] = time.perf_counter() - start
    factor.close()
    return phases, values[:COUNT], iterations


def measured(work):
    """Return the seconds, the most GPU memory in use beyond that at the start, and the result."""
    cupy.get_default_memory_pool().free_all_blocks()
    free, done = [cupy.cuda.Device().mem_info[0]], threading.Event()

    def sample():
        while not done.wait(0.05):
            free.append(cupy.cuda.Device().mem_info[0])

    sampler = threading.Thread(target=sample)
    sampler.start()
    start = time.perf_counter()
    result = work()
    seconds = time.perf_counter() - start
    done.set()
    sampler.join()
    return seconds, free[0] - min(*free, cupy.cuda.Device().mem_info[0]), result


def compare(cells, rows, repeats):
    (stiffness, mass), exact = gallery.membrane(cells), gallery.membrane_eigenvalues(cells, COUNT)
    peers = [subspace_on_cudss(stiffness, mass) for _ in range(repeats)]
    phases, values, iterations = min(peers, key=lambda run: sum(run[0].values()))
    peer = sum(phases.values())
    lines = [
        f"{(cells + 1) ** 2:,} nodes",
        f"  {'cuDSS':15}{peer:7.3f} s = {' + '.join(f'{s:.2f}' for s in phases.values())}; {iterations} steps, "
        f"error {abs(values / exact - 1).max():.0e}",
    ]
    for name, (method, settings) in rows.items():

        def work(method=method, settings=settings):
            return eig(stiffness, mass, EigenSettings(count=COUNT, method=method, tol=TOL), settings, device="gpu")

        runs = sorted((measured(work) for _ in range(repeats)), key=lambda run: run[0])
        seconds, peak, pairs = runs[len(runs) // 2]
        lines.append(
            f"  {name:15}{seconds:7.3f} s, {peer / seconds:5.2f}x; {pairs.eigen.method}, {pairs.iterations} steps, "
            f"error {abs(pairs.values / exact - 1).max():.0e}, peak {peak / 1e9:.2f} GB"
        )
    return "\n".join(lines)


if __name__ == "__main__":
    print(cupy.cuda.runtime.getDeviceProperties(0)["name"].decode())
    compare(300, ROWS, 1)  # loads the kernels and the libraries
    for count in [int(argument) for argument in sys.argv[1:]] or [900, 1000, 1200]:
        print(compare(count, ROWS if count > 1000 else dict(list(ROWS.items())[:2]), REPEATS))
