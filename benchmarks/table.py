"""The table of speed targets in docs/performance.md, and its plot.

usage: python benchmarks/table.py [PART]...
Without a part, it measures all that this machine can. Rows are kept in benchmarks/table.json, so one machine can add
to another's. The part `none` only prints and plots them.
"""

import importlib
import json
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import matplotlib.pyplot as plt
from targets import Row

from hybridsolve.backend.choice import missing_gpu

GPU_PARTS = ("waiting_gpu", "gpu", "eigen_gpu", "limits_gpu", "hypre", "matrix_free_gpu")
CPU_PARTS = (
    "calculix",
    "cpu",
    "eigen_cpu",
    "waiting",
    "text_meshes",
    "ties",
    "error_estimates",
    "accuracy",
    "iterations",
)
ROWS = Path(__file__).with_name("table.json")
PLOT = Path(__file__).parents[1] / "docs" / "images" / "speed.png"


def rows_of(part):
    return list(importlib.import_module(part).target_rows())


def plot(rows):
    figure, axes = plt.subplots(figsize=(9, 0.9 + 0.36 * len(rows)), layout="constrained")
    works, colours = [row.work for row in rows], ["#0072b2" if row.margin >= 1 else "#d55e00" for row in rows]
    axes.barh(works, [row.figure for row in rows], 0.6, color=colours)
    for row in rows:
        label, end = f"  {row.figure:.3g}x{', missed' * (row.margin < 1)}", max(row.figure, row.target)
        axes.text(end, row.work, label, va="center")
    axes.margins(x=0.12)
    axes.plot([row.target for row in rows], works, "|", color="black", markersize=20, mew=2, label="target")
    axes.set_xlabel("The peer's time over dgfem's")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", borderpad=0.9)
    figure.savefig(PLOT, dpi=130)


if __name__ == "__main__":
    parts = sys.argv[1:] or (CPU_PARTS if missing_gpu() else GPU_PARTS + CPU_PARTS)
    kept = json.loads(ROWS.read_text()) if ROWS.exists() else {}
    for part in parts:
        if part != "none":
            with ProcessPoolExecutor(1, get_context("spawn")) as process:  # so that none inherits another's memory
                kept[part] = process.submit(rows_of, part).result()
            ROWS.write_text(json.dumps(kept, default=float))
    rows = [Row(*row) for part in GPU_PARTS + CPU_PARTS for row in kept.get(part, [])]
    print("\n| Work | dgfem | Peer | Figure | Target |\n|---|---|---|---|---|", *rows, sep="\n")
    plot([row for row in rows if row.unit == "x" and not row.at_most])
