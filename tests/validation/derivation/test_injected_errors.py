"""The injected errors, and each check method alone. The MCMC run that must agree fails falsely at a rate of 0.5%."""

from dataclasses import replace

import numpy as np
import pytest

import slabcheck as sc
from mcmc_models.sampling import sample
from validation.derivation.injected_errors import CORRECT_FORMULAS, INJECTED_FORMULA_ERRORS
from validation.derivation.reference import FORMULA_NAMES

INJECTED_ERRORS = {injected.name: injected for injected in INJECTED_FORMULA_ERRORS}
PATTERNS = {
    "B50-sigma": "It is the inverse of the correct matrix.",
    "determinant-dropped": "It is the correct value − 0.5 log |L|.",
    "b-dropped": "with b dropped",
    "dof-plus-p": "It is the correct value + p.",
    "dof-plus-1": "+ 1, a constant offset",
    "normal-for-t": "normal distribution",
    "correlations-dropped": "the correlations are dropped",
    "scale-plus-2-percent": "a constant factor, 1.0404",
    "odds-plus-10-percent": "multiplies the weight by 1.1 too much",
}


@pytest.mark.parametrize("name", INJECTED_ERRORS)
@pytest.mark.slow
def test_each_injected_error_is_located_by_both_deterministic_methods(name):
    injected = INJECTED_ERRORS[name]
    result = sc.check_derivation(injected.formulas, mcmc=False)
    assert (result.verdict, result.failed) == ("disagree", injected.wrong_formulas)
    assert PATTERNS.get(name, injected.wrong_formulas[0]) in result.reason
    assert tuple(report.name for report in result.formulas if report.closed_form == "failed") == injected.wrong_formulas


def test_the_example_is_the_smallest_problem_and_can_be_called_again():
    formulas = INJECTED_ERRORS["correlations-dropped"].formulas
    example = sc.check_derivation(formulas, mcmc=False)["scale_matrix"].example
    assert (example.problem.n, example.problem.p) == (4, 2)
    np.testing.assert_array_equal(formulas["scale_matrix"](**example.arguments), example.claimed)
    np.testing.assert_allclose(CORRECT_FORMULAS["scale_matrix"](**example.arguments), example.expected)


def test_the_example_has_every_symbol_that_the_expected_value_needs():
    def sigma2_shape(n):
        return n / 2

    example = sc.check_derivation(sigma2_shape, mcmc=False)["sigma2_shape"].example
    assert example.expected == pytest.approx(example.other_symbols["a"] + example.arguments["n"] / 2)


@pytest.mark.parametrize("name", FORMULA_NAMES)
def test_a_single_formula_is_checked_and_the_others_are_listed_as_unchecked(name):
    result = sc.check_derivation({name: CORRECT_FORMULAS[name]}, mcmc=False)
    assert (result.verdict, result[name].mcmc) == ("agree", None)
    assert f"matches {name} on all" in result.reason
    assert "MCMC" not in result.reason
    assert all(other in result.notes[0] for other in FORMULA_NAMES if other != name)


def test_a_constant_in_the_weights_is_ignored():
    def log_weight(**symbols):
        return CORRECT_FORMULAS["log_weight"](**symbols) + 1e4 * symbols["n"] + symbols["y"] @ symbols["y"]

    sc.check_derivation(log_weight, mcmc=False).assert_agrees()


def test_correct_formulas_pass_all_three_methods():
    result = sc.check_derivation(CORRECT_FORMULAS, random_seed=1)
    result.assert_agrees()
    assert set(result.summary().mcmc) == {"passed"}
    assert {c.family for judgement in result.judgements.values() for c in judgement.checks} == set(FORMULA_NAMES)


def test_mcmc_alone_fails_each_wrong_formula():
    def build_wrong_formula(name):
        change = {"degrees_of_freedom": 0.1, "inclusion": 0.7}.get(name, 1.6)
        return lambda **symbols: change * CORRECT_FORMULAS[name](**symbols)

    result = sc.check_derivation({name: build_wrong_formula(name) for name in FORMULA_NAMES}, random_seed=1)
    assert result.summary().mcmc.to_dict() == dict.fromkeys(FORMULA_NAMES, "failed")


def test_an_invalid_distribution_fails_every_method():
    formulas = {"scale_matrix": lambda p: -np.eye(p), "sigma2_scale": lambda: np.nan, "log_weight": lambda: -np.inf}
    result = sc.check_derivation(formulas, draws=500, random_seed=1)
    assert set(result.summary()[["closed_form", "density", "mcmc"]].to_numpy().flat) == {"failed"}
    assert "not finite" in result["sigma2_scale"].pattern


@pytest.mark.slow
def test_too_few_draws_are_inconclusive():
    result = sc.check_derivation({"mean": CORRECT_FORMULAS["mean"]}, draws=100, random_seed=1)
    assert (result.verdict, result["mean"].mcmc) == ("inconclusive", "inconclusive")


def test_rejection_by_mcmc_alone_is_inconclusive(monkeypatch):
    def sample_rescaled_problem(problem, *args, **options):
        return sample(replace(problem, y=2 * problem.y), *args, **options)

    monkeypatch.setattr("validation.derivation.sampling.sample", sample_rescaled_problem)
    result = sc.check_derivation({"mean": CORRECT_FORMULAS["mean"]}, draws=1000, random_seed=1)
    assert (result.verdict, result["mean"].mcmc, result.failed) == ("inconclusive", "failed", ())
    assert result.reason.endswith("Affected: mean. Run again with another seed.")
