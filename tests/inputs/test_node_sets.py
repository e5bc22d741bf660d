"""A support on a node set holds that set's nodes, and no others."""

import meshio
import numpy as np
import pytest
from numpy.testing import assert_allclose

import dgfem
from dgfem.fe.space import Space
from dgfem.io.case.conversion import model_of
from dgfem.io.case.loading import load_case
from dgfem.io.meshes.building import build_mesh
from dgfem.io.meshes.objects import take_mesh_object
from dgfem.mesh import shapes
from dgfem.mesh.cell_types import CELL_TYPES
from dgfem.mesh.checking import check_mesh
from dgfem.mesh.partition import Piece
from dgfem.system.problem import Body
from models import CELLS, dimension_of

SECOND_ORDER = {"triangle": 6, "quad": 8, "tetra": 10, "hexahedron": 20}
METHODS = ["sipg", "continuous"]


def block(cell, cells, order=2, **sets):
    """A box of unit cells, with a node set for each test of the coordinates."""
    space = Space(check_mesh(shapes.box(cells, cells, CELL_TYPES[cell])), order, continuous=True)
    used, nodes = np.unique(space.cell_nodes[:, : SECOND_ORDER[cell]], return_inverse=True)
    points = space.node_points()[used]
    name = f"{cell}{SECOND_ORDER[cell]}" if order == 2 else cell
    point_sets = {key: np.flatnonzero(test(*points.T)) for key, test in sets.items()}
    return meshio.Mesh(points, [(name, nodes.reshape(len(space.mesh.cells), -1))], point_sets=point_sets)


def case_on(mesh, supports, method="continuous", degree=2, refine=0, **keys):
    return {
        "mesh": {"file": mesh, "refine": refine, "shuffle": True},
        "model": "plane_strain" if mesh.points.shape[1] == 2 else None,
        "discretization": {"method": method, "degree": degree},
        "materials": [{"E": 1000, "nu": 0.3, "density": 1}],
        "supports": [{"boundary": name, "displacement": held} for name, held in supports.items()],
    } | keys


def body_of(given, folder):
    given, raw = take_mesh_object(given)
    case = load_case(given)[0]
    return Body.of(model_of(case), build_mesh(case.mesh, folder, case.discretization.degree, given=raw))


def as_set(points):
    return set(map(tuple, points.round(9) + 0.0))


def held_points(body):
    return as_set(body.space.node_points()[body.constraints(body.space).nodes])


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize(("degree", "refine"), [(2, 0), (1, 1), (2, 1), (3, 1), (1, 2)])
def test_of_the_file_s_nodes_exactly_those_of_a_random_set_are_held(tmp_path, cell, degree, refine):
    random = np.random.default_rng(degree)
    for share in (0.05, 0.5, 0.9):
        mesh = block(cell, [2, 2, 1][: dimension_of(cell)], some=lambda x, *_, s=share: random.random(len(x)) < s)
        mesh.point_sets["some"] = np.r_[mesh.point_sets["some"], random.integers(len(mesh.points))]
        body = body_of(case_on(mesh, {"some": {"x": 0}}, degree=degree, refine=refine), tmp_path)
        assert held_points(body) & as_set(mesh.points) == as_set(mesh.points[mesh.point_sets["some"]])


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize(("degree", "refine"), [(3, 0), (2, 1)])
def test_a_set_of_whole_cells_holds_their_insides_and_a_surface_does_not(tmp_path, cell, order, degree, refine):
    sets = {"root": lambda x, *_: x <= 1, "skin": lambda x, y, *z: (x == 0) | (y == 0) | (y == 2) | (sum(z) == 2)}
    mesh = block(cell, [2] * dimension_of(cell), order, **sets)
    for name, test in sets.items():
        body = body_of(case_on(mesh, {name: {"x": 0}}, degree=degree, refine=refine), tmp_path)
        points = body.space.node_points().round(9)
        meant = as_set(points[test(*points.T)])
        # Without middle nodes, a set cannot leave out an exterior facet whose corners it holds.
        doubtful = as_set(points[(points % 2 == 0).any(axis=1)]) if (name, order) == ("skin", 1) else set()
        assert meant <= held_points(body) <= meant | doubtful


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("degree", "refine"), [(2, 0), (3, 0), (1, 1)])
def test_two_pinned_corners_let_their_edge_sag(method, degree, refine, device):
    mesh = block("quad", [1, 1], pins=lambda x, y: (y == 0) & (x != 0.5))
    keys = {"loads": [{"where": "y == 1", "pressure": 1}], "probes": {"pin": [1, 0], "middle": [0.5, 0]}}
    result = dgfem.run(case_on(mesh, {"pins": [0, 0]}, method, degree, refine, **keys), device=device)
    probes = result.load_cases["default"].probes
    assert_allclose(probes["pin"].displacement, 0, atol=1e-12)
    assert -3e-3 < probes["middle"].displacement[1] < -4e-4
    assert_allclose(result.load_cases["default"].reactions["pins"], [0, 1], atol=1e-6)
    assert result.warnings == []


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("degree", "refine", "at"), [(2, 0, 0.5), (1, 1, 0.5), (3, 1, 0.5), (1, 0, 0), (3, 0, 1 / 3)])
def test_a_middle_node_stops_a_slide(method, degree, refine, at, device):
    mesh = block("quad", [1, 1], bottom=lambda x, y: y == 0, mid=lambda x, y: (y == 0) & (x == 0.5))
    keys = {"loads": [{"where": "y == 1", "pressure": 1}], "probes": {"top": [1, 1]}}
    result = dgfem.run(
        case_on(mesh, {"bottom": {"y": 0}, "mid": {"x": 0}}, method, degree, refine, **keys), device=device
    )
    assert_allclose(result.load_cases["default"].probes["top"].displacement, [3.9e-4 * (1 - at), -9.1e-4], rtol=1e-5)
    assert ["nearest node is held" in warning for warning in result.warnings] == [True] * (at != 0.5)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("cell", ["quad", "tetra"])
