"""The loads, per unit thickness."""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Protocol

import numpy as np

from dgfem.errors import InputError
from dgfem.fe.batches import Batch
from dgfem.fe.field import Field
from dgfem.fe.points import CellPoints, SidePoints, cell_quadrature, side_quadrature
from dgfem.fe.pointwise import Jet, PerCell, PerPoint, Point
from dgfem.fe.rules import cell_rules, stress_rules
from dgfem.fe.running import Data
from dgfem.fe.space import Space
from dgfem.fe.terms import Term, at_points, over_batches
from dgfem.fe.tie_points import TiePoints
from dgfem.fe.transfer import cell_vector
from dgfem.mesh.cell_types import Array
from dgfem.mesh.partition import Piece
from dgfem.model.conditions import Condition
from dgfem.model.expression import evaluate, evaluate_vector
from dgfem.physics.accelerations import Acceleration, acceleration_resultant, acceleration_work, centrifugal
from dgfem.physics.at_nodes import NodalForces, nodal_rise
from dgfem.physics.concentrated_loads import Concentrated
from dgfem.physics.dirichlet import DirichletSides
from dgfem.physics.materials import Materials
from dgfem.physics.resultants import no_resultant, resultant
from dgfem.physics.selection import concentrated_places, select_sides
from dgfem.physics.spread_loads import spread_traction
from dgfem.physics.thermal import Heating
from dgfem.physics.ties import surface_excess, tie_load
from dgfem.physics.weak_form import WeakForm
from hybridsolve.facade.matrices import norm

EXTRA_DEGREE = 4
"""Loads may be any function, so their rules go this far beyond the matrix's."""


def load_work(u: Jet, w: Jet, at: Point) -> Any:
    """That of a `force` per volume or per area."""
    return at.force @ w.value


class LoadSet(Protocol):
    """What a system needs of a load case. `Loads` describes each member."""

    def assemble(self, form: WeakForm) -> tuple[Array, float]: ...

    def resultant(self, form: WeakForm, counted: Array | None = None) -> Array: ...

    def carried(self, form: WeakForm, held: DirichletSides) -> Array: ...

    def on_tie(self, form: WeakForm, at: TiePoints, term: Term) -> Data: ...


@dataclass(frozen=True, eq=False)
class Placed:
    """A load with its sides or cells (None for all cells), and its factor: a number, or one for each material."""

    load: Condition
    members: Array
    factor: Array
    traction: Callable[[Array], Array] | None = None
    """At (..., axis) points, for a load that is given by its resultant."""


@dataclass(frozen=True, eq=False)
class Accelerated:
    """Some cells (None for all), whose force per volume is an acceleration times their material's factor."""

    members: Array
    factor: Array
    field: Acceleration

    def parts(self, form: WeakForm) -> list[tuple[Batch, Data]]:
        """A force that varies needs a fuller rule than an even one."""
        data = {**vars(self.field), "factor": form.per_material(self.factor)}
        space = form.mesh.space
        rules = (
            stress_rules(space, 0, self.members, True)
            if self.field.slopes.any()
            else cell_rules(space, 0, self.members)
        )
        return [(form.mesh.in_cells(*kind), data) for kind in rules]


