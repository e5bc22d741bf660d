"""The plots that suit what a study varied."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from dgfem.io.results import figures
from dgfem.study import style
from dgfem.study.axes import PENALTY_KEYS, Axis, axes_of, curves, is_number
from dgfem.study.rows import Row
from dgfem.study.solver_plots import plot_histories, plot_times

MOST_CURVES, MOST_BARS = 40, 60
"""Beyond these a figure cannot be read, and is not drawn."""


@dataclass(frozen=True)
class Quantity:
    """The sum of some columns."""

    title: str
    columns: tuple[str, ...]
    always_log: bool = False

    def of(self, row: Row) -> float | None:
        values = [row.numbers.get(column) for column in self.columns]
        total = sum(values) if row.ok and None not in values else math.nan  # type: ignore[arg-type]
        return total if math.isfinite(total) and (total or self.columns != ("iterations",)) else None


def write_plots(folder: Path, rows: Sequence[Row]) -> None:
    axes = axes_of(rows)
    with matplotlib.rc_context(figures.SETTINGS):
        for axis in axes:
            if axis.kind != "choice" and len(curves(rows, axis.key)) <= MOST_CURVES:
                for name, quantities in _figures(rows, axis).items():
                    _curve_figure(folder, name, quantities, rows, axis, [other for other in axes if other != axis])
        if any(axis.kind == "choice" for axis in axes) and len(rows) <= MOST_BARS and any(row.ok for row in rows):
            plot_times(folder / "times.png", rows, axes)
        plot_histories(folder / "residuals.png", rows, axes)


def _figures(rows: Sequence[Row], axis: Axis) -> dict[str, list[Quantity]]:
    """Return each figure's panels. A key of the solver leaves the matrix and nearly the answer as they are."""
    columns = list(dict.fromkeys(name for row in rows for name in row.numbers))
    found = {
        "iterations": [Quantity("iterations", ("iterations",))],
        "time": [Quantity("setup and solve (s)", ("setup_time", "solve_time"))],
    }
    if not _is_solver_key(axis.key):
        norms = {"l2_error": "L² error", "energy_error": "energy error"}
        found["error"] = [Quantity(title, (name,), always_log=axis.kind == "size") for name, title in norms.items()]
        modal = next((name for name in ("frequency", "load_factor") if f"{name}_1" in columns), "eigenvalue")
        answers = [name for name in columns if name.endswith(("strain_energy", "max_von_mises", "min_safety_factor"))]
        answers += [name for name in columns if re.search(r"(peaks\..*\.von_mises|paths\..*\.membrane)$", name)]
        probes = [name for name in columns if re.search(r"probes\..*\.(displacement\..|von_mises)$", name)]
        heat = [name for name in columns if re.match(r"heat\.(flows\..*|.*temperature)$", name)]
        found |= {
            "heat": [Quantity(_spoken(name.replace("heat.flows.", "heat.flow.", 1)), (name,)) for name in heat],
            "condition_number": [Quantity("condition number", ("condition_number",), always_log=True)],
            "eigenvalues": [Quantity(name.replace("_", " "), (name,)) for name in columns if name.startswith(modal)],
            "response": [
                Quantity(_spoken(name), (name,)) for name in answers + probes if _is_signal(name, probes, rows)
            ],
        }
    found = {
        name: [q for q in panels if sum(q.of(row) is not None for row in rows) > 1] for name, panels in found.items()
    }
    return {name: panels[: style.MOST_PANELS] for name, panels in found.items() if panels}


def _is_solver_key(key: str) -> bool:
    return key.startswith(("solver", "eigen.method")) and key not in ("solver.rtol", "solver.max_iterations")


def _whatever_the_solver(rows: Sequence[Row]) -> list[Row]:
    """Keep one, solved if possible, of the rows that differ only in the solver: their curves would coincide."""
    chosen: dict[str, Row] = {}
    for row in rows:
        values = {key: value for key, value in row.values.items() if not _is_solver_key(key)}
        if str(values) not in chosen or (row.ok and not chosen[str(values)].ok):
            chosen[str(values)] = replace(row, values=values)
    return list(chosen.values())


def _spoken(column: str) -> str:
    return figures.plain(
        column.replace("probes.", "").replace(".", " ").replace("von_mises", "von Mises").replace("_", " ")
    )


def _is_signal(column: str, probes: list[str], rows: Sequence[Row]) -> bool:
    """A component that a support holds is only noise beside the probe's others."""

    def size(name: str) -> float:
        return max(abs(row.numbers.get(name, 0.0)) for row in rows)

    siblings = [name for name in probes if name[:-1] == column[:-1]]
    return size(column) > 1e-3 * max(map(size, siblings), default=0.0)


