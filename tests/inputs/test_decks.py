"""What is particular to Abaqus and Nastran decks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from dgfem import InputError
from dgfem.cli.mesh_report import describe_mesh
from dgfem.io.meshes.reading import read_mesh
from dgfem.mesh.checking import check_mesh
from dgfem.mesh.transforms import shuffled
from dgfem.model.conditions import Condition
from dgfem.physics.selection import select_sides
from mesh_files import counts, measures
from models import MESHES

BRICK = """*Node
1, 0, 0, 0
2, 1.D0, 0, 0
3, 1, 2
4, , 2, 0
5, 0, 0, 3
6, 1, 0, 3
7, 1, 2, 3
8, 0, 2, 3
*Element, type=C3D8R, elset=Body
1, 1, 2, 3, 4,
5, 6, 7, 8
"""
PART = f"*Part, name=Brick\n{BRICK}*End Part\n"
GRIDS = "GRID,1,,0.,0.,0.\nGRID,2,,1.,0.,0.\nGRID,3,,0.,2.,0.\nGRID,4,,0.,0.,3.\n"
TETRA = GRIDS + "CTETRA,1,7,1,2,3,4\n"


@pytest.fixture
def describe(tmp_path):
    def described(name, text, **others):
        for other, content in others.items():
            (tmp_path / other).write_text(content)
        (tmp_path / name).write_text(text)
        return describe_mesh(tmp_path / name)

    return described


def test_instances_are_moved_then_turned_and_name_the_sets_that_clash(describe):
    report = describe(
        "m.inp",
        f"""{PART}*Assembly, name=All
        *Instance, name=A, part=brick
        *Nset, nset=foot, generate
        1, 4
        *End Instance
        *Instance, name="B 2", part=Brick
        10, 0, 0
        5, 0, 0, 5, 0, 1, 90
        *End Instance
        *Elset, elset=both
        a.body, "B 2".1
        *Nset, nset=tip, instance="B 2"
        7,
        *Surface, name=skin
        A.Body,
        *End Assembly""",
    )
    assert_allclose(report["bounds"], [[0, 0, 0], [5, 6, 3]], atol=1e-14)
    assert counts(report["regions"]) == {"A.Body": 1, "B 2.Body": 1, "both": 2}
    assert measures(report["boundaries"]) == pytest.approx({"foot": 2, "skin": 22})
    assert (counts(report["point_groups"]), report["warnings"]) == ({"tip": 1}, [])


@pytest.mark.parametrize(
    ("element", "centres"),
    [
        ("C3D8\n1,1,2,3,4,5,6,7,8", [[0.5, 1, 0], [0.5, 1, 3], [0.5, 0, 1.5], [1, 1, 1.5], [0.5, 2, 1.5], [0, 1, 1.5]]),
        ("C3D4\n1,1,2,4,5", np.array([[1, 2, 0], [1, 0, 3], [1, 2, 3], [0, 2, 3]]) / 3),
        ("CAX4\n1,1,4,3,2", [[0, 1], [0.5, 2], [1, 1], [0.5, 0]]),
        ("CPE3H\n1,1,2,3", [[0.5, 0], [1, 1], [0.5, 1]]),
    ],
)
def test_face_numbers(tmp_path, element, centres):
    surfaces = "".join(f"*surface,name=f{k}\n1,s{k + 1}\n" for k in range(len(centres)))
    (tmp_path / "m.inp").write_text(BRICK.split("*Element")[0] + f"*element,type={element}\n{surfaces}")
    mesh = check_mesh(read_mesh(tmp_path / "m.inp"))
    assert_allclose([mesh.points[mesh.side_corners(g.members)[0]].mean(axis=0) for g in mesh.boundaries], centres)


def test_sets_grow_nest_and_span_gaps(describe):
    sets = """*NSET,
    NSET=Low, GENERATE
    1, 2
    *nset, nset=LOW
    3, 4
    *Nset, nset=again
    low
    *Nset, nset=odd, generate
    1, 999999999999, 6
    *Nset, nset=all, elset=BODY
    *Surface, name=nodes, type=node
    again, 1.0
    *Surface, name=punch, type=segments
    start, 0, 0
    *Tie, name=glue"""
    report = describe("m.inp", BRICK + sets)
    assert counts(report["boundaries"]) == {"Low": 1, "again": 1, "all": 6, "nodes": 1}
    assert (counts(report["point_groups"]), list(report["unusable_groups"])) == ({"odd": 2}, ["punch"])
    assert report["warnings"] == ["only the deck's cells and sets are read, not its *TIE; see 'mesh.as_deck'"]


def test_second_order_node_sets_go_by_their_middle_nodes(tmp_path):
    nodes = [(0, 0), (2, 0), (2, 2), (0, 2), (1, 0), (2, 1), (1, 2), (0, 1)]
    (tmp_path / "m.inp").write_text(
        "*NODE\n"
        + "".join(f"{label}, {x}, {y}\n" for label, (x, y) in enumerate(nodes, 1))
        + "*ELEMENT, TYPE=CPS8\n1,1,2,3,4,5,6,7,8\n*NSET, NSET=rails\n1,2,3,4,5,7\n*NSET, NSET=reaching\n1,5,2,6"
    )
    mesh = check_mesh(shuffled(read_mesh(tmp_path / "m.inp")))
    assert len(mesh.select("boundary", ["rails"], ())) == 2
    with pytest.raises(InputError, match=r"on none of its facets, as at \(2, 1\)"):
        select_sides(mesh, Condition("pressure", 1, boundary=["reaching"]))


def test_local_systems_of_an_abaqus_deck(describe):
    report = describe(
        "m.inp",
        "*System\n10,0,0, 10,5,0\n*Node\n1,1,0\n*Node, system=C\n2,2,90\n"
        "*System\n*Node\n3,10,0\n*Element,type=CPS3\n1,1,2,3",
    )
    assert_allclose(report["bounds"], [[8, 0], [10, 1]], atol=1e-14)


@pytest.mark.parametrize("name", ["assembly_surfaces_cps4r.inp", "ring_hexahedron20_large.bdf"])
def test_decks_as_editors_save_them(tmp_path, name):
    text, comment = (MESHES / name).read_text().lower(), "** é\n" if name.endswith("inp") else "$ é\n"
    for encoding in ("utf-8-sig", "latin-1"):
        (tmp_path / name).write_text(text.replace("\n", "\n" + comment), encoding, newline="\r\n")
        assert describe_mesh(tmp_path / name) == describe_mesh(MESHES / name)


def test_includes_may_hold_data_lines_and_nest(describe):
    nodes, elements = BRICK.removeprefix("*Node\n").split("*Element")
    others = {"a b.txt": "*include,input=nodes", "nodes": nodes}
    assert describe("m.inp", '*Node\n*Include, input="a b.txt"\n*Element' + elements, **others)[
        "measure"
    ] == pytest.approx(6)
    assert describe("m.inp", "*Node, input=nodes\n*Element" + elements)["measure"] == pytest.approx(6)
    deck = "SOL 101\nCEND\nSET 1 = 1,2\nBEGIN BULK\ninclude 'gr\n  ids'\nCTETRA,1,7,1,2,3,4\nENDDATA\nCPENTA"
    assert describe("m.dat", deck, grids=GRIDS)["measure"] == pytest.approx(1)


def test_nastran_fields_reals_and_absent_middle_nodes(describe):
    report = describe(
        "m.nas",
        """GRID           1             0.0     0.0     0.0
