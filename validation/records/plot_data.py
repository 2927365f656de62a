"""The data of each figure of an exact posterior or a comparison: the `plots` key of its record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any, Protocol, cast

import numpy as np

from slabspec.problem import Problem
from slabspec.support.arrays import Array
from validation.records import curves
from validation.records.sampled import SampledPosterior, compute_size_frequencies
from validation.records.scales import compute_column_scale, compute_spike_half_widths
from validation.result import Record

if TYPE_CHECKING:
    from analytic.base import ExactPosterior
    from validation.draws.draws import Draws
    from validation.inference.judgement import Estimate, Judgement

MAX_PLOTTED_TERMS, MAX_PAIR_SEARCH_TERMS = 40, 200
MAX_SAMPLED_PLOTTED_TERMS = 24
MODEL_COUNT, PAIR_COUNT, PAIR_DRAW_COUNT = 30, 2, 400
BAND_LEVEL = 0.95
POSTERIOR_PLOTS = ("inclusion", "intervals", "models", "sizes", "pairs")


class ComparisonData(Protocol):
    """The attributes of a `Comparison` that its record is built from."""

    @property
    def judgement(self) -> Judgement: ...
    @property
    def draws(self) -> Draws: ...
    @property
    def marginals(self) -> Mapping[str, Any]: ...
    @property
    def scalars(self) -> Mapping[str, Array]: ...
    @property
    def exact(self) -> ExactPosterior | None: ...
    @property
    def run(self) -> Record: ...
    @property
    def problem(self) -> Problem | None: ...


@dataclass(frozen=True)
class PlotData:
    """Computes the data of each figure. Every name in `available_plots` has a method `compute_<name>`.

    `selected_terms` defaults to all terms. Above `MAX_PLOTTED_TERMS`, it defaults to the flagged terms, then
    those with the highest posterior inclusion probability (PIP). Without an exact posterior, they are in order of PIP.
    """

    exact: ExactPosterior | None
    comparison: ComparisonData | None = None
    selected_terms: Sequence[str | int] | None = None
    prob: float = 0.95

    @property
    def available_plots(self) -> tuple[str, ...]:
        """The names of the figures that this result has."""
        names = (*(POSTERIOR_PLOTS if self.posterior else ()), "marginals")
        return names if self.comparison is None else (*names, *["ecdfs"] * (not self._is_sampled), "traces")

    @cached_property
    def posterior(self) -> ExactPosterior | SampledPosterior | None:
        """The exact posterior, or else the sampled one. It is None unless the model is the built-in regression."""
        problem = None if self.comparison is None else self.comparison.problem
        return self.exact or (None if problem is None else SampledPosterior(problem, self._variables))

    def compute_all(self) -> dict[str, Any]:
        """Compute the data of every figure."""
        return {name: self.compute_plot(name) for name in self.available_plots}

    def compute_plot(self, name: str) -> Any:
        """Compute the data of one figure."""
        return getattr(self, f"compute_{name}")()

    def compute_inclusion(self) -> dict[str, Any]:
        """Compute the exact PIPs, and the sampled PIPs with their Monte Carlo standard errors."""
        rows = [self._estimates.get(f"gamma[{term}]") for term in self._terms]
        data: dict[str, Any] = {"terms": self._terms, self._side: self._posterior.inclusion[self._indices]}
        if any(rows) or self._is_sampled:
            data = {
                "sampled": [row and row.mean for row in rows],
                "error": [row and row.mcse_mean for row in rows],
            } | data
        return data

    def compute_intervals(self) -> dict[str, Any]:
        """Compute means and equal-tailed credible intervals, standardized so that all terms share one axis."""
        problem, levels = self._problem, [(1 - self.prob) / 2, (1 + self.prob) / 2]
        columns = (problem.y, *(problem.X[:, j] for j in self._indices))
        response_scale, *term_scales = (compute_column_scale(problem, column) for column in columns)
        scale = np.array(term_scales) / (response_scale or 1)
        data = {"terms": self._terms, "prob": self.prob}
        if self.exact:
            lower, upper = np.transpose([self.exact.marginal(j).ppf(levels) for j in self._indices])
            data["exact"] = scale * [lower, self.exact.mean[self._indices], upper]
        if "beta" in self._variables:
            beta = self._variables["beta"][..., self._indices]
            lower, upper = np.quantile(beta, levels, axis=(0, 1))
            data["sampled"] = scale * [lower, beta.mean(axis=(0, 1)), upper]
        return data

    def compute_models(self) -> dict[str, Any]:
        """Compute the most probable models, each as a bit string over the plotted terms."""
        top = self._posterior.top_models(MODEL_COUNT)
        patterns = ["".join("01"[term in model] for term in self._terms) for model in map(set, top["terms"])]
        probability = top["probability"].to_numpy()
        return {"terms": self._terms, "patterns": patterns, "probability": probability, "side": self._side}

    def compute_sizes(self) -> dict[str, Any]:
        """Compute the distribution of the model size, from size `first`, without its negligible tails."""
        pmfs = {self._side: np.asarray(self._posterior.size_distribution)}
        if "gamma" in self._variables:
            pmfs["sampled"] = compute_size_frequencies(self._problem, self._variables["gamma"])
        visible = np.flatnonzero(np.max(list(pmfs.values()), axis=0) > 1e-4)
        first, last = max(visible[0] - 1, 0), visible[-1] + 1
        unit = "groups" if len(self._problem.group_names) < self._problem.p else "terms"
        return {"first": first, "unit": unit} | {name: pmf[first : last + 1].round(6) for name, pmf in pmfs.items()}

    def compute_pairs(self) -> list[dict[str, Any]]:
        """Compute exact and sampled draws of the coefficient pairs with the strongest posterior correlation."""
        if self.exact and self.selected_terms is None and self._problem.p > MAX_PAIR_SEARCH_TERMS:
            return []
        beta, samples = self._variables.get("beta"), {}
        count = PAIR_DRAW_COUNT * (1 if self.exact and beta is not None else 2)
        if self.exact:
            samples["exact"] = self.exact.sample(count, chains=1, random_seed=0)["beta"][0]
        if beta is not None:
            samples["sampled"] = beta[:, :: -(-beta[..., 0].size // count)].reshape(-1, beta.shape[-1])
        cov = self.exact.cov[np.ix_(self._indices, self._indices)] if self.exact else np.array(np.nan)
        cov = cov if np.isfinite(cov).all() else np.atleast_2d(np.cov(samples[self._side][:, self._indices].T))
        sd = np.sqrt(np.diag(cov))
        sd[sd == 0] = np.inf  # a coefficient that is always 0 is uncorrelated with every other
        correlation = cov / sd / sd[:, None]
        ranked = sorted(combinations(range(len(sd)), 2), key=lambda pair: -abs(correlation[pair]))
        return [
            {"terms": [self._terms[k] for k in pair], "correlation": correlation[pair]}
            | {name: [curves.round_values(draws[:, self._indices[k]]) for k in pair] for name, draws in samples.items()}
            for pair in ranked[:PAIR_COUNT]
        ]

    def compute_marginals(self) -> list[dict[str, Any]]:
        """Compute each variable's density and histogram."""
        spikes = {}
        if posterior := self.posterior:
            widths = compute_spike_half_widths(self._problem, posterior.compute_sigma2_quantile(0.75))
            spikes = {f"beta[{self._problem.terms[j]}]": (widths[j], posterior.inclusion[j]) for j in self._indices}
        return [
            {"name": name, **curves.compute_coefficient_marginal(marginal, self._scalars.get(name), *spikes[name])}
            if name in spikes
            else {"name": name, **curves.compute_marginal(marginal, self._scalars.get(name))}
            for name, marginal in self._marginals.items()
        ]

    def compute_ecdfs(self) -> list[dict[str, Any]]:
        """Compute each variable's ECDF difference. The bands have simultaneous coverage `BAND_LEVEL`."""
        rate = (1 - BAND_LEVEL) / max(len(self._marginals), 1)
        return [
            {"name": name}
            | curves.compute_ecdf_difference(marginal, self._scalars[name], self._get_min_ess(name), rate)
            for name, marginal in self._marginals.items()
        ]

    def compute_traces(self) -> list[dict[str, Any]]:
        """Compute each variable's thinned chains."""
        return [{"name": name} | curves.compute_trace(self._scalars[name]) for name in self._marginals]

    def _get_min_ess(self, name: str) -> float:
        """Include the ESS of γ: a coefficient can mix within the spike and the slab, yet rarely switch between them."""
        rows = filter(None, (self._estimates.get(key) for key in (name, name.replace("beta[", "gamma[", 1))))
        return min((ess for row in rows for ess in (row.ess_bulk, row.ess_tail) if ess > 0), default=1)

    def _is_flagged(self, *variables: str) -> bool:
        return self.comparison is not None and any(name in self.comparison.judgement.flagged for name in variables)

    @property
    def _posterior(self) -> ExactPosterior | SampledPosterior:
        return cast("ExactPosterior | SampledPosterior", self.posterior)

    @property
    def _problem(self) -> Problem:
        return self._posterior.problem

    @property
    def _is_sampled(self) -> bool:
        return isinstance(self.posterior, SampledPosterior)

    @property
    def _side(self) -> str:
        """The key of the values that come from `posterior`."""
        return "sampled" if self._is_sampled else "exact"

    @property
    def _variables(self) -> Mapping[str, Array]:
        return {} if self.comparison is None else self.comparison.draws.variables

    @property
    def _scalars(self) -> Mapping[str, Array]:
        return {} if self.comparison is None else self.comparison.scalars

    @cached_property
    def _estimates(self) -> dict[str, Estimate]:
        return {} if self.comparison is None else {row.name: row for row in self.comparison.judgement.estimates}

    @cached_property
    def _indices(self) -> list[int]:
        """The column indices of the plotted terms."""
        problem, inclusion = self._problem, self._posterior.inclusion
        if self.selected_terms is not None:
            return [problem.get_term_index(term) for term in self.selected_terms]
        flagged = np.array([self._is_flagged(f"beta[{term}]", f"gamma[{term}]") for term in problem.terms])
        ranked = np.lexsort((-inclusion, ~flagged)).tolist()
        if self._is_sampled:
            return sorted(ranked[:MAX_SAMPLED_PLOTTED_TERMS], key=lambda j: -inclusion[j])
        return sorted(ranked[:MAX_PLOTTED_TERMS])

    @property
    def _terms(self) -> list[str]:
        return [self._problem.terms[j] for j in self._indices]

    @cached_property
    def _marginals(self) -> dict[str, Any]:
        """The marginal distribution of each plotted variable, by name."""
        if (posterior := self.posterior) is None:
            marginals = cast("ComparisonData", self.comparison).marginals
            plotted = sorted(marginals, key=self._is_flagged, reverse=True)[:MAX_PLOTTED_TERMS]
            return {name: marginal for name, marginal in marginals.items() if name in plotted}
        coefficients = {f"beta[{term}]": posterior.marginal(term) for term in self._terms}
        marginals = {**coefficients, "intercept": posterior.intercept, "sigma2": posterior.sigma2}
        return {name: item for name, item in marginals.items() if item and (not self._scalars or name in self._scalars)}
