"""Draws with a known error: from a wrong formula, or from a sampler that has failed."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np

from analytic.posterior import ExactPosterior, exact_posterior
from slabspec.problem import Problem
from validation.selftest.correct_chains import (
    STORAGE_FORMATS,
    TEST_SCENARIOS,
    WIDE_LENGTH,
    WIDE_SCENARIO,
    ZEROED,
    ChainArrays,
)
from validation.simulation.scenarios import Scenario

type FaultySampler = Callable[[ExactPosterior, int, np.random.Generator], ChainArrays]  # given the draws per chain
type Corruption = Callable[[ChainArrays, np.random.Generator], ChainArrays]

DEFAULT_SCENARIO, SMALL_SCENARIO = Scenario(), Scenario(n=10, p=4)


@dataclass(frozen=True)
class InjectedError:
    """A faulty sampler, with the scenario and the draws per chain at which it must be detected."""

    sampler: FaultySampler
    scenario: Scenario = field(default=DEFAULT_SCENARIO)
    length: int = 1000
    uses_enumeration: bool = True


def inject_scale_error(error: float) -> FaultySampler:
    """Multiply every model's β − μ_γ by 1 + `error`."""

    def sample(exact: ExactPosterior, length: int, rng: np.random.Generator) -> ChainArrays:
        draws = exact.sample(length, random_seed=rng)
        location = exact.conditional_mean(draws["gamma"].reshape(-1, exact.problem.p)).reshape(draws["beta"].shape)
        return draws | {"beta": location + (1 + error) * (draws["beta"] - location)}

    return sample


def inject_odds_error(error: float) -> FaultySampler:
    """Multiply every prior odds by 1 + `error`."""
    return _inject_prior_error(lambda problem: {"alpha": problem.alpha * (1 + error) / (1 + error * problem.alpha)})


def compute_changed_posterior(exact: ExactPosterior, **prior_changes: Any) -> ExactPosterior:
    """The posterior of the same data, with some fields of the prior replaced."""
    problem = exact.problem.with_prior(exact.problem.prior.with_changes(**prior_changes))
    return exact_posterior(problem, threads=1, progressbar=False)


def _inject_prior_error(get_changes: Callable[[Problem], dict[str, Any]]) -> FaultySampler:
    def sample(exact: ExactPosterior, length: int, rng: np.random.Generator) -> ChainArrays:
        return compute_changed_posterior(exact, **get_changes(exact.problem)).sample(length, random_seed=rng)

    return sample


def _inject_shape_error(increment: float) -> FaultySampler:
    return _inject_prior_error(lambda problem: {"a": problem.prior.a + increment})


def _corrupt_exact_draws(corrupt: Corruption) -> FaultySampler:
    return lambda exact, length, rng: corrupt(exact.sample(length, random_seed=rng), rng)


def _store_draws(sampler: FaultySampler, storage_format: str) -> FaultySampler:
    return lambda exact, length, rng: STORAGE_FORMATS[storage_format](sampler(exact, length, rng))


def _sample_with_stuck_term(exact: ExactPosterior, length: int, rng: np.random.Generator) -> ChainArrays:
    alpha, j = np.array(exact.problem.alpha), np.abs(exact.inclusion - 0.5).argmin()
    alpha[j] = exact.inclusion[j].round()
    return {"beta": compute_changed_posterior(exact, alpha=alpha).sample(length, random_seed=rng)["beta"]}


def _sample_without_weights(exact: ExactPosterior, length: int, rng: np.random.Generator) -> ChainArrays:
    unweighted = exact_posterior(replace(exact.problem, weights=None), threads=1, progressbar=False)
    return unweighted.sample(length, random_seed=rng)


def _flip_in_lockstep(is_same_start: bool) -> FaultySampler:
    """Every indicator flips at every step, as under a Metropolis sweep whose proposals are all accepted."""

    def flip(sample: ChainArrays, rng: np.random.Generator) -> ChainArrays:
        chain_count, length, p = sample["gamma"].shape
        starts = rng.integers(1 if is_same_start else 2, size=(chain_count, 1, p))
        return {"beta": sample["beta"], "gamma": (np.arange(length)[:, None] + starts) % 2}

    return _corrupt_exact_draws(flip)


def _shuffle_variable(name: str) -> FaultySampler:
    return _corrupt_exact_draws(lambda sample, rng: sample | {name: rng.permuted(sample[name], axis=1)})


