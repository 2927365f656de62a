"""Separates algebraic errors from numerical failures, and decides the verdict."""

from collections.abc import Collection, Sequence

import numpy as np

from slabspec.errors import format_list
from slabspec.support.arrays import Array
from validation.derivation.assumptions import PRIOR_VARIANTS, DerivationAssumptions, format_assume_option
from validation.derivation.formulas import UserFormula
from validation.derivation.problems import ILL_CONDITIONED_REGIMES, WIDE_DESIGN, ReferenceProblem
from validation.derivation.reference import SIGMA2_FORMULAS, compute_errors
from validation.derivation.result import FormulaReport
from validation.inference.judgement import Judgement, Verdict

SIGMA2_NOTE = (
    "sigma2_shape and sigma2_scale describe σ² given γ and y, with β integrated out. For the full conditional of σ² "
    "given β, as in a Gibbs sampler, use check_conditionals."
)
MAX_ROUNDING_ERROR = 1e-3  # on a well-conditioned problem
PERTURBATION_FACTORS = 1 + 1e-4 * np.sqrt([2, 7, 19, 41, 83])
MAX_SMOOTH_CHANGE = 0.1  # of an algebraic error under those perturbations, relative to the error


def explain_numerical_failure(formula: UserFormula, reference: ReferenceProblem, claimed: Array) -> str:
    """Why floating point explains the error of `claimed`, or "" if it does not.

    An algebraic error is smooth in the inputs; a rounding error changes by its own size when they are perturbed.
    """
    errors = compute_errors(formula.name, claimed, reference.expected)
    index, error = errors.argmax(), errors.max()
    if reference.regime not in ILL_CONDITIONED_REGIMES and error > MAX_ROUNDING_ERROR:
        return ""
    if np.isfinite(error):
        neighbours = map(reference.rescale_inputs, PERTURBATION_FACTORS)
        perturbed = (compute_errors(formula.name, formula.evaluate_on(item), item.expected) for item in neighbours)
        if all(abs(other.flat[index] - error) <= MAX_SMOOTH_CHANGE * error for other in perturbed):
            return ""
    if reference.regime == WIDE_DESIGN:
        return "It breaks down when p > n, where X'X is singular."
    symptom = f"loses digits (error {error:.0e})" if np.isfinite(error) else "overflows or underflows"
    return f"It {symptom} when {reference.regime or reference.label}."


def decide_verdict(
    reports: Sequence[FormulaReport], assumptions: DerivationAssumptions, judgements: Collection[Judgement]
) -> tuple[Verdict, str]:
    """The verdict and its reason: unless it is agree, the side in error, the formulas, and one next step."""
    bug_report = "Report this as a bug in slabcheck, with your formulas"
    # In order of precedence. MCMC is stochastic, so it cannot overrule the two deterministic methods.
    if selected := [report for report in reports if report.closed_form == report.density == "failed"]:
        verdict, cause = Verdict.DISAGREE, "The derivation is in error: its algebra is wrong"
        step = f"Correct {selected[0].name}, using its failing call"
        if not assumptions.orthogonal and "X'X = nI" in selected[0].pattern:
            step = "If the formulas assume X'X = nI, pass --orthogonal (in Python, orthogonal=True)"
        for name, variant in PRIOR_VARIANTS.items():
            if f"correct formula with {variant.description}" in selected[0].pattern:
                step += f", or if that prior is intended, {format_assume_option(name)}"
    elif selected := [report for report in reports if report.density == "failed"]:
        verdict, step = Verdict.DISAGREE, bug_report
        cause = "The derivation and slabcheck's closed form both differ from the PyMC model's density"
    elif selected := [report for report in reports if report.closed_form == "failed"]:
        verdict, step = Verdict.INCONCLUSIVE, bug_report
        cause = "slabcheck's closed form is in error: it differs from both the derivation and the PyMC model's density"
    elif selected := [report for report in reports if report.closed_form == "inconclusive"]:
        verdict = Verdict.INCONCLUSIVE
        cause = "The derivation fails numerically: its algebra is correct wherever it could be evaluated accurately"
        step = f"Rewrite {selected[0].name} in a stable form (for weights, use logs and subtract their maximum)"
    elif selected := [report for report in reports if report.mcmc == "failed"]:
        verdict, step = Verdict.INCONCLUSIVE, "Run again with another seed"
        cause = (
            "The draws reject a derivation that the closed form and the PyMC model's density confirm, which happens "
            f"in at most {sum(judgement.false_alarm_rate for judgement in judgements):.1%} of correct runs"
        )
    elif any(judgement.verdict != Verdict.AGREE for judgement in judgements):
        selected, verdict, step = list(reports), Verdict.INCONCLUSIVE, "Run again with more draws"
        cause = "The draws are insufficient: the closed form and the PyMC model's density confirm the derivation"
    else:
        return Verdict.AGREE, _describe_agreement(reports, assumptions, judgements)
    subject = f" Start with {selected[0].name}." if len(selected) > 1 else ""
    pattern = selected[0].pattern and f"{subject} {selected[0].pattern}"
    names = [report.name for report in selected]
    note = f" {SIGMA2_NOTE}" if verdict == Verdict.DISAGREE and set(names) & set(SIGMA2_FORMULAS) else ""
    return verdict, f"{cause}. Affected: {', '.join(names)}.{pattern} {step}.{note}"


def _describe_agreement(
    reports: Sequence[FormulaReport], assumptions: DerivationAssumptions, judgements: Collection[Judgement]
) -> str:
    restrictions = ["orthogonal columns (X'X = nI)"] * assumptions.orthogonal + [
        "a known σ²"
    ] * assumptions.known_sigma2
    restrictions += assumptions.variant_descriptions
    scope = f" with {format_list(restrictions, len(restrictions))}" if restrictions else ""
    error = max(np.finfo(float).eps, *(max(report.errors) for report in reports))
    sampling = f" All {sum(len(judgement.checks) for judgement in judgements)} MCMC checks pass." if judgements else ""
    return (
        f"The closed form matches {', '.join(report.name for report in reports)} on all problems{scope}, to within "
        f"{error:.0e}. So does the PyMC model's density.{sampling}"
    )
