"""Netgen, TetGen, universal, Fluent, Exodus, SU2, AVS UCD, binary Medit and DOLFIN files, against known measures."""

import itertools
import shutil
import tracemalloc

import meshio
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.io import netcdf_file

import dgfem
from dgfem import InputError
from dgfem.cli.mesh_report import describe_mesh
from dgfem.io.meshes.formats import exodus
from dgfem.io.meshes.formats.through_meshio import read_texts
from dgfem.io.meshes.reading import read_mesh
from mesh_files import box, counts, measures
from models import MESHES

EXPORTS = MESHES / "exports"
RING = {"bottom": 1, "outer": np.pi, "left": 1, "inner": np.pi / 2}
FACES = {
    "triangle": "01 12 20",
    "quad": "01 12 23 30",
    "tetra": "021 013 123 203",
    "hexahedron": "0321 4567 0154 1265 2376 3047",
    "wedge": "021 345 0143 1254 2035",
    "pyramid": "0321 014 124 234 304",
}


def groups(report):
    return measures(report["regions"]) | measures(report["boundaries"])


def tagged_blocks(source):
    """Return meshio's mesh of a Gmsh file, and its blocks with their elements' physical numbers."""
    mesh = meshio.read(source, "gmsh")
    return mesh, list(zip(mesh.cells, mesh.cell_data["gmsh:physical"], strict=True))


def write_fluent(path, source, binary=False):
    """The cells are in the order of their zones, and the faces between two zones are a zone of their own."""
    mesh, blocks = tagged_blocks(source)
    top = max(block.dim for block in mesh.cells)
    names = {(int(dimension), int(tag)): name for name, (tag, dimension) in mesh.field_data.items()}
    rows = [(b.dim, tag, b.type, row) for b, tags in blocks for tag, row in zip(tags, b.data + 1, strict=True)]
    cells = sorted((row[1:] for row in rows if row[0] == top), key=lambda row: row[0])
    marked = {frozenset(row): names[dimension, tag] for dimension, tag, _, row in rows if dimension < top}
    faces, zones = {}, {}
    for label, (_, shape, row) in enumerate(cells, 1):
        for nodes in (row[list(map(int, word))].tolist() for word in FACES[shape].split()):
            faces.setdefault(frozenset(nodes), [nodes]).append(label)
    for key, (nodes, first, *second) in faces.items():
        inner = second and ("interior" if cells[first - 1][0] == cells[second[0] - 1][0] else "joint")
        zones.setdefault(inner or marked.get(key, "wall"), []).append(
            [len(nodes), *nodes[::-1], first, *second, 0][: len(nodes) + 3]
        )

    def section(index, header, table, dtype="<i4"):
        header = " ".join(f"{number:x}" for number in header)
        if binary:
            body = np.array([*itertools.chain(*table)], dtype).tobytes()
            return f"(30{index} ({header})\n(".encode() + body + f")\nEnd of Binary Section   30{index})\n".encode()
        body = "".join(" ".join(format(n, "x" * (dtype == "<i4")) for n in row) + "\n" for row in table)
        return f"({index} ({header})(\n{body}))\n".encode()

    parts = [f"(0 a grid\n nodes: (10 (id start end type) (x y z ...)))\n(2 {top})\n".encode()]
    totals = {10: len(mesh.points), 12: len(cells), 13: len(faces)}
    parts += [f"({index} (0 1 {total:x} 0))\n".encode() for index, total in totals.items()]
    parts.append(section(10, [1, 1, len(mesh.points), 1, top], mesh.points[:, :top].tolist(), "<f8"))
    kinds, first, labels = ["", "triangle", "tetra", "quad", "hexahedron", "pyramid", "wedge"], 1, []
    for tag, alike in itertools.groupby(cells, lambda row: row[0]):
        shapes = [[kinds.index(shape)] for _, shape, _ in alike]
        parts.append(section(12, [10 + tag, first, first + len(shapes) - 1, 1, 0], shapes))
        labels.append(f"(39 ({10 + tag} solid {names[top, tag]})())\n")
        first += len(shapes)
    first = 1
    for number, (name, table) in enumerate(zones.items(), 26):
        is_inner = name in ("interior", "joint")
        parts.append(section(13, [number, first, first + len(table) - 1, 3 - is_inner, 0], table))
        labels.append(f"(45 ({number} {'interior' if is_inner else 'wall'} {name})())\n")
        first += len(table)
    path.write_bytes(b"".join(parts) + "".join(labels).encode())
    return path


