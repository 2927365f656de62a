"""Entry point: the verdict on a claimed posterior, for any PyMC model or any draws."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, Literal, overload

import numpy as np

from slabspec.errors import InputError, format_list, validate_integer
from slabspec.support.arrays import Array
from slabspec.support.seeds import resolve_seed
from validation.comparison.result import Comparison
from validation.custom_models.balance_tests import BalanceTests, build_balance_tests
from validation.custom_models.claimed_density import ClaimedDensity, compare_densities
from validation.custom_models.formulas.check import check_conditionals
from validation.custom_models.formulas.result import FormulaCheck
from validation.custom_models.marginals import (
    ClaimedMarginal,
    VariableShapes,
    build_scalar_marginals,
    extract_scalars,
    is_multivariate,
    resolve_variable,
)
from validation.custom_models.power import compute_detectable_errors, describe_limitations, require_power
from validation.draws.draws import Draws, as_draws
from validation.inference.decision import FALSE_ALARM_RATE, MIN_DRAWS, check_chain_length, judge_draws
from validation.inference.explanation import ExplanationContext
from validation.inference.judgement import Judgement, Verdict
from validation.inference.test_statistics import ScalarVariable
from validation.user_code import UserFunction, is_pymc_model

SAMPLING_DEFAULTS = {"draws": 2000, "tune": 1000, "chains": 4, "cores": 1}
SAMPLING_MINIMUMS = {"draws": MIN_DRAWS, "tune": 0, "chains": 1, "cores": 1, "random_seed": 0}
MAX_SCALARS = 1000
NEXT_STEPS = {Verdict.DISAGREE: "Check the derivation of the claim, and then the model and its sampler."}
FLOW_NOTE = (
    "A flow is the mean change in a statistic under one Markov transition that preserves the claimed density. "
    "It is positive where the statistic is larger under the claim than in the draws."
)


@overload
def check_posterior(source: Any, *, sample: Literal[True] = True, **arguments: Any) -> Comparison: ...
@overload
def check_posterior(source: Any, *, sample: Literal[False], **arguments: Any) -> FormulaCheck: ...
def check_posterior(
    source: Any,
    *,
    marginals: Mapping[str, Any] | None = None,
    log_density: UserFunction | None = None,
    false_alarm_rate: float = FALSE_ALARM_RATE,
    progressbar: bool = True,
    sample: bool = True,
    **options: Any,
) -> Comparison | FormulaCheck:
    """Test a claimed posterior of any model, given as marginals, as a log density, or as both.

    Args:
        source: A `pm.Model`, which is sampled; or draws, in any form that `as_draws` reads.
        marginals: SciPy distributions, frozen or new-style, by the names of variables or of elements such as
            "theta[0]". An array variable takes a distribution with array parameters, a list of distributions, or a
            frozen multivariate distribution, which is tested as a log density of that variable.
        log_density: The joint log density, up to a constant, of the variables that its parameters name. It is called at
            one point at a time, on the variables' own scales, and must return −∞ or NaN outside its support. If it
            names exactly the free variables of a model, it is also compared with the model's log density, and is
            restricted to the support of the prior.
        false_alarm_rate: The family-wise error rate: the maximum probability of disagree for a correct claim.
        progressbar: Whether to show progress bars.
        sample: If False, only compare `log_density` with the model's own, by `check_conditionals`. It must then name
            every free variable, and the only option is `random_seed`.
        options: For a model: `draws` (2,000), `tune`, `chains`, `cores`, `random_seed` and `target_accept`, as in
            `pm.sample`. For draws: `rename` and `warmup`, as in `as_draws`.
    """
    marginals = {} if marginals is None else marginals
    if not isinstance(marginals, Mapping) or not (marginals or log_density):
        raise InputError("There is no claim to check. Give marginals={'name': distribution} or log_density=function.")
    model = source if is_pymc_model(source) else None
    if not sample:
        if model is None or log_density is None or marginals:
            raise InputError("sample=False needs a pm.Model and a log_density, and cannot test marginals.")
        validate_options(options, ("random_seed",))
        return _check_density_alone(model, log_density, options.get("random_seed"))
    validate_options(options, ("rename", "warmup") if model is None else (*SAMPLING_MINIMUMS, "target_accept"))
    if model is None:
        draws = as_draws(source, **options)
        shapes: VariableShapes = {name: values.shape[2:] for name, values in draws.variables.items()}
        free = list(shapes)
    else:
        from mcmc_models.any_model import get_variable_shapes

        shapes, free = get_variable_shapes(model), [variable.name for variable in model.free_RVs]

    densities = [] if log_density is None else [ClaimedDensity.from_function(log_density, shapes, free)]
    claimed = [*(resolve_variable(name, shapes) for name in marginals), *(densities[0].variables if densities else ())]
    if (count := sum(int(np.prod(shapes[name])) for name in set(claimed))) not in range(1, MAX_SCALARS + 1):
        raise InputError(f"The claim covers {count:,} scalars, but it must cover 1 to {MAX_SCALARS:,}.")
    multivariate = [name for name, claim in marginals.items() if name in shapes and is_multivariate(claim)]
    densities += [ClaimedDensity.from_distribution(name, marginals[name], shapes[name]) for name in multivariate]
    univariate = {name: claim for name, claim in marginals.items() if name not in multivariate}
    scalar_marginals = build_scalar_marginals(univariate, shapes)

    run: dict[str, Any] = {}
    if model is not None:
        draws, run = sample_draws(model, options, progressbar)
    rounding_error = {name: error for name, error in draws.rounding_error.items() if name in claimed}
    draws = replace(draws, variables={name: draws.variables[name] for name in claimed}, rounding_error=rounding_error)
    check_chain_length(draws)
    judgement = _test_claims(draws, scalar_marginals, densities, model, false_alarm_rate, progressbar)

    values = extract_scalars(draws.variables)
    joint_variables = {name: draws.variables[name] for claim in densities for name in claim.variables}
    tested = {*scalar_marginals, *extract_scalars(joint_variables)}
    if untested := [name for name in free if name not in claimed] + [name for name in values if name not in tested]:
        judgement = replace(judgement, notes=(*judgement.notes, f"No claim was made about {format_list(untested)}."))
    run["model"] = _describe_claims(model is not None, univariate, densities)
    estimated = {row.name for row in judgement.estimates}
    scalars = {name: chains for name, chains in values.items() if name in estimated}
    return Comparison(judgement, draws, scalar_marginals, scalars, run=run)


def _check_density_alone(model: Any, log_density: UserFunction, random_seed: int | None) -> FormulaCheck:
    """A joint density is the model's if it is proportional to every full conditional (Hammersley and Clifford)."""
    free = [rv.name for rv in model.free_RVs]
    claim = ClaimedDensity.from_function(log_density, free, free)
    if missing := [name for name in free if name not in claim.variables]:
        raise InputError(f"With sample=False, log_density must take every free variable. Add {format_list(missing)}.")
    return check_conditionals(model, dict.fromkeys(free, log_density), random_seed=random_seed)


