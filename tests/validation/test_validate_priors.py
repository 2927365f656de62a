"""`validate` under the other priors. Each `agree` has a false-failure rate of at most 0.25%."""

import json
from dataclasses import fields, replace
from pathlib import Path

import pytest

import slabcheck as sc

CASES = json.loads((Path(__file__).parents[1] / "reference" / "prior_family.json").read_text())
SETTINGS = {case["name"]: case["problem"] for case in CASES}
FAST_CASES = ("scales-per-term", "combined")


def build_problem(name):
    settings = dict(SETTINGS[name])
    prior = sc.Prior(**{field.name: settings.pop(field.name) for field in fields(sc.Prior) if field.name in settings})
    return sc.Problem(prior=prior, **settings)


@pytest.mark.parametrize(
    "name", [name if name in FAST_CASES else pytest.param(name, marks=pytest.mark.slow) for name in SETTINGS]
)
def test_reference_problem_agrees(name):
    sc.validate(build_problem(name), random_seed=0).assert_agrees()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "change_problem"),
    [
        ("g-prior", lambda problem: problem.with_prior(replace(problem.prior, g=1.1 * problem.prior.g))),
        ("beta-binomial", lambda problem: problem.with_prior(replace(problem.prior, beta_binomial=(3, 1)))),
        ("weights", lambda problem: replace(problem, weights=None)),
    ],
)
def test_wrong_prior_on_one_side_disagrees(name, change_problem):
    problem = build_problem(name)
    wrong = sc.exact_posterior(change_problem(problem))
    assert not sc.validate(problem, 100, exact=wrong, random_seed=0).judgement.density.passed
    assert sc.compare(wrong, sc.sample(problem, 25_000, random_seed=0)).verdict == "disagree"


@pytest.mark.parametrize("name", SETTINGS)
def test_exact_draws_agree_with_and_without_enumeration(name):
    exact = sc.exact_posterior(build_problem(name))
    draws = exact.sample(500, random_seed=0)
    sc.compare(exact, draws, false_alarm_rate=0.001).assert_agrees()
    sc.compare(exact.problem, draws, false_alarm_rate=0.001).assert_agrees()


def test_gamma_may_have_one_element_per_group():
    exact = sc.exact_posterior(build_problem("groups"))
    draws = exact.sample(500, random_seed=0)
    by_group = sc.as_draws({"beta": draws["beta"], "gamma": draws["gamma"][..., [0, 1, 3, 4]]}, exact.problem)
    assert (by_group.variables["gamma"] == draws["gamma"]).all()


def test_gamma_that_differs_within_a_group_disagrees():
    exact = sc.exact_posterior(build_problem("groups"))
    draws = {name: values.copy() for name, values in exact.sample(500, random_seed=0).items()}
    draws["gamma"][0, 0, 2] ^= 1
    assert sc.compare(exact, draws).verdict == "disagree"


@pytest.mark.shared
def test_hitters_with_grouped_factors_agrees(shared_data):
    problem = sc.Problem.from_table(shared_data / "Hitters.csv", "Salary", group_factors=True)
    sc.validate(problem, random_seed=0).assert_agrees()


@pytest.mark.shared
def test_table_too_wide_to_enumerate_agrees(cli, shared_data):
    outcome = cli("validate", shared_data / "datafls.csv", "--response", "y", "--seed", 0, "--out", "run")
    assert outcome.status == 0, outcome.out
    assert "too many to enumerate" in Path("run/report.html").read_text(encoding="utf-8")
    rejection = cli("exact", shared_data / "datafls.csv", "--response", "y")
    assert (rejection.status, "validate and check-draws" in rejection.err) == (2, True)


def test_max_terms_selects_the_conditional_tests():
    result = sc.validate(sc.simulate(40, 5, random_seed=0), max_terms=4, random_seed=0)
    result.assert_agrees()
    assert result.exact is None
    assert result.judgement.density.passed
