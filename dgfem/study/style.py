"""How a study's figures look, and how their curves are named."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from dgfem.study.axes import Axis
from dgfem.study.rows import Row, value_text

COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c6d31", "#7b3294", "#808080")
"""These stay apart under the common kinds of colour blindness."""
MARKERS, DASHES = "osD^vP<X>*", ("-", "--", ":", "-.")
SETTINGS = {
    "font.size": 10,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.use_mathtext": True,
    "axes.formatter.useoffset": False,
    "grid.color": "0.9",
    "legend.frameon": False,
    "legend.fontsize": 9,
    "lines.markersize": 5,
    "lines.linewidth": 1.4,
    "savefig.dpi": 200,
}
LONGEST_LABEL, MOST_PANELS = 70, 6
WIDE_RANGE = 8.0
"""Positive numbers that span this ratio get a logarithmic axis."""


def plain(text: str) -> str:
    """Keep a user's text from being read as mathematics, or from crowding the figure out."""
    return (text if len(text) <= LONGEST_LABEL else text[: LONGEST_LABEL - 1] + "…").replace("$", r"\$")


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


def panels(count: int = 1, height: float = 3.8) -> tuple[Figure, list[Axes]]:
    columns = min(count, 2)
    rows = -(-count // columns)
    figure = Figure((5.2 if count == 1 else 9.0, height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def choose_scale(panel: Axes, which: str, values: Sequence[float], always_log: bool = False) -> None:
    """Make an axis logarithmic if that suits its values, with plain numbers where they span few decades."""
    if not values or min(values) <= 0 or (max(values) < WIDE_RANGE * min(values) and not always_log):
        return
    panel.set(**{f"{which}scale": "log"})
    if (ratio := max(values) / min(values)) < 100:
        axis = panel.xaxis if which == "x" else panel.yaxis
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if ratio > 3 else "all"))
        axis.set_major_formatter(FuncFormatter(lambda value, place: _tick(value)))
        axis.set_minor_formatter(NullFormatter())


def _tick(value: float) -> str:
    if 1e-3 <= value < 1e5:
        return f"{value:,.6g}"
    digits, power = f"{value:.3e}".split("e")
    return rf"${float(digits):g}\times10^{{{int(power)}}}$"


def save(figure: Figure, path: Path, panels: Sequence[Axes]) -> None:
    """One legend stands beside the panels, where it hides nothing."""
    entries = {
        name: handle for panel in panels for handle, name in zip(*panel.get_legend_handles_labels(), strict=True)
    }
    if entries:
        names = [textwrap.fill(name, 48) for name in entries]
        figure.legend(entries.values(), names, loc="upper left", bbox_to_anchor=(1, 1), ncols=1 + len(names) // 20)
    figure.savefig(path, bbox_inches="tight", metadata={"Software": None})