def _test_claims(
    draws: Draws,
    marginals: Mapping[str, ClaimedMarginal],
    densities: Sequence[ClaimedDensity],
    model: Any,
    false_alarm_rate: float,
    progressbar: bool,
) -> Judgement:
    values = extract_scalars(draws.variables)
    rounding_errors = extract_scalars(draws.rounding_error)
    with np.errstate(all="ignore"):
        scalars = [
            ScalarVariable.from_draws(
                name, values[name], claim, claim.compute_moments(), rounding_errors.get(name, 0.0)
            )
            for name, claim in marginals.items()
        ]

    density_check, all_tests, draw_only_tests = None, [], []
    for claim in densities:
        variables, log_prior = {name: _cast_if_integral(draws.variables[name]) for name in claim.variables}, None
        if model is not None and density_check is None and set(variables) == {rv.name for rv in model.free_RVs}:
            from mcmc_models.any_model import compile_joint_log_density, compile_prior_log_density

            density_check = compare_densities(claim, compile_joint_log_density(model), variables)
            log_prior = compile_prior_log_density(model)
        suffix = f" under {claim.label}" if len(densities) > 1 else ""
        all_tests.append(build_balance_tests(variables, claim, log_prior, suffix, progressbar))
        if log_prior is None:
            draw_only_tests.append(all_tests[-1])

    # R-hat and ESS are undefined for a near-constant element, so it is diagnosed only if there is nothing else.
    diagnosed = [name for tests in all_tests for name in tests.varying]
    if not (diagnosed or scalars):
        diagnosed = list(values)
    # A passed density check attributes any failure to the sampler, which is valid only if it covers every claim.
    has_other_claims = bool(scalars or draw_only_tests)
    judgement = judge_draws(
        draws,
        scalars,
        chain.from_iterable(tests.generate_quantities() for tests in all_tests),
        unclaimed={name: values[name] for name in diagnosed if name not in marginals},
        detectable=lambda resolutions: compute_detectable_errors(resolutions, draw_only_tests),
        density=None if has_other_claims and density_check and density_check.passed else density_check,
        context=ExplanationContext(
            next_steps=NEXT_STEPS, limitations=list(describe_limitations(all_tests, draw_only_tests))
        ),
        false_alarm_rate=false_alarm_rate,
    )
    judgement = _explain_flows(replace(judgement, density=density_check), all_tests)
    return require_power(judgement, draws) if draw_only_tests else judgement


