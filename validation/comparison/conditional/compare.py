"""The verdict on draws from their conditional residuals, with no enumeration."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import stats

from analytic.component import expand_free_groups
from slabspec.errors import InputError, format_list
from slabspec.problem import Problem
from slabspec.support.arrays import Array
from validation.comparison.conditional.indicators import get_indicators
from validation.comparison.conditional.residuals import ConditionalResiduals, compute_residuals
from validation.comparison.conditional.statistics import (
    OUTLIER_RESIDUAL,
    compute_detectable_errors,
    generate_statistics,
)
from validation.comparison.indicators import find_stuck_indicators
from validation.comparison.result import Comparison
from validation.comparison.variables import (
    map_variables_to_groups,
    split_variables,
)
from validation.draws.draws import Draws
from validation.inference.convergence import MIN_EXPECTED_VISITS, DiagnosticWarning
from validation.inference.decision import check_chain_length, judge_draws
from validation.inference.diagnostics import compute_estimates
from validation.inference.explanation import ExplanationContext
from validation.inference.judgement import DensityCheck, Verdict
from validation.inference.test_statistics import ExactMoments, ScalarVariable

MAX_TERMS = 500
MAX_TESTED_DRAWS, MAX_TESTED_VALUES = 8000, 800_000  # each draw costs a factorization, so longer runs are thinned
MIN_VALID_FRACTION = 0.5  # of the slab coefficients
LIMITATION = (
    "The models are too many to enumerate, so these tests are weaker than those against the whole posterior, and the "
    "estimates shown are sampled. Not tested: the weight of a mode that no chain connects to the others. The only "
    "evidence for that is the agreement of chains that start far apart, as those of validate do."
)


def compare_conditionals(
    problem: Problem,
    draws: Draws,
    false_alarm_rate: float,
    density: DensityCheck | None,
    next_steps: Mapping[Verdict, str],
) -> Comparison:
    """Test β and σ² given γ, and each γ_j given the others. The arguments are those of `compare_draws`."""
    if problem.p > MAX_TERMS:
        raise InputError(f"Without enumeration, at most {MAX_TERMS} terms can be checked, but there are {problem.p}.")
    chain_count, length = check_chain_length(draws)
    variables = {**draws.variables, "gamma": get_indicators(problem, draws)}
    flat, errors = (
        {name: values.reshape(-1, *values.shape[2:]) for name, values in arrays.items()}
        for arrays in (variables, draws.rounding_error)
    )

    if "gamma" not in draws.variables:  # a rare slab value below the threshold would be an outlier of the spike
        flat["beta"] = flat["beta"] * flat["gamma"]

    def compute_row_residuals(rows: Array) -> ConditionalResiduals:
        return compute_residuals(problem, *({name: x[rows] for name, x in arrays.items()} for arrays in (flat, errors)))

    stride = -(-chain_count * length // min(MAX_TESTED_DRAWS, MAX_TESTED_VALUES // problem.p))
    rows = np.arange(chain_count * length).reshape(chain_count, length)[:, :: min(stride, length // 10)].flatten()
    scalars = split_variables(problem, variables)
    if stride > 1:  # thinning must not hide an outlier
        extremes = np.unique([(values.argmin(), values.argmax()) for values in scalars.values()])
        outliers = extremes[_find_outliers(compute_row_residuals(extremes))][: len(rows)]
        rows[: len(outliers)] = outliers
    residuals, gamma = compute_row_residuals(rows), flat["gamma"][rows]

    indicators = np.ascontiguousarray(np.moveaxis(variables["gamma"], -1, 0))
    series = scalars | {f"gamma[{term}]": values for term, values in zip(problem.terms, indicators, strict=True)}
    diagnosed = {name: values for name, values in series.items() if _is_diagnosable(name, values)}
    stuck = find_stuck_indicators(problem, indicators, expand_free_groups(problem, residuals.inclusion.mean(axis=0)))
    standard_normal = stats.norm(), ExactMoments(0, 1, 3)
    judgement = judge_draws(
        draws,
        [
            ScalarVariable.from_draws(f"the residual of {name}", scores.reshape(chain_count, -1), *standard_normal)
            for name, scores in residuals.scores.items()
        ],
        (
            replace(statistic, values=statistic.values.reshape(chain_count, -1))
            for statistic in generate_statistics(problem, gamma, residuals)
        ),
        unclaimed=diagnosed,
        extra_estimates=compute_estimates({name: values for name, values in series.items() if name not in diagnosed}),
        detectable=partial(compute_detectable_errors, gamma=gamma, residuals=residuals),
        density=density,
        warnings=list(_diagnose_precision(gamma, residuals)),
        context=ExplanationContext(
            terms=map_variables_to_groups(problem) | {f"the residual of {name}": name for name in residuals.scores},
            stuck=stuck,
            next_steps=next_steps,
            limitations=[LIMITATION, *_describe_untested_variables(variables, residuals)],
            states_shift=False,
            reference="their exact distributions given γ",
        ),
        false_alarm_rate=false_alarm_rate,
    )
    estimates = {row.name: row for row in judgement.estimates}
    judgement = replace(judgement, estimates=tuple(estimates[name] for name in series))
    return Comparison(
        judgement,
        replace(draws, variables=variables | {"gamma": variables["gamma"].astype(float)}),
        {},
        scalars,
        problem=problem,
    )


def _find_outliers(residuals: ConditionalResiduals) -> Array:
    scores = np.column_stack([residuals.whitened, *residuals.scores.values()])
    return residuals.is_impossible | (np.abs(scores) > OUTLIER_RESIDUAL).any(axis=1)


def _is_diagnosable(name: str, values: Array) -> bool:
    """R-hat and ESS say nothing about a term that is nearly always in one state, such as a point mass."""
    if name in ("sigma2", "intercept"):
        return True
    zero_counts = np.count_nonzero(values == 0, axis=1).mean()
    rare_count = min(values.shape[1] - zero_counts, zero_counts if values.dtype == bool else np.inf)
    return bool(rare_count >= MIN_EXPECTED_VISITS)


def _diagnose_precision(gamma: Array, residuals: ConditionalResiduals) -> list[DiagnosticWarning]:
    if (residuals.is_valid & gamma).sum() >= MIN_VALID_FRACTION * gamma.sum():
        return []
    return [
        DiagnosticWarning("Most coefficients are rounded too coarsely to test.", "Store the draws with more digits.")
    ]


def _describe_untested_variables(variables: Mapping[str, Array], residuals: ConditionalResiduals) -> list[str]:
    names = [name for name in ("sigma2", "intercept") if name in variables and name not in residuals.scores]
    notes = [f"Not tested, since the stored precision is too coarse: {format_list(names)}."] if names else []
    return notes + ["Not tested: the draws of q, the prior inclusion probability."] * ("q" in variables)
