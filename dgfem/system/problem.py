"""A model bound to its mesh: everything that can be checked before a matrix exists."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import cast

import numpy as np

from dgfem.errors import InputError
from dgfem.fe.field import Field
from dgfem.fe.space import PieceSpace, Space
from dgfem.mesh.cell_types import Array
from dgfem.mesh.mesh import Mesh
from dgfem.mesh.partition import Piece
from dgfem.model.conditions import Condition
from dgfem.model.dimension import check_dimension
from dgfem.model.model import Model
from dgfem.physics.attached_masses import mass_loads, placed_masses
from dgfem.physics.dirichlet import DirichletSides
from dgfem.physics.interior_penalty import Penalty
from dgfem.physics.loads import Loads, LoadSet
from dgfem.physics.materials import Materials, Medium, assign_materials, laplacian
from dgfem.physics.springs import SpringSides
from dgfem.physics.supports import Supports
from dgfem.physics.weak_form import WeakForm
from dgfem.system.constraints import NodeConstraints
from dgfem.system.free_motions import settle_normals
from dgfem.system.linked_motions import check_linked
from dgfem.system.links import CONNECTIONS, Links
from dgfem.system.loose_parts import check_supported
from dgfem.system.offset import RigidOffset
from dgfem.system.relief import RELIEF, Relief
from hybridsolve.facade.backend import Backend, download


@dataclass(frozen=True, eq=False)
class Body:
    """All that the stiffness and the mass need."""

    model: Model
    space: Space
    materials: Medium
    penalty: Penalty
    supports: Supports
    dirichlet_sides: list[DirichletSides]
    links: Links | None
    """A deck's connections, if any act on this field."""

    @classmethod
    def of(cls, model: Model, mesh: Mesh) -> "Body":
        check_dimension(model, mesh.dimension)
        return Body.with_medium(model, mesh, laplacian(mesh) if model.is_scalar else assign_materials(model, mesh))

    @staticmethod
    def with_medium(model: Model, mesh: Mesh, materials: Medium) -> "Body":
        choice = model.discretization
        space = Space(
            mesh,
            max(mesh.degrees, default=choice.degree),
            choice.method == "continuous",
            model.is_scalar,
            model.idealization == "axisymmetric",
            as_listed=bool(mesh.listed and mesh.listed.is_kept),
        )
        if space.revolved and (inner := mesh.geometry[..., 0].min()) < -space.axis_width:
            raise InputError(f"x is the radius, and the mesh reaches x = {inner:g}; keep it at x >= 0", ("model",))
        supports = Supports(model, space)
        settle_normals(space, supports)
        if supports.warnings:
            space = replace(space, mesh=replace(mesh, warnings=mesh.warnings + supports.warnings))
        links = Links.of(space, supports.dirichlet, model.thickness)
        return Body(model, space, materials, Penalty.of(choice), supports, supports.batches(space), links)

    def constraints(self, space: Space) -> NodeConstraints | None:
        """Return what the supports, if there are any, hold at the nodes of a space on this mesh."""
        if self.supports.dirichlet and (kind := (space.degree, space.continuous)) not in self._constraints:
            self._constraints[kind] = NodeConstraints(space, self.supports.dirichlet)
        return self._constraints.get((space.degree, space.continuous))

    @cached_property
    def _constraints(self) -> dict[tuple[int, bool], NodeConstraints]:
        return {}

    @cached_property
    def masses(self) -> list[Condition]:
        return [] if self.model.is_scalar else placed_masses(self.model.masses, self.space)

    def weak_form(self, backend: Backend) -> WeakForm:
        return WeakForm.of(backend, self.space, self.materials, self.penalty, self.dirichlet_sides, self.weakly_held)

    @property
    def weakly_held(self) -> list[DirichletSides]:
        """A floating face is held weakly even among strong supports, so that its remote point has no mass."""
        held = [sides for sides in self.dirichlet_sides if not self.is_strong or sides.conditions[0].floats]
        return [*held, *self.springs()]

    def springs(self) -> Sequence[DirichletSides]:
        """Return the batches of sides that are drawn towards prescribed values, but not held at them."""
        return self._springs

    @cached_property
    def _springs(self) -> list[SpringSides]:
        return self.supports.spring_batches(self.space)

    @property
    def is_strong(self) -> bool:
        return self.model.discretization.dirichlet == "strong"

    @cached_property
    def eliminated(self) -> NodeConstraints | None:
        """The constraints of the strong supports, if there are any."""
        strong = [each for each in self.supports.dirichlet if not each.floats]
        conditions = strong if self.is_strong else self.supports.off_facets
        return NodeConstraints(self.space, conditions) if conditions else None

    def linked(self, vectors: Array) -> Array:
        """Return vectors on the host with the directions that depend on others."""
        return self.links.spread @ vectors if self.links else vectors

    @property
    def unknowns(self) -> int:
        held = self.eliminated.constrained_count if self.eliminated else 0
        if self.links:
            held = round(np.sum(1 - self.links.held.free.diagonal(axis1=1, axis2=2)))
        return self.space.node_count * self.space.components - held