GRID\t2\t\t100.-2\t0.\t0.
GRID*                  3                              0.          .02D+2*G3
*G3                   0.
GRID*,4,,0.,0.
*,.3+1
GRID    5               .5      -1.5-1                          $ a comment
CTETRA  1       7       1       2       3       4       5               +T1
+T1
SET3,4,GRID,2,THRU,4
RBE2,9,1,123,2""",
    )
    assert (report["cell_types"], report["bounds"]) == ({"tetra10": 1}, [[0, -0.15, 0], [1, 2, 3]])
    assert report["measure"] == pytest.approx(1.075)
    assert (counts(report["regions"]), counts(report["boundaries"])) == ({"7": 1}, {"set4": 1})
    assert report["warnings"] == ["only the deck's cells and sets are read, not its RBE2"]


def test_blank_properties_make_no_regions(describe):
    report = describe("m.bdf", GRIDS + "CTETRA,1,,1,2,3,4")
    assert (report["cells"], report["regions"]) == (1, {})


def test_nastran_coordinate_systems_rest_on_each_other(describe):
    report = describe(
        "m.bdf",
        """CORD2C,2,1,0.,0.,0.,0.,0.,1.,+
+,1.,0.,0.
CORD2R,1,,10.,0.,0.,10.,0.,1.
,10.,1.,0.
CORD1S,3,1,4,2
GRDSET,,1
GRID,1,,0.,0.,0.
GRID,2,2,2.,90.,0.
GRID,3,3,1.,90.,90.
GRID,4,0,10.,0.,3.
CTETRA,1,1,1,2,3,4""",
    )
    assert_allclose(report["bounds"], [[8, -1, 0], [10, 0, 3]], atol=1e-14)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("m.inp", "*Include, input=other", r"other, line 1: the includes form a loop, m.inp -> other -> m.inp"),
        ("m.inp", BRICK + "*Include, input=none", "line 13: the included file 'none' is not there"),
        ("m.inp", BRICK.replace("C3D8R", "S4R"), "line 10: it holds shells of type S4R"),
        ("m.inp", BRICK.replace("C3D8R", "B31"), "beams of type B31"),
        ("m.inp", BRICK + "*Element,type=T3D2,elset=t\n2,1,7\n*Solid Section,elset=t", "trusses of type T3D2"),
        ("m.inp", BRICK.replace("3, 1, 2\n", "3, 1; 2\n"), "line 4: expected finite numbers"),
        ("m.inp", BRICK[:-4], "line 12: a C3D8R element needs its number and 8 nodes"),
        ("m.inp", BRICK.replace("7, 8", "7, 9"), "element 1 uses node 9"),
        ("m.inp", BRICK + "*Node\n8, 5, 5, 5", "two nodes have the number 8"),
        ("m.inp", BRICK + "*Ngen\n1, 8", r"line 13: \*NGEN is not supported"),
        ("m.inp", BRICK + "*Elset, elset=a\nBodi", "line 14: 'Bodi' is no element set .* did you mean 'Body'"),
        ("m.inp", "*Part, name=Brick\n" + BRICK, r"line 1: this \*PART has no \*END PART"),
        ("m.inp", PART + "*Instance, name=a, part=Brik", "did you mean 'Brick'"),
        ("m.bdf", "INCLUDE 'm.bdf'", "line 1: the includes form a loop"),
        ("m.bdf", "BEGIN BULK\n" + TETRA + "GRID,5,,1.,1.,1.", "no ENDDATA, so it seems cut off"),
        ("m.bdf", TETRA[:-3], "line 5: entry 6 of this CTETRA must be a whole number, not nothing"),
        ("m.bdf", TETRA + "CQUAD4,2,8,1,2,3,4\nPSHELL,8,1,0.1", "shells of type CQUAD4, such as element 2"),
        ("m.bdf", TETRA + "CBAR,2,8,1,2\nPBARL,8,1", "beams of type CBAR"),
        ("m.bdf", TETRA.replace("GRID,4,", "GRID,4,6"), "coordinate system 6 is used, but no"),
        ("m.bdf", TETRA.replace("GRID,4,", "GRID,4,6") + "CORD1R,6,1,4,2", "coordinate system 6 rests on itself"),
        ("m.bdf", TETRA + "=,*1,=", "line 6: replication"),
        ("m.bdf", GRIDS + "CHEXA,1,1,1,2,3,4,5,6,+A\n+B,7,8", "continuation of this CHEXA does not follow it"),
    ],
    ids=lambda text: text[-24:],
)
def test_mistakes_name_their_line(describe, name, text, message):
    with pytest.raises(InputError, match=message):
        describe(name, text, other="*Include, input=m.inp")
