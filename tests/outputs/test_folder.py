"""The result folder changes whole or not at all, and takes no file that is not its command's."""

import errno
import json
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import scipy.io
from typer.testing import CliRunner

import dgfem
from dgfem.cli.app import app
from dgfem.io.results.folder import Destination
from hybridsolve import gallery
from models import MESHES, cantilever

OLD, NEW = ("a.vtu", "b.vtu"), ("b.vtu", "c.vtu")
MOVES = len(OLD) + len(NEW) + 2
forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")


def command(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def files_of(names, text):
    index = json.dumps({"format": 1, "rows": [text], "files": names})
    return dict.fromkeys(names, text.encode()) | {"study.json": index.encode()}


def destination(folder):
    return Destination(folder, "study", "study.json")


def write(folder, names, text):
    with destination(folder).staging() as stage:
        for name, content in files_of(names, text).items():
            (stage / name).write_bytes(content)


def before_moves(patch, numbers, action):
    """Call the action before each of these moves of a file, counted from 0."""
    count = iter(range(1000))

    def interfering(move):
        return lambda *paths: (next(count) in numbers and action(), move(*paths))[1]

    patch.setattr(Path, "replace", interfering(Path.replace))
    patch.setattr(shutil, "move", interfering(shutil.move))


def signalled(work, numbers, number):
    """Do the work in a child process, which gets a signal at a move. Return its exit status."""
    if not (child := os.fork()):
        try:
            before_moves(pytest.MonkeyPatch(), numbers, lambda: signal.raise_signal(number))
            work()
        finally:
            os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def refuse():
    raise PermissionError(errno.EACCES, "Permission denied")


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("s.yaml").write_text(json.dumps(cantilever("quad", 2, study={"vary": {"materials.0.nu": [0.3]}})))
    scipy.io.mmwrite("s.mtx", gallery.poisson(12))
    monkeypatch.setattr("dgfem.study.plots.write_plots", lambda stage, rows: (stage / "times.png").write_text("plot"))
    return {"run": "s.yaml", "study": "s.yaml", "solve": "s.mtx", "eig": "s.mtx"}


@pytest.mark.parametrize("move", range(MOVES))
def test_a_failing_move_leaves_the_earlier_result(tmp_path, monkeypatch, move):
    write(tmp_path, OLD, "old")
    before_moves(monkeypatch, {move}, refuse)
    with pytest.raises(dgfem.InputError, match="Permission denied"):
        write(tmp_path, NEW, "new")
    assert contents(tmp_path) == files_of(OLD, "old")


def test_moves_that_cannot_be_undone_now_are_undone_by_the_next_run(tmp_path, monkeypatch):
    write(tmp_path, OLD, "old")
    with monkeypatch.context() as patch:
        before_moves(patch, range(MOVES - 1, 1000), refuse)
        with pytest.raises(dgfem.InputError):
            write(tmp_path, NEW, "new")
    destination(tmp_path).check(NEW)
    assert contents(tmp_path) == files_of(OLD, "old")


@pytest.mark.parametrize("move", range(MOVES))
def test_an_interruption_waits_for_the_last_move(tmp_path, monkeypatch, move):
    write(tmp_path, OLD, "old")
    before_moves(monkeypatch, {move}, lambda: signal.raise_signal(signal.SIGINT))
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        with pytest.raises(KeyboardInterrupt):
            write(tmp_path, NEW, "new")
    finally:
        signal.signal(signal.SIGINT, inherited)
    assert contents(tmp_path) == files_of(NEW, "new")


@forks
def test_a_termination_waits_for_the_last_move(tmp_path):
    write(tmp_path, OLD, "old")
    assert signalled(lambda: write(tmp_path, NEW, "new"), {3}, signal.SIGTERM) == -signal.SIGTERM
    assert contents(tmp_path) == files_of(NEW, "new")


@forks
@pytest.mark.parametrize("move", range(MOVES))
def test_the_next_run_undoes_a_killed_one_even_if_it_is_killed_too(tmp_path, move):
    write(tmp_path, OLD, "old")
    assert signalled(lambda: write(tmp_path, NEW, "new"), {move}, signal.SIGKILL) == -signal.SIGKILL
    assert ("study.json" in contents(tmp_path)) == (move == 0)
    assert not {b"old", b"new"} <= set(contents(tmp_path).values())
    signalled(lambda: destination(tmp_path).check(NEW), {move // 2}, signal.SIGKILL)
    destination(tmp_path).check(NEW)
    assert contents(tmp_path) == files_of(OLD, "old")


def test_leftovers_go_while_a_live_run_and_a_users_folder_stay(tmp_path):
    for path in (tmp_path / ".writing-k2x8_a1b/solution.vtu", tmp_path / ".writing-notes/thesis.tex"):
        path.parent.mkdir()
        path.write_text("text")
    with destination(tmp_path).staging() as live:
        for name, content in files_of(NEW, "slow").items():
            (live / name).write_bytes(content)
        write(tmp_path, OLD, "quick")
    assert contents(tmp_path) == files_of(NEW, "slow") | {".writing-notes": False}


def test_of_many_runs_into_one_folder_one_remains_whole(tmp_path):
    results = [((f"{k}.vtu", "shared.vtu"), str(k)) for k in range(24)]

    def run(result):
        destination(tmp_path).check(result[0])
        write(tmp_path, *result)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(run, results))
    assert contents(tmp_path) in [files_of(*result) for result in results]


def test_a_file_system_without_locks_takes_results(tmp_path, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("dgfem.io.results.replacing._lock", fail)
    with destination(tmp_path).staging() as live:
        write(tmp_path, OLD, "old")
        assert live.is_dir()
    assert not list(tmp_path.glob(".writing-*"))


@pytest.mark.parametrize("order", ["run solve eig study", "study eig solve run"])
def test_commands_on_files_of_one_stem_keep_each_others_results(inputs, order):
    written = {}
    for name in order.split():
        command(name, inputs[name])
        now = {path: path.read_bytes() for path in Path().glob("*.out/*")}
        assert written.items() < now.items()
        written = now
    for name in order.split():
        command(name, inputs[name])
    assert set(Path().glob("*.out/*")) == set(written)
    assert "s.solve.out" in command("solve", "s.mtx").stdout


def test_a_named_folder_keeps_the_result_of_a_case(inputs):
    command("run", "s.yaml", "--out", "both")
    before = contents(Path("both"))
    for _ in range(2):
        assert "are in solve.json" in command("solve", "s.mtx", "--out", "both").stderr
    assert {name for name, _ in contents(Path("both")).items() - before.items()} == {"solve.json", "x.mtx"}
    command("run", "s.yaml", "--out", "both")
    assert set(contents(Path("both"))) == {*before, "solve.json", "x.mtx"}


def test_in_a_named_folder_the_newest_command_replaces_a_result_on_matrices(inputs):
    for name, files in {"eig": ["vectors.mtx"], "solve": ["x.mtx"], "run": ["resolved.yaml", "solution.vtu"]}.items():
        command(name, inputs[name], "--out", "latest")
        assert json.loads(Path("latest/results.json").read_text())["files"] == files
        assert set(contents(Path("latest"))) == {"results.json", *files}


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("run", "results.json solution.vtu resolved.yaml A.mtx b.mtx portrait.png solution.png"),
        ("solve", "results.json x.mtx portrait.png"),
        ("eig", "vectors.mtx"),
        ("study", "study.json study.csv"),
    ],
)
def test_a_users_file_is_named_before_the_solve_and_stays(inputs, monkeypatch, name, files):
    for work in (
        "dgfem.pipeline.running.prepare",
        "dgfem.pipeline.matrices.read_matrix",
        "dgfem.study.running.Workbench",
    ):
        monkeypatch.setattr(work, None)
    keys = ["portrait"] + ["matrix", "picture"] * (name == "run")
    for index, file in enumerate(files.split()):
        (folder := Path(str(index))).mkdir()
        (folder / file).write_text('{"files": ["notes.txt"]}')
        (folder / "notes.txt").write_text("mine")
        before, settings = contents(folder), [f"--set=output.{key}=true" for key in keys]
        assert f"{file} is there" in command(name, inputs[name], "--out", folder, *settings, status=2).stderr
        assert contents(folder) == before


def test_a_file_that_appears_during_the_run_stays(tmp_path):
    def write_both(stage):
        (stage / "a.vtu").write_text("result")
        (tmp_path / "a.vtu").write_text("mine")

    with pytest.raises(dgfem.InputError, match=r"a\.vtu is there"), destination(tmp_path).staging() as stage:
        write_both(stage)
    assert contents(tmp_path) == {"a.vtu": b"mine"}


def test_a_mesh_that_an_earlier_result_holds_is_kept_and_stays_listed(tmp_path):
    mesh = pytest.importorskip("skfem").MeshQuad().with_defaults()
    case = cantilever("quad", 1, mesh=mesh)
    for given in (case, tmp_path / "resolved.yaml", case):
        dgfem.run(given, out=tmp_path)
        assert set(contents(tmp_path)) == {"resolved.msh", "resolved.yaml", "results.json", "solution.vtu"}
    with pytest.raises(dgfem.InputError, match="would replace the input"):
        dgfem.run(case | {"mesh": tmp_path / "solution.vtu"}, out=tmp_path)


def test_a_mesh_on_another_drive_is_named_in_full(tmp_path, monkeypatch):
    def relpath(path, start=None):
        if start:
            raise ValueError("path is on mount 'C:', start on mount 'D:'")
        return path

    with monkeypatch.context() as patch:
        patch.setattr(os.path, "relpath", relpath)
        result = dgfem.run(cantilever("quad", 1, mesh=MESHES / "mixed_tri_quad.msh"), out=tmp_path)
    assert dgfem.run(tmp_path / "resolved.yaml").unknowns == result.unknowns
