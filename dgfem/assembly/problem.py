"""A case bound to its mesh: everything that can be checked before a matrix exists."""

from dataclasses import dataclass
from functools import cached_property

from dgfem.assembly.constraints import NodeConstraints
from dgfem.assembly.loads import Loads
from dgfem.assembly.materials import Materials, assign_materials
from dgfem.assembly.penalty import Penalty
from dgfem.assembly.rigid_motions import check_held
from dgfem.assembly.supports import HeldSides, Supports
from dgfem.case.dimension import check_dimension
from dgfem.case.model import Case
from dgfem.mesh.mesh import Mesh
from dgfem.spaces.space import Space
from dgfem.spaces.tables import SideTables


@dataclass(frozen=True, eq=False)
class Problem:
    case: Case
    space: Space
    materials: Materials
    penalty: Penalty
    supports: Supports
    held_sides: list[HeldSides]
    loads: Loads

    @classmethod
    def of(cls, case: Case, mesh: Mesh) -> "Problem":
        check_dimension(case, mesh.dimension)
        choice = case.discretization
        space = Space(mesh, choice.degree, continuous=choice.method == "continuous")
        materials, supports = assign_materials(case, mesh), Supports(case, mesh)
        loads = Loads(case, space, materials)
        check_held(mesh, supports)
        penalty = Penalty.of(choice, materials)
        return cls(case, space, materials, penalty, supports, supports.batches(SideTables(space)), loads)

    @cached_property
    def eliminated(self) -> NodeConstraints | None:
        """The constraints of strong supports; None for weak ones."""
        return NodeConstraints(self.space, self.supports) if self.case.discretization.dirichlet == "strong" else None

    @property
    def unknowns(self) -> int:
        nodes = self.space.node_count - len(self.space.padding_nodes())
        return nodes * self.space.mesh.dimension - (self.eliminated.held_count if self.eliminated else 0)
