"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperGroup

from dgfem.cli.endings import reporting_errors, reporting_lost_output, reporting_together
from dgfem.cli.terminal import one_line
from dgfem.errors import InputError, SolveFailure
from hybridsolve.facade.settings import Device


class _Commands(TyperGroup):
    def main(self, *arguments: Any, **options: Any) -> Any:
        with reporting_lost_output():
            return super().main(*arguments, **options)


app = typer.Typer(
    cls=_Commands,
    help="Interior-penalty DG elasticity, heat conduction and eigenproblems on the CPU and the GPU.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from dgfem.version import __version__

        typer.echo(f"dgfem {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


CaseFile = Annotated[Path, typer.Argument(metavar="CASE", help="A YAML case file, or a CalculiX or Abaqus deck.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a case key, such as materials.0.nu=0.4.")
]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="The result folder [default: the input's stem.out].")]
DeviceOption = Annotated[Device, typer.Option(help="Where to assemble and solve; auto goes by size.")]


def _report(warnings: list[str], summary: str) -> None:
    for warning in warnings:
        typer.echo(one_line(f"warning: {warning}"), err=True)
    typer.echo(summary)


@app.command()
def run(case: CaseFile, out: Out = None, overrides: Overrides = None, device: DeviceOption = "auto") -> None:
    """Solve a case, write its result folder and print a summary."""
    from dgfem.cli.progress import showing_progress
    from dgfem.cli.summary import result_summary
    from dgfem.io.results.folder import default_folder
    from dgfem.pipeline.cases import execute

    out = out or default_folder(case, "run")
    with reporting_together() as comm:
        with showing_progress() as listener:
            result = execute(case, out, device, overrides or (), listener, comm)
        _report(result.warnings, result_summary(result, out))


@app.command()
def study(
    case: CaseFile,
    variations: Annotated[
        list[str] | None,
        typer.Option("--vary", metavar="KEY=A,B,C", help="A case key and its values, such as mesh.refine=0,1,2."),
    ] = None,
    out: Out = None,
    overrides: Overrides = None,
    device: DeviceOption = "auto",
    resume: Annotated[bool, typer.Option(help="Keep the folder's rows whose case and mesh are unchanged.")] = True,
) -> None:
    """Run every combination of the varied keys, and write a table and plots."""
    from dgfem.cli.progress import showing_progress
    from dgfem.cli.study_table import study_summary
    from dgfem.study.running import finish_study, run_study

    out = out or case.parent / f"{case.stem}.out"
    with reporting_together() as comm:
        with showing_progress() as listener:
            outcome = run_study(case, out, device, variations or (), overrides or (), resume, listener, comm)
            listener("plots", "")
            plots = finish_study(outcome, out)
        typer.echo(study_summary(outcome, plots, out))
        if not any(row.ok for row in outcome.rows):
            raise SolveFailure("no run gave an answer; the table says why")


@app.command()
def eig(
    stiffness: Annotated[Path, typer.Argument(metavar="K.mtx", help="A symmetric positive semidefinite matrix.")],
    mass: Annotated[Path | None, typer.Argument(metavar="[M.mtx]", help="Another; the identity if left out.")] = None,
    out: Out = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Such as eigen.count=20, or solver.KEY=VALUE."),
    ] = None,
    device: DeviceOption = "auto",
) -> None:
    """Find the lowest eigenpairs of K x = lambda M x, from Matrix Market files."""
    _on_matrices("eig", stiffness, mass, out, overrides, device)


@app.command()
def solve(
    matrix: Annotated[Path, typer.Argument(metavar="A.mtx", help="A square matrix.")],
    loads: Annotated[
        Path | None, typer.Argument(metavar="[B.mtx]", help="Its right-hand sides; ones if left out.")
    ] = None,
    out: Out = None,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Such as solver.preconditioner=ilut.")
    ] = None,
    device: DeviceOption = "auto",
) -> None:
    """Solve A X = B, from Matrix Market files."""
    _on_matrices("solve", matrix, loads, out, overrides, device)


def _on_matrices(
    command: Literal["solve", "eig"],
    first: Path,
    second: Path | None,
    out: Path | None,
    overrides: list[str] | None,
    device: Device,
) -> None:
    from dgfem.cli.progress import showing_progress
    from dgfem.cli.summary import matrix_summary
    from dgfem.io.results.folder import default_folder
    from dgfem.pipeline.matrices import MatrixJob

    out = out or default_folder(first, command)
    with reporting_together() as comm:
        with showing_progress() as listener:
            job = MatrixJob(first, second, out, device, overrides or (), listener, comm)
            result = job.eig() if command == "eig" else job.solve()
        _report(result.warnings, matrix_summary(result, out))


@app.command()
def check(case: CaseFile, overrides: Overrides = None, device: DeviceOption = "auto") -> None:
    """Validate a case and print it resolved, with its size and a memory estimate. Nothing is solved."""
    from dgfem.cli.summary import job_summary
    from dgfem.io.case.loading import dump_case
    from dgfem.pipeline.checking import checked

    with reporting_errors():
        plans = list(checked(case, overrides or (), device))
    warnings = dict.fromkeys(warning for _, job in plans for warning in job.problem.space.mesh.warnings)
    _report(list(warnings), "\n---\n".join(dump_case(resolved) + job_summary(job) for resolved, job in plans))


