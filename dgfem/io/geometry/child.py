"""The process that runs Gmsh, which may crash or never end. It is a script, and imports nothing of dgfem.

In its working folder it reads `task.json` and writes `answer.json`. A task with `sizes` also gets `mesh.msh`.
"""

import base64
import json
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import gmsh
import numpy as np

model, occ = gmsh.model, gmsh.model.occ
SEAM = 1e-5
"""Of the model's diagonal: edges of loose faces that lie closer than this are sewn together."""
GROWTH = 0.5
"""Away from small cells, the size grows by about this share of the distance."""
TANGLED = 0.1
CANDIDATES = 100
FOCUSED_FACETS = 2000
TRIANGLE, CURVED_TRIANGLE = 2, 9


def load(file: str, kind: str) -> dict[str, int]:
    """Keep only the solids. Without any, the faces that close a volume become some."""
    occ.importShapes(file, highestDimOnly=False, format=kind)
    occ.synchronize()
    faces = len(_tags(2))
    unsewn = _sew() if faces and not _tags(3) else None
    for dimension in (2, 1, 0):
        loose = [(dimension, tag) for tag in _tags(dimension) if not model.getAdjacencies(dimension, tag)[0].size]
        model.removeEntities(loose)
    return {"loose_faces": faces - len(_tags(2)) if unsewn is None else unsewn}


def _tags(dimension: int) -> list[int]:
    return [tag for _, tag in model.getEntities(dimension)]


def _boundary(dimension: int, tags: list[int]) -> list[int]:
    return [tag for _, tag in model.getBoundary([(dimension, tag) for tag in tags], combined=False, oriented=False)]


def _sew() -> int:
    """Make a solid of each closed shell, and count the other faces. A shell in an odd number of others is a cavity."""
    box = np.reshape(model.getBoundingBox(-1, -1), (2, 3))
    tolerance = SEAM * np.linalg.norm(box[1] - box[0])
    fixes = dict.fromkeys(("fixDegenerated", "fixSmallEdges", "fixSmallFaces", "makeSolids"), False)
    occ.healShapes(tolerance=tolerance, **fixes)
    occ.synchronize()
    shells = {face: frozenset([face]) for face in _tags(2)}
    for edge in _tags(1):
        joined = frozenset().union(*(shells[face] for face in model.getAdjacencies(1, edge)[0]))
        shells |= dict.fromkeys(joined, joined)
    for shell in set(shells.values()):
        _refuse_twins(sorted(shell), tolerance)
    closed = [shell for shell in sorted(map(sorted, set(shells.values()))) if _is_closed(shell, tolerance)]
    filled = [occ.addVolume([occ.addSurfaceLoop(shell)]) for shell in closed]
    occ.synchronize()
    volumes = {solid: occ.getMass(3, solid) for solid in filled}
    around = {
        solid: [other for other in filled if volumes[other] > volumes[solid] and _holds(other, shell)]
        for solid, shell in zip(filled, closed, strict=True)
    }
    for cavity in (solid for solid in filled if len(around[solid]) % 2):
        host = min(around[cavity], key=volumes.__getitem__)
        occ.cut([(3, host)], [(3, cavity)])
    occ.synchronize()
    return len(shells) - sum(map(len, closed))


def _refuse_twins(faces: list[int], tolerance: float) -> None:
    """Solids that touch with equal faces are sewn into one shell, and nothing says which faces were whose."""
    places = np.array([[*occ.getCenterOfMass(2, face), *model.getBoundingBox(2, face)] for face in faces])
    for row, place in enumerate(places):
        if (np.abs(places[:row] - place).max(axis=1) < tolerance).any():
            raise RuntimeError("two loose faces lie on each other at ({:.6g}, {:.6g}, {:.6g})".format(*place))


def _holds(solid: int, faces: list[int]) -> bool:
    corners = [model.getValue(0, tag, []) for tag in _boundary(1, _boundary(2, faces))]
    return all(model.isInside(3, solid, corner) for corner in corners)


def _is_closed(faces: list[int], tolerance: float) -> bool:
    """The edge at a cone's tip or a sphere's pole has one face, but no length."""
    return all(
        count % 2 == 0 or occ.getMass(1, edge) < tolerance for edge, count in Counter(_boundary(2, faces)).items()
    )


def survey() -> dict[str, Any]:
    numbers = {tag: number for number, tag in enumerate(_tags(2))}
    solids = [
        {
            "volume": abs(occ.getMass(3, tag)),
            "faces": [numbers[face] for face in _boundary(3, [tag])],
            "box": model.getBoundingBox(3, tag),
        }
        for tag in _tags(3)
    ]
    return {
        "solids": solids,
        "faces": [{"kind": model.getType(2, tag), "area": occ.getMass(2, tag)} for tag in numbers],
    }


