"""The whole study: runs in an order that lets them share work, each saved as it ends, and then the plots."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from dgfem.analysis.progress import Listener, Stages
from dgfem.errors import InputError, SolveFailure, UnstablePenalty
from dgfem.io.case.loading import Source
from dgfem.io.case.model import Case
from dgfem.io.results import folder
from dgfem.report.provenance import Provenance
from dgfem.study.axes import add_rates
from dgfem.study.plan import Run, plan_study
from dgfem.study.rows import RECORD, TABLE, Row, earlier_rows, thinned, value_text, write_rows
from dgfem.study.workbench import Workbench, family_key, time_cells
from hybridsolve import SolveError
from hybridsolve.facade.backend import take_gpu, warm_clock
from hybridsolve.facade.distributed import Communicator
from hybridsolve.facade.settings import Device


@dataclass(frozen=True)
class Outcome:
    rows: list[Row]
    resumed: int
    provenance: dict[str, Any] = field(default_factory=dict)
    """What the study's record says of its version and its inputs."""
    wants_report: bool = False


@dataclass(frozen=True)
class _Report:
    """A finished run. `refusal` is its error with the place in the file."""

    index: int
    row: Row
    resumed: bool = False
    refusal: str = ""


def run_study(
    path: Path | Mapping[str, Any],
    out: Path,
    device: Device,
    variations: Sequence[str] = (),
    overrides: Sequence[str] = (),
    resume: bool = True,
    listener: Listener = lambda stage, detail: None,
    comm: Communicator | None = None,
) -> Outcome:
    """Write the table as it grows. An earlier study stays as it was while every run of this one is refused."""
    runs, source = plan_study(path, variations, overrides)
    cases = [run.case for run in runs if isinstance(run.case, Case)]
    wants_report, provenance = any(case.output.report for case in cases), Provenance(cases, source, overrides)
    _destination(out).check([TABLE, *[folder.report_name(out, "study")] * wants_report])
    earlier = earlier_rows(out) if resume else {}
    rows = {
        index: Row(run.values, _status(run.case)) for index, run in enumerate(runs) if not isinstance(run.case, Case)
    }
    queue = {index: run for index, run in enumerate(runs) if index not in rows}

    def tell(stage: str, detail: str) -> None:
        listener(stage, f"run {len(rows) + 1} of {len(runs)}" + f", {detail}" * bool(detail))

    if comm:
        earlier, own = comm.broadcast_object(earlier), dict(list(queue.items())[comm.rank :: comm.size])
        if device != "cpu":
            take_gpu(comm.local_rank)
        reports = comm.collect(_reports(own, source, device, earlier, tell), len(queue))
    else:
        reports = _reports(queue, source, device, earlier, tell)
    resumed, refusal = 0, ""
    for report in reports:
        rows[report.index], resumed, refusal = report.row, resumed + report.resumed, refusal or report.refusal
        if report.resumed:
            earlier.pop(report.row.fingerprint or "", None)
        elif not report.row.status.startswith("refused"):
            with _destination(out).staging() as stage:
                write_rows(stage, [rows[place] for place in sorted(rows)], list(earlier.values()))
    ordered = [rows[index] for index in range(len(runs))]
    if all(row.status.startswith("refused") for row in ordered):
        raise InputError(refusal)
    add_rates(ordered)
    return Outcome(ordered, resumed, provenance.entries(out), wants_report)


def _reports(
    runs: dict[int, Run], source: Source, device: Device, earlier: dict[str, Row], tell: Listener
) -> Iterator[_Report]:
    families: dict[str, dict[int, Case]] = {}
    for index, run in runs.items():
        assert isinstance(run.case, Case)
        families.setdefault(family_key(run.case), {})[index] = run.case
    for cases in families.values():
        bench = Workbench(list(cases.values()), source, device)
        for index, case in cases.items():
            row, stages, refusal = Row(runs[index].values), Stages(tell, clock=warm_clock), ""
            try:
                with source.placing_errors():
                    job = bench.prepare(case, stages)
                    if (fingerprint := bench.fingerprint(case, job)) in earlier:
                        yield _Report(index, replace(earlier[fingerprint], values=row.values), resumed=True)
                        continue
                    bench.measure(job, row, stages)
                row.numbers, row.fingerprint = row.numbers | time_cells(stages), fingerprint
            except (InputError, SolveFailure) as error:
                row.status, refusal = _status(error), str(error)
                if isinstance(error.__cause__, SolveError):
                    row.history, row.fingerprint = thinned(error.__cause__.history), fingerprint
            except MemoryError:
                row.status = "failed: the run ran out of memory"
            yield _Report(index, row, refusal=refusal)


def finish_study(outcome: Outcome, out: Path) -> list[str]:
    """Write the whole table with its plots and any report, and return the names of those."""
    from dgfem.study.plots import write_plots  # Matplotlib is slow to import

    with _destination(out).staging() as stage:
        write_plots(stage, outcome.rows)
        plots = folder.names_in(stage)
        write_rows(stage, outcome.rows)
        entries = {key: value for key, value in outcome.provenance.items() if value}
        folder.write_index(stage / RECORD, json.loads((stage / RECORD).read_bytes()) | entries)
    return [*plots, report_study(out)[0].name] if outcome.wants_report else plots


def report_study(out: Path) -> tuple[Path, list[str]]:
    """Write the report of the study in a folder. Return the file, and what it lacks."""
    from dgfem.report.of_study import StudyRun, write_study_report

    def run_of(keys: dict[str, Any]) -> StudyRun:
        row = Row(**keys)
        values = {key: value_text(value) for key, value in row.values.items()}
        return StudyRun(values, row.status.partition(": ")[0], row.numbers, row.notes)

    return write_study_report(_destination(out), run_of)


def _destination(out: Path) -> folder.Destination:
    return folder.Destination(out, "study", RECORD)


def _status(error: InputError | SolveFailure) -> str:
    if isinstance(error, InputError):
        return "refused: " + ": ".join(part for part in (".".join(map(str, error.key)), error.args[0]) if part)
    return f"{'unstable' if isinstance(error, UnstablePenalty) else 'failed'}: {error}"
