"""A result as a notebook shows it: tables of its attributes."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from html import escape
from typing import Any

from dgfem.analysis.result import Result
from dgfem.io.results.folder import content_of
from dgfem.report.wording import MOST_MODES

_BY_MODE = "frequencies", "load_factors", "eigenvalues", "effective_masses", "residuals"
_OF_THE_WHOLE = (
    *("problem", "device", "cells", "unknowns", "solver.method", "solver.iterations", "solver.error", "timings.total"),
    *("accuracy.of", "accuracy.tolerance", "accuracy.reached", "accuracy.estimate", "mass", "center_of_mass"),
    *("effective_mass_share", "governing_load_case"),
)


def result_html(result: Result) -> str:
    whole = dict(_entries(result))
    shown = [*_OF_THE_WHOLE, *(key for key in whole if key.startswith("heat.") and ".solver." not in key)]
    tables = [_table(["result", ""], [[key, whole[key]] for key in shown if key in whole])]
    if cases := {name: dict(_entries(own)) for name, own in result.load_cases.items()}:
        keys = dict.fromkeys(key for own in cases.values() for key in own)
        tables.append(
            _table(["load case", *cases], [[key, *(own.get(key, "") for own in cases.values())] for key in keys])
        )
    for name, own in (result.steps or {"": result}).items():  # type: ignore[dict-item]
        if columns := {key: getattr(own, key) for key in _BY_MODE if getattr(own, key)}:
            rows = [[number, *row] for number, row in enumerate(zip(*columns.values(), strict=False), 1)]
            rest = [[f"and {len(rows) - MOST_MODES:,} more"]] * (len(rows) > MOST_MODES)
            tables.append(_table([f"{name} mode".strip(), *columns], rows[:MOST_MODES] + rest))
    warnings = [f"<p><b>Warning:</b> {escape(warning)}</p>" for warning in result.warnings]
    # These classes keep MathJax from taking dollar signs in a name for a formula.
    return "\n".join(['<div class="tex2jax_ignore mathjax_ignore">', *warnings, *tables, "</div>"])


def _entries(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Yield what `results.json` has of a record, by dotted key."""
    if dataclasses.is_dataclass(value):
        value = content_of(value)
    if isinstance(value, Mapping):
        for name, own in value.items():
            yield from _entries(own, f"{key}.{name}" if key else name)
    else:
        yield key, value


def _table(heads: list[str], rows: Iterable[list[Any]]) -> str:
    def line(cells: list[Any], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(_text(cell))}</{tag}>" for cell in cells) + "</tr>"

    return f"<table><thead>{line(heads, 'th')}</thead><tbody>{''.join(line(row, 'td') for row in rows)}</tbody></table>"


def _text(value: Any) -> str:
    if isinstance(value, list):
        return f"({', '.join(map(_text, value))})"
    return f"{value:.6g}" if isinstance(value, float) else str(value)
