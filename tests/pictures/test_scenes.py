"""What pictures show, checked on their geometry. Nothing here needs GL."""

import json
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

pyvista = pytest.importorskip("pyvista")

import dgfem
from dgfem.fe.space import Space
from dgfem.io.case.loading import load_case
from dgfem.io.case.model import Output
from dgfem.io.meshes.reading import read_mesh
from dgfem.io.results.vtu import write_vtu
from dgfem.mesh.checking import check_mesh
from dgfem.pictures.colours import SHADES, ColourScale
from dgfem.pictures.field_scene import field_scene
from dgfem.pictures.marks import marks_of
from dgfem.pictures.mesh_scene import mesh_scene
from dgfem.pictures.notation import number_text
from dgfem.pictures.request import Options, Subject
from dgfem.post.modes import ModeFields
from models import CELLS, MESHES, MIXED_CELLS, cantilever, dimension_of, moved, unit_box


def scene_of(folder, raw, degree, field, output=None, **options):
    """Draw a function of the points and of their cells' centres, as mode 1 on a raw mesh."""
    space = Space(mesh := check_mesh(raw, degree), degree, False)
    points = np.pad(space.node_points(), ((0, 0), (0, 3 - mesh.dimension)))
    centres = np.array([part.mean(axis=0) for part in np.split(points, space.cell_offsets[1:-1])])
    mode = field(points, centres[space.holders]).reshape(len(points), -1)[:, : mesh.dimension, None]
    space = Space(mesh, degree, False, scalar=mode.shape[1] == 1)
    write_vtu(folder / "solution.vtu", [ModeFields(space, mode, np.zeros_like(mesh.part), "cpu")], output)
    case = load_case(cantilever(raw.blocks[0].cell_type.name, 1))[0]
    subject = Subject(folder, case, len(mesh.cells), folder / "solution.vtu", None, [4.0], None)
    return field_scene(subject, Options.parse(**options))


def faces_of(scene):
    return [layer.grid for layer in scene.layers if layer.grid.GetNumberOfPolys()]


def edges_of(scene):
    return [layer.grid for layer in scene.layers if layer.grid.n_lines and not isinstance(layer.colour, str)]


def length(lines):
    return lines.compute_cell_sizes()["Length"].sum()


def solved(folder, case, **options):
    dgfem.run(case, out=folder)
    return (mesh_scene if options.get("field") == "mesh" else field_scene)(
        Subject.read(folder), Options.parse(**options)
    )


@pytest.mark.parametrize("degree", [1, 2, 3])
@pytest.mark.parametrize("cell", CELLS + MIXED_CELLS)
def test_the_surface_and_its_cut_carry_the_cells_polynomial(tmp_path, cell, degree):
    solid = dimension_of(cell) == 3
    cut = {"cut": "x=0.7", "viewpoint": "1,1,1"} if solid else {}
    scene = scene_of(tmp_path, unit_box(cell, 2), degree, lambda at, _: (at @ [0.5, 0.3, 0.2]) ** degree, **cut)
    diagonal = math.sqrt(dimension_of(cell))
    assert sum(grid.area for grid in faces_of(scene)) * diagonal**2 == pytest.approx(4.8 if solid else 1, rel=1e-4)
    for grid in faces_of(scene):
        points = grid.points * diagonal + [0.5, 0.5, 0.5 * solid]
        assert_allclose(grid["shade"] * scene.key.high, (points @ [0.5, 0.3, 0.2]) ** degree, atol=0.5 / SHADES)


@pytest.mark.parametrize("cell", ["quad", "hexahedron", "mixed"])
def test_a_compact_file_gives_the_same_picture(tmp_path, cell):
    full, compact = (
        faces_of(scene_of(tmp_path, unit_box(cell, 2), 2, lambda at, _: (at @ [0.5, 0.3, 0.2]) ** 2, output))
        for output in (None, Output(points="shared", precision="single"))
    )
    for expected, found in zip(full, compact, strict=True):
        assert_allclose(found.points, expected.points, atol=1e-6)
        assert_allclose(found["shade"], expected["shade"], atol=1e-6)