def test_held_cells_stay_and_carry_the_weight(tmp_path, method, cell, device):
    axes = dimension_of(cell)
    mesh = block(cell, [3, 1, 1][:axes], root=lambda x, *_: x <= 1.5)
    probes = {"inside": [0.3, 0.4, 0.6][:axes], "face": [1, 0.3, 0.6][:axes]}
    keys = {"loads": [{"gravity": [0, -1, 0][:axes]}], "probes": probes}
    case = case_on(mesh, {"root": [0] * axes}, method, **keys)
    found = dgfem.run(case, out=tmp_path, device=device).load_cases["default"]
    assert_allclose([probe.displacement for probe in found.probes.values()], 0, atol=1e-12)
    assert_allclose(found.reactions["root"], [0, 3, 0][:axes], atol=1e-5)
    again = dgfem.run(tmp_path / "resolved.yaml", device=device).load_cases["default"]
    assert again.strain_energy == pytest.approx(found.strain_energy)


def test_middle_nodes_count_in_the_check_for_free_motion():
    sets = {"corner": lambda x, y: x + y == 0, "mid": lambda x, y: (y == 0) & (x == 0.5)}
    mesh, loads = block("triangle", [1, 1], **sets), [{"gravity": [0, -1]}]
    reactions = (
        dgfem.run(case_on(mesh, {"corner": [0, 0], "mid": {"y": 0}}, loads=loads)).load_cases["default"].reactions
    )
    assert_allclose([reactions["corner"], reactions["mid"]], [[0, 0], [0, 1]], atol=1e-6)
    with pytest.raises(dgfem.InputError, match=r"rotate about \(0.5, 0\)"):
        dgfem.run(case_on(mesh, {"mid": [0, 0]}, loads=loads))


def test_a_face_s_corners_still_take_a_load_and_a_sliding_support():
    def corners(side):
        return lambda x, y: (x == side) & (y % 1 == 0)

    mesh = block("quad", [1, 2], left=corners(0), right=corners(1), pin=lambda x, y: x + y == 0)
    loads = [{"boundary": "right", "pressure": 1}]
    result = dgfem.run(case_on(mesh, {"left": {"normal": 0}, "pin": {"y": 0}}, loads=loads))
    assert (result.load_cases["default"].strain_energy, result.warnings) == (pytest.approx(9.1e-4), [])
    (warning,) = dgfem.run(case_on(mesh, {"left": [0, 0]}, loads=loads)).warnings
    assert "'left' has no middle nodes, so only the corners of its facets are held" in warning


def test_a_piece_of_the_mesh_holds_the_same_nodes(tmp_path):
    mesh = block("quad", [8, 1], root=lambda x, y: (x >= 6.5) | ((x == 5.5) & (y == 0)) | (x == 0.5))
    body = body_of(case_on(mesh, {"root": [0, 0]}), tmp_path)
    whole = body.space.mesh
    piece = Piece.around(whole, whole.geometry[:, :, 0].min(axis=1) >= 7)
    part = Body(
        body.model, Space(piece.mesh(), 2, True), body.materials, body.penalty, body.supports.on(piece), [], None
    )
    assert held_points(part) == {point for point in held_points(body) if point[0] >= 5}