def _explain_flows(judgement: Judgement, tests: Sequence[BalanceTests]) -> Judgement:
    """Define a flow if one was rejected, and name a missing support constraint where it could be the cause."""
    rejected = {check.name for check in judgement.checks if check.rejected and check.family == "balance"}
    if variables := [name for test in tests for name in test.find_out_of_range_variables(rejected)]:
        reason = (
            f"{judgement.reason} The claimed density has mass at values of {format_list(variables)} outside the "
            "range of the draws. If they are outside its support, return -inf there."
        )
        judgement = replace(judgement, reason=reason)
    return replace(judgement, notes=(*judgement.notes, FLOW_NOTE)) if rejected else judgement


def validate_options(options: Collection[str], supported: Collection[str]) -> None:
    """Raise InputError for an option that is not `supported`."""
    if unknown := [name for name in options if name not in supported]:
        raise InputError(f"The options for this source are {format_list(supported)}. Remove {format_list(unknown)}.")


def sample_draws(model: Any, options: Mapping[str, Any], progressbar: bool) -> tuple[Draws, dict[str, Any]]:
    """Return the draws, and the sampler settings that produced them."""
    from mcmc_models.any_model import sample_model

    overrides = {name: value for name, value in options.items() if value is not None}
    settings = SAMPLING_DEFAULTS | {"random_seed": resolve_seed(None)} | overrides
    for name, minimum in SAMPLING_MINIMUMS.items():
        validate_integer(name, settings[name], minimum)
    return as_draws(sample_model(model, progressbar=progressbar, **settings)), settings


def _describe_claims(is_sampled: bool, marginals: Collection[str], densities: Sequence[ClaimedDensity]) -> list[str]:
    claims = [f"the marginal distribution of {format_list(marginals)}"] if marginals else []
    claims += [f"the log density of {format_list(claim.variables)}" for claim in densities]
    source = "Model: user-defined, sampled by PyMC." if is_sampled else "Draws: user-supplied."
    return [source, f"Closed form: as claimed for {'; and for '.join(claims)}."]


def _cast_if_integral(values: Array) -> Array:
    """A variable whose draws are all integers is treated as discrete, and can serve as an index."""
    return values.astype(int) if (values == values.round()).all() and np.abs(values).max() < 2**53 else values
