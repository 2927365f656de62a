"""The verdicts of `check_posterior` on correct and on wrong claims about small posteriors of many kinds.

Draws are transformed Gaussian AR(1) chains, so their distribution is exact and no sampler is involved.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats
from scipy.signal import lfilter
from scipy.special import expit, logit, ndtr

import slabcheck as sc
from benchmarks.measure import print_table
from slabspec.support.arrays import Array
from validation.comparison.result import Comparison

CHAIN_COUNT, DRAWS_PER_CHAIN = 4, 1000
AUTOCORRELATIONS = (0, 0.6)
CLAIM_FORMS = ("marginals", "log_density")
CORRECT_RUN_COUNT, WRONG_RUN_COUNT = 8, 2  # per posterior and claim form
LOG_ODDS_ERRORS = (-4, -1, -0.3, 0.2, 0.5, 4.4)


@dataclass(frozen=True)
class ClaimFamily:
    """A posterior, and claims about it as functions of an error parameter. They are correct at error 0.

    Attributes:
        transform: Maps standard normal chains with `dimension` columns to draws.
        marginals: Maps the error to the `marginals` argument.
        log_density: Maps the error to the `log_density` argument.
        error: A large error, which `description` describes.
    """

    transform: Callable[[Array], dict[str, Array]]
    marginals: Callable[[float], dict[str, Any]]
    log_density: Callable[[float], Callable[..., float]]
    error: float
    description: str
    dimension: int = 4

    def check_claim(self, form: str, error: float, autocorrelation: float, rng: np.random.Generator) -> Comparison:
        """Check the claim in `form`, one of `CLAIM_FORMS`, against new draws."""
        noise = rng.normal(size=(CHAIN_COUNT, DRAWS_PER_CHAIN, self.dimension))
        noise[:, 1:] *= math.sqrt(1 - autocorrelation**2)
        draws = self.transform(lfilter([1], [1, -autocorrelation], noise, axis=1))
        return sc.check_posterior(draws, progressbar=False, **{form: getattr(self, form)(error)})


@dataclass(frozen=True)
class TwoModes:
    """A mixture of N(0, scale² I) and, with probability `weight`, N(offset, I). Claims add an error to the log odds.

    If `elementwise`, each element selects its mode independently, as in a spike-and-slab prior with γ summed out.
    """

    weight: float
    offset: float
    scale: float = 1
    size: int = 1
    elementwise: bool = False

    def build_family(self) -> ClaimFamily:
        """The posterior and its claims."""
        functions = (self._transform, self._build_marginals, self._build_log_density)
        return ClaimFamily(*functions, error=1, description="log odds + 1", dimension=2 * self.size)

    def compute_true_shift(self, error: float) -> float:
        """The error in the claimed mean of each element, in posterior standard deviations."""
        variance = self.weight + (1 - self.weight) * (self.scale**2 + self.weight * self.offset**2)
        return abs((expit(logit(self.weight) + error) - self.weight) * self.offset) / math.sqrt(variance)

    def _transform(self, z: Array) -> dict[str, Array]:
        noise, selector = z[..., : self.size], z[..., self.size :] if self.elementwise else z[..., -1:]
        return {"x": np.where(ndtr(selector) < self.weight, self.offset + noise, self.scale * noise)}

    def _build_marginals(self, error: float) -> dict[str, Any]:
        weight = expit(logit(self.weight) + error)
        components = [stats.Normal(mu=0, sigma=self.scale), stats.Normal(mu=self.offset, sigma=1)]
        return {"x[0]": stats.Mixture(components, weights=[1 - weight, weight])}

    def _build_log_density(self, error: float) -> Callable[..., float]:
        log_odds = logit(self.weight) + error

        def compute_log_density(x: Array) -> float:
            first, second = -((x / self.scale) ** 2) / 2 - math.log(self.scale), -((x - self.offset) ** 2) / 2
            if not self.elementwise:
                first, second = first.sum(), second.sum()
            return np.logaddexp(first, log_odds + second).sum()

        return compute_log_density


COVARIANCE = 0.9 ** np.abs(np.subtract.outer(range(4), range(4)))
PRECISION = np.linalg.inv(COVARIANCE)
LOG_ODDS = np.array([-12, -7, -4, -3, -2, -1, 0, 12])
CONCENTRATIONS = np.array([1, 2, 3, 6])


def _transform_to_dirichlet(z: Array) -> dict[str, Array]:
    gammas = stats.gamma(CONCENTRATIONS).ppf(ndtr(z))
    return {"w": gammas / gammas.sum(axis=-1, keepdims=True)}


def _transform_to_normal_inverse_gamma(z: Array) -> dict[str, Array]:
    variance = stats.invgamma(3, scale=3).ppf(ndtr(z[..., 0]))
    return {"v": variance, "mu": np.sqrt(variance) * z[..., 1]}


CLAIM_FAMILIES = {
    "gamma": ClaimFamily(
        lambda z: {"rate": stats.gamma(5).ppf(ndtr(z[..., 0]))},
        lambda e: {"rate": stats.gamma(5 + e)},
        lambda e: lambda rate: (4 + e) * math.log(rate) - rate,
        1,
        "shape 6 for 5",
    ),
    "U-shaped beta": ClaimFamily(
        lambda z: {"w": np.sin(np.pi / 2 * ndtr(z[..., 0])) ** 2},
        lambda e: {"w": stats.beta(0.5 + e, 0.5)},
        lambda e: lambda w: (e - 0.5) * math.log(w) - 0.5 * math.log(1 - w),
        0.5,
        "Beta(1, ½) for Beta(½, ½)",
    ),
    "Poisson with a small mean": ClaimFamily(
        lambda z: {"k": stats.poisson(0.05).ppf(ndtr(z[..., 0]))},
        lambda e: {"k": stats.poisson(0.05 + e)},
        lambda e: lambda k: k * math.log(0.05 + e) - math.lgamma(k + 1),
        0.1,
        "mean 0.15 for 0.05",
    ),
    "Cauchy": ClaimFamily(
        lambda z: {"x": np.tan(np.pi * (ndtr(z[..., 0]) - 0.5))},
        lambda e: {"x": stats.t(1 + e)},
        lambda e: lambda x: -(1 + e / 2) * math.log1p(x**2 / (1 + e)),
        1,
        "2 degrees of freedom for 1",
    ),
    "correlated normal": ClaimFamily(
        lambda z: {"x": z @ np.linalg.cholesky(COVARIANCE).T},
        lambda e: {"x": stats.norm(0, 1 + e)},
        lambda e: lambda x: -x @ PRECISION @ x / (2 * (1 + e) ** 2),
        0.2,
        "scale 1.2 for 1",
    ),
    "Dirichlet": ClaimFamily(
        _transform_to_dirichlet,
        lambda e: {"w": stats.beta(CONCENTRATIONS + e, 12 + 3 * e - CONCENTRATIONS)},
        lambda e: lambda w: (CONCENTRATIONS + e - 1) @ np.log(w),
        1,
        "each concentration + 1",
    ),
    "normal-inverse-gamma": ClaimFamily(
        _transform_to_normal_inverse_gamma,
        lambda e: {"v": stats.invgamma(3 + e, scale=3), "mu": stats.t(6)},
        lambda e: lambda mu, v: -(4.5 + e) * math.log(v) - (3 + mu**2 / 2) / v,
        0.5,
        "shape 3.5 for 3",
    ),
    "mixture with its label": ClaimFamily(
        lambda z: {"k": z[..., 0] > stats.norm.ppf(0.7), "x": z[..., 1] + 2 * (z[..., 0] > stats.norm.ppf(0.7))},
        lambda e: {"k": stats.bernoulli(0.3 + e)},
        lambda e: lambda k, x: math.log([0.7 - e, 0.3 + e][k]) - (x - 2 * k) ** 2 / 2 if k >= 0 else -math.inf,
        0.15,
        "probability 0.45 for 0.3",
    ),
    "eight indicators, three near-certain": ClaimFamily(
        lambda z: {"g": ndtr(z) < expit(LOG_ODDS)},
        lambda e: {"g": stats.bernoulli(expit(LOG_ODDS + e))},
        lambda e: lambda g: g @ (LOG_ODDS + e) if g.min() >= 0 and g.max() <= 1 else -math.inf,
        0.7,
        "each log odds + 0.7",
        dimension=LOG_ODDS.size,
    ),
}
MIXTURES = {
    "two distant modes": TwoModes(0.5, 20),
    "a distant mode of weight 0.02": TwoModes(0.02, 20, size=2),
    "four spikes and slabs": TwoModes(0.1, 2, scale=1e-4, size=4, elementwise=True),
    "a joint spike and slab in four dimensions": TwoModes(0.3, 1, scale=1e-3, size=4),
    "modes with overlapping marginals in six dimensions": TwoModes(0.3, 2.5, scale=0.5, size=6),
}


def format_verdict_counts(results: Iterable[Comparison]) -> str:
    """Format the counts as agree / inconclusive / disagree."""
    counts = Counter(str(result.verdict) for result in results)
    return " / ".join(str(counts[verdict]) for verdict in ("agree", "inconclusive", "disagree"))


def measure_verdicts(family: ClaimFamily, rng: np.random.Generator) -> list[str]:
    """The verdict counts for correct claims in each form, and then for wrong ones."""
    return [
        format_verdict_counts(family.check_claim(form, error, rho, rng) for rho in np.resize(AUTOCORRELATIONS, count))
        for error, count in ((0, CORRECT_RUN_COUNT), (family.error, WRONG_RUN_COUNT))
        for form in CLAIM_FORMS
    ]


def measure_stated_shifts(mixture: TwoModes, form: str, rng: np.random.Generator) -> list[str]:
    """The verdict counts over `LOG_ODDS_ERRORS`, and the maximum ratio of true to stated shift among the agrees."""
    family, autocorrelations = mixture.build_family(), np.resize(AUTOCORRELATIONS, len(LOG_ODDS_ERRORS))
    results = {
        error: family.check_claim(form, error, rho, rng)
        for error, rho in zip(LOG_ODDS_ERRORS, autocorrelations, strict=True)
    }
    ratios = [
        mixture.compute_true_shift(error) / result.judgement.detectable["shift"]
        for error, result in results.items()
        if result.verdict == "agree"
    ]
    return [format_verdict_counts(results.values()), f"{max(ratios):.2f}" if ratios else "no agree"]


def main() -> None:
    """Print the verdict counts, as agree / inconclusive / disagree, and the ratios of true to stated shifts."""
    rng = np.random.default_rng(1)
    families = CLAIM_FAMILIES | {name: mixture.build_family() for name, mixture in MIXTURES.items()}
    print_table(
        ["Posterior", "Error", "Correct marginals", "Correct log density", "Wrong marginals", "Wrong log density"],
        ([name, family.description, *measure_verdicts(family, rng)] for name, family in families.items()),
    )
    print()
    print_table(
        ["Posterior", "Claim", "Verdicts on wrong weights", "Maximum true shift / stated shift"],
        (
            [name, form, *measure_stated_shifts(mixture, form, rng)]
            for name, mixture in MIXTURES.items()
            for form in CLAIM_FORMS
        ),
    )


if __name__ == "__main__":
    main()
