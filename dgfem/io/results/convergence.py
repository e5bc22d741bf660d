"""The plot of an adaptation's steps."""

from pathlib import Path

import matplotlib
import numpy as np

from dgfem.analysis.result import Adaptation, value_name
from dgfem.io.results import figures


def plot_convergence(path: Path, adaptation: Adaptation, problem: str) -> None:
    # An energy is off by the square of its estimate, and a temperature is judged beside the range of temperatures.
    has_bars, label = adaptation.of != "energy" and problem != "heat", value_name(adaptation, problem)
    unknowns, values, estimates = np.array([list(vars(step).values()) for step in adaptation.steps]).T
    with matplotlib.rc_context(figures.SETTINGS):
        figure, (left, right) = figures.panels(2)
        left.errorbar(
            unknowns,
            values,
            np.abs(values) * estimates if has_bars else None,
            marker="o",
            capsize=3,
            color=figures.COLORS[0],
        )
        right.plot(unknowns, estimates, marker="o", color=figures.COLORS[0], label="estimate")
        right.axhline(adaptation.tolerance, linestyle="--", color=figures.COLORS[1], label="tolerance")
        left.set(xlabel="unknowns", ylabel=figures.plain(label))
        right.set(xlabel="unknowns", ylabel="relative error")
        figures.choose_scale(right, "y", [*estimates, adaptation.tolerance], always_log=True)
        for panel in (left, right):
            figures.choose_scale(panel, "x", unknowns.tolist())
            if panel.get_xscale() == "linear":
                panel.xaxis.set_major_formatter("{x:,.0f}")
                panel.locator_params("x", nbins=4)
        figures.save(figure, path, [right])