def write_numbered(path, file_format, source=EXPORTS / "mixed.msh"):
    mesh, blocks = tagged_blocks(source)
    meshio.write(path, meshio.Mesh(mesh.points, mesh.cells, cell_data={"ref": [t for _, t in blocks]}), file_format)
    return path


def write_dolfin(path):
    sketch = box("tetra")
    numbers = 1 + (sketch.points[sketch.blocks[0][1], 0].mean(axis=1) > 1)
    meshio.write(path, meshio.Mesh(sketch.points, [sketch.blocks[0][:2]]), "dolfin-xml")
    entities = "".join(f'<entity index="{cell}" value="{number}"/>' for cell, number in enumerate(numbers))
    function = f'<mesh_function type="uint" dim="3" size="{len(numbers)}">{entities}</mesh_function>'
    path.with_stem(f"{path.stem}_physical_region").write_text(f"<dolfin>{function}</dolfin>")
    return path


@pytest.mark.parametrize("name", sorted(path.name for path in EXPORTS.glob("ring*")))
def test_second_order_rings_follow_their_arcs(name):
    report = describe_mesh(EXPORTS / name)
    assert report["measure"] == pytest.approx(3 * np.pi / 4, rel=2e-4)
    assert {name: report["boundaries"][name]["measure"] for name in RING} == pytest.approx(RING, rel=1e-4)
    assert [*counts(report["regions"]).values()] == [report["cells"]]
    assert list(report["point_groups"]) == ["tip"] * name.endswith(".vol")
    assert (report["warnings"], report["unusable_groups"]) == ([], {})


def test_netgen_faces_that_share_a_name_are_one_boundary():
    report = describe_mesh(EXPORTS / "box_tetra10.vol")
    named = {"soft part": 1, "steel": 1, "left": 1, "right": 1, "bottom": 2, "back": 2}
    assert groups(report) == pytest.approx(named | dict.fromkeys(["2", "4", "6", "9", "11"], 1))
    assert (counts(report["edge_groups"]), counts(report["point_groups"])) == ({"rim": 1}, {"tip": 1})


@pytest.mark.parametrize(
    ("name", "regions", "sides"),
    [
        ("box_tetra10.vol", ["soft part", "steel"], ["left", "right", "bottom", "back"]),
        ("bar.ele", [10, 20], range(1, 5)),
    ],
)
def test_two_materials_in_series_stretch_by_their_own_strains(name, regions, sides):
    left, right, *others = sides
    case = {
        "mesh": EXPORTS / name,
        "materials": [{"region": region, "E": E, "nu": 0} for region, E in zip(regions, (10, 40), strict=True)],
        "supports": [{"boundary": [left, *others], "displacement": {"normal": 0}}],
        "loads": [{"boundary": right, "traction": [1, 0, 0]}],
        "solver": {"method": "lu"},
    }
    fields = dgfem.run(case, device="cpu").load_cases["default"].fields
    assert_allclose(fields.displacement[:, 0], np.interp(fields.points[:, 0], [0, 1, 3], [0, 0.1, 0.15]), atol=1e-11)


def test_tetgen_needs_two_files_and_takes_its_boundaries_from_a_third(tmp_path):
    report = describe_mesh(EXPORTS / "bar.node")
    assert groups(report) == pytest.approx({"10": 1, "20": 2, "1": 1, "2": 1, "3": 3, "4": 3, "5": 6})
    assert (report["cell_types"], report["warnings"]) == ({"tetra10": 12}, [])
    with pytest.raises(InputError, match=r"'bar\.node' is not there"):
        describe_mesh(shutil.copyfile(EXPORTS / "bar.ele", tmp_path / "bar.ele"))


