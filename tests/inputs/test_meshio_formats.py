"""FLAC3D, Kratos, MOAB, PERMAS, Tecplot and AFLR files, which meshio reads behind our guards."""

import meshio
import numpy as np
import pytest

from dgfem import InputError
from dgfem.cli.mesh_report import describe_mesh
from mesh_files import box, measures

NAMES = {
    "a b.f3grid": "flac3d",
    "m.mdpa": "mdpa",
    "m.h5m": "h5m",
    "m.dato": "permas",
    "m.dat": "tecplot",
    "m.lb8.ugrid": "ugrid",
}
FLAC3D = """* GRIDPOINTS
G 11 0 0 0
G 12 2 0 0
G 13 0 3 0
G 14 0 0 4
G 15 2 3 0
G 16 0 3 4
G 17 2 0 4
G 18 2 3 4
G 20 1 1 5
Z B8 7 11 12 13 14 15 16 17 18
Z P5 3 14 17 16 20 18
ZGROUP "rock" SLOT 1
7
ZGROUP "cap"
3
F Q4 1 11 12 15 13
FGROUP "base" SLOT "Default"
1
"""
KRATOS = """Begin Properties 1
End Properties
Begin Nodes // of the corner
  1 0 0 0
  2 2 0 0
  3 0 3 0
  4 0 0 4
  End Nodes
Begin Elements SmallDisplacementElement3D4N
  1 1 1 2 3 4
End Elements
Begin Conditions SurfaceLoadCondition3D3N
  1 1 1 2 3
End Conditions
"""
PERMAS = """$STRUCTURE
$COOR
  5  0. 0. 0.
! a comment
  6  2. 0. 0.
  7  0. 3. 0.
  9  0. 0. 4.
$ELEMENT TYPE = TET4
  1  5 6 7
& 9
$NSET NAME = BASE
  5 6 7
$END STRUCTURE
"""
TECPLOT = """VARIABLES = "X", "Y", "Z"
ZONE N=4, E=1, DATAPACKING=POINT, ZONETYPE=FETETRAHEDRON
0 0 0
2 0 0
0 3 0
0 0 4
1 2 3 4
"""


def written(folder, name, cell="tetra"):
    sketch = box(cell)
    meshio.write(folder / name, meshio.Mesh(sketch.points, [sketch.blocks[0][:2]]), NAMES[name])
    return folder / name


def described(folder, name, text):
    (folder / name).write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    return describe_mesh(folder / name)


@pytest.mark.parametrize("name", NAMES)
def test_a_file_is_read_whole_and_a_cut_one_is_refused_or_warned_of(name, tmp_path):
    whole = describe_mesh(path := written(tmp_path, name))
    assert (whole["measure"], whole["warnings"]) == (pytest.approx(2), [])
    content = path.read_bytes()
    for length in np.random.default_rng(0).integers(1, len(content), 40):
        path.write_bytes(content[:length])
        try:
            cut = describe_mesh(path)
        except InputError:
            continue
        assert cut["warnings"] or cut["cells"] == whole["cells"] or content[:length].endswith(b"\n")


def test_a_flac3d_grid_keeps_its_groups(tmp_path):
    report = described(tmp_path, "m.f3grid", FLAC3D)
    assert measures(report["regions"]) == pytest.approx({"rock": 24, "cap": 2})
    assert measures(report["boundaries"]) == pytest.approx({"base": 6})


@pytest.mark.parametrize(
    ("name", "text", "lost"), [("m.mdpa", KRATOS, 1), ("m.dato", PERMAS, 1), ("m.dat", TECPLOT, 0)], ids=range(3)
)
def test_a_typed_file_is_read_and_its_lost_groups_are_told(name, text, lost, tmp_path):
    report = described(tmp_path, name, text)
    assert report["measure"] == pytest.approx(4)
    assert ["are not read" in warning for warning in report["warnings"]] == [True] * lost


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("m.mdpa", KRATOS.replace("  1 0 0 0", "  5 0 0 0"), "not numbered 1, 2, 3"),
        ("m.dato", PERMAS.replace("$COOR", "$COOR CYL"), "one Cartesian"),
        ("m.dato", PERMAS.replace("TET4", "TET10").replace("& 9", "& 9 5 5 5 5 5 5"), "tetra10 cells"),
        ("m.tec", TECPLOT + TECPLOT.partition("\n")[2], "several zones"),
        ("m.f3grid", FLAC3D.replace("B8", "B7"), "seven corners"),
        ("m.f3grid", FLAC3D.replace("\n7\n", "\n5\n"), "'rock' lists a zone or face that is not there"),
    ],
    ids=range(6),
)
def test_what_meshio_would_misread_is_refused(name, text, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        described(tmp_path, name, text)
