"""The systems of one problem under every strength of its penalty, as A0 + strength J."""

from dataclasses import replace

from dgfem.mesh.cell_types import Array
from dgfem.system.problem import Static
from dgfem.system.system import System
from hybridsolve.facade.backend import Backend
from hybridsolve.facade.matrices import BlockMatrix, Condensed, base_of, combine


class PenaltyFamily:
    """Members lie between the system without a penalty and the `strongest`, so they round as if assembled."""

    def __init__(self, backend: Backend, problem: Static, strongest: float) -> None:
        self._backend, self._strongest = backend, strongest
        # A tie penalises even the continuous space, and so do a hinge and a curved weak support between its nodes.
        is_plain = problem.is_strong or all(each.axis is not None for each in problem.supports.dirichlet)
        self._shares_levels = is_plain and not problem.space.mesh.seams
        self.top = System.assemble(backend, replace(problem, penalty=problem.penalty.at(strongest)), stored=True)
        self._shares_levels &= not self.top.hierarchy.outline.parted_sides.size
        base = System.assemble(backend, replace(problem, penalty=problem.penalty.at(0.0)), stored=True)
        self.base = replace(base, hierarchy=self.top.hierarchy) if self._shares_levels else base
        self._conforming = [
            own for each in (base, self.top) if (own := each.hierarchy.conforming) and not self._shares_levels
        ]

    def slope(self) -> BlockMatrix:
        """Return J."""
        weakest, strongest, scale = base_of(self.base.matrix), base_of(self.top.matrix), 1 / self._strongest
        return BlockMatrix(strongest.pattern, self._sum(-scale, weakest.data, scale, strongest.data))

    def member(self, problem: Static) -> System:
        """Return the system of a problem that differs from the family's in the penalty's strength or the solver."""
        base, top, share = self.base, self.top, problem.penalty.strength / self._strongest

        def between(weakest: BlockMatrix, strongest: BlockMatrix) -> BlockMatrix:
            return BlockMatrix(strongest.pattern, self._sum(1 - share, weakest.data, share, strongest.data))

        form, matrix = (
            replace(top.form, penalty=top.form.penalty.at(problem.penalty.strength)),
            between(base_of(base.matrix), base_of(top.matrix)),
        )
        if isinstance(top.matrix, Condensed):
            matrix = top.matrix.with_base(matrix)
        loads = {name: self._sum(1 - share, base.loads[name], share, load) for name, load in top.loads.items()}
        reactions = replace(top.reactions, problem=problem, form=form)
        weak, strong = base.reactions, top.reactions
        if weak.constrained_rows and strong.constrained_rows:
            entries = (1 - share) * weak.constrained_rows.entries + share * strong.constrained_rows.entries
            rows = replace(strong.constrained_rows, entries=entries)
            kept = {
                name: (1 - share) * weak.constrained_loads[name] + share * strong.constrained_loads[name]
                for name in loads
            }
            reactions = replace(reactions, constrained_rows=rows, constrained_loads=kept)
        hierarchy = top.hierarchy.of(form, between(*self._conforming)) if self._conforming else top.hierarchy
        return replace(
            top, problem=problem, form=form, matrix=matrix, loads=loads, reactions=reactions, hierarchy=hierarchy
        )

    def _sum(self, a: float, x: Array, b: float, y: Array) -> Array:
        mixed = combine(self._backend, self._backend.empty(x.size), a, x.reshape(-1), b, y.reshape(-1))
        return mixed.reshape(x.shape)