def test_a_compact_file_keeps_the_names_of_components(tmp_path):
    case = cantilever("quad", 2, output={"fields": ["stress"], "points": "shared"})
    assert solved(tmp_path, case, field="stress.xy").title == "Stress xy"


@pytest.mark.parametrize("cut", ["y=0.3", "y"])
@pytest.mark.parametrize("cell", ["tetra", "hexahedron", "mixed"])
def test_jumps_survive_a_cut_even_along_faces(tmp_path, cell, cut):
    scene = scene_of(tmp_path, unit_box(cell, 2), 2, lambda _, centres: 1.0 * (centres[:, 0] > 0.5), cut=cut)
    skin, section = faces_of(scene)
    assert 3 * section.area == pytest.approx(1, rel=1e-4)
    for grid in (skin, section):
        real = grid.extract_cells(grid.compute_cell_sizes()["Area"] > 1e-9).point_data_to_cell_data()
        assert_allclose(real["shade"], real.cell_centers().points[:, 0] > 0, atol=1e-6)


@pytest.mark.parametrize("degree", [1, 3])
def test_mixed_cells_show_their_true_edges_and_no_inner_face(tmp_path, degree):
    raw = unit_box("mixed", 2)
    scene = scene_of(tmp_path, raw, degree, lambda at, _: at[:, 0])
    rings = raw.points[np.vstack([group.members for group in raw.boundaries[:6]])]
    perimeters = np.linalg.norm(rings - np.roll(rings, 1, axis=1), axis=2).sum()
    assert math.sqrt(3) * length(edges_of(scene)[0]) == pytest.approx(perimeters)
    assert math.sqrt(3) * length(scene.layers[-1].grid) == pytest.approx(24)


def test_a_solid_that_opens_shows_the_faces_of_the_gap(tmp_path):
    def apart(_, centres):
        return np.outer(centres[:, 0] > 0.5, [1.0, 0, 0])

    areas = [faces_of(scene_of(tmp_path, unit_box("tetra", 2), 1, apart, scale=scale))[0].area for scale in (0, 0.1)]
    assert_allclose(3 * np.array(areas), [6, 8], rtol=1e-5)


def test_curved_cells_are_round_and_only_their_true_edges_are_lines(tmp_path):
    mesh = {"shape": "annulus", "radii": [1, 2], "cells": [1, 3]}
    scene = solved(tmp_path, cantilever("quad", 1, mesh=mesh, discretization={"degree": 2}), scale=0)
    assert 8 * faces_of(scene)[0].area == pytest.approx(3 * math.pi / 4, rel=1e-3)
    assert math.sqrt(8) * length(edges_of(scene)[0]) == pytest.approx(3 * math.pi / 2 + 6, rel=1e-3)
    assert math.sqrt(8) * length(scene.layers[-1].grid) == pytest.approx(3 * math.pi / 2 + 2, rel=1e-3)


def test_edges_too_close_to_see_return_under_a_zoom(tmp_path):
    raw = moved(unit_box("quad", 4), lambda points: points * [1, 0.002])
    whole, zoomed = (scene_of(tmp_path, raw, 1, lambda at, _: at[:, 0], zoom=zoom) for zoom in (1, 20))
    assert (len(edges_of(whole)), len(edges_of(zoomed))) == (0, 1)
    assert_allclose([zoomed.camera.centre[0], zoomed.camera.extent[0]], [0.475, 0.05], rtol=1e-4)


