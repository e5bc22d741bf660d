"""Steady heat conduction, per unit thickness: -div(k grad T) = source, with its conditions.

A fixed temperature is a support of the scalar field, and convection a spring to the ambient temperature. The heat that
enters through either is its reaction. So the system, the balance and the refinement of a static problem serve here too.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dgfem.errors import InputError, point_text
from dgfem.fe.points import CellPoints, SidePoints, cell_quadrature, side_quadrature
from dgfem.fe.pointwise import PerPoint
from dgfem.fe.running import Data
from dgfem.fe.space import Space
from dgfem.fe.terms import Term
from dgfem.fe.tie_points import TiePoints
from dgfem.fe.transfer import cell_vector
from dgfem.mesh.cell_types import Array
from dgfem.mesh.mesh import Mesh
from dgfem.mesh.seams import assemblies
from dgfem.model.conditions import Condition
from dgfem.model.dimension import check_dimension
from dgfem.model.expression import evaluate
from dgfem.model.model import Model
from dgfem.physics.at_nodes import NodalForces
from dgfem.physics.convection import ConvectingSides
from dgfem.physics.dirichlet import DirichletCondition, DirichletSides
from dgfem.physics.loads import EXTRA_DEGREE, load_work
from dgfem.physics.materials import Diffusion, cell_materials
from dgfem.physics.selection import NOWHERE, select_sides
from dgfem.physics.tensors import TYPED, in_mesh_axes
from dgfem.physics.weak_form import WeakForm
from dgfem.system.free_motions import held_parts
from dgfem.system.linked_motions import check_linked
from dgfem.system.links import CONNECTIONS
from dgfem.system.loose_parts import joining_remedy, part_text
from dgfem.system.offset import RigidOffset, separate_bodies
from dgfem.system.problem import Body, Static


def fourier_law(model: Model, mesh: Mesh) -> Diffusion:
    """Return each material's conductivity in the mesh's axes."""
    tensors, dimension = [], mesh.dimension
    for material in model.materials:
        assert material.conductivity is not None
        tensor = in_mesh_axes(material, material.conductivity)
        if np.abs(tensor[:dimension, dimension:]).max(initial=0) > TYPED * tensor.max():
            message = "would lead heat out of the plane of a 2D mesh; align an axis with z, or use a 3D mesh"
            raise InputError(message, (*material.key, "orientation"))
        tensors.append((tensor + tensor.T)[:dimension, :dimension] / 2)
    return Diffusion.of(cell_materials(model, mesh), np.array(tensors))


class HeatInput:
    """<w, flux> + (w, source), as a `LoadSet`."""

    def __init__(self, body: Body) -> None:
        self._body, self._gross = body, 0.0
        self.by_condition, self.by_cell = np.zeros(len(body.model.conditions)), np.zeros(len(body.space.mesh.cells))
        for index, at, values in self._at_points():
            heat = at.weights * values / (1 + (isinstance(at, SidePoints) and at.is_interior))
            self.by_condition[index] += heat.sum()
            self._gross += np.abs(heat).sum()
            np.add.at(self.by_cell, at.cells, heat.sum(axis=1))
        self._at_nodes = []
        for index, table in _of_kind(body.model, "nodal_heat"):
            self._at_nodes.append(own := NodalForces.of(table, body.space, body.model.thickness).on_cells)
            self.by_condition[index] += own.forces.sum()
            self._gross += np.abs(own.forces).sum()
            np.add.at(self.by_cell, own.cells, own.forces[:, 0])

    def assemble(self, form: WeakForm) -> tuple[Array, float]:
        def term(at: CellPoints | SidePoints, values: Array) -> Term:
            if isinstance(at, CellPoints):
                return Term(load_work, form.mesh.in_cells(at.rule, at.cells), {"force": PerPoint(values[..., None])})
            shares = form.load_shares(at)[:, None, None]
            return Term(load_work, form.on(at), {"force": PerPoint(values[..., None] * shares)})

        vector = cell_vector(form.mesh.backend, self._body.space, (term(*own) for _, *own in self._at_points()))
        for each in self._at_nodes:
            each.add_to_vector(form.mesh.backend, vector, self._body.space)
        return vector, 0.0

    def resultant(self, form: WeakForm, counted: Array | None = None) -> Array:
        assert counted is None, "no rank has only its own rows of a conduction problem"
        return np.array([self.by_condition.sum(), self._gross])

    def carried(self, form: WeakForm, held: DirichletSides) -> Array:
        """No flux acts where the temperature is fixed."""
        return np.zeros(held.prescribed.shape)

    def on_tie(self, form: WeakForm, at: TiePoints, term: Term) -> Data:
        return {"excess": np.zeros(1)}

    def _at_points(self) -> Iterator[tuple[int, CellPoints | SidePoints, Array]]:
        """Yield each source's and each flux's place among the conditions, and its values at some of its points."""
        body, space = self._body, self._body.space
        for index, source in _of_kind(body.model, "source"):
            cells = space.mesh.select("region", source.region, (*source.key, "region")) if source.region else None
            for at in cell_quadrature(space, EXTRA_DEGREE if isinstance(source.value, str) else 2, cells):
                yield index, at, evaluate(source.value, at.points, source.value_key)
        for index, flux in _of_kind(body.model, "flux"):
            for on in _open_sides(body, flux):
                yield index, on, evaluate(flux.value, on.points, flux.value_key)


Films = Sequence[ConvectingSides]


@dataclass(frozen=True, eq=False)
class Conduction(Static):
    """A conducting body whose conditions determine its temperature. The `offset` is a uniform one for each body."""

    materials: Diffusion
    loads: dict[str, HeatInput]
    offset: RigidOffset
    films: Films

    @classmethod
    def of(cls, model: Model, mesh: Mesh) -> "Conduction":
        check_dimension(model, mesh.dimension)
        body = Body.with_medium(model, mesh, law := fourier_law(model, mesh))
        heat, films = HeatInput(body), list(_films(body))
        if body.links:
            check_linked(body.links, films)
            body.supports.names += [CONNECTIONS] * body.links.is_grounded
        else:
            _check_determined(body, films)
        shared = body.space, law, body.penalty, body.supports, body.dirichlet_sides, body.links
        return cls(body.model, *shared, {"default": heat}, _levels(body, films, heat), films)

    @property
    def moves(self) -> bool:
        return True

    def springs(self) -> Films:
        return self.films


def _of_kind(model: Model, kind: str) -> list[tuple[int, Condition]]:
    return [(index, condition) for index, condition in enumerate(model.conditions) if condition.kind == kind]


def _open_sides(body: Body, condition: Condition) -> Iterator[SidePoints]:
    """Yield batches of a condition's sides, without those of a fixed temperature and those on the axis."""
    space, mesh = body.space, body.space.mesh
    sides = select_sides(mesh, condition)
    if space.revolved:
        sides = sides[(mesh.points[mesh.side_corners(sides), 0] > space.axis_width).any(axis=1)]
        if not sides.size:
            raise InputError(
                "these facets lie on the axis, and have no area to pass heat; choose others", condition.key
            )
    if not (sides := np.setdiff1d(sides, body.supports.sides)).size:
        message = f"all of these facets have a fixed temperature, so the {condition.kind} does nothing; remove one"
        raise InputError(message, condition.key)
    return side_quadrature(space, sides, EXTRA_DEGREE)


