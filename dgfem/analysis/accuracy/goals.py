"""How far the energy, a probe or the eigenvalues are off, and each cell's part in that."""

from dataclasses import dataclass, replace

import numpy as np

from dgfem.analysis.accuracy.comparison import SAFETY, SWEEPING, Comparison, Difference
from dgfem.analysis.accuracy.norms import TINY, Tails
from dgfem.analysis.answer import Answer
from dgfem.mesh.cell_types import Array
from dgfem.post.probes import Location, mean_at
from hybridsolve.facade.eigen import Eigenpairs

CANCELLING = 0.3
"""The cells' parts in a result's error have both signs. This share of their sum stands for chance cancellation."""
LOCKING = 4.0
"""Cutting a mode down to a lower degree strains thin cells more than solving does, but counts at most so much more."""
AT_REST = 1e-6
"""Of the largest value: a probe that moves less is judged beside this."""


@dataclass(frozen=True, eq=False)
class Verdict:
    """On one value, such as a load case's peak. Arrays are by cell."""

    value: float
    estimate: float
    """Relative."""
    parts: Array
    """In the error, on any scale."""
    of_shape: Array
    """Those of the `parts` that come from the misfit to the true surface, which only smaller cells mend."""
    tails: Tails
    power: int = 1
    """The sum of the parts grows as this power of the estimate."""
    watched: Array = False
    """Marks the cells whose own stress must get more accurate, whatever their parts."""
    misshapen: Array = False
    """Marks those of them that only smaller cells help."""
    singularity: str | None = None
    """Why the exact value has no bound."""
    level: Array = False
    """Marks the cells whose stress is level with the peak, so that any false spike there would become the peak."""


def of_energy(comparison: Comparison) -> dict[str, Verdict]:
    thickness = comparison.answer.problem.model.thickness
    values = {name: response.strain_energy() for name, response, _ in comparison.answer.responses()}
    return {
        name: of_norm(own, values.get(name, thickness * own.whole.sum() / 2))
        for name, own in comparison.results.items()
    }


def of_norm(own: Difference, value: float = 0.0) -> Verdict:
    return Verdict(float(value), float(own.errors.sum()) ** 0.5, own.errors, own.of_shape / own.norm, own.tails, 2)


def of_probe(comparison: Comparison, location: Location) -> dict[str, Verdict]:
    """The value is the displacement's length, or the temperature. Its error counts beside the range of temperatures."""
    space, (_, cells, reference) = comparison.check.problem.space, zip(*location, strict=True)
    weights = space.sampling(np.array(cells), np.array(reference)).mean(axis=0)
    influence = comparison.influence([np.outer(weights, axis).ravel() for axis in np.eye(space.components)])
    values, better = (_probed(each, location) for each in (comparison.answer, comparison.check))
    verdicts = {}
    for name, own in comparison.results.items():
        (value, _), (checked, scale) = values[name], better[name]
        seen, unseen, of_shape = (each / scale for each in weighted(comparison, own, influence))
        error = np.linalg.norm(checked - value) / scale + (CANCELLING * seen + unseen + of_shape).sum()
        shown = value[0] if space.scalar else np.linalg.norm(value)
        verdicts[name] = Verdict(float(shown), float(error), seen + unseen + of_shape, of_shape, own.tails)
    return verdicts


def weighted(comparison: Comparison, own: Difference, influence: tuple[Array, Array]) -> tuple[Array, Array, Array]:
    """Return each cell's bounds on a result's error: what the check shows, what it leaves out, and the shape's part."""
    whole, missed = influence
    seen = comparison.fading * np.sqrt(own.local * missed)
    return seen, seen * own.tails.unseen, SWEEPING * comparison.swept * np.sqrt(own.whole * whole)


def of_eigenvalues(comparison: Comparison) -> dict[str, Verdict]:
    """An eigenvalue's relative error is the square of its mode's. A rigid motion's is left out."""
    answer, check, norms, verdicts = comparison.answer, comparison.check, comparison.norms, {}
    found, checked = _spectra(answer), _spectra(check)
    for name in (name for name in found if name in checked):
        pairs, better = found[name], checked[name]
        for index in np.flatnonzero(better.values[: len(pairs.values)] > 0):
            tails = norms.tails(norms.of(check.problem.space, better.vectors[:, index]))
            tails, change = tails.scaled(1 / tails.whole.sum()), abs(pairs.values[index] / better.values[index] - 1)
            seen = tails.missed / (tails.missed.sum() + TINY) * np.clip(tails.missed.sum(), change, LOCKING * change)
            parts = SAFETY * seen * (1 + tails.unseen) + (of_shape := SWEEPING * comparison.swept * tails.whole)
            error = parts.sum() + pairs.rounding[index] / better.values[index]
            verdicts[f"{name} {index}"] = Verdict(float(pairs.values[index]), float(error), parts, of_shape, tails)
    if not verdicts:
        zeros = np.zeros(len(comparison.swept))
        return {"": Verdict(0.0, 0.0, zeros, zeros, Tails(zeros, zeros, zeros))}
    return verdicts


def feeding(comparison: Comparison, estimate: float) -> list[Verdict]:
    """Return verdicts on the temperature and the preload that feed the results, scaled to their bearing on those."""
    fed = [of_norm(own) for own in comparison.load_cases.values()] if comparison.answer.pairs else []
    fed = [replace(own, estimate=min(own.estimate**2, estimate), power=1) for own in fed]
    if comparison.heat and comparison.load_cases:
        fed.append(replace(of_norm(comparison.heat), estimate=min(comparison.temperature_error, estimate), power=1))
    return fed


def _spectra(answer: Answer) -> dict[str, Eigenpairs]:
    assert answer.pairs
    return {name: own[0] for name, own in answer.buckled.items()} or {"": answer.pairs}


def _probed(answer: Answer, location: Location) -> dict[str, tuple[Array, float]]:
    """Return each load case's value, and what its error is relative to."""
    if answer.heat and not answer.load_cases:
        field = answer.heat.field
        temperature, values = field.probe(location).temperature, field.nodal_values()
        return {
            "default": (
                np.array([temperature]),
                max(min(abs(temperature), np.ptp(values)), AT_REST * np.abs(values).max(), TINY),
            )
        }
    found = {
        name: (mean_at(own.field, location)[0], np.abs(own.field.nodal).max()) for name, own, _ in answer.responses()
    }
    return {
        name: (value, max(float(np.linalg.norm(value)), AT_REST * most, TINY)) for name, (value, most) in found.items()
    }