def test_triangle_files_counted_from_0_with_marked_nodes_and_any_attribute(tmp_path):
    (tmp_path / "m.node").write_text("# côté\n4 2 0 1\n0 0 0 7\n1 2 0 7  # corner\n\n2 2 1 0\n3 0 1 0\n", "latin-1")
    (tmp_path / "m.ele").write_text("2 3 1\n0 0 1 2 0.5\n1 0 2 3 -1\n")
    assert groups(describe_mesh(tmp_path / "m.ele")) == pytest.approx({"0.5": 1, "-1.0": 1, "7": 2})


def test_universal_wedges_and_hexahedra_are_gmsh_s_own():
    report, whole = describe_mesh(EXPORTS / "serendipity_lower.unv"), describe_mesh(MESHES / "mixed/serendipity.msh")
    assert report["cell_types"] == {"hexahedron20": 1, "wedge15": 2}
    assert groups(report) == pytest.approx({"lower": groups(whole)["lower"]}, rel=1e-12)


def test_a_universal_file_with_salome_s_pyramid_and_groups(tmp_path):
    base = np.array([[0, 0, 0], [1, 0, 0], [2, 0, 0], [2, 1, 0], [2, 2, 0], [1, 2, 0], [0, 2, 0], [0, 1, 0]])
    points = np.vstack([base, (base[::2] + np.array([1, 1, 3])) / 2, [1, 1, 3]])
    datasets = {
        164: "         1  SI: Meter (newton)         2\n    1.0E+0 1.0E+0 1.0E+0\n    2.7315E+2",
        2411: "\n".join(f"{10 + n} 1 1 11\n{x:E} {y:E} {z:E}" for n, (x, y, z) in enumerate(points)),
        2412: "5 114 2 1 7 13\n10 11 12 13 14 15 16 17\n18 19 20 21 22\n9 22 2 1 7 3\n0 1 1\n10 11 12",
        2467: "1 0 0 0 0 0 0 1\nthe apex\n7 22 0 0\n2 0 0 0 0 0 0 0\nnone\n3 0 0 0 0 0 0 2\nboth\n8 5 0 0 8 9 0 0",
    }
    text = "".join(f"    -1\n{number:6}\n{body}\n    -1\n" for number, body in datasets.items())
    (path := tmp_path / "m.unv").write_text(text, newline="\r\n")
    report = describe_mesh(path)
    assert (groups(report), report["warnings"]) == (pytest.approx({"both": 4}), [])
    assert (counts(report["edge_groups"]), counts(report["point_groups"])) == ({"both": 1}, {"the apex": 1})
    for old, new, message in [("8 9 0", "8 6 0", "'both' has element 6"), ("9 22 2", "9 136 2", "I-DEAS type 136")]:
        path.write_text(text.replace(old, new))
        with pytest.raises(InputError, match=message):
            describe_mesh(path)


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("source", [EXPORTS / "mixed.msh", MESHES / "mixed_tri_quad.msh"], ids=["3D", "2D"])
def test_fluent_cells_are_built_from_their_faces(tmp_path, source, binary):
    report, whole = describe_mesh(write_fluent(tmp_path / "m.msh", source, binary)), describe_mesh(source)
    found = groups(report)
    assert found.keys() - groups(whole).keys() == ({"wall", "joint"} if whole["dimension"] == 3 else {"wall"})
    assert {name: found[name] for name in groups(whole)} == pytest.approx(groups(whole), rel=1e-12)
    assert (report["cell_types"], report["warnings"]) == (whole["cell_types"], [])


def test_fluent_files_of_netgen_and_of_meshio(tmp_path):
    assert groups(describe_mesh(EXPORTS / "box_fluent.msh")) == pytest.approx({"fluid": 2, "wall": 10})
    sketch = box("hexahedron")
    for binary in (False, True):
        meshio.write(tmp_path / "m.msh", meshio.Mesh(sketch.points, [sketch.blocks[0][:2]]), "ansys", binary=binary)
        assert describe_mesh(tmp_path / "m.msh")["measure"] == pytest.approx(2)