def _inject_outliers(count: int, value: float) -> FaultySampler:
    def overwrite(sample: ChainArrays, rng: np.random.Generator) -> ChainArrays:
        beta = sample["beta"].copy()
        beta[..., 0].flat[rng.choice(beta[..., 0].size, count, replace=False)] = value
        return sample | {"beta": beta}

    return _corrupt_exact_draws(overwrite)


def _make_first_chain_constant(sample: ChainArrays, _: np.random.Generator) -> ChainArrays:
    return {name: np.concatenate([x[:1, :1].repeat(x.shape[1], 1), x[1:]]) for name, x in sample.items()}


def _add_warmup(sample: ChainArrays, _: np.random.Generator) -> ChainArrays:
    return {"beta": sample["beta"] * np.minimum(np.arange(sample["beta"].shape[1]) / 50, 1)[:, None]}


def _shift_and_flip(sample: ChainArrays, _: np.random.Generator) -> ChainArrays:
    """Each chain has its own shift, so that R-hat fails too."""
    return {"beta": sample["beta"] + 100 + np.arange(4)[:, None, None], "gamma": 1 - sample["gamma"]}


_NEAR_SLAB = replace(TEST_SCENARIOS["spike near slab"], prior=replace(DEFAULT_SCENARIO.prior, tau0=4.999))
_G_PRIOR = TEST_SCENARIOS["g-prior, beta-binomial"]
_TAU1_AS_VARIANCE = _inject_prior_error(lambda problem: {"tau1": np.sqrt(cast(float, problem.prior.tau1))})
INJECTED_DRAW_ERRORS = {
    "The scale is 2% too large": InjectedError(inject_scale_error(0.02), length=10_000),
    "The prior odds are 10% too large": InjectedError(inject_odds_error(0.1), length=10_000),
    "One degree of freedom too many": InjectedError(_inject_shape_error(0.5), SMALL_SCENARIO, 10_000),
    "p degrees of freedom too many": InjectedError(_inject_shape_error(SMALL_SCENARIO.p / 2), SMALL_SCENARIO),
    "The Jacobian of log σ² is omitted": InjectedError(_inject_shape_error(1), SMALL_SCENARIO),
    "b is omitted": InjectedError(_inject_prior_error(lambda _: {"b": 1e-300}), SMALL_SCENARIO),
    "τ1 is used as a variance": InjectedError(_TAU1_AS_VARIANCE),
    "τ1 is used as a variance, with four decimals": InjectedError(_store_draws(_TAU1_AS_VARIANCE, "four decimals")),
    "The prior odds are doubled, with zeros for the spike": InjectedError(_store_draws(inject_odds_error(1), ZEROED)),
    "A point mass replaces a spike of 0.1": InjectedError(
        _store_draws(inject_scale_error(0), ZEROED), TEST_SCENARIOS["wide spike"]
    ),
    "Correlations are omitted": InjectedError(_shuffle_variable("beta")),
    "σ² is independent of β": InjectedError(_shuffle_variable("sigma2"), SMALL_SCENARIO),
    "Every chain is stuck on one term": InjectedError(_sample_with_stuck_term),
    "The indicators flip in lockstep": InjectedError(_flip_in_lockstep(is_same_start=True), _NEAR_SLAB),
    "Lockstep, from different starts": InjectedError(_flip_in_lockstep(is_same_start=False), _NEAR_SLAB),
    "One chain of four is constant": InjectedError(_corrupt_exact_draws(_make_first_chain_constant)),
    "Warm-up is not discarded": InjectedError(_corrupt_exact_draws(_add_warmup)),
    "14 of 8,000 draws are 1e6": InjectedError(_inject_outliers(14, 1e6), length=2000),
    "One draw is 1e200": InjectedError(_inject_outliers(1, 1e200)),
    "β is shifted by 100 and γ is flipped": InjectedError(_corrupt_exact_draws(_shift_and_flip)),
    "g is doubled": InjectedError(_inject_prior_error(lambda problem: {"g": 2 * problem.n}), _G_PRIOR),
    "The shapes of the beta-binomial are wrong": InjectedError(
        _inject_prior_error(lambda _: {"beta_binomial": (1, 2)}), _G_PRIOR
    ),
    "The weights are ignored": InjectedError(_sample_without_weights, TEST_SCENARIOS["weights and groups"]),
    **{
        f"{description}, at 60 terms without enumeration": InjectedError(sampler, WIDE_SCENARIO, WIDE_LENGTH, False)
        for description, sampler in (
            ("The scale is 5% too large", inject_scale_error(0.05)),
            ("The prior odds are 50% too large", inject_odds_error(0.5)),
            ("A term is stuck", _sample_with_stuck_term),
        )
    },
}
