"""The heading, the colour bar and the legend. Matplotlib sets them alike for every output."""

import io
import textwrap

import matplotlib.style
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from dgfem.pictures.colours import ColourScale
from dgfem.pictures.notation import number_text
from dgfem.pictures.scene import INK, Entry, Scene

# Without `parse_math`, a name with dollar signs would be read as a formula.
STYLE = ["default", {"font.size": 12, "text.color": INK, "text.parse_math": False, "svg.fonttype": "none"}]
ARROW = [(-8, 1), (1, 1), (1, 4), (8, 0), (1, -4), (1, -1), (-8, -1), (-8, 1)]
MARKERS = {"region": "s", "support": "^", "load": ARROW, "dot": "o"}
MOST_ENTRIES, ENTRY_WIDTH, ENTRY_LINES = 18, 32, 3
CAPTION_WIDTH, LETTERS_PER_INCH = 105, 10


@matplotlib.style.context(STYLE)
def heading(scene: Scene, dpi: float, inches: float) -> bytes:
    """Return a PNG for a picture of this width."""
    figure = Figure(figsize=(1, 1))
    figure.text(0, 0.1, scene.title, size=18, weight="bold")
    figure.text(
        0,
        0,
        textwrap.fill(scene.caption, min(CAPTION_WIDTH, int(LETTERS_PER_INCH * inches)), max_lines=2),
        va="top",
        color="#4a5058",
    )
    return _saved(figure, "png", dpi)


@matplotlib.style.context(STYLE)
def key(scene: Scene, kind: str, dpi: float = 100) -> bytes:
    """Return the colour bar or the legend as a `png` or an `svg`."""
    return _saved(_colour_bar(scene.key) if isinstance(scene.key, ColourScale) else _legend(scene.key), kind, dpi)


def _colour_bar(scale: ColourScale) -> Figure:
    figure = Figure(figsize=(1, 4.6))
    if scale.low == scale.high:
        colour = scale.table[int(scale.shades(np.zeros(1))[0] * len(scale.table))]
        return _legend([Entry(f"{number_text(scale.low, 5)} everywhere", to_hex(colour), "region")])
    beyond = ["neither", "min", "max", "both"][(scale.least < scale.low) + 2 * (scale.most > scale.high)]
    colours = ScalarMappable(Normalize(0, 1), ListedColormap(scale.table))
    bar = figure.colorbar(colours, figure.add_axes((0, 0, 0.26, 1)), extend=beyond, extendfrac=0.03)
    span, reach = scale.high - scale.low, max(abs(scale.low), abs(scale.high))
    # Matplotlib takes a very small span for none, so it gets the values in units of their size.
    unit = 10.0 ** np.floor(np.log10(reach))
    ticks = MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(scale.low / unit, scale.high / unit)
    ticks = unit * np.round(ticks, 12)
    ticks = ticks[np.abs(scale.shades(ticks) - 0.5) <= 0.5 + 1e-9]
    digits = 4 + int(np.log10(reach / span).clip(0))
    bar.set_ticks(scale.shades(ticks).clip(0, 1), labels=[number_text(tick, digits, reach) for tick in ticks])
    figure.text(0, 1.035, f"max {number_text(scale.most, digits)}")
    figure.text(0, -0.035, f"min {number_text(scale.least, digits)}", va="top")
    return figure


def _legend(entries: list[Entry]) -> Figure:
    figure, handles = Figure(figsize=(0.1, 0.1)), []
    labels = [textwrap.fill(entry.text, ENTRY_WIDTH, max_lines=ENTRY_LINES, placeholder=" ...") for entry in entries]
    lines = np.cumsum([label.count("\n") + 2 for label in labels])
    shown = int(np.searchsorted(lines, 2 * MOST_ENTRIES, side="right"))
    for entry in entries[:shown]:
        rim = INK if entry.symbol == "region" else entry.colour
        look = {"ms": 14 if entry.symbol in ("region", "load") else 10, "mec": rim, "mew": 0.6}
        handles.append(Line2D([], [], color=entry.colour, linestyle="", marker=MARKERS[entry.symbol], **look))
    if shown < len(entries):
        handles.append(Line2D([], [], linestyle=""))
        labels[shown:] = [f"and {len(entries) - shown} more"]
    figure.legend(handles, labels, loc="center", frameon=False, labelspacing=0.9, handlelength=1.2, fontsize=11)
    return figure


def _saved(figure: Figure, kind: str, dpi: float) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=kind, dpi=dpi, bbox_inches="tight", pad_inches=0.08)
    return file.getvalue()
