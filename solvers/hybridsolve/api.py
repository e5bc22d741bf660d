"""The solvers for a matrix from SciPy, CuPy or NumPy."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse

from hybridsolve.backend.base import download
from hybridsolve.backend.choice import choose_backend
from hybridsolve.backend.kernel import Array
from hybridsolve.errors import SettingsError
from hybridsolve.matrices.block import BlockMatrix
from hybridsolve.preconditioners.multigrid import CoarseSpace
from hybridsolve.settings import Device, Settings
from hybridsolve.solver import Solution, Solver, Structure

SYMMETRY_TOLERANCE = 1e-12


def solve(
    matrix: Any,
    b: Array,
    settings: Settings | None = None,
    *,
    device: Device = "auto",
    block_size: int = 1,
    near_null: Array | None = None,
    prolongations: Sequence[Any] = (),
) -> Solution:
    """Solve A x = b, or raise `SolveError`. The solution's `x` is a NumPy array.

    `block_size` unknowns in a row form a node. `near_null` is (unknown, vector): the modes of least energy, such
    as rigid motions. `prolongations` serve `multilevel`: each maps a space to the one before it, the first to A's;
    with them, `near_null` belongs to the last space.
    """
    rows, b = _on_host(matrix), download(b)
    size = rows.shape[0]
    if rows.shape != (size, size) or b.shape != (size,) or not size:
        raise SettingsError(f"a matrix of shape {rows.shape} and a right-hand side of shape {b.shape} are no system")
    if block_size < 1 or size % block_size:
        raise SettingsError(f"block_size {block_size} does not divide the {size} unknowns")
    for name, values in (("matrix", rows.data), ("right-hand side", b)):
        if np.iscomplexobj(values) or not np.isfinite(values).all():
            raise SettingsError(f"the {name} must be real and finite")
    transfers = [_on_host(prolongation) for prolongation in prolongations]
    sizes = [size, *(transfer.shape[1] for transfer in transfers)]
    if [transfer.shape[0] for transfer in transfers] != sizes[:-1] or any(n % block_size for n in sizes):
        raise SettingsError("each prolongation needs a row for each unknown of the space before it, in whole blocks")
    if near_null is not None and len(near_null) != sizes[-1]:
        raise SettingsError(f"near_null has {len(near_null)} rows, but its space has {sizes[-1]} unknowns")

    backend, block = choose_backend(device, rows.nnz), (block_size, block_size)

    def coarse_spaces() -> tuple[list[CoarseSpace], Array]:
        return [CoarseSpace(BlockMatrix.from_scipy(backend, transfer, block)) for transfer in transfers], near_null

    structure = Structure(
        symmetric=_is_symmetric(rows),
        near_null=lambda: None if transfers else near_null,
        coarse_spaces=coarse_spaces if transfers else None,
    )
    solver = Solver(BlockMatrix.from_scipy(backend, rows, block), settings or Settings(), structure)
    solution = solver.solve(backend.upload(b, np.float64))
    return replace(solution, x=download(solution.x))


def _on_host(matrix: Any) -> Any:
    on_gpu = type(matrix).__module__.startswith("cupy")
    return scipy.sparse.csr_array(matrix.get() if on_gpu else matrix)


def _is_symmetric(rows: Any) -> bool:
    scale = np.sqrt(abs(rows).sum(axis=1))
    skew = (rows - rows.T).tocoo()
    return bool((np.abs(skew.data) <= SYMMETRY_TOLERANCE * scale[skew.row] * scale[skew.col]).all())