@pytest.mark.parametrize(("size", "origin", "scale"), [(1e-6, 0, "100e-9"), (1e4, 0, "1000"), (0.1, 1e4, "0.01")])
def test_units_and_position_change_only_the_stated_scale(tmp_path, size, origin, scale):
    def drawn(size, origin):
        raw = moved(unit_box("hexahedron", 2, curved=True), lambda points: origin + size * points)
        return scene_of(tmp_path, raw, 2, lambda at, _: np.outer(((at[:, 0] - origin) / size) ** 2, [0, 1, 0]))

    unit, other = drawn(1, 0), drawn(size, origin)
    assert (unit.notes[-1][-4:], other.notes[-1].split()[-1]) == (" 0.1", scale)
    for first, second in zip(unit.layers, other.layers, strict=True):
        assert_allclose(np.sort(first.grid.points, axis=0), np.sort(second.grid.points, axis=0), atol=1e-6)


def test_the_automatic_scale_does_not_fold_cells_over(tmp_path):
    def squeezed(at, _):
        return np.outer(np.minimum(at[:, 0], 0.05), [-1, 0, 0])

    assert scene_of(tmp_path, unit_box("quad", 20), 1, squeezed).notes[-1].endswith(" 0.5")


@pytest.mark.parametrize("cell", ["tetra", "hexahedron"])
def test_a_slanted_section_is_seen_square_on_with_its_own_range(tmp_path, cell):
    scene = scene_of(tmp_path, unit_box(cell, 2), 2, lambda at, _: at[:, 0], cut="1,1,1=0.6,0,0", section=True)
    (faces,) = faces_of(scene)
    assert 3 * faces.area == pytest.approx(math.sqrt(3) / 2 * 0.6**2, rel=1e-4)  # the diagonal is drawn 1 long
    assert (scene.key.least, scene.key.most) == pytest.approx((0, 0.6), abs=1e-5)
    assert abs(scene.camera.axes[2].sum()) == pytest.approx(math.sqrt(3))


@pytest.mark.parametrize(("top", "note"), [(0.25, "cut at x = 0.25"), (1, "cut at x = 1")])
def test_a_cut_passes_through_the_peak_even_on_the_last_face(tmp_path, top, note):
    def field(at, _):
        return 2 - (at[:, 0] - top) ** 2

    scene = scene_of(tmp_path, unit_box("hexahedron", 2), 2, field, cut="x=peak", section=True)
    assert scene.notes[-1] == f"{note}, section only"
    assert scene.key.most == pytest.approx(2)


def test_the_camera_holds_a_mode_at_both_ends_of_its_swing(tmp_path):
    options = {"field": lambda at, _: at[:, :1] * [0, 1, 0], "scale": 0.5}
    still, moving = (scene_of(tmp_path, unit_box("quad", 2), 1, **options, animate=own) for own in (False, True))
    assert_allclose(math.sqrt(2) * np.array([still.camera.extent, moving.camera.extent]), [[1, 1.5], [1, 2]], 1e-6)
    assert (still.swing, moving.swing.factors[::6]) == (None, pytest.approx([1, 0, -1, 0]))


def test_a_mode_that_vanishes_outside_is_cut_open(tmp_path):
    scene = scene_of(tmp_path, unit_box("hexahedron", 2), 2, lambda at, _: np.sin(np.pi * at).prod(axis=1))
    assert (scene.title, scene.notes[-1]) == ("Mode 1, eigenvalue 4", "cut at x = 0.5")
    assert faces_of(scene)[1]["shade"].max() == pytest.approx(1, abs=1e-3)


def test_an_elastic_mode_states_its_frequency(tmp_path):
    case = cantilever("quad", 2, problem="vibration", materials=[{"E": 1, "nu": 0.3, "density": 1}], eigen={"count": 2})
    scene = solved(tmp_path, case, field="mode_2.y")
    frequency = json.loads((tmp_path / "results.json").read_text())["frequencies"][1]
    assert scene.title == f"Mode 2, frequency {frequency:.6g}: displacement y"
    with pytest.raises(dgfem.InputError, match="it has mode_1 to mode_2"):
        field_scene(Subject.read(tmp_path), Options("mode_3"))


