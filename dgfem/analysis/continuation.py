"""What one static solve hands to the next during adaptation."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from dgfem.fe.elements import basis_values
from dgfem.fe.space import Space
from dgfem.mesh.cell_types import Array
from dgfem.system.system import System
from hybridsolve.facade.solvers import AutoSolver

if TYPE_CHECKING:
    from dgfem.analysis.answer import Answer


@dataclass(eq=False)
class Continuation:
    solutions: dict[tuple[bool, str], tuple[Space, Array]] = field(default_factory=dict)
    """The earlier ones on the host, by whether they are temperatures, and by load case."""
    parents: Array = None
    """Each cell's in the earlier mesh, unless the cells are the same."""
    in_parents: Array = None
    """(cell, corner, axis) reference coordinates."""
    solver: AutoSolver | None = None
    """Of the last solve."""

    @classmethod
    def after(cls, answer: "Answer") -> "Continuation":
        solved = [(answer.problem, name, own) for name, own in answer.equilibria.items()]
        solved += [(answer.heat.problem, "default", answer.heat.solution)] if answer.heat else []
        return cls({(own.space.scalar, name): (own.space, own.displacement(at.x)) for own, name, at in solved})  # type: ignore[attr-defined]

    def start(self, system: System, name: str) -> Array | None:
        """Return the earlier solution in this system's space."""
        space = system.problem.space
        if (space.scalar, name) not in self.solutions:
            return system.start()
        (earlier, x), cells, reference = self.solutions[space.scalar, name], space.holders, space.node_references
        if self.parents is not None:
            reference = reference.copy()
            for cell_type, nodes in space.mesh.by_type(cells):
                corners = self.in_parents[cells[nodes], : len(cell_type.corners)]
                reference[nodes] = np.einsum("nc,nca->na", basis_values(cell_type, 1, reference[nodes]), corners)
            cells = self.parents[cells]
        values = earlier.sampling(cells, reference) @ x.reshape(-1, space.components)
        return system.free.project(system.backend.upload(values.ravel()))