def _curve_figure(
    folder: Path, name: str, quantities: list[Quantity], rows: Sequence[Row], axis: Axis, others: list[Axis]
) -> None:
    if name not in ("iterations", "time"):
        rows, others = _whatever_the_solver(rows), [other for other in others if not _is_solver_key(other.key)]
    column = ("h" if name == "error" else "unknowns") if axis.kind == "size" else None
    titles = {"h": "mean cell size h", "unknowns": "unknowns", None: PENALTY_KEYS.get(axis.key, axis.key)}

    def position(row: Row) -> float | None:
        value = row.numbers.get(column) if column else row.values[axis.key]
        return value if is_number(value) else None

    figure, panels = figures.panels(len(quantities), 3.8 if len(quantities) < 3 else 3.0)
    places = [place for place in map(position, rows) if place is not None]
    for panel, quantity in zip(panels, quantities, strict=True):
        _draw_curves(panel, quantity, position, rows, axis, others, rates=column == "h")
        figures.choose_scale(panel, "x", places, always_log=bool(column))
        if panel.get_xscale() == "linear" and all(isinstance(place, int) for place in places):
            panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        panel.set(xlabel=figures.plain(titles[column]), ylabel=quantity.title)
        _mark_failures(panel, position, rows)
        if axis.key in PENALTY_KEYS:
            _mark_critical(panel, rows, axis, others)
    stem = re.sub(r"\W+", "_", column or axis.name, flags=re.ASCII)[:60]
    figures.save(figure, folder / f"{name}_vs_{stem}.png", panels)


def _draw_curves(
    panel: Axes,
    quantity: Quantity,
    position: Callable[[Row], float | None],
    rows: Sequence[Row],
    axis: Axis,
    others: list[Axis],
    rates: bool,
) -> None:
    heights, orders = [], {}
    for curve in curves(rows, axis.key).values():
        look, name = style.look(curve[0], rows, others), style.label(curve[0], others)
        found = [(position(row), height, row) for row in curve if (height := quantity.of(row)) is not None]
        heights += [height for _, height, _ in found]
        if points := sorted((place, height) for place, height, _ in found if place is not None):
            panel.plot(*zip(*points, strict=True), label=name, **look)
        for _, height, row in (entry for entry in found if entry[0] is None):  # such as `auto` among numbers
            panel.axhline(
                height, color=look["color"], linewidth=0.8, dashes=(8, 3), label=style.label(row, [*others, axis])
            )
        if rates and len(points) > 1 and points[0][0] < points[1][0] and min(points[0][1], points[1][1]) > 0:
            (h, error), (coarser, larger) = points[:2]
            orders[Line2D([], [], **look)] = f"{math.log(larger / error, coarser / h):.2f}"
    if orders:
        panel.legend(orders, orders.values(), title="observed rate", loc="lower right", ncols=1 + len(orders) // 6)
    figures.choose_scale(panel, "y", heights, quantity.always_log)
    if quantity.columns[0] in ("iterations", "setup_time") and panel.get_yscale() == "linear":
        panel.set_ylim(0, 1.15 * max(heights, default=1.0) or None)
        panel.yaxis.set_major_locator(MaxNLocator(integer=quantity.columns == ("iterations",), steps=[1, 2, 5, 10]))


def _mark_failures(panel: Axes, position: Callable[[Row], float | None], rows: Sequence[Row]) -> None:
    for word, marker in (("unstable", "x"), ("failed", "+")):
        places = [place for row in rows if row.status.startswith(word) and (place := position(row)) is not None]
        if places:
            along = panel.get_xaxis_transform()
            panel.plot(places, [0.03] * len(places), marker, color="#b00020", markersize=7, transform=along, label=word)


def _mark_critical(panel: Axes, rows: Sequence[Row], axis: Axis, others: list[Axis]) -> None:
    """Draw each distinct critical value, and shade where every curve is unstable."""
    marks: dict[str, tuple[float, list[Row]]] = {}
    for row in rows:
        if is_number(row.values[axis.key]) and (value := row.critical.get(axis.key)):
            marks.setdefault(f"{value:.3g}", (value, []))[1].append(row)
    for text, (value, members) in marks.items():
        telling = [other for other in others if len({style.label(row, [other]) for row in members}) == 1]
        color = style.look(members[0], rows, others)["color"] if telling else "#b00020"
        name = ", ".join(filter(None, [f"critical: {float(text):,.6g}", style.label(members[0], telling)]))
        panel.axvline(value, color=color, linewidth=1, linestyle=":", label=name)
    if marks and all(row.critical.get(axis.key) for row in rows if row.ok and is_number(row.values[axis.key])):
        left, right = panel.get_xlim()
        panel.axvspan(left, min(value for value, _ in marks.values()), color="#b00020", alpha=0.06, linewidth=0)
        panel.set_xlim(left, right)
