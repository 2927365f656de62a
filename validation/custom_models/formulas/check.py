"""Entry point for full conditionals, and the steps that it shares with the check of a factorization."""

from collections.abc import Iterator, Mapping, Sequence
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from slabspec.errors import InputError, build_unknown_name_error, format_list
from slabspec.support.seeds import resolve_seed
from validation.custom_models.formulas.cases import Outcome
from validation.custom_models.formulas.diagnosis import diagnose_formula, format_parts
from validation.custom_models.formulas.formula import Formula
from validation.custom_models.formulas.result import FormulaCheck, FormulaStatus
from validation.custom_models.formulas.states import StateSpace
from validation.custom_models.formulas.target import Target
from validation.custom_models.formulas.verification import Evidence, verify_formula
from validation.inference.judgement import Verdict
from validation.user_code import UserFunction

if TYPE_CHECKING:
    from mcmc_models.batched_model import BatchedModel


def check_conditionals(
    model: Any, conditionals: Mapping[str, UserFunction], *, random_seed: int | None = None
) -> FormulaCheck:
    """Check full conditionals against the joint density of a PyMC model, with no sampling.

    log p(θ, y) − log f(θ_i | rest) must not change with θ_i. That is tested at many values of the rest, and of the data
    that the formula takes. The model may have up to 2,000 unknowns and 20,000 observations.

    Args:
        model: A `pm.Model`.
        conditionals: A function for each of any free variables. It takes, by name, any free variables, observed
            variables and `pm.Data`, on their own scales, and `index` if it is for one element or row at a time. It
            returns a SciPy distribution, or the log density up to a constant. `multinomial(1, p)` is a categorical.
        random_seed: Seeds the choice of states. If None, a seed is generated and recorded in `result.run`.
    """
    seed, batched = resolve_seed(random_seed), compile_model(model, "conditionals", conditionals)
    formulas = [
        Formula.from_function(name, f"conditionals[{name!r}]", function, batched)
        for name, function in conditionals.items()
    ]
    with np.errstate(all="ignore"):
        space = StateSpace(batched, np.random.default_rng(seed))
        space.warm_up({formula.name: formula.resolve_index_length(space.start) for formula in formulas})
        statuses, evidences = [], {}
        for name, formula in space.formulas.items():
            target = Target(batched, formula, (), space.rng)
            evidences[name] = verify_formula(target, space, formula.declared)
            statuses.append(diagnose_formula(target, space, evidences[name]))
    missing = [name for name in batched.free if name not in conditionals]
    notes = [f"Not given, and so not checked: {format_list(missing)}."] if missing else []
    description = describe_model(batched), f"Full conditionals: {format_list(conditionals, 20)}."
    return build_result("conditionals", statuses, [*notes, *describe_coverage(batched, evidences)], description, seed)


def compile_model(model: Any, argument: str, formulas: Any) -> BatchedModel:
    """Compile `model`, and validate its size and the names in `formulas`."""
    from mcmc_models.batched_model import compile_batched_model

    if not isinstance(formulas, Mapping) or not formulas:
        raise InputError(f"{argument} must map the names of variables to functions, but it is {formulas!r:.80}.")
    batched = compile_batched_model(model)
    for name in formulas:
        if name not in batched.free:
            raise InputError(f"In {argument}: {build_unknown_name_error('free variable', name, batched.free)}")
    return batched


def describe_model(model: BatchedModel) -> str:
    """A sentence that lists the free variables."""
    count = sum(prod(model.shapes[name]) for name in model.free)
    return f"Model: user-defined, with {count:,} unknown{'s' * (count > 1)} in {format_list(model.free, 20)}."


def describe_coverage(model: BatchedModel, evidences: Mapping[str, Evidence]) -> Iterator[str]:
    """A sentence for each kind of error that the formulas that were not refuted could still have."""
    varied = {name for evidence in evidences.values() for name in evidence.varied}
    is_refuted = any(evidence.refuted for evidence in evidences.values())  # its checks may have stopped early
    evidences = {name: evidence for name, evidence in evidences.items() if not evidence.refuted}
    if not is_refuted and (fixed := [group[-1] for group in model.data_groups if group[-1] not in varied]):
        yield (
            f"Checked only at the model's own values of {format_list(fixed)}. Data is varied only for the formulas "
            "that take it as an argument."
        )
    for name, evidence in evidences.items():
        if not evidence.find_unconfirmed_parts(Outcome.SATURATED) and (parts := evidence.find_unconfirmed_parts()):
            yield f"The probabilities of {format_parts(name, parts)} were nearly always 0 or 1, as the model implies."
        if evidence.skipped_count and evidence.errors:
            yield (
                f"For {name}, {evidence.skipped_count} of {evidence.state_count} states were inconclusive, because of "
                "rounding, overflow or underflow."
            )


def build_result(
    subject: str, statuses: Sequence[FormulaStatus], notes: Sequence[str], description: Sequence[str], seed: int
) -> FormulaCheck:
    """Decide the verdict. The reason is about the first formula that did not pass."""
    failed, undecided = ([item for item in statuses if item.status == key] for key in ("failed", "inconclusive"))
    names = format_list((item.name for item in failed or undecided or statuses), 20)
    formulas = f"formula for {names} is" if len(failed or undecided or statuses) == 1 else f"formulas for {names} are"
    if failed:
        verdict, reason = Verdict.DISAGREE, f"The {formulas} wrong. {failed[0].message} {failed[0].pattern}".strip()
    elif undecided:
        verdict, reason = Verdict.INCONCLUSIVE, f"The {formulas} not confirmed. {undecided[0].message}"
    else:
        error = max(np.finfo(float).eps, *(error for item in statuses for error in item.errors))
        verdict = Verdict.AGREE
        reason = (
            f"The {formulas} confirmed by the model's joint density: the log densities match to within {error:.0e}."
        )
    return FormulaCheck(
        subject, verdict, reason, tuple(notes), tuple(statuses), tuple(description), {"random_seed": seed}
    )
