"""The plots that compare solvers run by run: their times, and their residual histories."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.ticker import MaxNLocator

from dgfem.io.results import figures
from dgfem.study import style
from dgfem.study.axes import Axis
from dgfem.study.rows import Row, value_text

CURVES_IN_A_PANEL = 10


def plot_times(path: Path, rows: Sequence[Row], axes: list[Axis]) -> None:
    """Stacked bars; or dots where the axis must be logarithmic, on which a bar's length would mean nothing."""
    figure, (panel,) = figures.panels(height=1.0 + 0.25 * len(rows))
    figure.set_figwidth(8)
    places = [place for place, row in enumerate(rows) if row.ok]
    setups, solves = ([rows[place].numbers[name] for place in places] for name in ("setup_time", "solve_time"))
    totals = [setup + solve for setup, solve in zip(setups, solves, strict=True)]
    if max(totals) > 30 * min(totals) > 0:
        panel.plot(totals, places, "o", color=figures.COLORS[0], label="setup and solve", zorder=3)
        panel.plot(setups, places, "|", color=figures.COLORS[1], markersize=10, markeredgewidth=2, label="setup")
        panel.set(xscale="log", xlim=(min(totals) / 10, max(totals) * (10 * max(totals) / min(totals)) ** 0.6))
    else:
        panel.barh(places, setups, 0.7, color=figures.COLORS[4], label="setup")
        panel.barh(places, solves, 0.7, left=setups, color=figures.COLORS[0], label="solve")
        panel.set_xlim(0, 1.5 * max(totals) or None)
        panel.grid(False, axis="y")
    ends = dict(zip(places, totals, strict=True))
    for place, row in enumerate(rows):
        note, steps = row.status.partition(":")[0], row.numbers.get("iterations")
        if row.ok:
            note = f"{ends[place]:.3g} s" + (f", {steps:,} iteration{'s' * (steps > 1)}" if steps else "")
        point, box = (ends.get(place, panel.get_xlim()[0]), place), {"color": "white", "pad": 0.5}
        panel.annotate(note, point, xytext=(7, 0), textcoords="offset points", va="center", fontsize=8, bbox=box)
    panel.set_yticks(range(len(rows)), [style.label(row, axes) for row in rows], fontsize=9)
    panel.set(xlabel="time (s)", ylim=(len(rows) - 0.4, -0.6))
    figures.save(figure, path, [panel])


def plot_histories(path: Path, rows: Sequence[Row], axes: list[Axis]) -> None:
    """Many histories are dealt out to panels, by the keys that have the fewest values."""
    rows = [row for row in rows if any(residual > 0 for _, residual in row.history[1:])]
    counts = {axis: len({value_text(row.values[axis.key]) for row in rows}) for axis in axes}
    within, across = sorted(axes, key=lambda axis: -counts[axis]), list[Axis]()
    groups = {"": rows}
    while len(within) > 1 and max(map(len, groups.values())) > CURVES_IN_A_PANEL:
        across, groups = [*across, within.pop()], {}
        for row in rows:
            groups.setdefault(style.label(row, across), []).append(row)
    if not rows or len(groups) > style.MOST_PANELS or max(map(len, groups.values())) > 2 * CURVES_IN_A_PANEL:
        return
    figure, panels = figures.panels(len(groups))
    for panel, (title, members) in zip(panels, groups.items(), strict=True):
        lengths = [row.history[-1][0] for row in members]
        logarithmic = max(lengths) > 20 * min(lengths)
        for row in members:
            points = [(step, residual) for step, residual in row.history[logarithmic:] if residual > 0]
            name = style.label(row, [axis for axis in axes if axis in within]) + " (failed)" * (not row.ok)
            panel.plot(*zip(*points, strict=True), label=name, markevery=[-1], **style.look(row, rows, within))
        panel.set(
            xlabel="iteration", ylabel="relative residual", yscale="log", xscale="log" if logarithmic else "linear"
        )
        panel.set_title(title, fontsize=10)
        if not logarithmic:
            panel.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    figures.save(figure, path, panels)
