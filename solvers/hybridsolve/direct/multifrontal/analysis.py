"""All that a block-sparse factorisation needs and costs, known from the pattern alone."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from weakref import WeakKeyDictionary

from hybridsolve.backend.base import Backend
from hybridsolve.backend.kernel import Array
from hybridsolve.backend.threads import THREADS
from hybridsolve.direct.multifrontal.elimination import FrontTree
from hybridsolve.direct.multifrontal.schedule import Levels, Schedule
from hybridsolve.direct.plan import plan_of
from hybridsolve.matrices.pattern import Pattern
from hybridsolve.orderings.choice import Coordinates, order_of, with_border
from hybridsolve.orderings.dissection import has_metis
from hybridsolve.orderings.levels import landmark_distances, parallel_sections
from hybridsolve.orderings.quotient import Quotient
from hybridsolve.settings import Ordering
from hybridsolve.solution import FactorPlan

OPERATION_SECONDS = {"cpu": 3e-11 / THREADS, "gpu": 1.5e-13}
METIS_SECONDS = 7e-7
"""For each edge of the graph."""
METIS_PATIENCE = 4
"""A dissection by coordinates gets a rival from METIS if the factorisation would take this many times METIS's time."""
LARGE_SHARE = 0.3
"""It also gets one if the factor would take this share of the free memory."""


@dataclass(frozen=True, eq=False)
class Analysis:
    """Serves every matrix of one pattern. `order` is the ordering's own, which the tree rearranges."""

    backend: Backend
    ordering: Ordering
    order: Array
    tree: FrontTree
    bordered: bool

    @cached_property
    def operations(self) -> float:
        return float(self.tree.operations.sum())

    @cached_property
    def entries(self) -> int:
        return int(self.tree.entries.sum())

    @cached_property
    def levels(self) -> Levels:
        return Levels.of(self.tree, self.backend.name)

    @cached_property
    def schedule(self) -> Schedule:
        return Schedule(self.backend, self.tree, self.levels)

    def peak_bytes(self, sides: int) -> int:
        """An LU factorisation has two sides, and a symmetric one has one."""
        tables = 8 * int(self.tree.borders.sum()) + 80 * self.tree.parents.size + 40 * int(self.tree.pivots.sum())
        return 8 * sides * (self.entries + self.levels.place_updates(self.tree)[1]) + tables

    def plan(self, sides: int) -> FactorPlan:
        if sides not in self._plans:
            tree, cost = self.tree, (self.operations, self.peak_bytes(sides))
            self._plans[sides] = plan_of(tree.graph, tree.block, self.ordering, self.order, sides, tree.nonzeros, *cost)
        return self._plans[sides]

    @cached_property
    def _plans(self) -> dict[int, FactorPlan]:
        return {}


_known: WeakKeyDictionary[Pattern, dict[tuple[int, Ordering, bool], tuple[Analysis, float | None]]]
_known = WeakKeyDictionary()
"""The best analysis so far, and the seconds of asking for a rival if that is still open."""


def analyze(
    pattern: Pattern,
    block: int,
    ordering: Ordering,
    coordinates: Coordinates,
    row_groups: Array | None = None,
    bordered: bool = False,
    is_hopeless: Callable[[Analysis, float], bool] = lambda analysis, seconds: False,
) -> Analysis:
    """Return the pattern's analysis, made once. In `bordered` form, `ordering` orders the diagonal blocks.

    `auto` dissects by coordinates, or by distances in the graph if there are none, and asks METIS where that pays.
    Without METIS, it asks minimum degree. It asks neither if the caller finds the first analysis hopeless, given the
    seconds that asking would take.
    """
    chosen: Ordering = ordering if ordering != "auto" else "one_way" if bordered else "nested_dissection"
    known, key = _known.setdefault(pattern, {}), (block, chosen, bordered)
    backend, quotient_of = pattern.backend, cache(partial(Quotient, pattern, row_groups))

    def in_order(name: Ordering, points: Array | None) -> Analysis:
        quotient = quotient_of()
        if bordered and name != "one_way":
            order = with_border(quotient.graph, parallel_sections(quotient.graph), name, points)
        else:
            order = order_of(quotient.graph, name, points)
        order = quotient.rows(order)
        return Analysis(backend, name, order, FrontTree.of(quotient.whole, order, block), bordered)

    if key not in known:
        graph, points = quotient_of().graph, None
        if chosen in ("sweep", "nested_dissection") and (coordinates or ordering == "auto"):
            points = quotient_of().centres(coordinates()) if coordinates else landmark_distances(*graph)
        has_rival = chosen == "nested_dissection" and points is not None
        known[key] = in_order(chosen, points), METIS_SECONDS * graph.indices.size if has_rival else None
    best, asking = known[key]
    if asking is not None and not is_hopeless(best, asking):
        slow = OPERATION_SECONDS[backend.name] * best.operations > METIS_PATIENCE * asking
        if slow or LARGE_SHARE * backend.available_bytes() < 8 * best.entries:
            rival = in_order(chosen if has_metis() else "minimum_degree", None)
            best = min(best, rival, key=lambda analysis: analysis.operations)
        known[key] = best, None
    return best