@dataclass(frozen=True, eq=False)
class Static(Body):
    """A body with loads, whose conditions leave it one equilibrium."""

    loads: Mapping[str, LoadSet]
    """By load case."""
    offset: RigidOffset | None
    """The system and its solutions leave this motion out."""

    @property
    def moves(self) -> bool:
        """Whether a prescribed value may be other than zero."""
        return not self.supports.all_zero

    @cached_property
    def weak_values(self) -> list[Array]:
        """The (side, point, d) values of each of `weakly_held`, less the offset."""
        return [
            self.offset.remainder(held.prescribed, held.projectors, held.at.cells, held.at.points)
            if self.offset
            else held.prescribed
            for held in self.weakly_held
        ]

    def straining_values(self, space: Space, held: NodeConstraints) -> Array:
        """Return the (node, d) values at the held nodes of a space on this mesh, less the offset."""
        if not self.offset:
            return held.values
        projectors = np.eye(space.components) - held.free
        places = space.holders[held.nodes], space.node_points(held.nodes)[:, None]
        return self.offset.remainder(held.values[:, None], projectors[:, None], *places)[:, 0]

    @cached_property
    def constrained_values(self) -> Array:
        """The `straining_values` of the strong supports."""
        assert self.eliminated
        return self.straining_values(self.space, self.eliminated)

    def displacement(self, x: Array) -> Array:
        """Return the unknowns on the host, without the offset: a solution, plus what strong supports prescribe."""
        nodal = download(x).reshape(-1, self.space.components)
        if self.eliminated:
            nodal = nodal.copy()
            nodal[self.eliminated.nodes] += self.constrained_values
        return self.linked(nodal.ravel())


@dataclass(frozen=True, eq=False)
class Problem(Static):
    """An elastic body that is held, with its loads."""

    materials: Materials
    loads: dict[str, Loads]
    relief: Relief | None = None
    inertias: Mapping[str, tuple[Array, Array]] = field(default_factory=dict)
    """By load case, once it is `relieved`: the blend of accelerations, and the resultant of their inertia."""

    @classmethod
    def of(cls, model: Model, mesh: Mesh) -> "Problem":
        body = Body.of(model, mesh)
        materials, space, supports, relief = cast(Materials, body.materials), body.space, body.supports, None
        loads = {
            name: Loads([*given, *mass_loads(given, body.masses, space)], space, materials, model.thickness)
            for name, given in model.load_cases.items()
        }
        if links := body.links:
            if model.inertia_relief:
                raise InputError("does not work with a deck's connections; support the body", ("inertia_relief",))
            check_linked(links, body.springs())
            links.check_loaded([each for own in loads.values() for each in own.at_nodes])
            supports.names += [CONNECTIONS] * links.is_grounded
        elif model.inertia_relief:
            relief = Relief.of(model, space, materials, body.masses, supports)
            supports.dirichlet += relief.pins(len(supports.names))
            supports.names.append(RELIEF)
        else:
            check_supported(space, supports)
        problem = cls(model, space, materials, body.penalty, supports, body.dirichlet_sides, links, loads, None, relief)
        linear = replace(body.space, degree=1, continuous=True)
        held = None if body.supports.all_zero or links else problem.constraints(linear)
        return replace(problem, offset=offset) if held and (offset := RigidOffset.of(linear, held)) else problem

    def on(self, piece: Piece) -> "Problem":
        """Return the problem on a piece of the mesh. Away from the cut, its equations are the same."""
        whole = self.space
        space = PieceSpace(
            piece.mesh(), whole.degree, whole.continuous, revolved=whole.revolved, whole=whole, cells=piece.cells
        )
        materials, supports = replace(self.materials, index=self.materials.index[piece.cells]), self.supports.on(piece)
        loads = {name: each.on(piece, space, materials) for name, each in self.loads.items()}
        dirichlet_sides, offset = (
            supports.batches(space),
            self.offset.on(piece.cells) if self.offset else None,
        )
        return Problem(self.model, space, materials, self.penalty, supports, dirichlet_sides, None, loads, offset)

    def relieved(self, backend: Backend) -> "Problem":
        """Return the problem with the inertia that balances each load case."""
        assert self.relief
        form, loads, inertias = self.weak_form(backend), {}, {}
        for name, blend in zip(self.loads, self.relief.balancing(form, list(self.loads.values())), strict=True):
            loads[name] = self.loads[name].plus(inertia := self.relief.inertia(blend))
            inertias[name] = blend, inertia.resultant(form)
        return replace(self, loads=loads, inertias=inertias)

    def heated(self, rise: Field) -> "Problem":
        """Return the problem with this change of temperature in every load case."""
        return replace(self, loads={name: each.heated(rise, self.materials) for name, each in self.loads.items()})
