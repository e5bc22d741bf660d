"""From converged vectors to the answer: values, residuals, unit mass and a fixed sign."""

import numpy as np

from hybridsolve.backend.base import download
from hybridsolve.backend.columns import column_dots, recombine
from hybridsolve.backend.cpu import compiled
from hybridsolve.backend.kernel import Array
from hybridsolve.eigen.pencil import Pencil
from hybridsolve.eigen.watch import Spectrum
from hybridsolve.errors import SolveError, Stop

NEARLY_LARGEST = 0.999
"""A symmetric body's mode has equal peaks of both signs, and rounding must not choose between them."""


def eigenpairs(pencil: Pencil, block: Array, count: int) -> tuple[Spectrum, Array, Array]:
    """Return the lowest values of a block, their residuals, and their (unknown, pair) vectors on the host.

    A residual is ||A x - lambda B x|| / (lambda ||B x||). For a zero value, the lowest other takes lambda's place.
    """
    backend, images = pencil.backend, pencil.backend.empty((2, *block.shape))
    energies = column_dots(backend, block, pencil.stiffness.apply(block, images[0]))
    masses = column_dots(backend, block, pencil.mass.apply(block, images[1]))
    whole = Spectrum(energies / masses, pencil.rounding(block, masses))
    whole.check_semidefinite()
    values = np.where(whole.zero, 0.0, whole.values)
    lowest = np.argsort(values, kind="stable")[:count]
    if pencil.zero_modes is not None and whole.zero.sum() > pencil.zero_modes:
        message = "the matrix is singular to working precision: rounding hides an eigenvalue that cannot be zero"
        raise SolveError(Stop.SINGULAR, message)
    residuals = recombine(backend, images, np.r_[np.eye(len(values)), -np.diag(values)])
    sizes = np.sqrt(column_dots(backend, residuals, residuals) / column_dots(backend, images[1], images[1]))
    sizes /= values.clip(min=values[~whole.zero].min(initial=pencil.upper_scale if whole.zero.all() else np.inf))
    del images, residuals
    vectors = download(recombine(backend, block, np.diag(masses**-0.5)[:, lowest]))
    fix_signs(vectors)
    return Spectrum(values[lowest], whole.rounding[lowest]), sizes[lowest], vectors


def buckling_pairs(pencil: Pencil, block: Array) -> tuple[Spectrum, Array, Array]:
    """Return the same for a mass of either sign, and for all columns. Each vector's largest entry is 1."""
    backend, images = pencil.backend, pencil.backend.empty((2, *block.shape))
    energies = column_dots(backend, block, pencil.stiffness.apply(block, images[0]))
    works = column_dots(backend, block, pencil.mass.apply(block, images[1]))
    values, vectors = energies / works, download(block)
    residuals = recombine(backend, images, np.r_[np.eye(len(values)), -np.diag(values)])
    sizes = np.sqrt(column_dots(backend, residuals, residuals) / column_dots(backend, images[1], images[1])) / values
    order = np.argsort(values, kind="stable")
    vectors = np.ascontiguousarray((vectors / np.abs(vectors).max(axis=0))[:, order])
    fix_signs(vectors)
    return Spectrum(values[order], pencil.rounding(block, works)[order]), sizes[order], vectors


@compiled
def fix_signs(vectors: Array) -> None:
    """In each column, make the first of the largest entries positive."""
    rows, columns = vectors.shape
    peaks, signs = np.zeros(columns), np.ones(columns)
    for row in range(rows):
        for j in range(columns):
            peaks[j] = max(peaks[j], abs(vectors[row, j]))
    for row in range(rows - 1, -1, -1):
        for j in range(columns):
            if abs(vectors[row, j]) >= NEARLY_LARGEST * peaks[j]:
                signs[j] = -1.0 if vectors[row, j] < 0 else 1.0
    for row in range(rows):
        for j in range(columns):
            vectors[row, j] *= signs[j]
