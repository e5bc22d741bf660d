"""What to draw and how, checked as far as it can be without VTK."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from dgfem.errors import InputError, suggest
from dgfem.io.case.conversion import model_of
from dgfem.io.case.loading import load_case
from dgfem.io.case.meshes import MeshSource
from dgfem.io.case.model import Case
from dgfem.io.geometry.meshing import mesh_geometry
from dgfem.io.geometry.sources import Geometries, mesh_geometries, with_bonds
from dgfem.io.meshes.building import build_mesh, naming_the_file
from dgfem.io.results.folder import RESOLVED, RESULTS
from dgfem.io.results.replacing import clear_leftovers
from dgfem.mesh.mesh import Mesh
from dgfem.model.dimension import check_dimension
from dgfem.model.expression import AXES

MESH = "mesh"
"""The field that shows the model instead of its solution."""
SIZE = (1200, 800)
FEWEST_PIXELS, MOST_PIXELS = 200, 8000
MOST_ZOOM = 1000


@dataclass(frozen=True)
class Subject:
    """One load case of a result, or its modes."""

    folder: Path
    case: Case
    cells: int
    vtu: Path | None
    load_case: str | None
    """None unless the case names its load cases."""
    eigenvalues: list[float] | None
    frequencies: list[float] | None
    load_factors: list[float] | None = None

    @classmethod
    def read(cls, folder: Path, load_case_name: str | None = None) -> "Subject":
        """Open a result folder, by default at its first load case, or at the one that buckles first."""
        results = results_path(folder)
        try:
            summary = json.loads(results.read_bytes())
            steps = summary.get("steps", {})
            names, files, cells = (
                list(steps or summary.get("load_cases", {})),
                list(summary["files"]),
                summary.get("cells"),
            )
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            raise InputError(f"{results} is unreadable or not from dgfem; run the case again") from None
        if cells is None:
            raise InputError(f"{folder} holds the result of a bare matrix, which has no mesh to draw")
        if load_case_name is not None and load_case_name not in names:
            raise InputError(f"--load-case: {folder} has no '{load_case_name}'; {suggest(load_case_name, names)}")
        name = load_case_name or summary.get("governing_load_case") or next(iter(names), None)
        vtu = vtu_of(folder, files, name, steps)
        shown, resolved = None if names == ["default"] else name, RESOLVED
        if steps:  # each of a deck's cases has its own file, and only some name their loads
            summary, resolved = steps[name], Path(steps[name]["case"]).name
        case = load_case(folder / resolved)[0]
        shown = shown if case.load_cases or not steps else None
        factors = (summary["load_cases"][name] if "governing_load_case" in summary else summary).get("load_factors")
        if factors == []:
            raise InputError(f"--load-case: '{name}' does not buckle the body, so it has no mode to draw")
        return cls(folder, case, cells, vtu, shown, summary.get("eigenvalues"), summary.get("frequencies"), factors)

    def rebuilt_mesh(self) -> Mesh:
        """Return the mesh that the case gives, before any adaptation."""
        source, model = self.case.mesh, model_of(self.case)
        for missing in (self.folder / file for file in source.files if not (self.folder / file).is_file()):
            remedy = f"correct its path in {self.folder / RESOLVED}"
            raise InputError(f"the model needs the mesh file {missing}, which is missing; {remedy}")
        mesh = build_mesh(source, self.folder, model.mesh_degree, ties=model.ties)
        if len(mesh.cells) != self.cells and not model.accuracy:
            counts = f"it has {len(mesh.cells):,} cells, and the result {self.cells:,}"
            raise InputError(f"the mesh has changed since the run: {counts}; run the case again")
        return mesh


@dataclass(frozen=True)
class Part:
    """A CAD file, alone or as the mesh of a case."""

    name: str
    source: MeshSource
    folder: Path
    geometries: Geometries
    case: Case | None = None
    load_case: str | None = None

    @classmethod
    def read(cls, file: Path, case_file: Path | None, load_case_name: str | None) -> "Part":
        """A case that has another mesh is shown on this file."""
        alone = MeshSource(file=str(file.absolute()))
        if case_file is None:
            if load_case_name is not None:
                raise InputError("--load-case needs a case; name its file after the CAD file")
            with naming_the_file(file, ()):
                return cls(file.name, alone, Path(), {("mesh",): mesh_geometry(file)})
        case, source = load_case(case_file)
        if load_case_name not in (None, *(names := case.load_cases or ["default"])):
            raise InputError(
                f"--load-case: {case_file} has no '{load_case_name}'; {suggest(load_case_name or '', names)}"
            )
        is_named = file.resolve() in [(source.folder / own).resolve() for own in case.mesh.files]
        mesh = case.mesh.model_copy(update={"refine": 0}) if is_named else alone
        with source.placing_errors():
            check_dimension(model_of(case), 3)
            geometries = mesh_geometries(mesh, source.folder)
        return cls(file.name, mesh, source.folder, geometries, with_bonds(case, geometries), load_case_name)


def vtu_names(load_case_name: str | None) -> list[str]:
    """Return the files that may hold a load case's fields, the more specific first."""
    return [f"solution.{load_case_name}.vtu", "solution.vtu"] if load_case_name else ["solution.vtu"]


def vtu_of(folder: Path, files: list[str], name: str | None, steps: dict[str, Any]) -> Path | None:
    """Return the one of a result's `files` that has the fields of a load case or of one of its `steps`."""
    names = vtu_names(name)
    if name in steps and Path(steps[name]["case"]).name != RESOLVED:  # the plain name is that of a deck's first case
        names = names[:1]
    return next((folder / file for file in names if file in files), None)


