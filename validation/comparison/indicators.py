"""The inclusion indicators of each draw: their test statistics, and the groups on which chains are stuck."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from analytic.posterior import ExactPosterior
from slabspec.problem import Problem
from slabspec.support.arrays import Array
from validation.comparison.variables import compute_spike_thresholds, get_group_columns
from validation.inference.convergence import MIN_EXPECTED_VISITS
from validation.inference.diagnostics import compute_estimates
from validation.inference.hypothesis_tests import MIN_VISIT_COUNT
from validation.inference.judgement import Estimate
from validation.inference.test_statistics import ExactMoments, ScalarVariable, Statistic, build_event_statistic
from validation.inference.thresholds import align_thresholds

MAX_PAIRED_TERMS = 30
MIN_PAIRED_VARIANCE = 0.01  # a pair with a more certain term would only repeat the other term's check
TOP_MODEL_COUNT = 3
MAX_PROXY_ERROR = 1e-3
MODEL_SIZE = "number of terms in the slab"


@dataclass(frozen=True)
class Indicators:
    """γ where the draws include it. Otherwise a proxy, whose probability is as exactly known: |β_j| > threshold_j."""

    exact: ExactPosterior
    values: Array  # (term, chain, draw)
    proxies: Array  # (term, chain, draw)
    thresholds: Array
    probabilities: Array
    tolerances: Array
    has_gamma: bool

    @classmethod
    def from_draws(
        cls, exact: ExactPosterior, coefficients: Sequence[ScalarVariable], gamma: Array | None
    ) -> Indicators:
        """The thresholds are those at the posterior median of σ², aligned with the stored precision."""
        unaligned = compute_spike_thresholds(exact.problem, exact.compute_sigma2_quantile(0.5))
        thresholds = np.array(
            [
                align_thresholds(threshold, np.abs(scalar.values), scalar.rounding_error)[-1]
                for threshold, scalar in zip(unaligned, coefficients, strict=True)
            ]
        )
        proxies = np.abs([scalar.values for scalar in coefficients]) > thresholds[:, None, None]
        if gamma is not None:
            values = np.ascontiguousarray(np.moveaxis(gamma == 1, -1, 0))
            return cls(exact, values, proxies, thresholds, exact.inclusion, np.zeros(len(thresholds)), True)
        intervals = np.transpose([np.nextafter(-thresholds, -np.inf), thresholds])
        inside = [np.diff(exact.marginal(j).cdf(interval))[0] for j, interval in enumerate(intervals)]
        tolerances = np.array([2 * scalar.score_function.cdf_error for scalar in coefficients])
        return cls(exact, proxies, proxies, thresholds, 1 - np.clip(inside, 0, 1), tolerances, False)

    @property
    def columns(self) -> Array:
        """The column that represents each group."""
        return get_group_columns(self.exact.problem)

    @property
    def size_varies(self) -> bool:
        """Whether the draws are expected to contain more than one model."""
        probabilities = self.probabilities[self.columns]
        return probabilities @ (1 - probabilities) * self.values[0].size >= MIN_VISIT_COUNT

    def count_slab_terms(self, sample: Mapping[str, Array]) -> Array:
        """The model size of each row of `sample`, by γ or by its proxy, as for the draws."""
        in_slab = sample["gamma"] if self.has_gamma else np.abs(sample["beta"]) > self.thresholds
        return in_slab[..., self.columns].sum(axis=-1)

    def build_statistics(self, reference: Mapping[str, Array]) -> Iterator[Statistic]:
        """Each indicator and their sum; and, given γ, its joint distribution and its relation to β."""
        problem, terms, columns = self.exact.problem, self.exact.terms, self.columns
        for label, j in zip(problem.group_names, columns, strict=True):
            name = f"PIP of {label}" if self.has_gamma else f"probability that {terms[j]} is outside the spike"
            event = build_event_statistic(name, "inclusion", self.values[j], self.probabilities[j], self.tolerances[j])
            yield replace(event, variables=(f"gamma[{terms[j]}]",))
        if self.size_varies:
            sizes, var = self.values[columns].sum(axis=0), self.count_slab_terms(reference).var()
            mean = self.probabilities[columns].sum()
            yield Statistic(MODEL_SIZE, "size", sizes, mean, var, self.tolerances.sum(), is_primary=True)
        if not self.has_gamma:
            return
        yield from build_group_statistic(problem, self.values)
        mismatches = (np.abs(reference["beta"]) > self.thresholds) != reference["gamma"]
        name = "fraction of indicators that the size of their coefficient contradicts"
        yield Statistic.from_reference(name, "dependence", (self.values != self.proxies).mean(0), mismatches.mean(1))

        variances = (self.probabilities * (1 - self.probabilities))[columns]
        paired = [k for k in np.argsort(-variances)[:MAX_PAIRED_TERMS] if variances[k] >= MIN_PAIRED_VARIANCE]
        for first, second in combinations(sorted(paired), 2):
            name = f"joint inclusion probability of {problem.group_names[first]} and {problem.group_names[second]}"
            i, j = columns[first], columns[second]
            yield build_event_statistic(
                name, "pair", self.values[i] & self.values[j], self.exact.pairwise_inclusion[i, j]
            )
        for rank, model in enumerate(self.exact.top_models(TOP_MODEL_COUNT).itertuples(), start=1):
            visited = (self.values == np.isin(terms, model.terms)[:, None, None]).all(axis=0)
            yield build_event_statistic(f"probability of the model ranked {rank}", "model", visited, model.probability)

    def compute_estimates(self) -> list[Estimate]:
        """A row for each γ_j that was drawn, or whose proxy has the same probability."""
        inclusion = self.exact.inclusion
        shown = np.flatnonzero(np.abs(self.probabilities - inclusion) <= MAX_PROXY_ERROR + self.tolerances)
        moments = [ExactMoments(float(pip), float(pip * (1 - pip))) for pip in inclusion[shown]]
        return compute_estimates({f"gamma[{self.exact.terms[j]}]": self.values[j] for j in shown}, moments)


def build_group_statistic(problem: Problem, indicators: Array) -> Iterator[Statistic]:
    """The impossible event that two columns of a group differ. `indicators` is shaped (term, chain, draw)."""
    if len(problem.group_names) < problem.p:
        differs = (indicators != indicators[get_group_columns(problem)[problem.group_indices]]).any(axis=0)
        yield build_event_statistic("probability that γ differs within a group", "model", differs, 0)


def find_stuck_indicators(problem: Problem, indicators: Array, probabilities: Array) -> dict[str, str]:
    """For each group with chains that never enter a state of substantial mass, a clause that says so."""
    _, chain_count, length = indicators.shape
    clauses = {}
    for j in get_group_columns(problem):
        values, pip = indicators[j], probabilities[j]
        for state, mass, absent in (("spike", 1 - pip, values.all(axis=1)), ("slab", pip, ~values.any(axis=1))):
            if absent.any() and mass * length * (chain_count if absent.all() else 1) >= MIN_EXPECTED_VISITS:
                chains = "no chain visits" if absent.all() else f"{absent.sum()} of {chain_count} chains never visit"
                clauses[f"gamma[{problem.terms[j]}]"] = f"{chains} the {state}, which has probability {mass:.1%}"
    return clauses