@pytest.mark.parametrize("name", ["serendipity.exo", "serendipity_hdf5.exo", "complete.exo"])
def test_exodus_has_gmsh_s_volume_and_the_sides_that_vtk_finds(name):
    report = describe_mesh(EXPORTS / name)
    assert report["measure"] == pytest.approx(describe_mesh(MESHES / "mixed/serendipity.msh")["measure"], rel=1e-12)
    assert counts(report["regions"]) == {"hexahedrons": 1, "wedges": 2, "tetras": 45, "pyramids": 1}
    assert (len(report["boundaries"]), counts(report["point_groups"]), report["warnings"]) == (20, {"origin": 1}, [])
    pyvista = pytest.importorskip("pyvista")
    from vtkmodules.vtkIOIOSS import vtkIOSSReader

    reader = vtkIOSSReader(file_name=str(EXPORTS / name))
    reader.UpdateInformation()
    reader.GetSideSetSelection().EnableAllArrays()
    reader.Update()
    sets, listing = reader.GetOutputDataObject(0), exodus.read(EXPORTS / name)
    names = [sets.GetMetaData(index).Get(sets.NAME()) for index in range(sets.GetNumberOfPartitionedDataSets())]
    for side in listing.surfaces:
        ours = listing.points[np.unique(side.members)]
        theirs = pyvista.wrap(sets.GetPartition(names.index(side.name), 0)).get_cell(0).points[: len(ours)]
        assert sorted(ours.tolist()) == sorted(theirs.tolist())


@pytest.mark.parametrize(
    ("kind", "axes", "sides"),
    [("QUAD4", 2, [1, 4]), ("SHELL4", 3, [3, 6]), ("TRI3", 2, [1, 3]), ("TRI3", 3, [1, 3]), ("TRI3", 3, [3, 5])],
)
def test_the_edges_of_an_exodus_shell_follow_its_two_faces(tmp_path, kind, axes, sides):
    points = np.array([[0.0, 0, 0], [2, 0, 0], [2, 3, 0], [0, 3, 0]])[:, :axes]
    arrays = {"coord": points.T, "connect1": [[1, 2, 4] if kind == "TRI3" else [1, 2, 3, 4]], "eb_prop1": [5]}
    arrays |= {"ss_prop1": [1, 2], "elem_ss1": [1], "elem_ss2": [1], "side_ss1": sides[:1], "side_ss2": sides[1:]}
    arrays |= {"ns_prop1": [1], "node_ns1": [2, 4 if kind == "TRI3" else 3]}
    with netcdf_file(tmp_path / "m.e", "w") as file:
        for name, values in arrays.items():
            for size in set(np.shape(values)) - set(file.dimensions.values()):
                file.createDimension(f"n{size}", size)
            file.createVariable(name, "d" if name == "coord" else "i", [f"n{n}" for n in np.shape(values)])[:] = values
        file.variables["connect1"].elem_type = kind
    expected = {"1": 2, "2": 3, "1.nodes": np.sqrt(13) if kind == "TRI3" else 3}
    assert measures(describe_mesh(tmp_path / "m.e")["boundaries"]) == pytest.approx(expected)


def test_su2_markers_keep_their_names():
    report, whole = describe_mesh(EXPORTS / "mixed.su2"), describe_mesh(EXPORTS / "mixed.msh")
    assert (report["cell_types"], report["measure"]) == (whole["cell_types"], pytest.approx(whole["measure"]))
    assert groups(report) == pytest.approx(measures(whole["boundaries"]))


@pytest.mark.parametrize(("name", "file_format"), [("m.inp", "avsucd"), ("m.meshb", "medit")])
def test_numbers_of_elements_are_groups(tmp_path, name, file_format):
    report, whole = describe_mesh(write_numbered(tmp_path / name, file_format)), describe_mesh(EXPORTS / "mixed.msh")
    assert groups(report) == pytest.approx(dict(zip("1234", groups(whole).values(), strict=True)))
    assert (report["cell_types"], report["warnings"]) == (whole["cell_types"], [])


