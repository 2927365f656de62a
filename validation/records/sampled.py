"""The posterior that draws estimate, for a problem with too many terms to enumerate."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from slabspec.problem import Problem
from slabspec.support.arrays import Array
from validation.records.scales import compute_column_scale

if TYPE_CHECKING:
    import pandas as pd


class EmpiricalMarginal:
    """The empirical distribution of one variable's draws. It has no density."""

    cdf_error = 0.0

    def __init__(self, draws: Array) -> None:
        self.values = np.sort(draws, axis=None)
        self.mean, self.var, self.atom = draws.mean(), draws.var(), np.mean(draws == 0)

    def cdf(self, x: ArrayLike) -> Array:
        return np.searchsorted(self.values, np.asarray(x), side="right") / self.values.size

    def ppf(self, level: ArrayLike) -> Array:
        return np.quantile(self.values, np.asarray(level), method="inverted_cdf")


@dataclass(frozen=True, eq=False)
class SampledPosterior:
    """Estimates of the attributes of `ExactPosterior` that a record needs, from (chain, draw, …) `variables`."""

    problem: Problem
    variables: Mapping[str, Array]

    @cached_property
    def gamma(self) -> Array:
        return self.variables["gamma"].astype(bool)

    @cached_property
    def inclusion(self) -> Array:
        return self.gamma.mean(axis=(0, 1))

    @property
    def mean(self) -> Array:
        return self.variables["beta"].mean(axis=(0, 1))

    @property
    def var(self) -> Array:
        return self.variables["beta"].var(axis=(0, 1))

    @property
    def intercept(self) -> EmpiricalMarginal | None:
        return EmpiricalMarginal(self.variables["intercept"]) if "intercept" in self.variables else None

    @property
    def sigma2(self) -> EmpiricalMarginal | None:
        return EmpiricalMarginal(self.variables["sigma2"]) if "sigma2" in self.variables else None

    @property
    def median_model(self) -> tuple[str, ...]:
        return self.problem.select_terms(self.inclusion > 0.5)

    @property
    def size_distribution(self) -> Array:
        return compute_size_frequencies(self.problem, self.gamma)

    def marginal(self, term: str | int) -> EmpiricalMarginal:
        return EmpiricalMarginal(self.variables["beta"][..., self.problem.get_term_index(term)])

    def compute_sigma2_quantile(self, level: float) -> float:
        """Without draws of σ², return its known value, or else the mean squared residual."""
        if marginal := self.sigma2:
            return float(marginal.ppf(level))
        problem = self.problem
        return problem.prior.sigma2 or compute_column_scale(problem, problem.y - problem.X @ self.mean) ** 2

    def top_models(self, count: int) -> pd.DataFrame:
        """The `count` most visited models, with the fraction of the draws in each as its probability."""
        import pandas as pd

        gamma = self.gamma.reshape(-1, self.problem.p)
        _, first_visits, visit_counts = np.unique(np.packbits(gamma, 1), axis=0, return_index=True, return_counts=True)
        top = np.argsort(-visit_counts, kind="stable")[:count]
        models = gamma[first_visits[top]]
        columns = {"terms": list(map(self.problem.select_terms, models)), "size": self.problem.count_groups(models)}
        return pd.DataFrame(columns | {"probability": visit_counts[top] / len(gamma)})


def compute_size_frequencies(problem: Problem, gamma: Array) -> Array:
    """Return the fraction of the draws `gamma` with 0, 1, … groups in the slab."""
    sizes = problem.count_groups(gamma).ravel()
    return np.bincount(sizes, minlength=len(problem.group_names) + 1) / sizes.size
