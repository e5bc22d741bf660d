"""How plots look."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c6d31", "#7b3294", "#808080")
"""These stay apart under the common kinds of colour blindness."""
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
LONGEST_LABEL = 70
WIDE_RANGE = 8.0
"""Positive numbers that span this ratio get a logarithmic axis."""


def plain(text: str) -> str:
    """Keep a user's text from being read as mathematics, or from crowding the figure out."""
    return (text if len(text) <= LONGEST_LABEL else text[: LONGEST_LABEL - 1] + "…").replace("$", r"\$")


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
