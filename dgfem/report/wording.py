"""The phrases that a report shares with what the commands print."""

from dgfem.analysis.result import Adaptation
from hybridsolve.facade.solvers import EPSILON

MOST_MODES = 30
"""That a summary lists."""
STOPS = {"converged": "converged", "rounding_limit": "at the limit that rounding allows"}
SINGULAR_SAFETY = "the stress is singular there, so refining lowers this"


def percent(share: float) -> str:
    return f"{float(f'{100 * share:.2g}'):g} %" if share >= 1e-6 or not share else f"{share:.2g}"


def device_text(device: str, ranks: int | None) -> str:
    return f"{ranks} CPU ranks" if ranks else f"the {device.upper()}"


def solver_text(
    method: str, factorization: str | None, preconditioner: str, iterations: int, residual: float, reason: str
) -> str:
    how = method + (f" on {factorization}" if factorization else "")
    if iterations:
        how += "" if factorization else f" with preconditioner {preconditioner}"
        how += f", {iterations:,} iterations"
    return f"{how}; residual {residual:.1e}, {STOPS[reason]}"


def solver_error_text(error: float | None) -> str:
    return f"about {max(error or 0.0, EPSILON):.0e} of the answer, apart from the mesh's error"


def sturm_text(below: int, shift: float) -> str:
    return f"none missed: there are {below:,} below {shift:.7g}"


def balance_text(imbalance: float) -> str:
    return f"loads and reactions leave an imbalance of {imbalance:.0e} of the largest"


def heat_balance_text(imbalance: float) -> str:
    return f"the flows into the body leave an imbalance of {imbalance:.0e} of the largest"


def heat_error_text(estimate: float) -> str:
    return _error_text(estimate, "heat flux")


def stress_error_text(estimate: float) -> str:
    return _error_text(estimate, "stress") + "; a peak may be further off"


def _error_text(estimate: float, flux: str) -> str:
    share = f"about {percent(estimate)}" if estimate >= 1e-6 else "under 0.0001 %"
    return f"over the whole body, the {flux} is off by {share}"


def accuracy_text(accuracy: Adaptation, problem: str) -> str:
    what = {"energy": "the heat flux" if problem == "heat" else "the stress", "eigenvalues": "each eigenvalue"}
    subject, asked = what.get(accuracy.of, accuracy.of), percent(accuracy.tolerance)
    if not accuracy.reached:
        return f"NOT reached: {asked} was asked for {subject}; see the warning"
    return f"reached: {subject} is within {percent(accuracy.estimate)}, and {asked} was asked for"


def cad_text(unit: str | None, solids: int, size: float) -> str:
    lengths = "the file has no unit of length" if unit is None else f"the file's unit of length is {unit}"
    converted = ", converted to mm" * (unit not in ("mm", None))
    return f"{solids:,} solid{'s' * (solids > 1)}; {lengths}{converted}; meshed with size {size:.3g}"


def counted(count: int, plural: str) -> str:
    return f"{count:,} {plural.removesuffix('s') if count == 1 else plural}"