def results_path(folder: Path) -> Path:
    try:
        if not (folder / RESULTS).exists():
            clear_leftovers(folder)  # a killed run may have moved it aside
        if (folder / RESULTS).exists():
            return folder / RESULTS
        cause = f"it holds no {RESULTS}" if folder.is_dir() else "it is a file" if folder.exists() else "it is missing"
        near = [path for path in (folder.parent, folder.parent / f"{folder.stem}.out") if (path / RESULTS).exists()]
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from None
    remedy = f"did you mean {near[-1]}?" if near else "give the folder that 'dgfem run' wrote"
    raise InputError(f"{folder} is not a result folder: {cause}; {remedy}")


@dataclass(frozen=True)
class Cut:
    """A plane through a point, through the field's peak, or else through the middle of the body's bounding box."""

    normal: tuple[float, ...]
    through: tuple[float, ...] | Literal["peak"] | None = None

    @classmethod
    def across(cls, axis: int, position: float) -> "Cut":
        normal = tuple(float(own == axis) for own in range(len(AXES)))
        return cls(normal, tuple(position * own for own in normal))

    @classmethod
    def parse(cls, text: str) -> "Cut":
        direction, equals, place = (part.strip() for part in text.lower().partition("="))
        option, example = f"--cut {text}", "y, or y=0.5; y=peak; or a normal and a point, 1,1,0=5,0,0"
        axis = AXES.index(direction) if direction in tuple(AXES) else None
        normal = _numbers(direction, 3, option, example) if axis is None else cls.across(axis, 0).normal
        if not any(normal):
            raise InputError(f"{option}: the normal is no direction; write it as in 1,1,0")
        if not equals or place == "peak":
            return cls(normal, "peak" if equals else None)
        if axis is None:
            return cls(normal, _numbers(place, 3, option, example))
        return cls.across(axis, _numbers(place, 1, option, example)[0])


@dataclass(frozen=True)
class Options:
    """What is None is chosen to suit the result."""

    field: str | None = None
    scale: float | None = None
    cut: Cut | None = None
    limits: tuple[float, ...] | None = None
    viewpoint: tuple[float, ...] | None = None
    size: tuple[int, ...] = SIZE
    zoom: float = 1.0
    section: bool = False
    """Whether only the face of the cut is shown."""
    animate: bool = False
    lettering: float = 1.0
    """Multiplies the size of the text in a PNG."""
    rings_peak: bool = False
    """For a still picture: a ring in front of the body marks the largest value."""

    @classmethod
    def parse(
        cls,
        field: str | None = None,
        scale: float | None = None,
        cut: str | None = None,
        limits: str | None = None,
        viewpoint: str | None = None,
        size: str | None = None,
        zoom: float = 1.0,
        section: bool = False,
        animate: bool = False,
    ) -> "Options":
        """Read the command's options."""
        if scale is not None and not math.isfinite(scale):
            raise InputError(f"--scale {scale}: give a finite factor; 0 shows the undeformed shape")
        if field == MESH and (scale or limits):
            raise InputError(f"{'--scale' if scale else '--range'} does not apply to --field mesh; remove it")
        ends = None if limits is None else _numbers(limits, 2, f"--range {limits}", "0,250e6")
        if ends and ends[0] >= ends[1]:
            raise InputError(f"--range {limits}: the lower value comes first, and the two must differ")
        direction = None if viewpoint is None else _numbers(viewpoint, 3, f"--from {viewpoint}", "1,-1,1")
        if direction and not any(direction):
            raise InputError(f"--from {viewpoint}: this is no direction; write it as in 1,-1,1")
        pixels = SIZE if size is None else _numbers(size.lower().replace("x", ","), 2, f"--size {size}", "1200x800")
        if not all(FEWEST_PIXELS <= count <= MOST_PIXELS for count in pixels):
            raise InputError(f"--size {size}: each side must be {FEWEST_PIXELS} to {MOST_PIXELS} pixels")
        if not 1 <= zoom <= MOST_ZOOM:
            raise InputError(f"--zoom {zoom:g}: give a factor from 1 to {MOST_ZOOM}")
        if section and cut is None:
            raise InputError("--section shows the face of a cut; add one, as in --cut y")
        plane = None if cut is None else Cut.parse(cut)
        return cls(field, scale, plane, ends, direction, tuple(map(round, pixels)), zoom, section, animate)

    def refuse_without_a_field(self, what: str) -> None:
        given = {"--section": self.section, "--animate or --gif": self.animate}
        given["a cut through the peak"] = self.cut is not None and self.cut.through == "peak"
        for option in (option for option, is_given in given.items() if is_given):
            raise InputError(f"{option} needs a field, and {what} shows none; remove it")


def _numbers(text: str, count: int, place: str, example: str) -> tuple[float, ...]:
    try:
        numbers = tuple(map(float, text.split(",")))
    except ValueError:
        numbers = ()
    if len(numbers) != count or not all(map(math.isfinite, numbers)):
        raise InputError(f"{place}: write it as in {example}")
    return numbers


@dataclass(frozen=True)
class Request:
    """One task of the child. Without a file, it opens a window."""

    subject: Subject | Part
    options: Options
    png: Path | None = None
    html: Path | None = None
    gif: Path | None = None

    @property
    def needs_window(self) -> bool:
        return not (self.png or self.html or self.gif)
