"""The report of a study: its table, in parts that fit a page, and its plots."""

import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from dgfem.io.results.folder import Destination, report_name
from dgfem.report.album import Album
from dgfem.report.markup import Content, alert, facts, note, page, section, table, tag
from dgfem.report.numbers import number
from dgfem.report.origin import Origin, alerts, reading, warnings_section
from dgfem.report.wording import counted

MOST_COLUMNS = 6
OF_THE_SOLVER = "method preconditioner format iterations residual solver_error condition_number critical_penalty"


class StudyRun(NamedTuple):
    values: dict[str, str]
    """Of the varied keys."""
    status: str
    numbers: dict[str, Any]
    notes: list[str]


def write_study_report(study: Destination, run_of: Callable[[dict[str, Any]], StudyRun]) -> tuple[Path, list[str]]:
    """Return the file, and what it lacks or casts doubt on. `run_of` takes a row of the study's record."""
    folder, name = study.folder, report_name(study.folder, "study")
    study.check_addition(name)
    with reading(folder / study.index):
        record = json.loads(index := (folder / study.index).read_bytes())
        content, lacks = _report(folder, record, list(map(run_of, record["rows"])))
    study.add(name, content, index)
    return folder / name, lacks


def _report(folder: Path, record: dict[str, Any], runs: list[StudyRun]) -> tuple[bytes, list[str]]:
    origin, album = Origin(folder, record), Album(folder)
    names = [Path(name) for name in record["files"] if name.endswith(".png")]
    plots = [album.plot(name.name, name.stem.replace("_vs_", " against ").replace("_", " ")) for name in names]
    noted: dict[str, list[str]] = {}
    for count, run in enumerate(runs, 1):
        for text in run.notes:
            noted.setdefault(text, []).append(str(count))
    warnings = [f"run{'s' * (len(counts) > 1)} {', '.join(counts)}: {text}" for text, counts in noted.items()]
    keys = list(dict.fromkeys(key for run in runs for key in run.values))
    failed, lacks = sum(run.status != "ok" for run in runs), origin.doubts + album.lacks
    summary = facts(
        [
            ("runs", alert(f"{len(runs):,}, of which {failed:,} gave no answer") if failed else f"{len(runs):,}"),
            ("warnings", alert(f"{len(warnings):,}, in the next section") if warnings else "none"),
        ]
    )
    values = [[key, ", ".join(dict.fromkeys(run.values.get(key, "") for run in runs))] for key in keys]
    sections = [
        section("Summary", alerts(lacks), summary, table("What is varied", ["Key", "Values"], values, words=(0, 1))),
        *[warnings_section(warnings)] * bool(warnings),
        *[section("Plots", *plots)] * bool(plots),
        section("Table", *_tables(runs, keys), note("The headings are the columns of study.csv.")),
        origin.section(),
    ]
    return page(origin.title, f"Finite-element study: {counted(len(runs), 'runs')}", sections), lacks


def _tables(runs: list[StudyRun], keys: list[str]) -> list[Content]:
    """The first table says what each run is, and the others name it by its number."""
    rows = [
        [
            str(count),
            *(run.values.get(key, "") for key in keys),
            run.status if run.status == "ok" else alert(run.status),
        ]
        for count, run in enumerate(runs, 1)
    ]
    tables = [table("Runs", ["Run", *map(_heading, keys), "status"], rows, words=range(len(keys) + 2))]
    groups: dict[str, list[str]] = {"Results": [], "Solver": [], "Seconds": []}
    for column in dict.fromkeys(name for run in runs for name in run.numbers if name != "warnings"):
        group = "Solver" if column in OF_THE_SOLVER.split() else "Seconds" if column.endswith("_time") else "Results"
        groups[group].append(column)
    for caption, columns in groups.items():
        parts = -(-len(columns) // MOST_COLUMNS)
        for part in range(parts):
            shown = columns[part * len(columns) // parts : (part + 1) * len(columns) // parts]
            tables.append(_part(caption + ", continued" * bool(part), shown, runs))
    return tables


def _part(caption: str, columns: Sequence[str], runs: list[StudyRun]) -> Content:
    rows = [
        [str(count), *(_cell(run.numbers.get(column)) for column in columns)]
        for count, run in enumerate(runs, 1)
        if any(column in run.numbers for column in columns)
    ]
    return table(caption, ["Run", *map(_heading, columns)], rows)


def _heading(column: str) -> Content:
    """It may be broken after a dot or an underscore."""
    return tag("span", *(part for word in re.split(r"(?<=[._])", column) for part in (word, tag("wbr"))))


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,}" if isinstance(value, int) else number(value, 7) if isinstance(value, float) else value or ""