def mesh(
    sizes: list[float], options: dict[str, float], untangle: bool, sampling: int, focus: dict[str, Any] | None
) -> dict[str, Any]:
    for name, value in options.items():
        gmsh.option.setNumber(name, value)
    fields = model.mesh.field
    wanted = [("VolumesList", *own) for own in zip(_tags(3), sizes, strict=True)]
    wanted += [("SurfacesList", *own) for own in _focused(**focus).items()] if focus else []
    limits = [fields.add("Constant") for _ in wanted]
    for limit, (kind, tag, size) in zip(limits, wanted, strict=True):
        fields.setNumbers(limit, kind, [tag])
        fields.setNumber(limit, "VIn", size)
    limits.append(growth := fields.add("Extend"))
    fields.setNumbers(growth, "CurvesList", _tags(1))
    fields.setNumbers(growth, "SurfacesList", _tags(2))
    fields.setNumber(growth, "SizeMax", max(sizes))
    fields.setNumber(growth, "DistMax", max(sizes) / GROWTH)
    fields.setNumbers(least := fields.add("Min"), "FieldsList", limits)
    fields.setAsBackgroundMesh(least)
    model.mesh.generate(3)
    if empty := [number for number, tag in enumerate(_tags(3), 1) if not model.mesh.getElementTypes(3, tag).size]:
        raise RuntimeError(f"solid{empty[0]} gets no cells")
    points = [_point_on(tag) for tag in _tags(2)]
    model.mesh.setOrder(2)
    if untangle and model.mesh.getElementQualities(model.mesh.getElements(3)[1][0], "minSJ").min() < TANGLED:
        with suppress(Exception):  # what it fails to untangle is mended or refused by the parent
            model.mesh.optimize("HighOrder")
    for dimension, word in ((3, "solid"), (2, "face")):
        for number, tag in enumerate(_tags(dimension), 1):
            model.addPhysicalGroup(dimension, [tag], number, f"{word}{number}")
    gmsh.write("mesh.msh")
    if sampling:
        samples = base64.encodebytes(_surface_samples(sampling).astype("<f8").tobytes())
        with Path("mesh.msh").open("ab") as file:
            file.write(b"$SurfaceSamples\n" + samples + b"$EndSurfaceSamples\n")
    return {"points": points}


def _focused(names: list[str], near: list[float], per_circle: int) -> dict[int, float]:
    """Return sizes for the curved ones among some faces, by the curvature in the middle of each."""
    faces = [tag for number, tag in enumerate(_tags(2), 1) if {f"face{number}", str(number)} & set(names)]
    if near:
        point = occ.addPoint(*near)
        faces = [min(_tags(2), key=lambda face: abs(occ.getDistance(0, point, 2, face)[0]))]
        occ.remove([(0, point)])
    sizes = {}
    for face in faces:
        if curvature := abs(model.getCurvature(2, face, np.mean(model.getParametrizationBounds(2, face), axis=0))[0]):
            least = (len(faces) * occ.getMass(2, face) / FOCUSED_FACETS * 4 / 3**0.5) ** 0.5
            sizes[face] = max(2 * np.pi / per_circle / curvature, least)
    return sizes


def _surface_samples(degree: int) -> Any:
    """Return the curved facets' nodes of this degree, each with its nearest point of the face or of the face's edge."""
    lattice = np.array([(degree - i - j, i, j) for i in range(degree + 1) for j in range(degree + 1 - i)]) / degree
    lattice = lattice[(2 * lattice % 1).any(axis=1)]
    basis = np.hstack([lattice * (2 * lattice - 1), 4 * lattice * np.roll(lattice, -1, axis=1)])
    edges, found = np.where(lattice.all(axis=1), -1, (lattice.argmin(axis=1) + 1) % 3), [np.empty((0, 2, 3))]
    for face in (tag for tag in _tags(2) if model.getType(2, tag) != "Plane"):
        tags, nodes, _ = model.mesh.getNodesByElementType(CURVED_TRIANGLE, face, returnParametricCoord=False)
        points, middles = basis @ nodes.reshape(-1, 6, 3), np.where(edges < 0, 0, tags.reshape(-1, 6)[:, 3 + edges])
        is_first = np.zeros(middles.shape, bool)  # two facets share an edge
        is_first[:, edges < 0] = True
        facets, sides = np.divmod(np.unique(tags.reshape(-1, 6)[:, 3:], return_index=True)[1], 3)
        np.logical_or.at(is_first, facets, sides[:, None] == edges)
        for dimension, tag in [*((1, curve) for curve in _boundary(2, [face])), (2, face)]:
            own = is_first & (np.isin(middles, model.mesh.getNodes(1, tag)[0]) if dimension == 1 else True)
            is_first &= ~own
            with suppress(Exception):  # without samples, a surface is recovered from the mesh's own nodes
                nearest = model.getClosestPoint(dimension, tag, points[own].ravel())[0]
                found.append(np.stack([points[own], np.reshape(nearest, (-1, 3))], axis=1))
    return np.concatenate(found)


def _point_on(face: int) -> list[float]:
    """Return a point of the face that is far from its edges."""
    corners = model.mesh.getNodesByElementType(TRIANGLE, face, returnParametricCoord=False)[1].reshape(-1, 3, 3)
    rim = model.mesh.getNodes(2, face, includeBoundary=True, returnParametricCoord=False)[1].reshape(-1, 3)
    rim = rim[len(model.mesh.getNodes(2, face)[0]) :]
    centres = corners.mean(axis=1)[:: 1 + len(corners) // CANDIDATES]
    clearances = np.linalg.norm(centres[:, None] - rim, axis=2).min(axis=1, initial=np.inf)
    return list(model.getClosestPoint(2, face, centres[clearances.argmax()])[0])


def main() -> None:
    task = json.loads(Path("task.json").read_bytes())
    gmsh.initialize(readConfigFiles=False, interruptible=False)
    gmsh.option.setNumber("General.Terminal", 0)
    try:
        answer: dict[str, Any] = load(task["file"], task["kind"])
        answer |= (
            mesh(task["sizes"], task["options"], task["untangle"], task["sampling"], task.get("focus"))
            if "sizes" in task
            else survey()
        )
    except Exception as error:  # Gmsh raises no other class
        answer = {"error": str(error)}
    Path("answer.json").write_text(json.dumps(answer))


if __name__ == "__main__":
    main()
