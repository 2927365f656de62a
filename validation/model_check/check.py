"""Entry point: compares the joint density of a user's PyMC model with that of a problem, with no sampling."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np
import pymc as pm
from pytensor.tensor.random.basic import NormalRV

from mcmc_models.any_model import suppress_pymc_warnings
from slabspec.errors import InputError, format_list
from slabspec.prior_parts import BetaBinomial, KnownNoise, SizePrior
from slabspec.problem import Problem, validate_problem
from slabspec.support.arrays import Array
from validation.inference.judgement import DensityCheck
from validation.model_check.model_density import ModelDensity
from validation.model_check.parts import HierarchyPart, SupportMismatchError, build_undecidable_error
from validation.model_check.reference import ReferenceDensity
from validation.model_check.result import ModelCheck, PartCheck
from validation.model_check.variables import MatchedVariables

MAX_TERMS = 200
POINT_SEED = 1993  # any constant: it makes the verdict a function of the model and the problem alone
ABSOLUTE_TOLERANCE, FLOAT64_TOLERANCE = 1e-5, 1e-11
FLOAT32_TOLERANCE = 1e-6  # relative; PyTensor computes with constants such as 0.5 in float32
MAX_TYPICAL_TOLERANCE = 0.01  # above it, rounding could hide an error of 1% in the prior odds
PARTS = tuple(HierarchyPart)
HINTS = {
    HierarchyPart.LIKELIHOOD: (
        "Likelihood: compare X, y, the intercept and the noise scale. beta, sigma2 and the intercept must be in the "
        "units of the data. If the model centres or scales the data, convert them back with pm.Deterministic."
    ),
    HierarchyPart.BETA: (
        "Prior of beta: its standard deviation is σ times τ, and γ = 1 selects the slab. If the problem standardises, "
        "τ is divided by the root mean square of the column. If γ is summed out, compare the mixture weights too."
    ),
    HierarchyPart.GAMMA: "Prior of gamma: compare the inclusion probabilities, the forced terms and the groups.",
    HierarchyPart.Q: "Prior of q: compare the two shapes of its beta distribution.",
    HierarchyPart.SIGMA2: (
        "Prior of sigma2: it is stated for σ², not σ. If the problem standardises, b is multiplied by the mean square "
        "of the response."
    ),
    HierarchyPart.INTERCEPT: "Prior of intercept: if the problem has an intercept, its prior is pm.Flat.",
}


def check_model(problem: Problem, model: pm.Model, rename: Mapping[str, str] | None = None) -> ModelCheck:
    """Check that `model` is the hierarchy of `problem`: that their joint log densities differ by a constant.

    The model needs a free or deterministic variable beta, in the units of the data. It may sum out q, gamma or the
    intercept, may have sigma or precision in place of sigma2, and may be non-centred: beta may be any one-to-one
    affine function of other variables, given gamma and sigma2. A form that cannot be decided raises `InputError`.

    Args:
        problem: The data and the prior.
        model: The PyMC model.
        rename: Maps the model's names to beta, gamma, q, sigma2, sigma, precision or intercept, as in {"z": "gamma"}.
    """
    validate_problem(problem)
    if problem.p > MAX_TERMS:
        raise InputError(f"check_model is limited to {MAX_TERMS} terms, but there are {problem.p}. Use fewer terms.")
    variables = MatchedVariables(problem, model, rename)
    try:
        with model, suppress_pymc_warnings():
            differences, tolerances = _evaluate_differences(variables)
    except SupportMismatchError as error:
        reason = f"The model is not the problem's hierarchy. It differs in the {error.part}: {error}."
        parts = (PartCheck(str(error.part), False, np.inf, np.inf),)
        density = DensityCheck(0, np.inf, ABSOLUTE_TOLERANCE, passed=False)
        return ModelCheck(problem, variables.names, reason, (HINTS[error.part],), density, parts)
    return _build_result(variables, differences, tolerances)


def _evaluate_differences(variables: MatchedVariables) -> tuple[Array, Array]:
    """The model's log density minus the problem's, by point and part, and the tolerance at each point."""
    rng = np.random.default_rng(POINT_SEED)
    density, reference = ModelDensity(variables, rng), ReferenceDensity(variables)
    _check_same_parameters(variables)
    points = reference.draw_points(rng)
    density.check_no_other_support(points[0], reference.excluded_models)
    actual, expected = (
        np.array([[parts[part] for part in PARTS] for parts in map(side.evaluate_parts, points)])
        for side in (density, reference)
    )
    is_float32 = [part != HierarchyPart.LIKELIHOOD or density.terms.has_float32_likelihood for part in PARTS]
    rounding = FLOAT64_TOLERANCE * np.abs(expected).sum(axis=1) + [*map(reference.bound_cancellation_error, points)]
    # Differences are taken from the first point, so its rounding error adds to that of every other.
    tolerances = rounding + rounding[0] + FLOAT32_TOLERANCE * np.abs(expected - expected[0]) @ is_float32
    differences = actual - expected
    # A value outside the support of one part also makes those below it undefined. Only the highest is reported.
    is_consequence = ~np.isfinite(differences) & (np.cumsum(~np.isfinite(differences), axis=1) > 1)
    baseline = differences[np.isfinite(differences).argmax(axis=0), range(len(PARTS))]
    return np.where(is_consequence, np.nan_to_num(baseline, neginf=0), differences), ABSOLUTE_TOLERANCE + tolerances


def _check_same_parameters(variables: MatchedVariables) -> None:
    """Check that σ², the intercept and q are random in the model only as they are in the problem."""
    problem, names, model = variables.problem, variables.names, variables.model
    is_known = isinstance(problem.noise_prior, KnownNoise)
    if is_known and variables.noise:
        raise SupportMismatchError(HierarchyPart.SIGMA2, "σ² is random in the model, but known in the problem")
    if not is_known and not variables.noise:
        if model.potentials or not all(isinstance(rv.owner.op, NormalRV) for rv in model.observed_RVs):
            raise build_undecidable_error("it has no random sigma2, sigma or precision", "Do not integrate σ² out.")
        raise SupportMismatchError(HierarchyPart.SIGMA2, "σ² is known in the model, but random in the problem")
    if "intercept" in names and not problem.intercept:
        raise SupportMismatchError(HierarchyPart.INTERCEPT, "the model has an intercept, but the problem has none")
    if "q" in names and (isinstance(problem.model_prior, SizePrior) or not len(problem.free_groups)):
        raise build_undecidable_error("it has a random q, but the problem's prior has none", "Integrate q out.")
    if "q" in names and variables.has_shared_q != isinstance(problem.model_prior, BetaBinomial):
        shared, separate = ("model", "problem") if variables.has_shared_q else ("problem", "model")
        message = f"the terms share one q in the {shared}, but each has its own in the {separate}"
        raise SupportMismatchError(HierarchyPart.Q, message)


def _build_result(variables: MatchedVariables, differences: Array, tolerances: Array) -> ModelCheck:
    def compute_errors(parts: Sequence[HierarchyPart]) -> Array:
        total = differences[:, np.isin(PARTS, parts)].sum(axis=1)
        return np.abs(total - total[0]) if np.isfinite(total[0]) else np.full(len(total), np.inf)

    # A model may factorize the same density differently, so report the smallest set of parts that differs.
    failed = next(
        subset
        for size in range(len(PARTS) + 1)
        for subset in combinations(PARTS, size)
        if (compute_errors([part for part in PARTS if part not in subset]) <= tolerances).all()
    )
    names = {*variables.names, *["sigma2"] * bool(variables.noise)}
    parts = tuple(
        PartCheck(str(part), part not in failed, *map(float, compute_errors([part]).reshape(-1, 2).max(axis=0)))
        for part in PARTS
        if part in (HierarchyPart.LIKELIHOOD, *failed) or part.name.lower() in names
    )
    errors = compute_errors(PARTS)
    failures = np.where(errors > tolerances, errors, 0)
    is_typical_failure = failures[::2].any()  # typical points and tail points alternate
    worst = 2 * failures[::2].argmax() if is_typical_failure else np.argmax(failures if failed else errors / tolerances)
    density = DensityCheck(len(errors), float(errors[worst]), float(tolerances[worst]), passed=not failed)
    notes = [HINTS[part] for part in failed] + list(_describe_summed_parameters(variables))
    if failed:
        region = "at typical points" if is_typical_failure else "only far in the tails"
        evidence = (
            f"its log density differs by up to {density.worst_error:.3g}, where rounding allows {density.tolerance:.1g}"
        )
        evidence = evidence if np.isfinite(density.worst_error) else "its density is 0 or undefined"
        reason = (
            f"The model is not the problem's hierarchy. It differs in the {format_list(failed)}: {region}, {evidence}."
        )
    else:
        if (tolerance := np.median(tolerances[::2])) > MAX_TYPICAL_TOLERANCE:
            raise build_undecidable_error(
                f"rounding could hide a difference of {tolerance:.2g} in the log density",
                "Check the same model on fewer rows, or on data whose means are smaller relative to the noise.",
            )
        notes.append(f"At a typical point, a difference above {tolerance:.0e} would have been detected.")
        reason = f"The model is the problem's hierarchy: their log densities match at all {len(errors)} test points."
        if abs(constant := differences[0].sum()) > tolerances[0]:
            notes.append(
                f"They differ by a constant, {constant:.6g}, which affects the evidence but not the posterior."
            )
        notes.append("No sampler was run. Use validate(problem, model=...) to test whether PyMC's samplers mix on it.")
    return ModelCheck(variables.problem, variables.names, reason, tuple(notes), density, parts)


def _describe_summed_parameters(variables: MatchedVariables) -> Iterator[str]:
    problem, has_free_groups = variables.problem, len(variables.problem.free_groups) > 0
    has_q = has_free_groups and not isinstance(problem.model_prior, SizePrior)
    in_problem = {"gamma": has_free_groups, "q": has_q, "intercept": problem.intercept}
    if absent := [name for name, is_present in in_problem.items() if is_present and name not in variables.names]:
        yield f"Absent from the model, and so marginalised out of the problem's density: {format_list(absent)}."
