"""The reason and the notes of a verdict on draws.

A verdict other than agree states, in order: whether the draws may be used; the side at fault, where it is known; the
affected variables; and one next step.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from slabspec.errors import format_list
from validation.inference.convergence import MAX_R_HAT, DiagnosticWarning, get_min_ess
from validation.inference.judgement import Check, Judgement, Verdict
from validation.inference.test_statistics import ScalarVariable

MAX_LISTED_VARIABLES = 12
READABLE_FAMILIES = ("inclusion", "mean", "variance")  # preferred as the example of a failure


@dataclass(frozen=True)
class ExplanationContext:
    """The model-specific parts of an explanation.

    Attributes:
        terms: The term of each variable that belongs to one. A term's variables are flagged together.
        stuck: For each term whose chains do not move, a clause that says which state they never visit.
        find_misspecification: Gives the cause of a mismatch between the sampler's model and ours, and its remedy.
        next_steps: By verdict, the next step when the sampler is at fault, in place of the diagnostics' advice.
        limitations: For agree, a sentence for each kind of error that could not have been detected.
        states_shift: False if the scalar variables cover too little of the posterior for a detectable shift.
        reference: What the draws were tested against.
    """

    terms: Mapping[str, str] = field(default_factory=dict)
    stuck: Mapping[str, str] = field(default_factory=dict)
    find_misspecification: Callable[[], tuple[str, str] | None] = lambda: None
    next_steps: Mapping[Verdict, str] = field(default_factory=dict)
    limitations: Sequence[str] = ()
    states_shift: bool = True
    reference: str = "the closed form"


def explain_agreement(
    judgement: Judgement, scalars: Sequence[ScalarVariable], context: ExplanationContext
) -> Judgement:
    """Add the evidence for agree, its power, and what it leaves open."""
    reason = f"The draws pass all {len(judgement.checks)} checks against {context.reference}"
    if varying := [row for row in judgement.estimates if row.r_hat > 0]:
        max_r_hat, min_ess = max(row.r_hat for row in varying), min(map(get_min_ess, varying))
        reason += f", with R-hat at most {max_r_hat:.3f} and an ESS of at least {min_ess:,.0f}"
    reason += ", and the two log densities match up to rounding." if judgement.density else "."

    templates = {
        "shift": "a shift of {:.2g} standard deviations in one variable",
        "scale": "an error of {:.1%} in the scale of the coefficients",
        "odds": "an error of {:.1%} in the prior odds",
    }
    errors = [templates[kind].format(size) for kind, size in judgement.detectable.items()]
    notes = [f"Detectable with 95% power: {format_list(errors)}. Smaller errors may go undetected."] if errors else []
    if excluded := [scalar.name for scalar in scalars if not scalar.is_shift_testable]:
        notes.append(
            f"The detectable shift excludes {format_list(excluded)}: nearly constant, or stored at a precision coarser "
            "than a standard deviation. Only the frequencies of the stored values were tested."
        )
    return replace(judgement, reason=reason, notes=(*notes, *context.limitations, *judgement.notes))


def explain_failure(
    judgement: Judgement,
    decisive: Sequence[Check],
    diagnostics: Sequence[DiagnosticWarning],
    context: ExplanationContext,
) -> Judgement:
    """Add the reason for disagree or inconclusive, the side at fault, the affected variables and the next step."""
    names = {name for check in judgement.checks if check.rejected for name in check.variables} | set(context.stuck)
    if judgement.verdict == Verdict.INCONCLUSIVE:
        names |= {name for diagnostic in diagnostics for name in diagnostic.variables}
    affected = {context.terms.get(name, name) for name in names}
    order = dict.fromkeys([*context.terms, *(row.name for row in judgement.estimates)])
    flagged = tuple(name for name in order if context.terms.get(name, name) in affected)
    labels = dict.fromkeys(context.terms.get(name, name) for name in flagged)

    reason, attribution, next_step = _explain_closed_form_failure(judgement) or _explain_sampling_failure(
        judgement, decisive, diagnostics, context
    )
    notes = [
        attribution,
        labels and f"Affected: {format_list(labels, MAX_LISTED_VARIABLES)}.",
        f"Next step: {next_step}",
    ]
    return replace(
        judgement,
        reason=reason,
        notes=(*(note for note in notes if note), *judgement.notes),
        stuck=tuple(context.terms[name] for name in context.stuck),
        flagged=flagged,
    )


def describe_clearest_failure(checks: Sequence[Check]) -> str:
    """A clause about the most significant of `checks`, preferring families that are easy to read."""
    readable = [check for check in checks if check.family in READABLE_FAMILIES]
    check = max(readable or checks, key=_compute_severity)
    bound = "at most " if check.family == "tail" else ""
    return f"the {check.name} is {check.sampled:.4g} in the draws and {bound}{check.exact:.4g} in the closed form"


def _compute_severity(check: Check) -> float:
    """The difference in standard errors, since p-values underflow. A tail check has no standard error."""
    if check.family == "tail":
        return check.sampled / (check.exact + 1e-300)
    return abs(check.sampled - check.exact) / (check.error or 1e-300)


def _explain_closed_form_failure(judgement: Judgement) -> tuple[str, str, str] | None:
    if judgement.density and not judgement.density.passed:
        return (
            "The closed form cannot confirm these draws, since it is not the posterior of the PyMC model: their log "
            f"densities differ by up to {judgement.density.worst_error:.3g}, where rounding allows "
            f"{judgement.density.tolerance:.1g}.",
            "The closed form or the model is at fault. No sampler is involved in this check.",
            "Compare the two definitions: the data, the prior, and each factor of the density.",
        )
    if failed := [check for check in judgement.consistency if not check.passed]:
        return (
            f"The closed form cannot confirm these draws, since it is inconsistent: its {failed[0].name} differs from "
            f"{failed[0].reference} by {failed[0].worst_error:.3g}, where rounding allows {failed[0].tolerance:.1g}.",
            f"The closed form is at fault, in {format_list(dict.fromkeys(check.name for check in failed))}. "
            "No sampler is involved in this check.",
            "Compute it again with exact_posterior(problem). If that is its source, report a bug in slabcheck.",
        )
    return None


def _describe_nonconvergence(judgement: Judgement) -> str:
    max_r_hat = max((row.r_hat for row in judgement.estimates if row.r_hat > MAX_R_HAT), default=None)
    facts = [f"R-hat reaches {max_r_hat:.3f}"] if max_r_hat else []
    facts += [f"{judgement.divergences:,} transitions diverged"] if judgement.divergences else []
    return f" {format_list(facts)}." if facts else ""


def _explain_sampling_failure(
    judgement: Judgement,
    decisive: Sequence[Check],
    diagnostics: Sequence[DiagnosticWarning],
    context: ExplanationContext,
) -> tuple[str, str, str]:
    stuck = next((f"the chains are stuck: for {context.terms[k]}, {state}" for k, state in context.stuck.items()), "")
    if decisive:
        rejected_count = sum(check.rejected for check in judgement.checks)
        reason = (
            f"Do not use these draws as draws from the closed form: {rejected_count} of {len(judgement.checks)} checks "
            f"fail, and {stuck or describe_clearest_failure(decisive)}.{_describe_nonconvergence(judgement)}"
        )
        next_step = "Check the sampler's model, data and prior against the closed form's."
    else:
        reason, next_step = f"Do not use these draws yet. {diagnostics[0].message}", diagnostics[0].next_step
        reason += f" Also, {stuck}." if stuck else ""
    if stuck:
        next_step = "Use a sampler that moves γ and β together, such as JointStep (validate --sampler joint)."

    if judgement.density:
        subject = "at fault" if decisive else "the cause"
        attribution = f"The density check confirms the closed form, so the sampler is {subject}."
    elif misspecification := context.find_misspecification():
        attribution, next_step = misspecification
    else:
        attribution = "Draws alone cannot show whether the sampler or the closed form is at fault." if decisive else ""
    return reason, attribution, context.next_steps.get(judgement.verdict, next_step)
