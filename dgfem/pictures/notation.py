"""Numbers as an engineer would type them."""

import math


def number_text(value: float, digits: int = 6, reach: float | None = None) -> str:
    """The exponent is a multiple of three, and suits `reach`, so that the ticks of one scale share it."""
    reach = reach or abs(value)
    exponent = 0 if not value or 1e-3 <= reach < 1e5 else 3 * math.floor(math.log10(reach) / 3 + 1e-12)
    rounded = float(f"{value / 10.0**exponent:.{digits}g}") + 0.0
    return f"{rounded:.15g}" + (f"e{exponent}" if exponent else "")
