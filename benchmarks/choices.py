"""What `auto` chooses beside the best choice, on hard bodies and small ones. Times are assembly, setup and solve.

usage: python benchmarks/choices.py [cpu | gpu] [NAME ...]
"""

import sys
from functools import partial

from hard_cases import PARTS, even, families, grid, part
from problems import annulus
from targets import Row
from timing import REPEATS, timed_solve

LARGEST_FACTORED = {"cpu": 120_000, "gpu": 400_000}
"""On a solid of more unknowns a factor is many times slower, and is not tried."""
CASES = {
    **{f"cube {count}": partial(grid, *[even(count)] * 3) for count in (2, 4)},
    **{name: make for name, make in families().items() if name not in ("nu 0.45", "nu 0.499", "plate 10")},
    **{f"annulus {rings}": lambda rings=rings: (annulus([rings, rings // 2]), None) for rings in (40, 120, 360)},
    "small bracket": partial(part, "bracket", 7),
    **{name: make for name, make in PARTS.items() if name != "refined bracket"},
}


def compare(name, method, device, repeats=REPEATS):
    """Return `auto`'s time over the best."""
    case, raw = CASES[name]()

    def timed(*overrides):
        given = [f"discretization.method={method}", *overrides]
        system, solution, seconds = timed_solve(case, device, given, repeats, raw)
        return seconds["total"], solution, system.matrix.shape[0]

    seconds, solution, unknowns = timed()
    times = {"iterating": timed("solver.preconditioner=multilevel")[0]}
    if unknowns <= LARGEST_FACTORED[device] or "annulus" in name:
        times["factoring"] = timed("solver.method=cholesky")[0]
    ratio = seconds / min(times.values())
    others = ", ".join(f"{label} {own:.3f}" for label, own in times.items())
    chosen = f"{solution.settings.method} ({solution.iterations})"
    print(f"{name:20}{method:11}{unknowns:>10,} {ratio:5.2f}x  {chosen} {seconds:.3f} s; {others}", flush=True)
    return ratio


def worst(device, names=()):
    return max(compare(name, method, device) for name in names or CASES for method in ("sipg", "continuous"))


def target_rows(device):
    yield Row.limit(
        f"{device.upper()}, `auto` over the best choice, the worst of {2 * len(CASES)}", worst(device), 1.5, "x"
    )


if __name__ == "__main__":
    print(f"the worst is {worst(sys.argv[1] if sys.argv[1:] else 'cpu', sys.argv[2:]):.2f}x")
