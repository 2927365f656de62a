"""Draws of a correct sampler with another model get a hint at the difference, and other draws get none.

A hint needs a difference of eight standard errors or a gross misfit, so the false-failure rate is far below 1 in 1,000.
"""

from dataclasses import replace

import numpy as np
import pytest

import slabcheck as sc
from validation.comparison.misspecification import diagnose_misspecification

RNG = np.random.default_rng(0)
X = RNG.normal([5, -300, 0], [0.1, 40, 3], (40, 3))
Y = X @ [200, 1, 0] + 10 * RNG.normal(size=40)
PRIOR = sc.Prior(tau0=0.05, tau1=5, a=2, b=1)
PROBLEM = sc.Problem(X, Y, PRIOR, intercept=True, standardize=True)
EXACT = sc.exact_posterior(PROBLEM)
CORRECT = EXACT.sample(random_seed=1)


def sample_changed_problem(**changes):
    return sc.exact_posterior(replace(PROBLEM, **changes)).sample(random_seed=1)


def standardize(values):
    return (values - values.mean(axis=0)) / values.std(axis=0)


@pytest.mark.parametrize(
    ("draws", "hint"),
    [
        (sample_changed_problem(X=standardize(X), y=standardize(Y)), "--units standardized"),
        (sample_changed_problem(X=standardize(X)), "the response was not"),
        (CORRECT | {"sigma2": 1 / CORRECT["sigma2"]}, "NAME=precision"),
        (CORRECT | {"sigma2": np.sqrt(CORRECT["sigma2"])}, "NAME=sigma "),
        (CORRECT | {"beta": CORRECT["beta"] * [1, -1, 1]}, "these terms in this order"),
        (CORRECT | {"gamma": 1 - CORRECT["gamma"]}, "1 must mean the slab"),
        (sample_changed_problem(prior=replace(PRIOR, tau0=0.05**2)), "tau0 near 0.0025, not 0.05"),
        (CORRECT | {"beta": CORRECT["beta"] * CORRECT["gamma"]}, "point mass"),
        (sample_changed_problem(X=X - X.mean(axis=0)), "those for centred data"),
    ],
)
def test_misspecification_is_named(draws, hint):
    result = sc.compare(EXACT, draws)
    assert result.verdict == "disagree"
    assert hint in " ".join(result.notes)


@pytest.mark.parametrize(
    "alpha", [0.5, [1, 1, 0], [1, 1, 1]], ids=["correct", "stuck in the spike", "stuck in the slab"]
)
def test_sample_changed_problem_the_stated_model_get_no_hint_even_if_stuck(alpha):
    assert (
        diagnose_misspecification(
            EXACT, sc.as_draws(sample_changed_problem(prior=replace(PRIOR, alpha=alpha)), PROBLEM)
        )
        is None
    )