@app.command()
def convert(
    deck: Annotated[Path, typer.Argument(metavar="JOB.inp", help="A CalculiX or Abaqus deck.")],
    case: Annotated[Path | None, typer.Argument(metavar="[CASE]", help="[default: JOB.yaml]")] = None,
    step: Annotated[int | None, typer.Option(metavar="NUMBER", help="For a deck of several analyses.")] = None,
) -> None:
    """Write the case file that does what a deck does."""
    from dgfem.pipeline import conversion

    with reporting_errors():
        written, warnings = conversion.convert(deck, case or deck.parent / f"{deck.stem}.yaml", step)
    _report(warnings, "\n".join(one_line(f"wrote {path}") for path in written))


@app.command()
def mesh(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A mesh or a CAD file; its suffix tells the format.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="One of a MED file's meshes.")] = None,
) -> None:
    """Say what a mesh holds: cells, regions, boundaries, size and quality. Of a CAD file, list the faces."""
    from dgfem.cli.mesh_report import describe_mesh, mesh_text

    with reporting_errors():
        report = describe_mesh(file, name)
    _report(report["warnings"], json.dumps(report, indent=2) if as_json else mesh_text(report))


@app.command()
def view(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A result folder, or a STEP, IGES or BREP file.")],
    case: Annotated[Path | None, typer.Argument(metavar="[CASE]", help="A case to show on the CAD file.")] = None,
    field: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Such as von_mises, stress.xx, temperature, mode_2 or mesh."),
    ] = None,
    png: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a picture.")] = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a self-contained page.")] = None,
    gif: Annotated[Path | None, typer.Option(metavar="FILE", help="Write an animation.")] = None,
    load_case: Annotated[str | None, typer.Option(metavar="NAME", help="The first if left out.")] = None,
    scale: Annotated[float | None, typer.Option(metavar="FACTOR", help="Of the deformation; 0 shows none.")] = None,
    cut: Annotated[
        str | None,
        typer.Option(metavar="NORMAL[=AT]", help="Cut a solid open, as in y, y=0.5, y=peak or 1,1,0=5,0,0."),
    ] = None,
    section: Annotated[bool, typer.Option("--section", help="Show only the face of the cut, square on.")] = False,
    animate: Annotated[bool, typer.Option("--animate", help="Move the shape, in the window or the page.")] = False,
    limits: Annotated[str | None, typer.Option("--range", metavar="LOW,HIGH", help="Of the colours.")] = None,
    viewpoint: Annotated[
        str | None, typer.Option("--from", metavar="X,Y,Z", help="The side to see a solid from.")
    ] = None,
    zoom: Annotated[float, typer.Option(metavar="FACTOR", help="Close in on the peak, or the finest cell.")] = 1.0,
    size: Annotated[str | None, typer.Option(metavar="WxH", help="In pixels [default: 1200x800].")] = None,
) -> None:
    """Show a result or a CAD part's faces in a window, or write a picture, a page or an animation."""
    from dgfem.io.geometry.meshing import geometry_kind
    from dgfem.pictures import launch
    from dgfem.pictures.request import Options, Part, Subject

    with reporting_errors():
        options = Options.parse(field, scale, cut, limits, viewpoint, size, zoom, section, animate or bool(gif))
        if geometry_kind(folder):
            launch.view(Part.read(folder, case, load_case), options, png, html, gif)
        elif case:
            raise InputError(f"a case is shown on a CAD file, and {folder} is none; leave out {case}")
        else:
            launch.view(Subject.read(folder, load_case), options, png, html, gif)
    for path in filter(None, (png, html, gif)):
        typer.echo(f"wrote {path}")


@app.command()
def report(folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a run or of a study.")]) -> None:
    """Write report.html into a result folder: one file for a checker, which prints well."""
    from dgfem.io.results.folder import RESULTS, author_of
    from dgfem.report.of_run import write_report
    from dgfem.study.rows import RECORD
    from dgfem.study.running import report_study

    with reporting_errors():
        has_study = author_of(folder / RECORD) == "study"
        written = [write_report(folder)] if not has_study or author_of(folder / RESULTS) == "run" else []
        written += [report_study(folder)] if has_study else []
    for path, lacks in written:
        _report(lacks, one_line(f"wrote {path}"))


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A result folder.")],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Its suffix names one of meshio's formats.")],
    load_case: Annotated[str | None, typer.Option(metavar="NAME", help="The first if left out.")] = None,
) -> None:
    """Write a result's mesh and fields in another format."""
    from dgfem.pipeline.exporting import export_result

    with reporting_errors():
        written, warnings = export_result(folder, file, load_case)
    _report(warnings, "\n".join(one_line(f"wrote {path}") for path in written))


@app.command()
def example(
    name: Annotated[str | None, typer.Argument(help="The case to copy; left out, they are listed.")] = None,
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to put it.")] = Path(),
) -> None:
    """List the shipped cases, or copy one with its mesh."""
    from dgfem.cli.examples import copy_example, list_examples

    with reporting_errors():
        typer.echo(
            list_examples() if name is None else "\n".join(f"wrote {path}" for path in copy_example(name, folder))
        )


@app.command()
def schema() -> None:
    """Print the case file's JSON Schema, for editors."""
    from dgfem.io.case.model import Case

    typer.echo(
        json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema", **Case.model_json_schema()}, indent=2)
    )
