"""The colours of a field's values."""

from dataclasses import dataclass

import matplotlib
import numpy as np

from dgfem.mesh.cell_types import Array

SHADES = 256
NOISE = 1e-6
"""Values that differ by this share of their array's peak are drawn as equal: the solver leaves such errors."""
TWO_SIGNED = 0.2
"""A field whose weaker sign reaches this share of the other is drawn blue and red, with zero grey."""


@dataclass(frozen=True)
class ColourScale:
    """The colours span `low` to `high`, and the field `least` to `most`."""

    low: float
    high: float
    least: float
    most: float

    @classmethod
    def of(cls, values: Array, peak: float, limits: tuple[float, ...] | None) -> "ColourScale":
        least, most = (0.0 if abs(end) <= NOISE * peak else float(end) for end in (values.min(), values.max()))
        if most - least <= NOISE * peak:
            least = most
        low, high = limits or (least, most)
        return cls(low, high, least, most)

    @property
    def table(self) -> Array:
        """The (shade, 3) colours from `low` to `high`."""
        reach = max(-self.low, self.high)
        if min(-self.low, self.high) > TWO_SIGNED * reach:
            return matplotlib.colormaps["coolwarm"]((1 + np.linspace(self.low, self.high, SHADES) / reach) / 2)[:, :3]
        # The ends of this map are too dark to show a cell's edges.
        return matplotlib.colormaps["turbo"](np.linspace(0.08, 0.94, SHADES))[:, :3]

    def shades(self, values: Array) -> Array:
        """Return each value's place in the table, which is 0 at `low` and 1 at `high`."""
        if self.low == self.high:
            return np.full(len(values), 0.25)
        return np.clip((values - self.low) / (self.high - self.low), -1e6, 1e6)
