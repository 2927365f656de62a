"""The interface of an exact posterior, independent of the algorithm that computes it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from analytic.arguments import parse_model, read_new_response
from analytic.component import Component, expand_free_groups, validate_models
from analytic.distributions.mixtures import BetaMixture, Marginal, PointMass, StudentMixture, build_coefficient_marginal
from analytic.prior import Hyperparameters, get_hyperparameters
from analytic.reduction import compute_means
from slabspec.errors import InputError, validate_integer
from slabspec.problem import Problem
from slabspec.support.arrays import Array, Seed, as_readonly
from slabspec.support.display import Displayable

if TYPE_CHECKING:
    import pandas as pd

MAX_DRAWN_VALUES = 200_000_000
MAX_TOP_MODELS = 1_000_000


@dataclass(frozen=True, eq=False, repr=False)
class ExactPosterior(Displayable, ABC):
    """The posterior of a spike-and-slab regression, in the user's units. `exact_posterior` constructs it.

    The attributes below are computed eagerly, and all other quantities on first access.

    Attributes:
        problem: The data and the prior.
        method: The name of the algorithm used.
        log_evidence: log p(y), up to an arbitrary constant unless `has_absolute_evidence`.
        inclusion: The posterior inclusion probability (PIP) of each term, P(γ_j = 1 | y).
        mean: E[β_j | y] for each term.
        var: Var[β_j | y] for each term, or ∞ where it does not exist.
    """

    problem: Problem
    method: str
    log_evidence: float
    inclusion: Array
    mean: Array
    var: Array

    @property
    def terms(self) -> tuple[str, ...]:
        """The names of the terms, without the intercept."""
        return tuple(self.problem.terms)

    @property
    @abstractmethod
    def cov(self) -> Array:
        """Cov[β | y], p × p. Where variances are infinite, covariances are undefined, and NaN."""

    @property
    @abstractmethod
    def pairwise_inclusion(self) -> Array:
        """P(γ_i = γ_j = 1 | y), p × p."""

    @property
    @abstractmethod
    def size_distribution(self) -> Array:
        """The probability that 0, 1, …, p terms are in the slab. A group counts once."""

    @property
    @abstractmethod
    def sigma2(self) -> Marginal | None:
        """The posterior of σ², or None if σ² is known."""

    @property
    def has_absolute_evidence(self) -> bool:
        """False under Jeffreys' prior, which is improper, so that only ratios of the evidence have a meaning."""
        return self._prior.is_proper

    @property
    def log_bayes_factor(self) -> float:
        """The log evidence minus the log marginal likelihood of the smallest model, which has only forced terms."""
        return self.log_evidence - self.build_component(self.problem.alpha == 1).log_marginal_likelihood

    @cached_property
    def log_inclusion_bayes_factor(self) -> Array:
        """Each term's log posterior odds of inclusion minus its log prior odds. NaN if the prior leaves no choice."""
        log_factors = np.full(self.problem.p, np.nan)
        if len(self.problem.free_groups) and np.isfinite(prior_log_odds := self._prior.gamma.log_odds).all():
            free = self.problem.free_indices
            log_factors[free] = expand_free_groups(self.problem, self._log_inclusion_odds - prior_log_odds)[free]
        return as_readonly(log_factors)

    @cached_property
    def intercept(self) -> Marginal | None:
        """The posterior of the intercept, or None if there is none."""
        if not self.problem.intercept:
            return None
        return next(iter(self._build_regression_marginals(np.zeros((1, self.problem.p)), noise=0)))

    def compute_sigma2_quantile(self, level: float) -> float:
        """Return the posterior quantile of σ² at `level`, or σ² itself if it is known."""
        return float(self._prior.sigma2 or self.sigma2.ppf(level))  # type: ignore[union-attr]

    @property
    def median_model(self) -> tuple[str, ...]:
        """The median probability model: the terms whose PIP exceeds ½."""
        return self.problem.select_terms(self.inclusion > 0.5)

    def marginal(self, term: str | int) -> Marginal:
        """The marginal posterior of one coefficient, given by name or index."""
        return self._build_marginal(self.problem.get_term_index(term))

    def q(self, term: str | int) -> Marginal:
        """The posterior of a term's q, or of the shared q: a mixture of betas, or a point mass for a forced term."""
        problem, prior, j = self.problem, self._prior.gamma, self.problem.get_term_index(term)
        if prior.q_shapes is None:
            raise InputError("A problem with size_prior has no q. Use size_distribution for the posterior of the size.")
        if not prior.is_independent:
            sizes, forced_in = np.arange(len(prior.columns) + 1), self.problem.count_groups(problem.alpha == 1)
            u, v = prior.q_shapes
            return BetaMixture(self.size_distribution[forced_in + sizes], u + sizes, v + sizes[::-1])
        if j not in problem.free_indices:
            return PointMass(float(problem.alpha[j]))
        a, b = prior.q_shapes[:, np.searchsorted(problem.free_groups, problem.group_indices[j])]
        slab = np.array([0, 1])
        return BetaMixture(np.array([1 - self.inclusion[j], self.inclusion[j]]), a + slab, b + (1 - slab))

    def summary(
        self, prob: float = 0.95, *, given_inclusion: bool = False, model: str | Iterable[str] | None = None
    ) -> pd.DataFrame:
        """Each term's PIP, mean, sd, median, and equal-tailed credible interval of probability `prob`.

        Args:
            prob: The probability of the interval.
            given_inclusion: Whether each row is conditional on its own term being in the slab. The PIP is not. A term
                that cannot be in the slab has NaN.
            model: The terms, factors or groups in the slab, to condition on that one model. Terms that are forced in
                are added. The column `inclusion` is then the model's γ.
        """
        import pandas as pd

        (low, high), columns = _compute_interval_levels(prob), range(self.problem.p)
        if given_inclusion and model is not None:
            raise InputError("given_inclusion and model are two different conditions. Pass only one of them.")
        inclusion, marginals = self.inclusion, list[Marginal | None]()
        if model is not None:
            component = self.build_component(parse_model(self.problem, model))
            inclusion = component.gamma.astype(float)
            pairs = zip(component.location[:, None], component.scales[:, None], strict=True)
            marginals += (build_coefficient_marginal(np.ones(1), *pair, component.degrees_of_freedom) for pair in pairs)
        else:
            marginals += map(self._condition_on_inclusion if given_inclusion else self.marginal, columns)
        rows = [(m.mean, math.sqrt(m.var), *m.ppf([low, 0.5, high])) if m else [np.nan] * 5 for m in marginals]
        frame = pd.DataFrame(rows, pd.Index(self.terms, name="term"), ["mean", "sd", "lower", "median", "upper"])
        if model is None and not given_inclusion:
            frame["mean"], frame["sd"] = self.mean, np.sqrt(self.var)
        frame.insert(0, "inclusion", inclusion)
        return frame

    def top_models(self, count: int = 10) -> pd.DataFrame:
        """The `count` most probable models, or all possible ones if there are fewer.

        Each has the slab's terms, its size, its probability, and its log Bayes factor against the smallest model.
        """
        import pandas as pd

        count = min(validate_integer("count", count), 1 << len(self.problem.free_groups))
        if count > MAX_TOP_MODELS:
            raise InputError(f"At most {MAX_TOP_MODELS:,} top models can be listed. Reduce count.")
        gamma, log_probability = self._find_top_models(count)
        gamma, log_probability = gamma[log_probability > -np.inf], log_probability[log_probability > -np.inf]
        log_ratio = log_probability - self._prior.gamma.compute_log_probability(gamma) + self.log_bayes_factor
        columns = {
            "terms": list(map(self.problem.select_terms, gamma)),
            "size": self.problem.count_groups(gamma),
            "probability": np.minimum(np.exp(log_probability), 1),
            "log_bayes_factor": np.where((gamma == (self.problem.alpha == 1)).all(axis=1), 0, log_ratio),
        }
        return pd.DataFrame(columns, index=pd.RangeIndex(1, len(gamma) + 1, name="rank"))

    def predict(self, new: Any, prob: float = 0.95) -> pd.DataFrame:
        """The posterior predictive mean, sd and equal-tailed interval at each row of `new`: a table, path or array.

        A row with a missing value gives a row of NaN.
        """
        import pandas as pd

        levels, X = _compute_interval_levels(prob), self.problem.build_design_matrix(new)
        complete = np.flatnonzero(~np.isnan(X).any(axis=1))
        values = np.full((len(X), 4), np.nan)
        for row, distribution in zip(complete, self._build_regression_marginals(X[complete], noise=1), strict=True):
            values[row] = distribution.mean, math.sqrt(distribution.var), *distribution.ppf(levels)
        index = new.index if isinstance(new, pd.DataFrame) and len(new) == len(X) else None
        return pd.DataFrame(values, index=index, columns=["mean", "sd", "lower", "upper"])

    def log_predictive_density(self, new: Any, y: ArrayLike | None = None) -> Array:
        """log p(y_i | x_i, the training data) for each row of `new` separately, or NaN if a value is missing.

        Args:
            new: A table, path or array, as for `predict`.
            y: The response of each row. By default it is read from the table.
        """
        X = self.problem.build_design_matrix(new)
        response = read_new_response(self.problem, new, y, len(X))
        complete = np.flatnonzero(~np.isnan(X).any(axis=1) & ~np.isnan(response))
        log_densities = np.full(len(X), np.nan)
        for row, distribution in zip(complete, self._build_regression_marginals(X[complete], noise=1), strict=True):
            log_densities[row] = distribution.logpdf(response[row])
        return log_densities

    def sample(self, draws: int = 1000, chains: int = 4, random_seed: Seed = None) -> dict[str, Array]:
        """Exact, independent draws as (chain, draw, …) arrays: beta, gamma, and q, sigma2 and intercept if present."""
        problem, rng = self.problem, np.random.default_rng(random_seed)
        shape = validate_integer("chains", chains), validate_integer("draws", draws)
        if math.prod(shape) * problem.p > MAX_DRAWN_VALUES:
            raise InputError(f"chains × draws × terms may be at most {MAX_DRAWN_VALUES:,}. Reduce draws or chains.")
        gamma, beta, sigma2 = self._sample_parameters(math.prod(shape), rng)
        values = {"beta": beta, "gamma": gamma.astype(np.int64)}
        if (prior := self._prior.gamma).q_shapes is not None:
            q = rng.beta(*prior.compute_q_shapes(gamma))
            values["q"] = expand_free_groups(problem, q) if prior.is_independent else q
        if self._prior.sigma2 is None:
            values["sigma2"] = sigma2
        if problem.intercept:
            x_mean, y_mean = compute_means(problem)
            values["intercept"] = rng.normal(y_mean - beta @ x_mean, np.sqrt(sigma2 / self._prior.weight_sum))
        return {name: value.reshape(*shape, *value.shape[1:]) for name, value in values.items()}

    def conditional_mean(self, gamma: ArrayLike) -> Array:
        """E[β | γ, y] for each row of the m × p array `gamma`."""
        return self._compute_conditional_mean(validate_models(gamma, self.problem.p, ndim=2))

    def log_density(
        self,
        gamma: ArrayLike,
        beta: ArrayLike,
        sigma2: float | None = None,
        intercept: float | None = None,
        q: ArrayLike | None = None,
    ) -> float:
        """log p(γ, β, σ², intercept, q | y) at one point. Arguments that are None are marginalised."""
        component = self.build_component(gamma)
        return component.log_weight - self.log_evidence + component.log_density(beta, sigma2, intercept, q)

    @property
    def _prior(self) -> Hyperparameters:
        return get_hyperparameters(self.problem)

    def build_component(self, gamma: ArrayLike) -> Component:
        """Build the posterior given the model `gamma`."""
        return Component(self.problem, gamma)

    @property
    @abstractmethod
    def _log_inclusion_odds(self) -> Array:
        """The log posterior odds of inclusion of each free group, accurate where the PIP rounds to 0 or 1."""

    @abstractmethod
    def _build_slab_marginal(self, index: int) -> Marginal:
        """Build the posterior of one free coefficient, given that it is in the slab."""

    @abstractmethod
    def _build_marginal(self, index: int) -> Marginal:
        """Build the marginal posterior of one coefficient."""

    @abstractmethod
    def _build_linear_marginals(self, offset: float, directions: Array, noise: float) -> Iterable[StudentMixture]:
        """For each row, build the distribution of offset + direction · β + an independent N(0, noise · σ²)."""

    @abstractmethod
    def _find_top_models(self, count: int) -> tuple[Array, Array]:
        """Return the `count` most probable models, as rows of booleans, and their log probabilities."""

    @abstractmethod
    def _sample_parameters(self, count: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Return `count` independent draws of γ, β and σ²."""

    @abstractmethod
    def _compute_conditional_mean(self, gamma: Array) -> Array:
        """E[β | γ, y] for rows of booleans."""

    def _build_regression_marginals(self, X: Array, noise: float) -> Iterable[StudentMixture]:
        """Build the distributions of intercept + x'β + N(0, noise · σ²), with intercept | β, σ² ~ N(ȳ − x̄'β, σ²/Σw)."""
        x_mean, y_mean = compute_means(self.problem)
        return self._build_linear_marginals(y_mean, X - x_mean, noise + self.problem.intercept / self._prior.weight_sum)

    def _condition_on_inclusion(self, index: int) -> Marginal | None:
        """Return the posterior of a coefficient given that it is in the slab, or None if it never is."""
        alpha, log_size_factors = self.problem.alpha[index], self._prior.gamma.log_size_factors
        if alpha == 1 or (alpha > 0 and log_size_factors[:-1].max() == -np.inf):
            return self._build_marginal(index)
        return self._build_slab_marginal(index) if alpha > 0 and log_size_factors[1:].max() > -np.inf else None


def _compute_interval_levels(prob: float) -> tuple[float, float]:
    if not (isinstance(prob, float | np.floating) and 0 < prob < 1):
        raise InputError(f"prob must lie strictly between 0 and 1, such as 0.95, but it is {prob!r}.")
    return (1 - prob) / 2, (1 + prob) / 2
