"""The records of an exact posterior and of a comparison. A full record adds the plot data."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from analytic.base import ExactPosterior
from analytic.enumeration.posterior import EnumeratedPosterior
from slabspec.problem import Problem
from validation.records.plot_data import ComparisonData, PlotData
from validation.records.sampled import SampledPosterior
from validation.records.scales import compute_zero_tolerances

if TYPE_CHECKING:
    from pandas import DataFrame

TOP_MODEL_COUNT = 10
MAX_COVARIANCE_TERMS = 60
# The Bayes factors cost one more enumeration, and the summaries given inclusion cost one per term.
MAX_BAYES_FACTOR_TERMS, MAX_GIVEN_INCLUSION_TERMS = 26, 16
DEFAULT_PROB = 0.95
QUANTILE_KEYS = ("lower", "median", "upper")


def build_exact_record(
    exact: ExactPosterior,
    *,
    full: bool = True,
    prob: float = DEFAULT_PROB,
    predictions: DataFrame | None = None,
    model: Iterable[str] | None = None,
    all_summaries: bool = False,
) -> dict[str, Any]:
    """Build the record of an exact posterior, with credible intervals of mass `prob`.

    It includes any `predictions` and, given the terms of a `model`, the posterior under that model. Unless
    `all_summaries` is true, a large enumeration omits the summaries that would repeat it.
    """
    record = build_moments_record(exact) | _compute_summaries(exact, prob)
    term_count = len(exact.problem.free_groups) if isinstance(exact, EnumeratedPosterior) and not all_summaries else 0
    if term_count <= MAX_BAYES_FACTOR_TERMS:
        record["log_inclusion_bayes_factor"] = exact.log_inclusion_bayes_factor
    frames = {
        "given_inclusion": exact.summary(prob, given_inclusion=True)
        if term_count <= MAX_GIVEN_INCLUSION_TERMS
        else None,
        "given_model": None if model is None else exact.summary(prob, model=model),
        "predictions": predictions,
    }
    record |= {key: frame.to_dict("list") for key, frame in frames.items() if frame is not None}
    return record | ({"plots": PlotData(exact, prob=prob).compute_all()} if full else {})


def build_comparison_record(comparison: ComparisonData, *, full: bool = True) -> dict[str, Any]:
    """Build the record of a comparison.

    For the built-in model it has the keys of the exact posterior or, if there is none, their estimates in `sampled`.
    """
    plot_data, judgement = PlotData(comparison.exact, comparison), asdict(comparison.judgement)
    record = {"kind": "comparison", "verdict": judgement.pop("verdict"), "reason": judgement.pop("reason")}
    match plot_data.posterior:
        case ExactPosterior() as exact:
            record |= build_moments_record(exact) | (_compute_summaries(exact, DEFAULT_PROB) if full else {})
        case SampledPosterior() as sampled:
            estimates = _get_moments(sampled) | _compute_summaries(sampled, DEFAULT_PROB)
            record |= build_problem_record(sampled.problem) | {"sampled": estimates}
    record |= judgement | {"kind": "comparison", "run": comparison.run}
    return record | ({"plots": plot_data.compute_all()} if full else {})


def build_problem_record(problem: Problem) -> dict[str, Any]:
    """Build the keys that describe the data and the prior."""
    return {"model": problem.describe(), "problem": problem.to_record(), "terms": problem.terms}


def build_moments_record(exact: ExactPosterior) -> dict[str, Any]:
    """Build a record of the attributes that need no further enumeration."""
    keys = ("method", "log_evidence", "has_absolute_evidence", "log_bayes_factor")
    attributes = {key: getattr(exact, key) for key in keys}
    return {"kind": "exact"} | build_problem_record(exact.problem) | _get_moments(exact) | attributes


def _get_moments(posterior: ExactPosterior | SampledPosterior) -> dict[str, Any]:
    return {"inclusion": posterior.inclusion, "mean": posterior.mean, "var": posterior.var}


def _compute_summaries(posterior: ExactPosterior | SampledPosterior, prob: float) -> dict[str, Any]:
    problem, levels = posterior.problem, np.array([1 - prob, 1, 1 + prob]) / 2
    quantiles = np.transpose([posterior.marginal(j).ppf(levels) for j in range(problem.p)])
    marginals = {"intercept": posterior.intercept, "sigma2": posterior.sigma2}
    return {
        **(
            {"cov": posterior.cov}
            if isinstance(posterior, ExactPosterior) and problem.p <= MAX_COVARIANCE_TERMS
            else {}
        ),
        "prob": prob,
        **dict(zip(QUANTILE_KEYS, quantiles, strict=True)),
        "zero_tolerance": compute_zero_tolerances(problem, posterior.compute_sigma2_quantile(levels[-1])),
        "cdf_error": posterior.marginal(0).cdf_error,
        "others": {
            name: dict(zip(("mean", "var", *QUANTILE_KEYS), (item.mean, item.var, *item.ppf(levels)), strict=True))
            for name, item in marginals.items()
            if item is not None
        },
        "median_model": posterior.median_model,
        "top_models": posterior.top_models(TOP_MODEL_COUNT).to_dict("records"),
    }
