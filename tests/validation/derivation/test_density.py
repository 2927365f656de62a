"""The PyMC density check is independent of the closed form: an error in the closed form cannot cancel."""

from itertools import product

import numpy as np
import pytest

import slabcheck as sc
from analytic.component import Component
from validation.derivation import problems
from validation.derivation.density import recover_formula_values
from validation.derivation.injected_errors import CORRECT_FORMULAS, INJECTED_FORMULA_ERRORS
from validation.derivation.reference import FORMULA_NAMES, SIGMA2_FORMULAS, TOLERANCE, compute_errors


@pytest.fixture(autouse=True, scope="module")
def clear_density_cache():
    """The first test recovers the values while the closed form is patched."""
    recover_formula_values.cache_clear()


def test_the_b50_misprint_in_both_the_closed_form_and_the_derivation_disagrees(monkeypatch):
    monkeypatch.setattr(Component, "scale_matrix", property(lambda c: c.shape / c.rate * np.linalg.inv(c.L)))
    misprinted = next(item for item in INJECTED_FORMULA_ERRORS if item.name == "B50-sigma").formulas
    result = sc.check_derivation({name: misprinted[name] for name in ("location", "scale_matrix")}, mcmc=False)
    assert (result.verdict, result.failed) == ("disagree", ("scale_matrix",))
    assert (result["scale_matrix"].closed_form, result["scale_matrix"].density) == ("passed", "failed")
    assert result.reason.startswith("The derivation and slabcheck's closed form both differ")


@pytest.mark.parametrize("name", FORMULA_NAMES)
def test_an_error_in_the_closed_form_is_detected_and_attributed(monkeypatch, name):
    evaluate = problems.evaluate_closed_form
    monkeypatch.setattr(
        problems, "evaluate_closed_form", lambda p: (values := evaluate(p)) | {name: values[name] * 1.01}
    )

    shared = sc.check_derivation({name: lambda **symbols: CORRECT_FORMULAS[name](**symbols) * 1.01}, mcmc=False)
    assert (shared.verdict, shared[name].closed_form, shared.failed) == ("disagree", "passed", (name,))

    correct = sc.check_derivation({name: CORRECT_FORMULAS[name]}, mcmc=False)
    assert (correct.verdict, correct.failed) == ("inconclusive", ())
    assert correct.reason.startswith("slabcheck's closed form is in error")


@pytest.mark.parametrize(("orthogonal", "known_sigma2"), list(product([False, True], repeat=2)))
def test_recovered_values_match_the_closed_form_well_within_the_tolerance(orthogonal, known_sigma2):
    assumptions = problems.DerivationAssumptions(orthogonal, known_sigma2)
    for reference, values in zip(
        problems.build_problems(assumptions), recover_formula_values(assumptions), strict=True
    ):
        for name in set(FORMULA_NAMES) - set(SIGMA2_FORMULAS * known_sigma2):
            assert compute_errors(name, values[name], reference.expected).max() < TOLERANCE / 30
