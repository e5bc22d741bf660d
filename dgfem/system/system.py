"""The linear system of a problem, on one device."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dgfem.fe.pointwise import PerPoint
from dgfem.fe.terms import Term
from dgfem.mesh.cell_types import Array
from dgfem.physics.loads import Loads, load_work
from dgfem.system.matrix_free.choice import is_matrix_free
from dgfem.system.matrix_free.operator import TermOperator
from dgfem.system.problem import Static
from dgfem.system.reactions import Equations, Reactions
from dgfem.system.stiffness import Stiffness, unconstrained_stiffness
from hybridsolve.facade.backend import Backend, download
from hybridsolve.facade.matrices import Condensed, combine, sparse_part, take_rows


@dataclass(frozen=True, eq=False)
class System(Stiffness):
    """`matrix` x = `loads[name]`. `Static.displacement` adds to x what strong supports prescribe."""

    problem: Static
    loads: dict[str, Array]
    reactions: Reactions
    imposed: dict[str, Array]
    """With pressures, the g for which each load is f + C^T g."""

    @classmethod
    def assemble(
        cls, backend: Backend, problem: Static, stored: bool = False, preload: Sequence[Term] = ()
    ) -> "System":
        """Unless it must be `stored`, the matrix may be an operator without entries."""
        matrix_free = not (stored or preload) and is_matrix_free(backend, problem.model, problem.space)
        stiffness, space = unconstrained_stiffness(backend, problem, preload, matrix_free), problem.space
        form, matrix, reactions = stiffness.form, stiffness.matrix, _applied(stiffness, problem)
        loads = reactions.applied
        if problem.moves or problem.eliminated or problem.links or stiffness.pressures or stiffness.floating:
            loads = {name: load.copy() for name, load in loads.items()}
        if problem.moves:
            at_rest = stiffness.vector(form.held_at(problem.weak_values))
            for load in loads.values():
                combine(backend, load, 1.0, load, -1.0, at_rest)
        if held := problem.eliminated:
            rows = Equations.of(
                matrix.stored if isinstance(matrix, TermOperator) else matrix, held.nodes, space.components
            )
            nodal = {name: load.reshape(-1, space.components) for name, load in loads.items()}
            kept = {name: take_rows(backend, load, held.nodes).ravel() for name, load in nodal.items()}
            reactions = replace(reactions, constrained_rows=rows, constrained_loads=kept)
            if problem.moves:
                prescribed = backend.upload(problem.displacement(np.zeros(matrix.shape[0])))
                for load in loads.values():
                    matrix.residual(load, prescribed, load)
        for name, load in loads.items() if stiffness.floating else ():
            combine(
                backend, load, 1.0, load, -1.0, backend.upload(reactions.floating_forces(name, np.zeros(load.size)))
            )
        stiffness, imposed = stiffness.constrained(), {}
        if stiffness.pressures and isinstance(condensed := sparse_part(stiffness.matrix), Condensed):
            prescribed = backend.upload(problem.displacement(np.zeros(matrix.shape[0])))
            for name, given in reactions.imposed.items():
                imposed[name] = stiffness.pressures.constraints.residual(given, prescribed, backend.empty(given.size))
                condensed.spreading.multiply_add(1.0, imposed[name], 1.0, loads[name], loads[name])
        loads = {name: stiffness.free.project(load) for name, load in loads.items()}
        return cls(**vars(stiffness), loads=loads, reactions=reactions, imposed=imposed)

    def start(self) -> Array | None:
        """Return a first guess that has the prescribed values and no jumps, so the penalty is not in its residual."""
        if self.problem.supports.all_zero or self.problem.links:
            return None
        continuous, constraints = self.hierarchy.continuous
        assert constraints
        values = np.zeros((continuous.node_count, continuous.components))
        values[constraints.nodes] = self.problem.straining_values(continuous, constraints)
        values = values if self.problem.space.continuous else continuous.as_discontinuous(values)
        return self.free.project(self.backend.upload(values.ravel()))

    def loads_as_given(self) -> list[Array]:
        """Return on the host the loads whose solutions include the rigid offset."""
        space, offset, backend = self.problem.space, self.problem.offset, self.backend
        shift = 0.0
        if offset:
            motion = self.free.project(backend.upload(offset.at(space.holders, space.node_points()[:, None]).ravel()))
            shift = download(self.matrix.apply(motion, backend.empty(motion.size)))
        return [download(load) + shift for load in self.loads.values()]


def _applied(stiffness: Stiffness, problem: Static) -> Reactions:
    """Assemble each load case. What acts along a held direction goes straight into the support."""
    form, reactions = (
        stiffness.form,
        Reactions(problem, stiffness.form, stiffness.pressures, stiffness.floating, {}, {}, {}, {}),
    )
    for name, loads in problem.loads.items():
        vector, reactions.strain_forces[name] = loads.assemble(form)
        reactions.carried[name] = []
        for held, term in zip(form.weakly_held, form.support_terms, strict=True):
            if (tractions := loads.carried(form, held)).any():
                Term(load_work, term.batch, {"force": PerPoint(-tractions)}).add_to_vector(vector, problem.space)
            reactions.carried[name].append(tractions * held.at.weights[..., None])
        reactions.applied[name] = stiffness.summed(vector)
        if problem.links and isinstance(loads, Loads):
            beyond = np.zeros((problem.space.node_count, problem.space.components))
            for each in loads.at_nodes:
                np.add.at(beyond, each.nodes, each.forces)
            linked = stiffness.backend.upload(problem.links.spread.T @ beyond.ravel())
            combine(stiffness.backend, reactions.applied[name], 1.0, reactions.applied[name], 1.0, linked)
        if stiffness.pressures and isinstance(loads, Loads):
            reactions.imposed[name] = stiffness.pressures.imposed(problem.weak_values, loads.heating)
    return reactions
