"""pyamg's smoothers on either device. Each is a list of steps x += S (b - A x), with its own order and weights."""

import inspect
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import scipy

from hybridsolve.backend.base import Backend, download
from hybridsolve.backend.columns import Scratch
from hybridsolve.backend.kernel import Array
from hybridsolve.backend.vectors import combine
from hybridsolve.matrices.block import BlockMatrix, Operator
from hybridsolve.preconditioners.triangular import Triangle


class _Product:
    """Square operators, applied in the order given."""

    def __init__(self, backend: Backend, *factors: Operator) -> None:
        self._factors, self._scratch = factors, Scratch(backend)

    def apply(self, x: Array, out: Array) -> Array:
        between = self._scratch.shaped(len(self._factors) - 1, *x.shape)
        for factor, target in zip(self._factors, (*between, out), strict=True):
            x = factor.apply(x, target)
        return out


class _Substitution:
    """The inverse of I + T, for a strictly triangular T."""

    def __init__(self, backend: Backend, strict: Any, lower: bool) -> None:
        size = strict.shape[0]
        self._triangle = Triangle(backend, strict.tocsr(), np.ones(size), np.arange(size), lower)

    def apply(self, x: Array, out: Array) -> Array:
        return self._triangle.solve(x, out)


class _Polynomial:
    """In the matrix, with the highest coefficient first."""

    def __init__(self, matrix: BlockMatrix, coefficients: Sequence[float]) -> None:
        self._matrix, self._coefficients, self._scratch = (
            matrix,
            list(map(float, coefficients)),
            Scratch(matrix.backend),
        )

    def apply(self, x: Array, out: Array) -> Array:
        spare, flat = self._scratch.shaped(*x.shape), x.reshape(-1)
        current, other = (out, spare) if len(self._coefficients) % 2 else (spare, out)
        combine(self._matrix.backend, current.reshape(-1), self._coefficients[0], flat, 0.0, flat)
        for coefficient in self._coefficients[1:]:
            current, other = self._matrix.multiply_add(1.0, current, coefficient, x, other), current
        return out


class Smoothing:
    """`rows` is the level's matrix in SciPy. A smoother that has no steps here is run by pyamg, on the host."""

    def __init__(self, matrix: BlockMatrix, rows: Any, smoother: Callable[..., None], known: dict[Any, Any]) -> None:
        """`known` keeps the sweeps that a level's other smoother may have too."""
        self._matrix, self._rows, self._smoother = matrix, rows, smoother
        self._steps, self._scratch = _steps(matrix, rows, smoother, known), Scratch(matrix.backend)

    def smooth(self, b: Array, x: Array, is_zero: bool) -> None:
        if self._steps is None:
            x[...] = self._matrix.backend.upload(by_columns(self._by_pyamg, x, b))
            return
        (residual, change), flat = self._scratch.shaped(2, *b.shape), x.reshape(-1)
        for index, step in enumerate(self._steps):
            if is_zero and not index:
                step.apply(b, x)
            else:
                step.apply(self._matrix.residual(b, x, residual), change)
                combine(self._matrix.backend, flat, 1.0, flat, 1.0, change.reshape(-1))

    def _by_pyamg(self, x: Array, b: Array) -> Array:
        self._smoother(self._rows, x, b)
        return x


def by_columns(function: Callable[..., Array], *arrays: Array) -> Array:
    """Call a function of vectors on host copies of each column."""
    columns = [download(array).reshape(len(array), -1).T.copy() for array in arrays]
    return np.column_stack([function(*own) for own in zip(*columns, strict=True)]).reshape(arrays[0].shape)


def _name(smoother: Callable[..., None]) -> str:
    return getattr(smoother.func if isinstance(smoother, partial) else smoother, "__name__", "a function")


def _options(smoother: Callable[..., None]) -> dict[str, Any] | None:
    """pyamg keeps them in a partial function or in a closure. Return None for a smoother of the caller's own."""
    if isinstance(smoother, partial):
        return smoother.keywords if smoother.func.__module__.startswith("pyamg.") else None
    is_pyamgs = inspect.isfunction(smoother) and smoother.__globals__["__name__"].startswith("pyamg.")
    return dict(inspect.getclosurevars(smoother).nonlocals) if is_pyamgs else None


def _steps(
    matrix: BlockMatrix, rows: Any, smoother: Callable[..., None], known: dict[Any, Any]
) -> list[Operator] | None:
    if (options := _options(smoother)) is None:
        return None
    backend, name, weight = matrix.backend, _name(smoother), options.get("omega", 1.0)
    upload, blocks, sweep = partial(BlockMatrix.from_scipy, backend), options.get("Dinv"), options.get("sweep")
    transposed = cache(matrix.transposed)

    def scaling(diagonal: Array) -> Any:
        if blocks is not None:
            return scipy.sparse.bsr_array((blocks, np.arange(len(blocks)), np.arange(len(blocks) + 1))).tocsr()
        return scipy.sparse.diags_array(
            np.divide(1, diagonal, out=np.zeros(len(diagonal)), where=diagonal != 0)
        ).tocsr()

    def sweeps(
        relaxed: Callable[[], Any], before: Sequence[Operator] = (), after: Sequence[Operator] = ()
    ) -> list[Operator]:
        # As in pyamg, a sweep over the matrix itself has a weight only if it goes one way over CSR rows.
        own = weight if before or after or (sweep != "symmetric" and rows.format == "csr") else 1.0
        size, found = 1 if blocks is None else blocks.shape[1], []
        for lower in {"forward": [True], "backward": [False], "symmetric": [True, False]}[str(sweep)]:
            if (key := (name, own, size, lower)) not in known:
                entries = (given := relaxed()).tocoo()
                kept = (np.greater if lower else np.less)(entries.row // size, entries.col // size)
                strict = scipy.sparse.csr_array(
                    (entries.data[kept], (entries.row[kept], entries.col[kept])), given.shape
                )
                inverse = own * scaling(given.diagonal())
                known[key] = _Product(
                    backend, *before, upload(inverse), _Substitution(backend, inverse @ strict, lower), *after
                )
            found.append(known[key])
        return found

    def on_points(kind: str) -> list[Operator]:
        marks = np.zeros(len(options["Cpts"]) + len(options["Fpts"]))
        marks[options[f"{kind.upper()}pts"]] = weight
        step = scipy.sparse.diags_array(marks.repeat(rows.shape[0] // len(marks))) @ scaling(rows.diagonal())
        return [upload(step)] * int(options[f"{kind}_iterations"])

    steps: list[Operator]
    match name:
        case "none":
            steps = []
        case "jacobi" | "block_jacobi":
            steps = [upload(weight * scaling(rows.diagonal()))]
        case "cf_jacobi" | "cf_block_jacobi" | "fc_jacobi" | "fc_block_jacobi":
            steps = on_points(name[0]) + on_points(name[1])
        case "gauss_seidel" | "block_gauss_seidel" | "sor":
            steps = sweeps(lambda: rows)
        case "richardson" | "chebyshev":
            steps = [_Polynomial(matrix, options.get("coefficients", [weight]))]
        case "jacobi_ne":
            squares = np.ravel(rows.multiply(rows).sum(axis=1))
            steps = [_Product(backend, upload(weight * scaling(squares)), transposed())]
        case "gauss_seidel_ne":
            steps = sweeps(cache(lambda: rows @ rows.T), after=[transposed()])
        case "gauss_seidel_nr":
            steps = sweeps(cache(lambda: rows.T @ rows), before=[transposed()])
        case _:
            return None
    return steps * int(options.get("iterations", 1))