class Loads:
    """One load case on a space. `fields` are further cells, each with an acceleration of their mass."""

    def __init__(
        self,
        loads: list[Condition],
        space: Space,
        materials: Materials,
        thickness: float,
        fields: Iterable[tuple[Array, Acceleration]] = (),
    ) -> None:
        self.space, self._on_sides, self._on_cells, thermal = space, list[Placed](), list[Placed](), []
        self.accelerated = [Accelerated(cells, materials.density, field) for cells, field in fields]
        self._cell_materials, self.concentrated = materials.index, list[Concentrated]()
        self.at_nodes, rises = list[NodalForces](), []
        for load in loads:
            if load.kind == "temperature_change":
                thermal.append(load)
            elif load.kind == "nodal_temperature_change":
                rises.append(nodal_rise(load, space))
            elif load.kind == "nodal_force":
                self.at_nodes.append(NodalForces.of(load, space, thickness))
                self.concentrated.append(self.at_nodes[-1].on_cells)
            elif load.acts_on_cells:
                self._place_on_cells(load, materials)
            elif places := concentrated_places(space.mesh, load):
                self.concentrated.append(Concentrated.of(space.mesh, places, np.array(load.value) / thickness))
            else:
                self._on_sides.append(self._place_on_sides(load, thickness))
        self.heating = Heating(space, materials, thermal) if thermal or rises else None
        for rise in rises:
            self.heating = self.heating and self.heating.plus(rise)

    def on(self, piece: Piece, space: Space, materials: Materials) -> "Loads":
        kept = Loads([], space, materials, 1.0)
        kept._on_sides = [replace(placed, members=piece.sides_among(placed.members)) for placed in self._on_sides]

        def here(cells: Array | None) -> Array | None:
            return None if cells is None else piece.cells_among(cells)

        kept._on_cells = [replace(placed, members=here(placed.members)) for placed in self._on_cells]
        kept.accelerated = [replace(each, members=here(each.members)) for each in self.accelerated]
        kept.concentrated = [each.on(piece) for each in self.concentrated]
        kept.heating = self.heating.on(piece, space, materials) if self.heating else None
        return kept

    def heated(self, rise: Field, materials: Materials) -> "Loads":
        """Return these loads with a solved change of temperature added."""
        heated = copy(self)
        heated.heating = (self.heating or Heating(self.space, materials, [])).plus(rise)
        return heated

    def plus(self, inertia: "Loads") -> "Loads":
        """Return these loads with accelerations and surface loads added."""
        both = copy(self)
        both._on_sides, both.accelerated = self._on_sides + inertia._on_sides, self.accelerated + inertia.accelerated
        return both

    def assemble(self, form: WeakForm) -> tuple[Array, float]:
        """Return the load in the discontinuous space, and the size of the forces that would stop the thermal strain."""
        backend, heating = form.mesh.backend, self.heating
        vector = cell_vector(backend, self.space, heating.cell_terms(form, EXTRA_DEGREE) if heating else ())
        strain_forces = norm(backend, vector) if heating else 0.0
        for term in chain(self.terms(form), heating.facet_terms(form) if heating else (), self._tie_terms(form)):
            term.add_to_vector(vector, self.space)
        for each in self.concentrated:
            each.add_to_vector(backend, vector, self.space)
        return vector, strain_forces

    def carried(self, form: WeakForm, held: DirichletSides) -> Array:
        """Return the (side, point, d) surface loads and thermal tractions that go straight into a weak support."""
        if held.yields:
            return np.zeros(held.prescribed.shape)
        tractions = self._own_tractions(form, held.at)
        if self.heating:
            tractions += self.heating.tractions(form, held.at)
        return (held.projectors @ tractions[..., None])[..., 0]

    def on_tie(self, form: WeakForm, at: TiePoints, term: Term) -> Data:
        """Return what `tie_load` and `tie_traction` read of these loads."""
        excess, growth = self.heating.on_tie(form, at, term) if self.heating else (np.zeros(at.points.shape), None)
        applied = [self.tractions(at.sides[:, k], at.points, sense * at.normals) for k, sense in enumerate((1, -1))]
        if any(own.any() for own in applied):
            excess = excess + at_points(surface_excess, term.batch, {**term.data, "applied": PerPoint(*applied)})
        return {"excess": PerPoint(excess)} | ({} if growth is None else {"prescribed": PerPoint(growth)})

    def resultant(self, form: WeakForm, counted: Array | None = None) -> Array:
        """Return that of the loads on all cells, or on the marked ones. A thermal strain has none."""
        total = no_resultant(self.space.mesh.dimension)
        on_sides: Iterator[tuple[Any, Array]] = ((at, self._own_tractions(form, at)) for at in self._loaded_sides())
        for at, forces in chain(on_sides, self._varying_forces()):
            weights = at.weights if counted is None else at.weights * counted[at.cells, None]
            total += resultant(at.points, forces * weights[..., None])
        marks = {"counted": 1.0 if counted is None else PerCell(counted)}
        parts = [(batch, {**data, **marks}) for each in self.accelerated for batch, data in each.parts(form)]
        total += over_batches(acceleration_resultant, parts, np.add)
        total += sum(each.resultant for each in self.at_nodes)
        return sum((each.resultant(counted) for each in self.concentrated), total)

    def check_finite(self) -> None:
        """Evaluate each expression where `assemble` would, and raise if one is not finite."""
        for _ in self._varying_forces():
            pass
        for at in self._loaded_sides():
            self.tractions(at.sides, at.points, at.normals)
        if self.heating:
            for inside in cell_quadrature(self.space, EXTRA_DEGREE):
                self.heating.given_change(inside.cells, inside.points)

    def tractions(self, sides: Array, points: Array, normals: Array) -> Array:
        """Return the sum of the surface loads at (side, point, axis) places."""
        tractions = np.zeros(points.shape)
        for placed in self._on_sides:
            if (loaded := np.isin(sides, placed.members)).any():
                given = placed.load.value, points[loaded], placed.load.value_key
                if placed.traction:
                    tractions[loaded] += placed.traction(points[loaded])
                elif placed.load.kind == "pressure":
                    tractions[loaded] -= evaluate(*given)[..., None] * normals[loaded]
                else:
                    tractions[loaded] += placed.factor * evaluate_vector(*given)
        return tractions

    def terms(self, form: WeakForm) -> Iterator[Term]:
        """Yield those of the forces on cells and on facets."""
        yield from (Term(acceleration_work, *part) for each in self.accelerated for part in each.parts(form))
        for inside, forces in self._varying_forces():
            yield Term(load_work, form.mesh.in_cells(inside.rule, inside.cells), {"force": PerPoint(forces)})
        for at in self._loaded_sides():
            yield Term(load_work, form.on(at), {"force": PerPoint(self._own_tractions(form, at))})

    def _tie_terms(self, form: WeakForm) -> Iterator[Term]:
        tied = self.space.mesh.tied_sides
        if self.heating or any(np.isin(placed.members, tied).any() for placed in self._on_sides):
            for at, term in form.on_ties():
                yield Term(tie_load, term.batch, {**term.data, **self.on_tie(form, at, term)})

    def _own_tractions(self, form: WeakForm, at: SidePoints) -> Array:
        return self.tractions(at.sides, at.points, at.normals) * form.load_shares(at)[:, None, None]

    def _loaded_sides(self) -> Iterator[SidePoints]:
        sides = np.unique(np.concatenate([np.empty(0, np.int64), *(placed.members for placed in self._on_sides)]))
        return side_quadrature(self.space, sides, EXTRA_DEGREE)

    def _varying_forces(self) -> Iterator[tuple[CellPoints, Array]]:
        for placed in self._on_cells:
            for at in cell_quadrature(self.space, EXTRA_DEGREE, placed.members):
                factors = placed.factor[self._cell_materials[at.cells], None, None]
                yield at, factors * evaluate_vector(placed.load.value, at.points, placed.load.value_key)

    def _place_on_cells(self, load: Condition, materials: Materials) -> None:
        mesh = self.space.mesh
        cells = mesh.select("region", load.region, (*load.key, "region")) if load.region else None
        factor = np.ones(len(materials.density)) if load.kind == "body_force" else materials.density
        loaded = materials.index if cells is None else materials.index[cells]
        if (missing := loaded[np.isnan(factor)[loaded]]).size:
            raise InputError(f"needs a density; add one to materials.{missing[0]}", load.value_key)
        if load.kind == "spin":
            self.accelerated.append(Accelerated(cells, factor, centrifugal(load, self.space)))
        elif any(isinstance(value, str) for value in load.value):
            self._on_cells.append(Placed(load, cells, factor))
        else:
            self.accelerated.append(Accelerated(cells, factor, Acceleration.uniform(load.value)))

    def _place_on_sides(self, load: Condition, thickness: float) -> Placed:
        sides = select_sides(self.space.mesh, load)
        opposite = self.space.mesh.opposite.ravel()
        if load.kind in ("pressure", "bearing") and (opposite[sides] >= 0).any():
            raise InputError("an interior facet has no outside to push from; give a traction", load.value_key)
        if (
            self.space.revolved
            and self.space.mesh.points[self.space.mesh.side_corners(sides), 0].max() <= self.space.axis_width
        ):
            raise InputError("these facets lie on the axis, and have no area to carry a load; choose others", load.key)
        if load.has_given_resultant:
            return Placed(load, sides, 1.0, spread_traction(load, self.space, sides, EXTRA_DEGREE, thickness))
        factor, facets = 1.0, sides[opposite[sides] < sides]
        if load.kind == "force":
            factor = 1 / (thickness * sum(at.weights.sum() for at in side_quadrature(self.space, facets, EXTRA_DEGREE)))
        return Placed(load, sides, factor)
