"""A scene in motion: a mode swings to and fro, and a static displacement grows from nothing and fades."""

from dataclasses import dataclass

import numpy as np

from dgfem.mesh.cell_types import Array

FRAMES, FRAME_MILLISECONDS = 24, 60


@dataclass(frozen=True)
class Swing:
    """The displacement is multiplied by a factor that goes from 1 to `least` and back, as a cosine does."""

    least: float

    @property
    def factors(self) -> list[float]:
        """Those of one period's frames."""
        shares = (1 + np.cos(2 * np.pi * np.arange(FRAMES) / FRAMES)) / 2
        return (self.least + (1 - self.least) * shares).tolist()


def moved(points: Array, shift: Array | None, factor: float) -> Array:
    """`points` have the whole `shift` in them already."""
    return points if shift is None else points + np.float32(factor - 1) * shift
