"""Single runs of the verdict, each on a new data set, where the expected answer is known."""

from dataclasses import replace

import numpy as np

from analytic.posterior import ExactPosterior, exact_posterior
from slabspec.problem import Problem
from validation.comparison.compare import compare
from validation.comparison.variables import find_negligible_spikes
from validation.selftest import injected_errors
from validation.selftest.correct_chains import (
    LARGE_OFFSET,
    LAZY_CHAINS,
    STORAGE_FORMATS,
    TEST_SCENARIOS,
    WIDE_LENGTH,
    WIDE_SCENARIO,
    ZEROED,
)
from validation.selftest.injected_errors import DEFAULT_SCENARIO, INJECTED_DRAW_ERRORS
from validation.simulation.scenarios import SCENARIOS

STATED_ERRORS = {"scale": injected_errors.inject_scale_error, "odds": injected_errors.inject_odds_error}
STATED_ERROR_LENGTH = 2000
GROSS_INCLUSION_ERROR = 0.9


def judge_correct_chains(chain_name: str, index: int, rng: np.random.Generator) -> str:
    """Correct draws. `index` cycles through the scenarios, and in every second cycle only β is given."""
    cycle, scenario_index = divmod(index, len(TEST_SCENARIOS))
    exact = _compute_posterior(list(TEST_SCENARIOS.values())[scenario_index].simulate_problem(rng))
    sample = LAZY_CHAINS[chain_name].sample(exact, rng)
    return compare(exact, {"beta": sample["beta"]} if cycle % 2 else sample).verdict


def judge_rounded_chains(storage_format: str, index: int, rng: np.random.Generator) -> str:
    """Correct, well-mixed draws after storage. Where there is an intercept, it is far larger than its spread."""
    problems = [scenario.simulate_problem(rng) for scenario in TEST_SCENARIOS.values()]
    problems = [problem for problem in problems if storage_format != ZEROED or find_negligible_spikes(problem).all()]
    cycle, problem_index = divmod(index, len(problems))
    problem = problems[problem_index]
    exact = _compute_posterior(replace(problem, y=problem.y + LARGE_OFFSET * problem.intercept))
    sample = STORAGE_FORMATS[storage_format](LAZY_CHAINS["autocorrelation 0.5"].sample(exact, rng))
    return compare(exact, {"beta": sample["beta"]} if cycle % 2 else sample).verdict


def judge_without_enumeration(_: str, index: int, rng: np.random.Generator) -> str:
    """Correct draws of 60 terms, tested by their conditional residuals. Every second run gives only β."""
    exact = _compute_posterior(WIDE_SCENARIO.simulate_problem(rng))
    sample = exact.sample(WIDE_LENGTH, random_seed=rng)
    return compare(exact.problem, {"beta": sample["beta"]} if index % 2 else sample).verdict


def judge_joint_sampler(_: str, index: int, rng: np.random.Generator) -> str:
    """`validate` with its defaults. `index` cycles through the named scenarios."""
    from validation.validate import validate

    problem = list(SCENARIOS.values())[index % len(SCENARIOS)].simulate_problem(rng)
    return validate(problem, random_seed=int(rng.integers(2**32)), threads=1, progressbar=False).verdict


def judge_injected_error(description: str, _: int, rng: np.random.Generator) -> str:
    """Draws with one of `INJECTED_DRAW_ERRORS`."""
    error = INJECTED_DRAW_ERRORS[description]
    exact = _compute_posterior(error.scenario.simulate_problem(rng))
    return compare(exact if error.uses_enumeration else exact.problem, error.sampler(exact, error.length, rng)).verdict


def judge_gross_inclusion_error(_: str, index: int, rng: np.random.Generator) -> str:
    """Four chains in which a random term is always in its improbable state. `index` cycles through the mixing rates."""
    exact = _compute_posterior(DEFAULT_SCENARIO.simulate_problem(rng))
    while not (eligible := np.abs(exact.inclusion - 0.5) > GROSS_INCLUSION_ERROR - 0.5).any():
        exact = _compute_posterior(DEFAULT_SCENARIO.simulate_problem(rng))
    alpha, j = np.array(exact.problem.alpha), rng.choice(np.flatnonzero(eligible))
    alpha[j] = exact.inclusion[j] < 0.5
    cycle, chain_index = divmod(index, len(LAZY_CHAINS))
    stuck = injected_errors.compute_changed_posterior(exact, alpha=alpha)
    sample = list(LAZY_CHAINS.values())[chain_index].sample(stuck, rng)
    return compare(exact, {"beta": sample["beta"]} if cycle % 2 else sample).verdict


def judge_stated_error(kind: str, _: int, rng: np.random.Generator) -> str:
    """Draws with exactly the error that a run on correct draws stated as detectable."""
    stated: dict[str, float] = {}
    while kind not in stated:
        exact = _compute_posterior(DEFAULT_SCENARIO.simulate_problem(rng))
        stated = compare(exact, exact.sample(STATED_ERROR_LENGTH, random_seed=rng)).judgement.detectable
    return compare(exact, STATED_ERRORS[kind](stated[kind])(exact, STATED_ERROR_LENGTH, rng)).verdict


def _compute_posterior(problem: Problem) -> ExactPosterior:
    return exact_posterior(problem, threads=1, progressbar=False)