def test_any_point_array_is_a_field(tmp_path):
    fields = (
        dgfem.run(cantilever("quad", 1, mesh=MESHES / "mixed_tri_quad.msh"), out=tmp_path).load_cases["default"].fields
    )
    grid = pyvista.read(tmp_path / "solution.vtu")
    grid["principal_stress"], grid["smoothed_von_mises"] = fields.stress[:, :3], fields.von_mises / 2
    grid.save(tmp_path / "solution.vtu")
    expected = {
        None: ("Von Mises stress", fields.von_mises),
        "displacement": ("Displacement magnitude", np.linalg.norm(fields.displacement, axis=1)),
        "displacement.y": ("Displacement y", fields.displacement[:, 1]),
        "strain.xy": ("Strain xy", fields.strain[:, 3]),
        "stress.xz": ("Stress xz", np.zeros(1)),
        "principal_stress.2": ("Principal stress 2", fields.stress[:, 1]),
        "smoothed_von_mises": ("Smoothed von Mises stress", fields.von_mises / 2),
    }
    for field, (title, values) in expected.items():
        scene = field_scene(Subject.read(tmp_path), Options(field))
        assert scene.title == title
        assert_allclose([scene.key.low, scene.key.high], [values.min(), values.max()])


def test_a_zero_result_is_uniform_and_undeformed(tmp_path):
    scene = solved(tmp_path, cantilever("quad", 2, loads=[]))
    assert (scene.key, scene.notes[-1]) == (ColourScale(0, 0, 0, 0), "undeformed")
    assert np.ptp(faces_of(scene)[0]["shade"]) == 0


def test_the_solvers_noise_gets_no_colours():
    assert ColourScale.of(np.array([-1e-9, 2e-9]), 1.0, None) == ColourScale(0, 0, 0, 0)
    assert ColourScale.of(np.array([1 - 1e-9, 1]), 1.0, None) == ColourScale(1, 1, 1, 1)


@pytest.mark.parametrize(("value", "text"), [(-0.0, "0"), (20_000, "20000"), (1e6, "1e6"), (-2.5e-5, "-25e-6")])
def test_numbers_read_as_they_are_typed(value, text):
    assert number_text(value) == text


@pytest.mark.parametrize("cell", ["triangle", "hexahedron", "mixed"])
def test_marks_lie_and_point_where_the_case_says(cell):
    dimension = dimension_of(cell)
    supports = [{"boundary": "left", "displacement": {"normal": 0}}]
    loads = [{"where": "y == 1", "pressure": "x"}, {"region": "hard", "body_force": [2] * dimension}]
    case = load_case(cantilever(CELLS[2 * dimension - 4], 2, supports=supports, loads=loads))[0]
    support, pressure, weight = marks_of(case, check_mesh(unit_box(cell, 2)), None)
    axes = np.eye(dimension)
    assert_allclose(support.place.points[:, 0], 0, atol=1e-12)
    assert_allclose(support.vectors[0] + axes[0], 0, atol=1e-12)
    assert_allclose(pressure.vectors[0], -np.outer(pressure.place.points[:, 0], axes[1]), atol=1e-12)
    assert weight.place.points[:, 0].min() == pytest.approx(0.51, abs=0.011)
    assert (support.label, pressure.label) == ("left: u_normal = 0", "where y == 1: pressure x")


def test_marks_on_curved_mixed_cells_cover_both_shapes_of_facet(tmp_path):
    path, loads = MESHES / "mixed" / "serendipity.inp", [{"boundary": "base", "pressure": 1}, {"body_force": [0, 0, 1]}]
    scene = solved(tmp_path, cantilever("tetra", 1, mesh=path, loads=loads, discretization={"degree": 2}), field="mesh")
    lines, arrows = (layer.grid for layer in scene.layers if str(layer.colour) == scene.key[1].colour)
    mesh = check_mesh(read_mesh(path))
    diagonal = np.linalg.norm(np.ptp(mesh.geometry, axis=(0, 1)))
    # A square and two triangles, each a little stretched.
    assert diagonal * length(lines) == pytest.approx(8 + 2 * math.sqrt(2), rel=0.05)
    assert arrows.bounds.x_min < -0.3 < 0.3 < arrows.bounds.x_max


