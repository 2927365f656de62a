"""Replicates: draw parameters and a response from the prior, and rank the parameters among posterior draws."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING
from uuid import UUID, uuid4

import numpy as np

from analytic.posterior import exact_posterior
from slabspec.problem import Problem
from slabspec.support.arrays import Array
from validation.simulation.prior import GenerativePrior, sample_noise

if TYPE_CHECKING:
    from mcmc_models.replicates import ReplicateSampler

BLOCK_COUNT, BLOCK_LENGTH = 9, 11
DRAW_COUNT = BLOCK_COUNT * BLOCK_LENGTH  # so that ranks run from 0 to 99
type ParameterDraws = Mapping[str, Array]


@dataclass(frozen=True)
class CalibrationPlan:
    """The settings of all replicates. Unpickled copies compare equal, so a worker compiles once."""

    prior: GenerativePrior = field(compare=False)
    sides: tuple[str, ...]
    thin: int
    seed: int
    id: UUID = field(default_factory=uuid4)

    def count_ranks(self, replicates: Iterable[int]) -> Array:
        """The count of draws below the true value, shaped (replicate, side, quantity, block)."""
        return np.array([self._count_replicate_ranks(index) for index in replicates], dtype=np.int8)

    def _count_replicate_ranks(self, index: int) -> list[Array]:
        rng, *rngs = np.random.default_rng([self.seed, index]).spawn(1 + len(SIDES))
        truth, replicate = simulate_replicate(self.prior, rng)
        counts = []
        for (side, sample), side_rng in zip(SIDES.items(), rngs, strict=True):
            if side in self.sides:
                draws = sample(self, replicate, side_rng)
                # One array for both, so that equal parameters, such as those in a point mass, give exact ties.
                merged = {name: np.concatenate([truth[name], draws[name]]) for name in truth.keys() & draws.keys()}
                values = np.array([*compute_quantities(replicate, self.prior, merged).values()])
                is_below = compare_with_truth(values[:, 1:], values[:, :1], side_rng)
                counts.append(is_below.reshape(-1, BLOCK_COUNT, BLOCK_LENGTH).sum(axis=-1))
        return counts


def simulate_replicate(prior: GenerativePrior, rng: np.random.Generator) -> tuple[ParameterDraws, Problem]:
    """The true parameters, as a sample of one draw, and the problem with a response generated from them.

    The intercept's flat prior cannot be sampled, so the true intercept is set to σ. Ranks are uniform for any value,
    because a shift of y shifts the intercept's posterior equally and changes nothing else.
    """
    problem, truth = prior.problem, prior.sample(rng)
    sigma = np.sqrt(truth["sigma2"])
    truth["intercept"] = sigma * problem.intercept
    y = truth["intercept"] + problem.X @ truth["beta"] + sample_noise(problem, float(truth["sigma2"]), rng)
    return {name: np.asarray(value)[None] for name, value in truth.items()}, prior.build_problem(y)


def compute_quantities(problem: Problem, prior: GenerativePrior, sample: ParameterDraws) -> dict[str, Array]:
    """The test quantities at each draw. Only the log likelihood detects a posterior that ignores y."""
    beta, gamma = sample["beta"], sample["gamma"].astype(int)
    values = {f"beta[{term}]": beta[:, j] for j, term in enumerate(problem.terms)}
    by_group = gamma[:, np.unique(problem.group_indices, return_index=True)[1]]
    values |= {f"gamma[{problem.group_names[group]}]": by_group[:, group] for group in problem.free_groups}
    if problem.intercept:
        values["intercept"] = sample["intercept"]
    if problem.prior.sigma2 is None:
        values["sigma2"] = sample["sigma2"]
    if len(problem.free_groups) > 1:
        values["model size"] = by_group.sum(axis=1)
    sigma2 = problem.prior.sigma2 or values["sigma2"]
    residuals = problem.y[:, None] - problem.X @ beta.T - values.get("intercept", 0)
    rss = np.sum(residuals**2 * (1 if problem.weights is None else problem.weights[:, None]), axis=0)
    return values | {
        "prior distance": prior.compute_squared_distance(gamma, beta) / sigma2,
        "log likelihood": -(problem.n * np.log(2 * np.pi * sigma2) + rss / sigma2) / 2,
    }


def compare_with_truth(draws: Array, truth: Array, rng: np.random.Generator) -> Array:
    """Whether each draw lies below the true value of its row. Ties are broken at random."""
    return np.where(draws == truth, rng.random(draws.shape) < rng.random(truth.shape), draws < truth)


def _sample_exact(plan: CalibrationPlan, replicate: Problem, rng: np.random.Generator) -> ParameterDraws:
    sample = exact_posterior(replicate, threads=1, progressbar=False).sample(DRAW_COUNT, 1, rng)
    return {name: values[0] for name, values in sample.items()}


def _sample_mcmc(plan: CalibrationPlan, replicate: Problem, rng: np.random.Generator) -> ParameterDraws:
    chain = _get_sampler(plan).sample_chain(replicate, DRAW_COUNT * plan.thin, rng)
    return {name: values[:: plan.thin] for name, values in chain.items()}


@lru_cache(maxsize=1)
def _get_sampler(plan: CalibrationPlan) -> ReplicateSampler:
    """Cached, so that a worker compiles once for all its tasks."""
    from mcmc_models.replicates import ReplicateSampler

    return ReplicateSampler(plan.prior.problem)


SIDES = {"exact": _sample_exact, "mcmc": _sample_mcmc}
