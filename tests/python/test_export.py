"""`dgfem export`, read back by meshio and by VTK."""

import os
import sys
from pathlib import Path

import meshio
import numpy as np
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import dgfem
from dgfem.cli.app import app
from dgfem.io.meshes.formats.gmsh_writing import write_gmsh
from dgfem.io.results.meshio_mesh import _pieces
from dgfem.mesh.cell_types import CELL_TYPES, lagrange_nodes
from dgfem.mesh.checking import check_mesh
from dgfem.post.probes import COMPONENTS
from models import CELLS, box, cantilever, dimension_of


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def export(*arguments, status=0):
    outcome = CliRunner().invoke(app, ["export", "out", *arguments])
    assert outcome.exit_code == status, outcome.output
    return " ".join(outcome.output.split())


def read_xdmf(pv):
    """PyVista's own reader needs time steps."""
    from vtkmodules.vtkIOXdmf2 import vtkXdmfReader

    reader = vtkXdmfReader(file_name="fields.xdmf")
    reader.Update()
    return pv.wrap(reader.GetOutputDataObject(0))


def solved(cell, degree):
    dimension = dimension_of(cell)
    write_gmsh(Path("box.msh"), check_mesh(box(cell, [1.0] * dimension, [2] * dimension)))
    case = cantilever(cell, 1, discretization={"degree": degree}) | {"mesh": {"file": "box.msh"}}
    return dgfem.run(case, out="out").to_meshio()


@pytest.mark.parametrize(
    ("cell", "degree"), [("triangle", 2), ("quad", 3), ("tetra", 2), ("hexahedron", 2), ("mixed", 1), ("mixed", 2)]
)
def test_every_format_has_the_fields_at_their_points(cell, degree):
    expected = solved(cell, degree)
    for suffix in ("vtu", "VTK", "xdmf", "med", "msh", "avs", "tec"):
        said = export(f"fields.{suffix}")
        mesh = meshio.read(f"fields.{suffix}", "gmsh" if suffix == "msh" else None)
        assert ("cut into linear ones" in said) == (sum(map(len, mesh.cells)) > sum(map(len, expected.cells)))
        assert_allclose(mesh.points[:, : dimension_of(cell)], expected.points[:, : dimension_of(cell)], atol=1e-13)
        assert_allclose(np.ravel(mesh.point_data["von_mises"]), expected.point_data["von_mises"], atol=1e-12)
        if suffix == "tec":
            stress = np.column_stack([mesh.point_data[f"stress_{label}"] for label in COMPONENTS])
        else:
            stress = mesh.point_data["stress"][:, [0, 4, 8, 1, 5, 2] if suffix == "msh" else slice(None)]
        assert_allclose(stress, expected.point_data["stress"], atol=1e-12)


@pytest.mark.parametrize("degree", [1, 2, 3])
@pytest.mark.parametrize("cell", [*CELLS, "wedge", "mixed"])
def test_vtk_finds_the_same_field_inside_the_cells(cell, degree):
    pv = pytest.importorskip("pyvista")
    stress = solved(cell, degree).point_data["stress"]
    places = np.random.default_rng(0).uniform(0.05, 0.95, (30, 3)) * [1, 1, dimension_of(cell) == 3]
    expected = pv.PolyData(places).sample(pv.read("out/solution.vtu"))["displacement"]
    for suffix in ("vtu", "vtk", "xdmf", "avs", "tec"):
        is_cut = "cut into" in export(f"fields.{suffix}")
        reader = {"avs": pv.AVSucdReader, "tec": pv.TecplotReader}.get(suffix, pv.get_reader)
        grid = read_xdmf(pv) if suffix == "xdmf" else reader(f"fields.{suffix}").read()
        if suffix in ("vtu", "vtk", "xdmf"):
            assert_allclose(grid["stress"], stress)
        if pv.CellType.BIQUADRATIC_QUADRATIC_WEDGE in getattr(grid, "celltypes", ()):  # VTK probes this cell inexactly
            places_in_cell = np.reshape(
                grid.GetCell(int(np.argmax(grid.celltypes == 32))).GetParametricCoords(), (-1, 3)
            )
            assert_allclose(places_in_cell, lagrange_nodes(CELL_TYPES["wedge"], 2))
            continue
        found = pv.PolyData(places).sample(grid[0] if isinstance(grid, pv.MultiBlock) else grid)
        values = (
            np.column_stack([found[f"displacement_{axis}"] for axis in "xyz"])
            if suffix == "tec"
            else found["displacement"]
        )
        assert_allclose(values, expected, atol=(0.05 if is_cut else 1e-4) * np.abs(expected).max(), err_msg=suffix)


