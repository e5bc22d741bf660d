"""Drawing in a child process: without a GL library VTK crashes, and must not take a finished solve with it."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from dgfem.analysis.result import Result
from dgfem.errors import InputError
from dgfem.io.case.model import Case
from dgfem.io.results.replacing import new_stage
from dgfem.io.results.vtu import write_vtu
from dgfem.pictures.protocol import DRAWN, NO_GL, REFUSAL, USING_GL
from dgfem.pictures.request import MESH, Options, Part, Request, Subject, vtu_names

PICTURE = "solution.png"
KILLED = -9


def view(
    subject: Subject | Part,
    options: Options,
    png: Path | None = None,
    html: Path | None = None,
    gif: Path | None = None,
) -> None:
    """Write the files, or show a window if there is none. A failure leaves earlier files as they were."""
    if isinstance(subject, Part):
        if options.field not in (None, MESH) or options.scale or options.limits:
            raise InputError("a CAD file has no fields to show or to scale; run the case, and view its result folder")
    elif subject.vtu is None and options.field != MESH:
        remedy = "run the case again with --set output.fields=true, or ask for --field mesh"
        raise InputError(f"{subject.folder} holds no fields; {remedy}")
    if isinstance(subject, Part) or options.field == MESH:
        options.refuse_without_a_field("a CAD file" if isinstance(subject, Part) else "--field mesh")
    if options.animate and png and not (html or gif):
        raise InputError("--animate: a PNG file does not move; write --gif FILE or --html FILE instead")
    with ExitStack() as stack:
        png = png and stack.enter_context(_replacing(png, ".png"))
        html = html and stack.enter_context(_replacing(html, ".html", ".htm"))
        gif = gif and stack.enter_context(_replacing(gif, ".gif"))
        request = Request(subject, options, png, html, gif)
        if request.needs_window and sys.platform == "linux" and not os.environ.get("DISPLAY"):
            raise InputError("there is no display to open a window on; write a file with --png FILE or --html FILE")
        if failure := draw_each([request])[0]:
            raise InputError(failure)


def add_picture(stage: Path, case: Case, result: Result) -> list[str]:
    """Draw `solution.png` into a staged result folder: the first load case or mode. Return any warning."""
    name = result.governing_load_case or next(iter(result.load_cases), None)
    with tempfile.TemporaryDirectory(dir=stage) as scratch:
        vtu = next((stage / file for file in vtu_names(name) if (stage / file).exists()), None)
        if vtu is None or case.output.fields is not True:
            fields = result.fields or result.load_cases[name or ""].fields
            write_vtu(vtu := Path(scratch, "solution.vtu"), [fields], case.output.model_copy(update={"fields": True}))
        shown = None if list(result.load_cases) == ["default"] else name
        subject = Subject(
            stage.parent, case, result.cells, vtu, shown, result.eigenvalues, result.frequencies, result.load_factors
        )
        try:
            view(subject, Options(), png=stage / PICTURE)
        except InputError as error:
            return [f"{PICTURE} was not written: {error}"]
    return []


@contextmanager
def _replacing(path: Path, *suffixes: str) -> Iterator[Path]:
    """Yield a scratch file that takes the place of `path` once it is complete."""
    if path.suffix.lower() not in suffixes:
        raise InputError(f"cannot write {path}: its name must end in {suffixes[0]}")
    try:
        target = Path(os.path.realpath(path))
        with new_stage(target.parent) as stage:
            yield stage / path.name
            (stage / path.name).replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; choose another place") from None


def draw_each(requests: list[Request]) -> list[str | None]:
    """Return why each request failed, or None if it did not. One child draws them all."""
    if not requests:
        return []
    # The child finds the packages that this process found, and no script of the user's that is named like one.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "PYTHONUTF8": "1"}
    command = sys.executable, "-P", "-m", "dgfem.pictures.child"
    try:
        child = subprocess.run(command, input=pickle.dumps(requests), capture_output=True, env=environment)
    except OSError as error:
        return [f"cannot start {sys.executable} to draw: {error.strerror}"] * len(requests)
    said, logged = (stream.decode(errors="replace").strip() for stream in (child.stdout, child.stderr))
    lines = [line for line in said.splitlines() if line == DRAWN or line.startswith(REFUSAL)]
    failures = [None if line == DRAWN else json.loads(line.removeprefix(REFUSAL)) for line in lines]
    return failures + [_explain(child.returncode, said, logged)] * (len(requests) - len(failures))


def _explain(status: int, said: str, logged: str) -> str:
    if status == KILLED:
        return "drawing was killed, most likely for lack of memory; open the VTU file in ParaView on a larger machine"
    if USING_GL in said and status != 1:
        return NO_GL
    cause = logged.splitlines()[-1] if logged else f"exit status {status}"
    return f"drawing failed ({cause}); open the VTU file in ParaView instead"
