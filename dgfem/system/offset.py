"""The rigid part of the prescribed motion. It strains nothing, so it is kept out of the solve and of the stresses."""

from dataclasses import dataclass, replace

import numpy as np

from dgfem.fe.pointwise import PerCell, Point
from dgfem.fe.running import Data
from dgfem.fe.space import Space
from dgfem.mesh.cell_types import Array
from dgfem.mesh.seams import tied_cells
from dgfem.mesh.topology import components
from dgfem.system.constraints import NodeConstraints
from dgfem.system.rigid_motions import rigid_motions
from hybridsolve.facade.backend import Backend, CpuBackend
from hybridsolve.facade.solvers import EPSILON

DOMINANT = 0.1
"""A motion is taken out if it leaves this share of the prescribed values, or less."""
FIT_ROUNDINGS = 32


def strain_free_motions(space: Space, arms: Array) -> Array:
    """Return the (..., component, motion) translations, then rotations, at (..., axis) arms from their centre."""
    dimension = space.mesh.dimension
    if space.scalar or space.revolved:
        return np.broadcast_to(np.eye(space.components)[:, -1:], (*arms.shape[:-1], space.components, 1))
    motions = rigid_motions(CpuBackend(), np.vstack([np.zeros(dimension), arms.reshape(-1, dimension)]))
    return motions[dimension:].reshape(*arms.shape, -1)


def rigid_motion(at: Point) -> Array:
    return at.translation + (at.shift + at.turn @ (at.position - at.centre))


@dataclass(frozen=True, eq=False)
class RigidOffset:
    """For each separate body, a translation plus a fitted motion about a centre.

    The translation is made of prescribed values, so that subtracting it rounds nothing.
    """

    space: Space
    bodies: Array
    """Each cell's."""
    translations: Array
    centres: Array
    motions: Array

    @classmethod
    def of(cls, linear: Space, held: NodeConstraints) -> "RigidOffset | None":
        """Fit what is held at the vertices. Return None if the supports mostly strain the body."""
        bodies, components = separate_bodies(linear), linear.components
        owners = bodies[linear.holders[held.nodes]] if bodies.any() else np.zeros(len(held.nodes), int)
        points = linear.node_points(held.nodes)
        translations, centres = np.zeros((2, bodies.max() + 1, components))
        motions = np.zeros((len(centres), strain_free_motions(linear, points[:1]).shape[-1]))
        for body in np.unique(owners[held.values.any(axis=1)]):
            own = owners == body
            centres[body] = points[own].mean(axis=0)
            modes = strain_free_motions(linear, points[own] - centres[body])
            translations[body], motions[body] = _fit(held.values[own], np.eye(components) - held.free[own], modes)
        return cls(linear, bodies, translations, centres, motions) if translations.any() or motions.any() else None

    def on(self, cells: Array) -> "RigidOffset":
        return replace(self, bodies=self.bodies[cells])

    def at(self, cells: Array, points: Array) -> Array:
        """Return the motion at (cell, point, axis) places."""
        return self.translations[self.bodies[cells], None] + self._fitted(cells, points)

    def data(self, backend: Backend) -> Data:
        """Return what `rigid_motion` reads."""
        modes = strain_free_motions(self.space, np.eye(1 + self.space.mesh.dimension)[:, 1:])
        tables = {
            "translation": self.translations,
            "centre": self.centres,
            "shift": self.motions @ modes[0].T,
            "turn": np.einsum("kam,bm->bak", modes[1:] - modes[0], self.motions),
        }
        return {name: PerCell(table, backend.upload(self.bodies, np.int32)) for name, table in tables.items()}

    def remainder(self, prescribed: Array, projectors: Array, cells: Array, points: Array) -> Array:
        """Return (cell, point, axis) values less the motion's part in the directions that they prescribe.

        What only the rounding of a rigid motion's values leaves is dropped, so that such a motion strains nothing.
        """
        bodies, left = self.bodies[cells], prescribed
        for part in (self.translations[bodies, None], self._fitted(cells, points)):
            left = left - (projectors @ part[..., None])[..., 0]
        motions, components = np.abs(self.motions[bodies]), self.space.components
        turning = motions[:, components:].sum(axis=1) * np.abs(self.space.bounds).max()
        sizes = FIT_ROUNDINGS * (motions[:, :components].sum(axis=1) + turning)
        sizes += 2 * np.abs(self.translations[bodies]).max(axis=1) * motions.any(axis=1)
        return np.where(np.abs(left) <= EPSILON * sizes[:, None, None], 0.0, left)

    def _fitted(self, cells: Array, points: Array) -> Array:
        bodies = self.bodies[cells]
        modes = strain_free_motions(self.space, points - self.centres[bodies, None])
        return np.einsum("cpam,cm->cpa", modes, self.motions[bodies])


def _fit(values: Array, projectors: Array, modes: Array) -> tuple[Array, Array]:
    """Return the translation and the motion that leave the least of (node, axis) values, or zeros."""
    translation = np.zeros(values.shape[1])
    for axis in np.flatnonzero(modes[0, :, : values.shape[1]].any(axis=1)):
        if (along := values[projectors[:, axis, axis] == 1, axis]).size:
            translation[axis] = np.quantile(along, 0.5, method="lower")
    moved, rows = (values - projectors @ translation).ravel(), (projectors @ modes).reshape(values.size, -1)
    lengths = np.linalg.norm(rows, axis=0).clip(min=np.finfo(float).tiny)
    motion = np.linalg.lstsq(rows / lengths, moved)[0] / lengths
    if (left := np.linalg.norm(moved - rows @ motion)) > DOMINANT * np.linalg.norm(moved):
        motion, left = 0 * motion, np.linalg.norm(moved)
    return (translation, motion) if left <= DOMINANT * np.linalg.norm(values) else (0 * translation, 0 * motion)


def separate_bodies(linear: Space) -> Array:
    """Return each cell's body. Tied parts are one. So are parts that share a vertex, as continuous elements do."""
    mesh = linear.mesh
    if not mesh.part.any():
        return mesh.part
    real = mesh.cells >= 0
    parts, at_vertices = np.broadcast_to(mesh.part[:, None], real.shape)[real], np.empty(len(mesh.points), int)
    at_vertices[mesh.cells[real]] = parts
    links = parts, at_vertices[mesh.cells[real]]
    return components(np.c_[np.array(links), mesh.part[tied_cells(mesh)]], mesh.part.max() + 1)[mesh.part]
