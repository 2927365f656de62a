"""Entry point: checks a user's formulas against the closed form, the PyMC model's density, and MCMC."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from math import isclose
from typing import Any

from slabspec.errors import InputError, format_list, validate_integer
from slabspec.support.seeds import resolve_seed
from validation.derivation.decision import SIGMA2_NOTE, decide_verdict, explain_numerical_failure
from validation.derivation.formulas import UserDerivation, UserFormula, load_derivation
from validation.derivation.patterns import describe_error_pattern
from validation.derivation.problems import ReferenceProblem, build_problems
from validation.derivation.reference import FORMULA_NAMES, SIGMA2_FORMULAS, TOLERANCE, FormulaValues, compute_errors
from validation.derivation.result import Counterexample, DerivationResult, FormulaReport
from validation.inference.judgement import Judgement, Verdict

DEFAULT_DRAWS, MIN_DRAWS = 2000, 100


def check_derivation(
    formulas: Any,
    *,
    orthogonal: bool = False,
    known_sigma2: bool = False,
    assume: str | Iterable[str] = (),
    mcmc: bool = True,
    draws: int | None = None,
    random_seed: int | None = None,
    progressbar: bool = True,
) -> DerivationResult:
    """Check formulas for the spike-and-slab posterior on varied test problems, and report which are wrong, and how.

    The formulas are functions named log_weight, location, scale_matrix, degrees_of_freedom, sigma2_shape and
    sigma2_scale (of one model), and inclusion, mean and variance (of the whole posterior). Any subset is accepted.
    Each takes, by name, any of X, y, gamma, n, p, tau0, tau1, alpha, a, b, s, sigma2 and beta_hat. Taking g, weights,
    u and v, or size_prior selects that prior. Wrong algebra gives "disagree"; correct algebra that overflows or loses
    digits gives "inconclusive".

    Args:
        formulas: The path of a Python file, a module, one or more functions, or a dict of them by name.
        orthogonal: Whether they assume X'X = nI. Implied if they take beta_hat (least squares) but never X.
        known_sigma2: Whether they assume that σ² is known. Implied if they take sigma2.
        assume: Departures from the paper's model: any of "point-mass", "per-term-scales", "jeffreys", and those that
            the symbols imply, "g-prior", "beta-binomial", "size-prior" and "weights".
        mcmc: Whether to sample too. The other two check methods are deterministic, more precise and faster.
        draws: The draws per chain, 2,000 by default. There are four chains.
        random_seed: Seeds the chains. If None, a seed is generated and recorded in `result.run`.
        progressbar: Whether long runs show their progress.
    """
    if not mcmc and (draws, random_seed) != (None, None):
        raise InputError("draws and the seed apply only to MCMC. Omit them, or enable MCMC.")
    draws = DEFAULT_DRAWS if draws is None else validate_integer("draws", draws, MIN_DRAWS)
    seed = resolve_seed(random_seed)
    derivation = load_derivation(formulas, orthogonal, known_sigma2, assume)
    assumptions = derivation.assumptions
    claims = {
        reference: {
            item.name: item.evaluate_on(reference) for item in derivation.formulas if item.applies_to(reference)
        }
        for reference in build_problems(assumptions)
    }

    # Deferred, so that an error in the user's file is reported before PyMC loads.
    from validation.derivation.density import recover_formula_values
    from validation.derivation.sampling import judge_by_mcmc

    recovered = dict(zip(claims, recover_formula_values(assumptions), strict=True))
    judgements = judge_by_mcmc(claims, draws, seed, progressbar) if mcmc else {}
    reports = tuple(_check_formula(formula, claims, recovered, judgements.values()) for formula in derivation.formulas)
    verdict, reason = decide_verdict(reports, assumptions, judgements.values())
    run: dict[str, Any] = {"orthogonal": assumptions.orthogonal, "known_sigma2": assumptions.known_sigma2}
    run |= {"assume": list(assumptions.variants)} if assumptions.variants else {}
    run |= {"random_seed": seed, "draws": draws} if mcmc else {}
    description = _describe_run(derivation, list(claims), judgements)
    notes = _build_notes(derivation)
    if SIGMA2_NOTE not in reason and any(report.name in SIGMA2_FORMULAS for report in reports):
        notes = (*notes, SIGMA2_NOTE)
    return DerivationResult(verdict, reason, notes, reports, description, judgements, run)


def _check_formula(
    formula: UserFormula,
    claims: Mapping[ReferenceProblem, FormulaValues],
    recovered: Mapping[ReferenceProblem, FormulaValues],
    judgements: Collection[Judgement],
) -> FormulaReport:
    name = formula.name
    claimed = {reference: values[name] for reference, values in claims.items() if name in values}
    errors, density_errors, causes = {}, {}, {}
    for item, values in claimed.items():
        error, density_error = (compute_errors(name, values, other).max() for other in (item.expected, recovered[item]))
        # Where the two references coincide, their own rounding must not put them on opposite sides of the tolerance.
        errors[item] = float(error)
        density_errors[item] = errors[item] if isclose(error, density_error, rel_tol=0.1) else float(density_error)
        if error > TOLERANCE:
            causes[item] = explain_numerical_failure(formula, item, values)

    def get_status(max_errors: Mapping[ReferenceProblem, float]) -> str:
        failing = [item for item, error in max_errors.items() if error > TOLERANCE]
        return "passed" if not failing else "inconclusive" if all(map(causes.get, failing)) else "failed"

    algebraic = [item for item, cause in causes.items() if not cause]
    if any(not item.regime for item in algebraic):
        pattern = describe_error_pattern(name, {item: claimed[item] for item in claimed if not item.regime})
    elif algebraic:
        pattern = f"It is wrong only when {' or '.join(dict.fromkeys(item.regime for item in algebraic))}."
    else:
        pattern = next(iter(causes.values()), "")
    first = next(iter(algebraic or causes), None)
    return FormulaReport(
        name=name,
        closed_form=get_status(errors),
        density=get_status(density_errors),
        mcmc=_get_mcmc_status(name, judgements),
        errors=tuple(errors.values()),
        density_error=max(density_errors.values()),
        pattern=pattern,
        example=Counterexample.from_claim(formula, first, claimed[first]) if first else None,
    )


def _get_mcmc_status(name: str, judgements: Collection[Judgement]) -> str | None:
    disagreeing = [judgement for judgement in judgements if judgement.verdict == Verdict.DISAGREE]
    if any(check.rejected and check.family == name for judgement in disagreeing for check in judgement.checks):
        return "failed"
    if any(judgement.verdict == Verdict.INCONCLUSIVE for judgement in judgements):
        return "inconclusive"
    return "passed" if judgements else None


def _build_notes(derivation: UserDerivation) -> tuple[str, ...]:
    formulas, assumptions = derivation.formulas, derivation.assumptions
    covered = [formula.name for formula in formulas] + list(SIGMA2_FORMULAS) * assumptions.known_sigma2
    full_rank = [formula.name for formula in formulas if formula.uses_beta_hat and not assumptions.orthogonal]
    notes = {
        "Not given, and so not checked": [name for name in FORMULA_NAMES if name not in covered],
        "Not checked for p > n, where beta_hat is undefined": full_rank,
        "Treated as helpers, and checked only through their use": derivation.helper_names,
    }
    return tuple(f"{label}: {', '.join(names)}." for label, names in notes.items() if names)


def _describe_run(
    derivation: UserDerivation, references: Sequence[ReferenceProblem], sampled: Collection[str]
) -> tuple[str, ...]:
    n, p = [item.problem.n for item in references], [item.problem.p for item in references]
    return (
        f"Formulas: {derivation.label}.",
        f"Case: {'orthogonal columns (X′X = nI)' if derivation.assumptions.orthogonal else 'any design'}, "
        f"σ² {'known' if derivation.assumptions.known_sigma2 else 'unknown'}, "
        f"{', '.join([*derivation.assumptions.variant_descriptions, 'no intercept'])}.",
        f"Problems: {len(references)}, with n from {min(n)} to {max(n)} and p from {min(p)} to {max(p)}, each with its "
        "own prior and scale of y.",
        f"MCMC: on the problems with {format_list(f'({label})' for label in sampled)}."
        if sampled
        else "MCMC: not run.",
    )