@pytest.mark.parametrize(("order", "version"), [("<", 1), (">", 2), ("<", 3), ("<", 4)])
def test_binary_medit_holds_what_gmsh_s_text_does(tmp_path, order, version):
    integer, real, position = (
        order + kind for kind in ["i4 f4 i4", "i4 f8 i4", "i4 f8 i8", "i8 f8 i8"][version - 1].split()
    )
    words = (MESHES / "ring_tetra10.mesh").read_text().split()
    bodies = {3: np.array(3, f"{order}i4").tobytes()}
    for code, keyword, width in [(4, "Vertices", 4), (24, "TrianglesP2", 7), (30, "TetrahedraP2", 11)]:
        count = int(words[start := words.index(keyword) + 1])
        rows = [tuple(row) for row in np.array(words[start + 1 :][: count * width], float).reshape(count, width)]
        table = np.array(rows, ",".join([real if code == 4 else integer] * (width - 1) + [integer]))
        bodies[code] = np.array(count, integer).tobytes() + table.tobytes()
    content = np.array([1, version], f"{order}i4").tobytes()
    for code, body in (bodies | {54: b""}).items():
        end = len(content) + 4 + int(position[-1]) + len(body)
        content += np.array(code, f"{order}i4").tobytes() + np.array(end * (code != 54), position).tobytes() + body
    (tmp_path / "m.meshb").write_bytes(content)
    report, text = describe_mesh(tmp_path / "m.meshb"), describe_mesh(MESHES / "ring_tetra10.mesh")
    assert (report["cell_types"], groups(report)) == (text["cell_types"], pytest.approx(groups(text), rel=1e-6))


def test_dolfin_regions_are_read_and_facet_markers_draw_a_warning(tmp_path):
    report = describe_mesh(path := write_dolfin(tmp_path / "m.xml"))
    assert (groups(report), report["warnings"]) == (pytest.approx({"1": 1, "2": 1}), [])
    (tmp_path / "m_facet_region.xml").write_text("<dolfin/>")
    assert "facet file are not read" in describe_mesh(path)["warnings"][0]


def test_meshio_neither_exits_nor_prints(capfd):
    with pytest.raises(InputError, match="damaged or cut off"):
        read_texts("su2", {"mesh": "what is this\nNDIME=7\n"})
    assert capfd.readouterr() == ("", "")


WRITERS = {
    "text.msh": lambda path: write_fluent(path, EXPORTS / "mixed.msh"),
    "binary.cas": lambda path: write_fluent(path, EXPORTS / "mixed.msh", binary=True),
    "m.avs": lambda path: write_numbered(path, "avsucd"),
    "m.meshb": lambda path: write_numbered(path, "medit"),
    "m.xml": write_dolfin,
}
COPIES = ["ring.vol", "bar.ele", "bar.node", "bar.face", "ring_quad8.unv", "mixed.su2", "serendipity.exo"]


@pytest.mark.parametrize("name", [*WRITERS, *COPIES, "serendipity_hdf5.exo"])
def test_a_cut_file_is_never_another_mesh_and_a_garbled_one_never_crashes(tmp_path, capfd, name):
    target, random = tmp_path / name, np.random.default_rng(0)
    for source in EXPORTS.glob(f"{target.stem}.*"):
        shutil.copy(source, tmp_path)
    content = WRITERS.get(name, lambda path: path)(target).read_bytes()
    path = target.with_suffix(".ele") if target.stem == "bar" else target
    whole, refused = read_mesh(path), 0
    capfd.readouterr()
    variants = [content[:end] for end in random.integers(len(content), size=15)]
    for place in random.choice(np.flatnonzero(np.frombuffer(content, np.uint8)), 25):
        noise = [b"9", b"-", b" ", b"\xff", b",", b"\n", b"(", b"", b"99999999999"][random.integers(9)]
        variants.append(content[:place] + noise + content[place + 1 :])
    tracemalloc.start()
    try:
        for variant in variants:
            target.write_bytes(variant)
            try:
                raw = read_mesh(path)
            except InputError:
                refused += 1
                continue
            if content.startswith(variant):
                assert [b.vertices.tolist() for b in raw.blocks] == [b.vertices.tolist() for b in whole.blocks]
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()
    assert refused >= 15
    assert capfd.readouterr() == ("", "")
