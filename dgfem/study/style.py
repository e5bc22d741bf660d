"""How a study's curves are named and told apart."""

from collections.abc import Sequence
from typing import Any

from dgfem.io.results.figures import COLORS, plain
from dgfem.study.axes import Axis
from dgfem.study.rows import Row, value_text

MARKERS, DASHES = "osD^vP<X>*", ("-", "--", ":", "-.")
MOST_PANELS = 6


def label(row: Row, axes: Sequence[Axis]) -> str:
    """Return what tells a row apart along these axes."""
    text = plain(", ".join(_phrase(row, axis) for axis in axes))
    return " " * text.startswith("_") + text  # Matplotlib would hide such a label


def _phrase(row: Row, axis: Axis) -> str:
    value = row.values[axis.key]
    if axis.kind == "size" and "cells" in row.numbers:
        return f"{row.numbers['cells']:,} cells"
    if isinstance(value, dict) and axis.key.startswith(("solver", "discretization")):
        return _words(value)
    if (axis.name, value) == ("preconditioner", "none"):
        return "no preconditioner"
    if isinstance(value, str) and value not in ("auto", "none") and not axis.key.startswith(("loads", "supports")):
        return value
    return f"{'η' if axis.name == 'penalty' else axis.name.replace('_', ' ')} = {value_text(value)}"


def _words(section: dict[str, Any]) -> str:
    words = (
        _words(value) if isinstance(value, dict) else value if isinstance(value, str) else f"{key}={value_text(value)}"
        for key, value in section.items()
    )
    return " ".join(words) or "defaults"


def look(row: Row, rows: Sequence[Row], axes: Sequence[Axis]) -> dict[str, Any]:
    """The key with the most values picks the colour and the marker, and the others the dashes."""
    places = []
    for axis in axes:
        values = list(dict.fromkeys(value_text(other.values[axis.key]) for other in rows))
        places.append((len(values), values.index(value_text(row.values[axis.key]))))
    (_, main), *others = sorted(places, key=lambda place: -place[0]) or [(1, 0)]
    dash = 0
    for count, place in others:
        dash = dash * count + place
    return {
        "color": COLORS[main % len(COLORS)],
        "marker": MARKERS[(main + main // len(COLORS) + dash // len(DASHES)) % len(MARKERS)],
        "linestyle": DASHES[(dash if others else main % 2) % len(DASHES)],
        "markerfacecolor": "none" if (dash if others else main) % 2 else None,
        "markersize": 5 if others else 5 + 3 * (main % 2),  # a ring leaves a coinciding curve's dots in sight
    }
