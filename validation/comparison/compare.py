"""Comparison of draws with the exact posterior."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from analytic.posterior import ExactPosterior, exact_posterior
from slabspec.errors import InputError, TooManyModelsError, format_list
from slabspec.problem import Problem
from validation.comparison.conditional.compare import compare_conditionals
from validation.comparison.consistency import check_consistency
from validation.comparison.dependence import build_covariances, build_pooled_spread, build_score_products
from validation.comparison.indicators import Indicators, find_stuck_indicators
from validation.comparison.misspecification import diagnose_misspecification
from validation.comparison.power import compute_detectable_errors
from validation.comparison.result import Comparison
from validation.comparison.variables import build_q_statistics, build_scalars, map_variables_to_groups, split_variables
from validation.draws.draws import Draws, as_draws
from validation.inference.decision import FALSE_ALARM_RATE, judge_draws
from validation.inference.explanation import ExplanationContext
from validation.inference.judgement import DensityCheck, Verdict
from validation.inference.test_statistics import ScalarVariable

MIN_REFERENCE_DRAWS, MAX_REFERENCE_DRAWS = 20_000, 100_000
REFERENCE_SEED = 56  # any constant: it makes the verdict a function of the draws alone


def compare(
    exact: ExactPosterior | Problem,
    idata: Any,
    *,
    false_alarm_rate: float = FALSE_ALARM_RATE,
    density: DensityCheck | None = None,
    **reading: Any,
) -> Comparison:
    """Test whether draws follow the exact posterior, in their marginals, moments, inclusion and joint distribution.

    Args:
        exact: The exact posterior. Given a problem instead, the draws are tested against the distributions given γ,
            which needs no enumeration and so suits any number of terms.
        idata: ArviZ data, a dict of (chain, draw, ...) arrays, or paths of files. Only beta is required; gamma, q,
            sigma2 and intercept are tested too where they are given.
        false_alarm_rate: The family-wise error rate: a bound on the probability that correct draws get disagree.
        density: The outcome of a density check, which then counts towards the verdict.
        reading: `rename`, `ignore`, `intercept_at`, `warmup` and `units`, as in `as_draws`.
    """
    if not isinstance(exact, ExactPosterior | Problem):
        raise InputError(f"compare needs exact_posterior(problem) first, but got a {type(exact).__name__}.")
    problem = exact if isinstance(exact, Problem) else exact.problem
    return compare_draws(exact, as_draws(idata, problem, **reading), false_alarm_rate, density, {})


def enumerate_if_feasible(problem: Problem, **options: Any) -> ExactPosterior | Problem:
    """Return `exact_posterior(problem, **options)`, or `problem` itself if it has too many models to enumerate."""
    try:
        return exact_posterior(problem, **options)
    except TooManyModelsError:
        return problem


def compare_draws(
    exact: ExactPosterior | Problem,
    draws: Draws,
    false_alarm_rate: float,
    density: DensityCheck | None,
    next_steps: Mapping[Verdict, str],
) -> Comparison:
    """`compare` on draws that were already read. `next_steps` is the caller's advice when the sampler is at fault."""
    if isinstance(exact, Problem):
        return compare_conditionals(exact, draws, false_alarm_rate, density, next_steps)
    scalars, rng = build_scalars(exact, draws), np.random.default_rng(REFERENCE_SEED)
    coefficients = scalars[: exact.problem.p]
    size = int(np.clip(scalars[0].values.size, MIN_REFERENCE_DRAWS, MAX_REFERENCE_DRAWS))
    reference = {name: values[0] for name, values in exact.sample(size, 1, rng).items()}
    reference_values = split_variables(exact.problem, reference)
    indicators = Indicators.from_draws(exact, coefficients, draws.variables.get("gamma"))
    judgement = judge_draws(
        draws,
        scalars,
        chain(
            indicators.build_statistics(reference),
            [build_pooled_spread(coefficients)],
            build_covariances(exact, coefficients, reference["beta"]),
            build_score_products(scalars, [reference_values[scalar.name] for scalar in scalars]),
            build_q_statistics(exact, draws),
        ),
        extra_estimates=indicators.compute_estimates(),
        detectable=partial(
            compute_detectable_errors, coefficients=coefficients, indicators=indicators, reference=reference
        ),
        density=density,
        consistency=check_consistency(exact, reference, rng),
        context=ExplanationContext(
            terms=map_variables_to_groups(exact.problem),
            stuck=find_stuck_indicators(exact.problem, indicators.values, indicators.probabilities),
            find_misspecification=partial(diagnose_misspecification, exact, draws),
            next_steps=next_steps,
            limitations=list(_describe_untested_moments(coefficients)),
        ),
        false_alarm_rate=false_alarm_rate,
    )
    marginals = {scalar.name: scalar.distribution for scalar in scalars}
    values = {scalar.name: scalar.values for scalar in scalars}
    return Comparison(judgement, draws, marginals, values, exact, problem=exact.problem)


def _describe_untested_moments(coefficients: Sequence[ScalarVariable]) -> Iterator[str]:
    """An approximate marginal copies its moments from the enumeration, so only the draws can test them."""
    if names := [
        s.name for s in coefficients if s.score_function.cdf_error and s.moments.var and not s.has_testable_moments
    ]:
        yield f"Means and variances untested, since their tails are too heavy for so few draws: {format_list(names)}."