@pytest.mark.filterwarnings("ignore:numpy.ndarray size changed")
@pytest.mark.parametrize(("cell", "degree"), [("triangle", 2), ("quad", 2), ("tetra", 2), ("mixed", 1)])
def test_vtk_finds_the_same_field_in_an_exodus_file(cell, degree):
    pv, _ = pytest.importorskip("pyvista"), pytest.importorskip("netCDF4")
    solved(cell, degree)
    assert "meshio loses these cells' region and error" in export("fields.exo")
    reader = pv.ExodusIIReader("fields.exo")
    reader.reader.SetApplyDisplacements(False)
    places = pv.PolyData(np.random.default_rng(0).uniform(0.05, 0.95, (30, 3)) * [1, 1, dimension_of(cell) == 3])
    found, expected = (places.sample(grid) for grid in (reader.read()[0].combine(), pv.read("out/solution.vtu")))
    assert_allclose(found["stress_xy"], expected["stress"][:, 3], atol=1e-3)


@pytest.mark.parametrize("degree", [2, 3])
@pytest.mark.parametrize("cell", [*CELLS, "wedge"])
def test_the_linear_pieces_of_a_cell_are_upright_and_fill_it(cell, degree):
    shape = CELL_TYPES[cell]
    corners = lagrange_nodes(shape, degree)[_pieces(shape, degree)]
    axes = [shape.corners.index(tuple(row)) for row in np.eye(shape.dimension)]
    assert_allclose(
        np.linalg.det(corners[:, axes] - corners[:, :1]), np.full(degree**shape.dimension, degree**-shape.dimension)
    )
    assert_allclose(corners.mean(axis=(0, 1)), shape.centre)
    assert len(np.unique(corners.mean(axis=1).round(9), axis=0)) == len(corners)


def test_a_load_case_is_chosen_by_name_and_the_default_is_told():
    loads = {"down": [{"body_force": [0, -1]}], "push": [{"body_force": [-1, 0]}]}
    result = dgfem.run(cantilever("quad", 2, loads=[], load_cases=loads), out="out")
    assert "fields of 'down' alone; --load-case chooses among down, push" in export("first.xdmf")
    assert export("push.xdmf", "--load-case", "push") == "wrote push.xdmf wrote push.h5"
    assert_allclose(meshio.read("push.xdmf").point_data["stress"], result.load_cases["push"].fields.stress)


def test_a_refusal_names_its_cause_and_loses_nothing(monkeypatch):
    solved("triangle", 1)
    Path("taken.h5").write_text("mine")
    Path("earlier.e").write_text("mine")
    monkeypatch.setitem(sys.modules, "netCDF4", None)
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    for file, cause in {
        "fields.xyz": "its suffix names no format; choose from .avs",
        "fields": "its suffix names no format",
        "fields.stl": "meshio cannot write these fields to .stl files",
        "absent/fields.vtk": "No such file or directory",
        "out/solution.vtu": "it is part of this result",
        "box.msh": "or its mesh",
        "taken.xdmf": "its data would replace taken.h5",
        "earlier.e": "pip install netCDF4",
    }.items():
        assert cause in export(file, status=2)
    monkeypatch.setattr(meshio, "write", lambda *_: sys.exit(1))
    assert "meshio cannot write this result" in export("fields.vtk", status=2)
    assert before == {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    assert sorted(os.listdir()) == ["box.msh", "earlier.e", "out", "taken.h5"]
