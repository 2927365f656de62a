"""Entry point: checks a product of factors, a claimed log evidence, and draws against the factors."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from slabspec.errors import InputError, format_list
from slabspec.support.seeds import resolve_seed
from validation.custom_models.factorization import normalization
from validation.custom_models.formulas.check import build_result, compile_model, describe_coverage, describe_model
from validation.custom_models.formulas.diagnosis import diagnose_formula
from validation.custom_models.formulas.formula import Formula, replace_part
from validation.custom_models.formulas.result import FormulaCheck, FormulaStatus
from validation.custom_models.formulas.states import StateSpace
from validation.custom_models.formulas.target import Target, draw_factors
from validation.custom_models.formulas.verification import Evidence, find_varied_data, verify_at_states, verify_formula
from validation.inference.density_check import ABSOLUTE_ERROR
from validation.inference.judgement import DensityCheck, Verdict
from validation.user_code import UserFunction

if TYPE_CHECKING:
    from mcmc_models.batched_model import BatchedModel
    from validation.draws.draws import Draws

MAX_SUSPECT_STATES = 3


def check_factorization(
    model: Any,
    factors: Mapping[str, UserFunction],
    *,
    log_evidence: float | UserFunction | None = None,
    draws: Any = None,
    mcmc: bool = False,
    random_seed: int | None = None,
    progressbar: bool = True,
    **options: Any,
) -> FormulaCheck:
    """Check a posterior written as p(θ₁ | y) p(θ₂ | θ₁, y) … against the joint density of a PyMC model.

    The last factor is a full conditional. Once it holds, the joint density divided by it is the marginal of the rest,
    of which the factor before it is a full conditional. The first to fail is the wrong one. The model may have up to
    2,000 unknowns and 20,000 observations.

    Args:
        model: A `pm.Model`.
        factors: A function for every free variable, in order. It takes the variables before its own, and data, and
            returns what a formula of `check_conditionals` does. Only the first may be unnormalised. With `index`, the
            elements are independent.
        log_evidence: The claimed log p(y): a number, or a function of the data.
        draws: Draws to judge against the factors, in any form that `as_draws` reads; or a number of draws per chain, to
            sample the model.
        mcmc: Whether to sample the model, and judge those draws.
        random_seed: Seeds the choice of states and the sampling. If None, a seed is generated and recorded.
        progressbar: Whether sampling shows its progress.
        options: For sampling: `tune`, `chains`, `cores` and `target_accept`. For draws: `rename` and `warmup`.
    """
    seed, batched = resolve_seed(random_seed), compile_model(model, "factors", factors)
    formulas = _read_factors(factors, batched)
    is_sampled = hasattr(draws, "__index__") and not np.ndim(draws) if draws is not None else mcmc
    if mcmc and not is_sampled:
        raise InputError("mcmc=True samples the model, so draws must be a number of draws per chain. Remove one.")
    if draws is None and not mcmc and options:
        raise InputError(f"{format_list(options)} can be used only with draws= or mcmc=True.")
    with np.errstate(all="ignore"):
        space = StateSpace(batched, np.random.default_rng(seed))
        claim = None if log_evidence is None else normalization.read_log_evidence(log_evidence, space)
        formulas = [item.resolve_index_length(space.start) for item in formulas]
        formulas = [replace(item, is_product=bool(item.index_length)) for item in formulas]
        space.warm_up({formula.name: formula for formula in formulas})
        result = _check_factors(formulas, claim, space, seed)
    if draws is None and not mcmc:
        return result
    loaded, run = _load_draws(model, draws, is_sampled, seed, progressbar, options)
    return _add_comparison(result, loaded, formulas, space, run)


def _read_factors(factors: Mapping[str, UserFunction], model: BatchedModel) -> list[Formula]:
    if missing := [name for name in model.free if name not in factors]:
        raise InputError(f"factors has no factor for {format_list(missing)}. Every free variable needs one.")
    formulas, names = [], list(factors)
    for index, name in enumerate(names):
        later = names[index + 1 :]
        formulas.append(formula := Formula.from_function(name, f"factors[{name!r}]", factors[name], model, later))
        if invalid := [other for other in later if other in formula.declared]:
            raise InputError(
                f"{formula.label} takes {format_list(invalid)}, but a factor can depend only on the variables before "
                "it. Reorder the factors, or use check_conditionals for full conditionals."
            )
    return formulas


def _check_factors(factors: Sequence[Formula], claim: Formula | None, space: StateSpace, seed: int) -> FormulaCheck:
    names = [factor.name for factor in factors] + ["log_evidence"] * bool(claim)
    statuses = {name: FormulaStatus(name, "not judged") for name in names}
    asked = {name for formula in (*factors, *filter(None, [claim])) for name in formula.declared}
    groups = [group for group in space.model.data_groups if asked.intersection(group)]
    targets = [Target(space.model, factor, factors[k + 1 :], space.rng) for k, factor in enumerate(factors)]
    evidences, log_evidence, notes = {}, None, []
    for index, target in reversed(list(enumerate(targets))):
        evidence, groups = _verify_factor(target, space, groups)
        target, evidence = _attribute_failure(targets[index:], space, evidence)
        status, evidences[target.formula.name] = diagnose_formula(target, space, evidence), evidence
        if index and status.status == "passed":
            status = normalization.check_normalization(target.formula, space, sum(groups, ())) or status
        statuses[status.name] = status
        if status.status != "passed":
            statuses |= {name: FormulaStatus(name, "not judged") for name in names[: names.index(status.name)]}
            if pending := [name for name, item in statuses.items() if item.status == "not judged"]:
                notes.append(f"Not judged until the factor of {status.name} holds: {format_list(pending)}.")
            break
    else:
        if claim or normalization.is_evidence_cheap(factors[0], space):
            own = normalization.compute_log_evidence(factors, space, space.start)
            log_evidence = own[0] if np.isfinite(own[0]) else None
            if claim:
                data_names = claim.declared.intersection(sum(groups, ()))
                statuses[claim.name] = normalization.check_log_evidence(claim, factors, space, data_names, own)
    terms = (
        f"p({item.name} | {', '.join([*(name for name in names[:k] if name in item.parameters), 'data'])})"
        for k, item in enumerate(factors)
    )
    description = describe_model(space.model), f"Factorization: {' '.join(terms)}."
    notes += describe_coverage(space.model, evidences) if not notes else []
    return replace(build_result("factors", [*statuses.values()], notes, description, seed), log_evidence=log_evidence)


def _verify_factor(
    target: Target, space: StateSpace, groups: Sequence[tuple[str, ...]]
) -> tuple[Evidence, list[tuple[str, ...]]]:
    """Also returns the data groups that may still be varied: not those that the factor uses without taking them."""
    evidence = verify_formula(target, space, sum(groups, ()))
    undeclared = [group for group in groups if target.formula.declared.isdisjoint(group)]
    if not (undeclared and evidence.refuted and all(find_varied_data(space, case.state) for case in evidence.refuted)):
        return evidence, list(groups)
    states = [space.get_state(number) for number in (0, 1)]
    embedded = [
        group
        for group in undeclared
        if verify_at_states(target, space, [space.vary_data(state, group) for state in states]).refuted
    ]
    return _verify_factor(target, space, [group for group in groups if group not in (embedded or undeclared)])


def _attribute_failure(targets: Sequence[Target], space: StateSpace, evidence: Evidence) -> tuple[Target, Evidence]:
    """A later factor that is wrong only at a rare state first shows in `targets[0]`. Test them where that failed."""
    target, *later = targets
    cases = evidence.refuted[:MAX_SUSPECT_STATES]
    suspects = target.suspect_states[: 2 * MAX_SUSPECT_STATES] + [
        replace_part(case.state, target.formula.name, case.index, case.values[row])
        for case in cases
        for row in {case.mismatch_row, case.reference}
        if np.isfinite(case.model[row])
    ]
    suspects = [draw_factors(state, target.later, space.rng)[0] for state in suspects]
    for other in reversed(later):
        if (other_evidence := verify_at_states(other, space, suspects)).refuted:
            return other, other_evidence
    return target, evidence


def _load_draws(
    model: Any, draws: Any, is_sampled: bool, seed: int, progressbar: bool, options: Mapping[str, Any]
) -> tuple[Draws, dict[str, Any]]:
    """The draws, and the settings of the sampler if it ran."""
    from validation.custom_models.check_posterior import SAMPLING_MINIMUMS, sample_draws, validate_options
    from validation.draws.draws import as_draws

    validate_options(options, (*SAMPLING_MINIMUMS, "target_accept") if is_sampled else ("rename", "warmup"))
    if is_sampled:
        return sample_draws(model, {**options, "draws": draws, "random_seed": seed}, progressbar)
    return as_draws(draws, **options), {}


def _add_comparison(
    result: FormulaCheck, draws: Draws, factors: Sequence[Formula], space: StateSpace, run: Mapping[str, Any]
) -> FormulaCheck:
    """The verdict on the draws replaces agree. Any other verdict on the factors is kept."""
    from validation.custom_models.factorization.mcmc import compare_draws, select_draws

    draws, statuses = select_draws(draws, factors), result.formulas[: len(factors)]
    errors = [error for item in statuses for error in item.errors]
    density = None
    if all(item.status == "passed" for item in statuses):
        density = DensityCheck(len(errors), max(errors), max(ABSOLUTE_ERROR, *errors), passed=True)
    try:
        with np.errstate(all="ignore"):
            comparison = compare_draws(draws, factors, space, density, {**run, "model": result.description})
    except InputError:
        if density:
            raise
        return replace(result, notes=(*result.notes, "The draws were not judged, since the factors cannot be sampled."))
    result = replace(result, comparison=comparison, run={**result.run, **run})
    if result.verdict != Verdict.AGREE:
        return replace(result, notes=(*result.notes, f"The draws against the factors: {comparison.verdict}."))
    reason = f"{result.reason} {comparison.reason}"
    return replace(result, verdict=comparison.verdict, reason=reason, notes=(*comparison.notes, *result.notes))
