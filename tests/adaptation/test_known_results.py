"""A tolerance that is reported as reached holds for the true error. benchmarks/accuracy.py has the larger problems."""

import numpy as np
import pytest

import known_results
from known_results import FLAT, Known, elastic_l, kelvin, l_membrane, pipe, thick_tube, von_mises
from models import cantilever, run


@pytest.mark.parametrize("problem", FLAT, ids=lambda problem: problem.__name__)
def test_the_true_error_is_within_the_tolerance(tmp_path, device, problem):
    known = problem(tmp_path)
    tolerance = 0.03 if known.of == "energy" else 0.002
    result = known.run(tolerance, device=device)
    assert result.accuracy.reached
    assert known.error(result) <= tolerance
    assert result.accuracy.estimate == result.accuracy.steps[-1].estimate <= tolerance
    assert result.accuracy.steps[-1].unknowns == result.unknowns < 12_000


@pytest.mark.parametrize("problem", [known_results.kirsch, known_results.cook], ids=["peak", "probe"])
@pytest.mark.parametrize("keys", [["discretization.method=continuous"], ["accuracy.refine=h"]], ids=["continuous", "h"])
def test_every_steps_estimate_covers_its_error(tmp_path, device, problem, keys):
    known = problem(tmp_path)
    report = known.run(0.001, *keys, device=device).accuracy
    assert report.reached
    assert len(report.steps) > 3
    for step in report.steps[1:]:
        assert abs(step.value / known.exact - 1) <= step.estimate


@pytest.mark.parametrize(("problem", "tolerance"), [(kelvin, 0.02), (thick_tube, 0.03)], ids=["energy", "peak"])
def test_solids(tmp_path, device, problem, tolerance):
    known = problem(tmp_path)
    result = known.run(tolerance, device=device)
    assert result.accuracy.reached
    assert len(result.accuracy.steps) > 1
    assert known.error(result) <= tolerance


def test_the_l_shaped_membrane_to_seven_digits(tmp_path, device):
    known = l_membrane(tmp_path)
    result = known.run(1e-7, device=device)
    assert result.accuracy.reached
    assert known.error(result) < 1e-7
    assert result.unknowns < 20_000


def test_h_restores_the_full_rate_on_an_l_and_hp_beats_any_rate(tmp_path):
    """Degree 2 gives an error of 1 / unknowns at best. Uniform refinement has the power 0.27."""
    known = elastic_l(tmp_path)

    def power(*results):
        errors, unknowns = np.log([(known.error(own), own.unknowns) for own in results]).T
        return -np.diff(errors) / np.diff(unknowns)

    assert power(*(run(known.case, "cpu", f"mesh.refine={splits}") for splits in (2, 3))) < 0.3
    assert power(*(known.run(tolerance, "accuracy.refine=h") for tolerance in (0.03, 0.004))) > 0.95
    early, late = power(*(known.run(tolerance) for tolerance in (0.1, 0.01, 0.001)))
    assert 1.3 * early < late > 2


@pytest.mark.parametrize("seed", range(6))
def test_pipes_of_any_shape_on_any_coarse_mesh(seed):
    random = np.random.default_rng(seed)
    outer, tolerance = float(random.choice([1.05, 1.5, 5, 20])), float(random.choice([0.05, 0.02, 0.005]))
    case = pipe(None, str(random.choice(["quad", "triangle"]))).case | {"exact": None}
    case["mesh"] |= {"radii": [1, outer], "cells": random.integers([1, 3], [4, 9]).tolist()}
    hoop = (outer**2 + 1) / (outer**2 - 1)
    known = Known(case, "peaks.bore", von_mises(-1, hoop, 0.3 * (hoop - 1)))
    result = known.run(tolerance)
    assert result.accuracy.reached
    assert known.error(result) <= result.accuracy.estimate


def test_pins_that_carry_nothing_do_not_lower_the_estimate():
    """The loads on a free plate are in balance, so two pins only steady it."""
    loads = [{"boundary": side, "traction": [f"{sign} * sin(5 * y)", 0]} for side, sign in (("left", -1), ("right", 1))]
    pins = [{"point": [0, 0], "displacement": [0, 0]}, {"point": [1, 0], "displacement": {"y": 0}}]
    case = cantilever("quad", 1, discretization={}, supports=pins, loads=loads, probes={"corner": [1, 1]})
    report = run(case | {"accuracy": {"of": "probes.corner", "tolerance": 1e-5}}).accuracy
    assert report.reached
    for step in report.steps[1:-1]:
        assert abs(step.value / report.steps[-1].value - 1) <= step.estimate