def test_the_mesh_picture_names_regions_supports_and_loads(tmp_path):
    mesh = {"shape": "inclusion", "radii": [1, 2], "cells": [2, 4]}
    case = cantilever("quad", 1, mesh=mesh, loads=[{"boundary": "bottom", "pressure": 1e6}], output={"fields": False})
    scene = solved(tmp_path, case, field="mesh")
    labels = ["left: u = (0, 0)", "bottom: pressure 1e6", "region inclusion", "region matrix"]
    assert [entry.text for entry in scene.key] == labels
    assert set(faces_of(scene)[0]["shade"].round(4)) == {0.25, 0.75}
    line, arrows = (layer.grid for layer in scene.layers if str(layer.colour) == scene.key[1].colour)
    assert math.sqrt(8) * length(line) == pytest.approx(2)
    assert arrows.bounds.y_max == pytest.approx(line.bounds.y_max, abs=1e-6)
    assert arrows.bounds.y_min < line.bounds.y_min - 0.05


@pytest.mark.parametrize(
    ("cell", "options", "message"),
    [
        ("quad", {"field": "von_mise"}, "did you mean 'von_mises'"),
        ("quad", {"field": "stress"}, "needs a component; choose from stress.xx"),
        ("quad", {"field": "displacement.xy"}, "no component 'xy'"),
        ("quad", {"field": "von_mises.x"}, "has no components"),
        ("quad", {"cut": "y"}, "applies to a solid"),
        ("quad", {"viewpoint": "1,1,1"}, "applies to a solid"),
        ("quad", {"scale": 1e30}, "over 100 times its size"),
        ("tetra", {"cut": "z=1.5"}, "between 0 and 1"),
        ("tetra", {"cut": "1,1,0=2,2,0"}, "misses the body"),
        ("quad", {"animate": True, "scale": 0}, "nothing to animate"),
    ],
)
def test_options_that_do_not_suit_the_result(tmp_path, cell, options, message):
    with pytest.raises(dgfem.InputError, match=message):
        solved(tmp_path, cantilever(cell, 1), **options)


def test_a_cut_off_vtu_and_a_changed_or_lost_mesh_are_named(tmp_path):
    (mesh := tmp_path / "plate.msh").write_bytes((MESHES / "mixed_tri_quad.msh").read_bytes())
    dgfem.run(cantilever("quad", 1, mesh=mesh), out=tmp_path)
    subject = Subject.read(tmp_path)
    subject.vtu.write_bytes(subject.vtu.read_bytes()[:5000])
    with pytest.raises(dgfem.InputError, match="is damaged"):
        field_scene(subject, Options())
    mesh.write_bytes((MESHES / "saveall_tri.msh").read_bytes())
    with pytest.raises(dgfem.InputError, match="has changed since the run"):
        mesh_scene(subject, Options("mesh"))
    mesh.unlink()
    with pytest.raises(dgfem.InputError, match=r"plate\.msh, which is missing"):
        mesh_scene(subject, Options("mesh"))


@pytest.mark.parametrize("cell", ["tetra", "hexahedron"])
def test_an_adapted_mesh_shows_no_hanging_facet(tmp_path, cell):
    case = cantilever(cell, 2, accuracy={"tolerance": 0.01, "refine": "h", "max_unknowns": 2000})
    scene = solved(tmp_path, case, field="degree", scale=0)
    assert len(json.loads((tmp_path / "results.json").read_text())["accuracy"]["steps"]) > 1
    assert "before adaptation" in mesh_scene(Subject.read(tmp_path), Options("mesh")).notes
    (faces,) = faces_of(scene)
    assert faces.area == pytest.approx(6 * np.ptp(faces.points[:, 0]) ** 2, rel=1e-5)
