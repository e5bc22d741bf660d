"""What the supports hold on each facet."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace

import numpy as np

from dgfem.errors import InputError, Key, point_text
from dgfem.fe.points import side_quadrature
from dgfem.fe.space import Space
from dgfem.mesh.cylinders import CylindricalAxis, cylinder_of
from dgfem.mesh.partition import Piece
from dgfem.mesh.seams import covering_tie
from dgfem.mesh.surface.recovery import recover_surface
from dgfem.model.conditions import CYLINDRICAL, Condition
from dgfem.model.expression import AXES
from dgfem.model.model import Model
from dgfem.physics.at_nodes import NodalCondition
from dgfem.physics.dirichlet import DirichletCondition, DirichletSides
from dgfem.physics.remote_points import RemotePoint
from dgfem.physics.selection import NOWHERE, DirichletPlaces, select_places, select_sides
from dgfem.physics.springs import SpringSides

ROUND = 0.02
"""Of the radius: how far the nodes of a cylindrical support may lie off their cylinder."""


class Supports:
    """The model's supports on a mesh, or the fixed temperatures of a heat model."""

    def __init__(self, model: Model, space: Space) -> None:
        self._space, self._scale = space, model.mesh.scale
        self.dirichlet: list[DirichletCondition] = []
        self.springs: list[DirichletCondition] = []
        self.remote_points: list[RemotePoint] = []
        self.warnings: list[str] = []
        self.names = [entry.label for entry in model.conditions]
        for index, support in enumerate(model.conditions):
            if support.kind == "spring":
                self.springs += self._sprung(index, support)
            elif support.kind in ("nodal_displacement", "nodal_temperature"):
                self.dirichlet.append(NodalCondition.of(index, support, space))
            elif support.rigid:
                self.dirichlet += self._rigid(index, support)
            elif support.prescribed:
                places = select_places(space, support)
                self._refuse_tied(support, places)
                for name, (value, key) in support.prescribed.items():
                    self.dirichlet += self._along(name, index, value, places, key)
        self.sides = np.unique(np.concatenate([np.empty(0, np.int64), *(each.places.sides for each in self.dirichlet)]))
        for point in self.remote_points:
            others = (each for each in self.dirichlet if each.support != point.support)
            for other in (each for each in others if np.isin(each.places.sides, point.sides).any()):
                message = f"shares facets with the rigid face of support '{self.names[point.support]}'"
                raise InputError(f"{message}; prescribe that face's motion at its remote point alone", other.key[:2])

    @property
    def floating(self) -> list[RemotePoint]:
        """The remote points that have a free motion."""
        return [point for point in self.remote_points if point.free]

    def on(self, piece: Piece) -> "Supports":
        kept, conditions = copy(self), [each.on(piece) for each in self.dirichlet]
        kept.dirichlet = [
            condition for condition in conditions if condition.places.sides.size or condition.vertices.size
        ]
        kept.springs = [own for own in (each.on(piece) for each in self.springs) if own.places.sides.size]
        kept.sides = piece.sides_among(self.sides)
        return kept

    @property
    def all_zero(self) -> bool:
        return all(each.value == 0 for each in self.dirichlet)

    @property
    def off_facets(self) -> list[DirichletCondition]:
        """The conditions on edges and points. No facet term reaches those, so they are always strong."""
        return [
            replace(condition, places=replace(condition.places, sides=self.sides[:0]))
            for condition in self.dirichlet
            if condition.vertices.size or isinstance(condition, NodalCondition)
        ]

    def batches(self, space: Space) -> list[DirichletSides]:
        """Return all supported sides, in batches. Raise if two supports conflict on a facet."""
        if not self.sides.size:
            return []
        table = np.array([np.isin(self.sides, each.places.sides) for each in self.dirichlet]).T
        signatures, which = np.unique(np.packbits(table, axis=1), axis=0, return_inverse=True)
        return [
            DirichletSides([each for each, on in zip(self.dirichlet, signature, strict=False) if on], at)
            for index, signature in enumerate(np.unpackbits(signatures, axis=1))
            for at in side_quadrature(space, self.sides[which.ravel() == index])
        ]

    def spring_batches(self, space: Space) -> list[SpringSides]:
        by_support = [[each for each in self.springs if each.support == index] for index in range(len(self.names))]
        return [SpringSides(own, at) for own in by_support if own for at in side_quadrature(space, own[0].places.sides)]

    def _along(
        self, name: str, index: int, value: float | str, places: DirichletPlaces, key: Key
    ) -> Iterator[DirichletCondition]:
        """Yield the conditions of one named direction."""
        space, mesh = self._space, self._space.mesh
        if space.revolved and name in CYLINDRICAL:
            name = dict(zip(CYLINDRICAL, AXES, strict=True))[name]
        held = DirichletCondition(
            index, AXES.index(name) if name in AXES else None, value, places, key, space.components
        )
        if name in AXES:
            yield held
            return
        if name == "normal" and value not in (0, "0") and (mesh.opposite.ravel()[places.sides] >= 0).any():
            raise InputError("an interior facet has no outward side, so only 0 can be held; give x and y", key)
        if space.revolved and places.edges.size:  # the axis's outward normal is -x
            yield replace(held, axis=0, value=0.0, places=replace(places, sides=places.sides[:0]))
            held = replace(held, places=(places := replace(places, edges=places.edges[:0])))
        if places.edges.size or places.vertices.size:
            raise InputError(
                f"a point or an edge has no {'normal' if name == 'normal' else 'cylinder'}; give x, y or z", key
            )
        if name in CYLINDRICAL:
            if not (cylinder := cylinder_of(mesh, places.sides)) or cylinder.misfit > ROUND * cylinder.radius:
                shape = "cylinder" if mesh.dimension == 3 else "circle"
                raise InputError(f"these facets do not lie on one {shape}; give each bore its own support", key)
            held = replace(held, cylindrical=CylindricalAxis(cylinder, name))
        elif places.sides.size:
            surface, doubtful = recover_surface(mesh, places.sides, self._scale)
            self.warnings += [
                f"the facets of support '{self.names[index]}' near {point_text(point)} show no smooth surface, "
                "and may lock as a polygon does; if the face is curved, mesh it again from the geometry, "
                "more finely or with second-order cells"
                for point in doubtful[:1]
            ]
            held = replace(held, surface=surface)
        yield held

    def _sprung(self, index: int, support: Condition) -> Iterator[DirichletCondition]:
        mesh, value = self._space.mesh, support.value
        places = replace(NOWHERE, sides=select_sides(mesh, support))
        if (mesh.opposite.ravel()[places.sides] >= 0).any():
            raise InputError("an interior facet rests on nothing; choose exterior facets", support.value_key)
        for name, stiffness in zip(AXES, value, strict=False) if isinstance(value, list) else [("normal", value)]:
            conditions = self._along(name, index, 0.0, places, support.value_key) if stiffness else ()
            yield from (replace(condition, stiffness=stiffness) for condition in conditions)

    def _rigid(self, index: int, support: Condition) -> Iterator[DirichletCondition]:
        """The face is held where its remote point puts it while the free motions are 0."""
        space = self._space
        self._refuse_tied(support, places := replace(NOWHERE, sides=select_sides(space.mesh, support)))
        self.remote_points.append(point := RemotePoint.of(index, support, space, places.sides))
        for axis in range(space.components):
            given = point.value(axis), places, support.value_key, space.components
            yield DirichletCondition(index, axis, *given, floats=bool(point.free))

    def _refuse_tied(self, support: Condition, places: DirichletPlaces) -> None:
        """The tie's mean traction would miss what the support exerts."""
        if name := covering_tie(self._space.mesh, places.sides):
            message = f"holds facets that tie '{name}' covers; hold only the open part of that face, or another face"
            raise InputError(message, support.key)
