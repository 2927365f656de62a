"""Problems, chains and storage formats for which the verdict must not be disagree."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from analytic.posterior import ExactPosterior
from slabspec.prior import Prior
from slabspec.support.arrays import Array
from validation.simulation.problems import DEFAULT_PRIOR
from validation.simulation.scenarios import Scenario

type ChainArrays = dict[str, Array]  # shaped (chain, draw, ...)

TEST_SCENARIOS = {
    "narrow spike": Scenario(),
    "wide spike": Scenario(prior=replace(DEFAULT_PRIOR, tau0=0.1)),
    "spike near slab": Scenario(p=4, prior=replace(DEFAULT_PRIOR, tau0=2)),
    "rare inclusion": Scenario(p=6, prior=replace(DEFAULT_PRIOR, alpha=0.01)),
    "certain inclusion": Scenario(p=5, signal=2, prior=replace(DEFAULT_PRIOR, alpha=0.99)),
    "pure noise, one term": Scenario(p=1, signal=0),
    "five rows": Scenario(n=5, p=3, intercept=True),
    "more terms than rows": Scenario(n=4, p=6),
    "correlation 0.99": Scenario(p=6, rho=0.99, intercept=True, standardize=True),
    "known variance": Scenario(p=6, design="orthogonal", prior=replace(DEFAULT_PRIOR, tau0=0.01, sigma2=1)),
    "point mass, size prior": Scenario(p=5, prior=Prior(tau0=0, a=2, b=1, size_prior=[1, 2, 3, 2, 1, 0])),
    "g-prior, beta-binomial": Scenario(n=30, p=6, intercept=True, prior=Prior(g="n", beta_binomial=(1, 1))),
    "weights and groups": Scenario(intercept=True, standardize=True, weights="random", groups=2),
}
WIDE_SCENARIO = Scenario(p=60, design="orthogonal")  # judged without enumeration; only this design has exact draws
WIDE_LENGTH = 500
LARGE_OFFSET = 101_325  # added to the response, it leaves six significant digits of the intercept no decimals


@dataclass(frozen=True)
class LazyChain:
    """A Markov chain whose proposals are exact draws, accepted with a probability that is symmetric in the two states.

    The symmetry keeps the posterior stationary, so the chain is correct however slowly it mixes.
    """

    length: int
    acceptance_probability: Callable[[Array], Array | float]  # given the number of indicators that would change
    is_well_mixed: bool = True

    def sample(self, exact: ExactPosterior, rng: np.random.Generator) -> ChainArrays:
        """Four chains."""
        proposals = exact.sample(self.length, random_seed=rng)
        gamma = proposals["gamma"]
        chains, current = np.arange(len(gamma)), np.zeros(gamma.shape[:2], dtype=int)
        for step, uniforms in enumerate(rng.random((self.length - 1, len(chains))), start=1):
            changes = (gamma[:, step] != gamma[chains, current[:, step - 1]]).sum(axis=1)
            current[:, step] = np.where(uniforms < self.acceptance_probability(changes), step, current[:, step - 1])
        return {name: values[chains[:, None], current] for name, values in proposals.items()}


def format_draws(sample: ChainArrays, number_format: str) -> ChainArrays:
    """The values that are read back after `sample` is written as text."""
    return {name: np.char.mod(number_format, values).astype(float) for name, values in sample.items()}


def zero_excluded_coefficients(sample: ChainArrays) -> ChainArrays:
    """β γ, as a sampler with a point-mass spike stores it."""
    return sample | {"beta": sample["beta"] * sample["gamma"]}


LAZY_CHAINS = {
    "independent": LazyChain(1000, lambda changes: 1.0),
    "autocorrelation 0.5": LazyChain(1000, lambda changes: 0.5),
    "slow between models": LazyChain(2500, lambda changes: np.where(changes, 0.25, 1.0)),
    "autocorrelation 0.85": LazyChain(1500, lambda changes: 0.15, is_well_mixed=False),
    "very slow between models": LazyChain(2500, lambda changes: np.where(changes, 0.03, 1.0), is_well_mixed=False),
}
ZEROED = "excluded coefficients stored as 0"
STORAGE_FORMATS: dict[str, Callable[[ChainArrays], ChainArrays]] = {
    "six decimals": lambda sample: format_draws(sample, "%f"),
    "four decimals": lambda sample: format_draws(sample, "%.4f"),
    "six significant digits": lambda sample: format_draws(sample, "%.6g"),
    ZEROED: zero_excluded_coefficients,
}
