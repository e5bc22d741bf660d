"""Rigid motions: the modes that multigrid must know, and that supports must stop."""

from collections.abc import Iterator

import numpy as np

from dgfem.assembly import node_kernels as kernels
from dgfem.assembly.constraints import node_rows
from dgfem.assembly.supports import Supports
from dgfem.case.expression import AXES
from dgfem.errors import InputError, point_text
from dgfem.mesh.cell_types import Array
from dgfem.mesh.mesh import Mesh
from dgfem.spaces.space import Space
from hybridsolve.backend.base import Backend
from hybridsolve.backend.cpu import CpuBackend

UNHELD = 1e-6
"""A motion that moves the supports this little, beside its own size there, is free."""


def rigid_motions(backend: Backend, points: Array) -> Array:
    """Return the (unknown, motion) translations, then rotations about the first point."""
    count, dimension = points.shape
    motions = backend.zeros((count, dimension, dimension * (dimension + 1) // 2))
    backend.launch(kernels.fill_rigid_motions, count, dimension, backend.upload(points), motions)
    return motions.reshape(count * dimension, -1)


def check_held(space: Space, supports: Supports) -> None:
    """Raise if the body, or a part that shares no facet with the rest, can move without strain."""
    mesh, parts = space.mesh, int(space.mesh.part.max()) + 1

    def refuse(part: int, freedom: str) -> InputError:
        what, remedy = "the body", "add a support that stops this"
        if parts > 1:
            place = point_text(mesh.geometry[np.argmax(mesh.part == part), 0])
            what, remedy = f"of the mesh's {parts} separate parts, the one at {place}", f"{remedy}, or join the parts"
        return InputError(f"{what} is free to move: {freedom}; {remedy}", ("supports",))

    if (bare := _bare_parts(mesh, supports)).size:
        raise refuse(bare[0], "it has no support")
    for part, points, directions in _held_parts(mesh, supports):
        if space.revolved:
            if _slides_along_the_axis(directions):
                raise refuse(part, "it can slide along y")
        elif freedom := _free_motion(points, directions):
            raise refuse(part, freedom)


def count_free_motions(space: Space, supports: Supports) -> int:
    """Return the most motions without strain that the supports leave. Parts that share a node may have fewer."""
    mesh, bare = space.mesh, len(_bare_parts(space.mesh, supports))
    if space.scalar:
        return bare
    if space.revolved:
        return bare + sum(_slides_along_the_axis(directions) for _, _, directions in _held_parts(mesh, supports))
    loose = sum(len(_free_motions(points, directions)) for _, points, directions in _held_parts(mesh, supports))
    return bare * mesh.dimension * (mesh.dimension + 1) // 2 + loose


def _bare_parts(mesh: Mesh, supports: Supports) -> Array:
    held = [mesh.part[np.isin(mesh.cells, hold.vertices).any(axis=1)] for hold in supports.off_facets]
    held.append(mesh.part[supports.sides // mesh.sides_per_cell])
    return np.setdiff1d(np.arange(mesh.part.max() + 1), np.concatenate(held))


def _slides_along_the_axis(directions: Array) -> bool:
    """Every other motion of a body of revolution stretches its hoops."""
    return bool(np.abs(directions[:, 1]).max() <= UNHELD)


def _held_parts(mesh: Mesh, supports: Supports) -> Iterator[tuple[int, Array, Array]]:
    """Yield each part that has supports, with the points and directions that they hold."""
    if not supports.holds:
        return
    parts = int(mesh.part.max()) + 1
    rows = node_rows(
        Space(mesh, 1, continuous=True),
        supports.holds,
        lambda cells: mesh.cells[cells].astype(np.int64) * parts + mesh.part[cells, None],
    )
    by_part = np.argsort(rows.nodes % parts, kind="stable")
    for part, members in enumerate(np.split(by_part, np.cumsum(np.bincount(rows.nodes % parts))[:-1])):
        if members.size:
            yield part, rows.points[members], rows.directions[members]


def _free_motions(points: Array, directions: Array) -> Array:
    """Return the (motion, rigid motion) combinations that are not held, with lengths in units of the points' reach."""
    motions = rigid_motions(CpuBackend(), (points - points[0]) / (np.ptp(points, axis=0).max() or 1.0))
    return _null_space(np.einsum("ra,ram->rm", directions, motions.reshape(*points.shape, -1)))


def _free_motion(points: Array, directions: Array) -> str | None:
    dimension, reach = points.shape[1], np.ptp(points, axis=0).max() or 1.0
    if (slides := _null_space(directions)).size:
        return f"it can slide along {_direction_text(slides)}"
    if not (free := _free_motions(points, directions)).size:
        return None
    shift = np.pad(free[0, :dimension], (0, 3 - dimension))
    spin = np.roll(np.pad(free[0, dimension:], (0, 2 if dimension == 2 else 0)), -1)
    centre = points[0] + reach * (np.cross(spin, shift) / (spin @ spin))[:dimension]
    place = point_text(np.where(np.abs(centre) < UNHELD * reach, 0, centre))
    axis = "" if dimension == 2 else f"an axis along {_direction_text(spin[None] / np.linalg.norm(spin))} through "
    return f"it can rotate about {axis}{place}"


def _null_space(rows: Array) -> Array:
    padded = np.vstack([rows, np.zeros((rows.shape[1],) * 2)])
    _, strengths, vectors = np.linalg.svd(padded, full_matrices=False)
    return vectors[strengths <= UNHELD * strengths[0]]


def _direction_text(basis: Array) -> str:
    """Name the axes that lie in the span of these orthonormal rows, or else give the first row."""
    axes = [AXES[k] for k in np.flatnonzero(np.linalg.norm(basis, axis=0) > 1 - UNHELD)]
    return " and ".join(axes) or point_text(basis[0].round(4))
