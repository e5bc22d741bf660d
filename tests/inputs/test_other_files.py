"""Files of another format than their suffix says, of formats that are not read, and with unsupported cells."""

import numpy as np
import pytest

from dgfem import InputError
from dgfem.cli.mesh_report import describe_mesh
from dgfem.io.case.loading import load_case
from mesh_files import SUFFIXES, box, write


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_content_decides_where_the_suffix_misleads(tmp_path, suffix):
    path = write(box("tetra"), tmp_path / f"m{suffix}")
    whole = describe_mesh(path)
    for other in (".inp" if suffix == ".msh" else ".msh", ".txt"):
        path = path.rename(path.with_suffix(other))
        assert describe_mesh(path) == whole


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("job.inp", b"*NODE\n1,0,0\n", "job.inp: this deck has no .STEP, and so is only a mesh; .*'mesh: job.inp'"),
        ("big.bdf", b"GRID,1,,0.,0.,0.\n" * 60_000, "is a Nastran deck, not a case"),
        ("m.msh", b"$MeshFormat\n4.1 1 8\n\xff\0", "is a Gmsh mesh, not a case"),
        ("a.mtx", b"%%MatrixMarket matrix array real general\n1 1\n1\n", "not a case; give it to 'dgfem solve'"),
        ("part", b"ISO-10303-21;\n", "is STEP geometry, not a case; .*'mesh: part'"),
    ],
    ids=range(5),
)
def test_a_file_given_as_a_case_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_case(tmp_path / name)


def test_a_case_may_have_any_suffix(tmp_path):
    (tmp_path / "case.inp").write_text("problem: laplace_eigen\nmesh: m.msh")
    assert load_case(tmp_path / "case.inp")[0].mesh.file == "m.msh"


@pytest.mark.parametrize("binary", [False, True])
def test_gmsh_22_with_parametric_nodes(tmp_path, binary):
    nodes = [(1, [0, 0, 0], 0, []), (2, [2, 0, 0], 1, [0.5]), (3, [0, 3, 0], 2, [0.1, 0.2]), (4, [0, 0, 4], 3, [])]
    if binary:
        rows = [
            np.int32(tag).tobytes() + np.float64(at).tobytes() + np.int32([on, 1]).tobytes() + np.float64(uv).tobytes()
            for tag, at, on, uv in nodes
        ]
        header, body, cell = b"2.2 1 8\n\1\0\0\0", b"".join(rows), np.int32([4, 1, 0, 1, 1, 2, 3, 4]).tobytes()
    else:
        rows = [" ".join(map(str, [tag, *at, on, 1, *uv])) for tag, at, on, uv in nodes]
        header, body, cell = b"2.2 0 8", "\n".join(rows).encode(), b"1 4 0 1 2 3 4"
    (tmp_path / "m.msh").write_bytes(
        b"$MeshFormat\n%b\n$EndMeshFormat\n$ParametricNodes\n4\n%b\n$EndParametricNodes\n$Elements\n1\n%b\n$EndElements\n"
        % (header, body, cell)
    )
    assert describe_mesh(tmp_path / "m.msh")["measure"] == pytest.approx(4)


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("named", [(0, 2), (1,), (2,), (0,)], ids=str)
def test_legacy_vtk_with_unnamed_components(tmp_path, binary, named):
    pyvista = pytest.importorskip("pyvista")
    grid = pyvista.ImageData(dimensions=(3, 2, 2)).cast_to_unstructured_grid()
    grid.cell_data["flow"], grid.cell_data["region"] = np.ones((2, 3)), [4, 5]
    for array in (grid.GetCellData().GetArray("flow"), grid.GetPoints().GetData()):
        for component in named:
            array.SetComponentName(component, f"part {component}")
    grid.save(tmp_path / "m.vtk", binary=binary)
    report = describe_mesh(tmp_path / "m.vtk")
    assert (report["measure"], list(report["regions"])) == (pytest.approx(2), ["4", "5"])