def _films(body: Body) -> Iterator[ConvectingSides]:
    for index, condition in _of_kind(body.model, "convection"):
        for at in _open_sides(body, condition):
            if at.is_interior:
                raise InputError("an interior facet touches no fluid; choose exterior facets", condition.value_key)
            film = evaluate(condition.value, at.points, condition.value_key)
            if film.min() < 0:
                place = point_text(at.points[film < 0][0])
                message = f"is negative at {place}; give it as positive, since 'ambient' decides which way heat flows"
                raise InputError(message, condition.value_key)
            fixed = DirichletCondition(
                index, 0, condition.ambient, replace(NOWHERE, sides=at.sides), (*condition.key, "ambient"), 1
            )
            yield ConvectingSides(fixed, at, film)


def _check_determined(body: Body, films: Films) -> None:
    mesh = body.space.mesh
    joined, cooled = assemblies(mesh), [mesh.part[sides.at.cells[sides.film.any(axis=1)]] for sides in films]
    if (
        loose := np.flatnonzero(~np.isin(joined, joined[np.concatenate([held_parts(mesh, body.supports), *cooled])]))
    ).size:
        remedy = "give it a 'temperature' or 'convection' on some facets"
        if mesh.part.any():
            remedy += f", or {joining_remedy(mesh, loose[0])}, since parts that only touch pass no heat"
        message = f"{part_text(mesh, loose[0])} has nothing that fixes its temperature; {remedy}"
        raise InputError(message, ("heat", "conditions"))


def _levels(body: Body, films: Films, heat: HeatInput) -> RigidOffset:
    """Return a temperature near each body's own, so that only the differences from it are solved for and rounded.

    It is the median of the body's fixed temperatures. Without any, it is the one at which convection alone carries
    off the heat put in, which is the mean surface temperature weighted by h.
    """
    linear = Space(body.space.mesh, 1, continuous=True, scalar=True, revolved=body.space.revolved)
    bodies = separate_bodies(linear)
    levels = np.zeros(bodies.max() + 1)
    if body.links:  # they may join separate bodies, and need not allow a uniform change
        return RigidOffset(linear, bodies, levels[:, None], *np.zeros((2, len(levels), 1)))
    if films:
        for sides in films:  # from one of its own ambient temperatures, so that a uniform one stays exact
            levels[bodies[sides.at.cells]] = sides.prescribed[:, 0, 0]
        inflow, conductance = np.bincount(bodies, heat.by_cell), np.zeros(len(levels))
        for sides in films:
            own, conductances = bodies[sides.at.cells], sides.film * sides.at.weights
            np.add.at(inflow, own, (conductances * (sides.prescribed[..., 0] - levels[own, None])).sum(axis=1))
            np.add.at(conductance, own, conductances.sum(axis=1))
        levels += np.divide(inflow, conductance, out=np.zeros(len(levels)), where=conductance > 0)
    if (fixed := body.constraints(linear)) and fixed.nodes.size:
        owners = bodies[linear.holders[fixed.nodes]]
        for owner in np.unique(owners):
            levels[owner] = np.quantile(fixed.values[owners == owner], 0.5, method="lower")
    return RigidOffset(linear, bodies, levels[:, None], *np.zeros((2, len(levels), 1)))
