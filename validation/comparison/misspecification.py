"""Hints that a correct sampler was given other data or another prior. They never change a verdict."""

from collections.abc import Iterator

import numpy as np

from analytic.posterior import ExactPosterior
from analytic.prior import get_hyperparameters
from analytic.reduction import get_reduced_data
from slabspec.support.arrays import Array
from validation.comparison.variables import find_negligible_spikes
from validation.draws.draws import Draws

type Hint = tuple[str, str]  # the cause, and its remedy

USE_SAMPLER_TABLE = "Give the table exactly as the sampler received it, with --no-standardize."
NOISE_EXPONENTS = (-1, 2, 0.5, -0.5, -2)  # these convert between variance, standard deviation and precision
BATCH_COUNT = 20
MAX_ROUNDING_VARIANCE = 0.01  # relative to the prior variance
MIN_STANDARD_ERRORS, MIN_SCALE_RATIO = 8, 1.2  # a prior scale is reported only if it differs by both


@np.errstate(all="ignore")  # the draws may have overflowed
def diagnose_misspecification(exact: ExactPosterior, draws: Draws) -> Hint | None:
    """The first common mismatch between the sampler's model and `exact.problem` that the draws show."""
    detectors = (
        _detect_units,
        _detect_noise_parameterization,
        _detect_other_data,
        _detect_flipped_gamma,
        _detect_prior_scales,
        _detect_centering,
        _detect_variance_divisor,
    )
    return next((hint for detect in detectors for hint in detect(exact, draws)), None)


def _detect_units(exact: ExactPosterior, draws: Draws) -> Iterator[Hint]:
    problem, beta = exact.problem, _merge_chains(draws, "beta").mean(axis=0)
    x_scales, y_scale = problem.X.std(axis=0), problem.y.std()
    if not x_scales.all():
        return
    cause, remedy = "The draws fit the table if the terms were standardised", "Give --standardize --units standardized."
    rescalings = {
        (f"{cause} and the response was too.", remedy): y_scale / x_scales,
        (f"{cause} and the response was not.", USE_SAMPLER_TABLE): 1 / x_scales,
    }
    if problem.standardize:
        rescalings["The draws appear to be in the data's units already.", "Give --units data."] = x_scales / y_scale
    min_rss = _compute_rss(exact, exact.mean)
    excess, hint = min((_compute_rss(exact, beta * factors) - min_rss, hint) for hint, factors in rescalings.items())
    # The rescaled draws must fit, and far better than the stored ones.
    if excess < min_rss and _compute_rss(exact, beta) - min_rss > 10 * max(excess, min_rss / problem.n):
        yield hint


def _detect_noise_parameterization(exact: ExactPosterior, draws: Draws) -> Iterator[Hint]:
    if "sigma2" not in draws.variables or exact.sigma2 is None:
        return
    median = np.median(draws.variables["sigma2"])
    low, lower, upper, high = exact.sigma2.ppf(np.array([0.05, 0.25, 0.75, 0.95]))
    if not low < median < high and any(lower < median**exponent < upper for exponent in NOISE_EXPONENTS):
        yield (
            "The draws of the noise would fit as another of variance, standard deviation and precision.",
            "State which one was drawn, with --rename NAME=sigma2, NAME=sigma or NAME=precision.",
        )


def _detect_other_data(exact: ExactPosterior, draws: Draws) -> Iterator[Hint]:
    """Given any β, even a stuck one, the mean of σ² exceeds the residual sum of squares divided by n + p + 2a."""
    problem = exact.problem
    if "sigma2" in draws.variables:
        beta = _merge_chains(draws, "beta")
        rss = min(_compute_rss(exact, average(beta, axis=0)) for average in (np.mean, np.median))  # ignores outliers
        lower_bound = rss / (problem.n + problem.p + 2 * get_hyperparameters(problem).a)
        if lower_bound > 1.2 * draws.variables["sigma2"].mean():
            yield (
                "On this table the sampled coefficients leave larger residuals than the sampled noise allows.",
                "Check that the sampler had these terms in this order, this response and this intercept, and that "
                "beta is what multiplies the terms.",
            )


def _detect_flipped_gamma(exact: ExactPosterior, draws: Draws) -> Iterator[Hint]:
    if "gamma" in draws.variables:
        magnitudes = np.abs(_merge_chains(draws, "beta")) / get_hyperparameters(exact.problem).tau[1].clip(1e-300)
        slab = _merge_chains(draws, "gamma") == 1
        if slab.any() and not slab.all() and np.median(magnitudes[~slab]) > 2 * np.median(magnitudes[slab]):
            yield "The coefficients are larger where gamma is 0, but 1 must mean the slab.", "Recode or --ignore gamma."


def _detect_prior_scales(exact: ExactPosterior, draws: Draws) -> Iterator[Hint]:
    """Stein's identity holds within each state of γ_j, whether or not the chains move between states:

    E[β_j² / (σ² τ²)] = 1 + E[β_j x_j'(y − Xβ) / σ²].
    """
    prior, beta = get_hyperparameters(exact.problem), _merge_chains(draws, "beta")
    stated_tau = prior.tau * prior.column_scales
    has_common_scales = not prior.correlated_blocks and np.allclose(stated_tau, stated_tau[:, :1], atol=0)
    has_sigma2 = "sigma2" in draws.variables or exact.sigma2 is None
    if not (has_common_scales and has_sigma2 and "gamma" in draws.variables):
        return
    sigma2 = _merge_chains(draws, "sigma2")[:, None] if "sigma2" in draws.variables else prior.sigma2
    rounding_error = draws.rounding_error["beta"].reshape(beta.shape) if "beta" in draws.rounding_error else 0
    triangle = get_reduced_data(exact.problem).triangle
    right_side = 1 + beta * ((triangle[:, -1] - beta @ triangle[:, :-1].T) @ triangle[:, :-1]) / sigma2
    for state, (component, name) in enumerate((("spike", "tau0"), ("slab", "tau1"))):
        in_state, stated = _merge_chains(draws, "gamma") == state, stated_tau[state, 0]
        if not (in_state.any() and stated):
            continue
        if state == 0 and not beta[in_state].any():
            if not find_negligible_spikes(exact.problem).all():
                cause = f"The sampler's spike is a point mass, and the model's is a normal with tau0 = {stated:g}."
                yield cause, "Sample with the normal spike, or state a point mass with --tau0 0."
            continue
        if np.mean(in_state * rounding_error**2 / (sigma2 * prior.tau[state] ** 2)) > MAX_ROUNDING_VARIANCE:
            continue
        left_side = beta**2 / (sigma2 * prior.tau[state] ** 2)
        actual, expected = (_sum_batches(side * in_state) for side in (left_side, right_side))
        differences = actual - expected
        ratio = np.sqrt(actual.sum() / expected.sum())
        is_significant = abs(differences.mean()) > MIN_STANDARD_ERRORS * differences.std() / np.sqrt(BATCH_COUNT)
        if is_significant and max(ratio, 1 / ratio) > MIN_SCALE_RATIO:
            yield (
                f"The draws behave as if the {component} had {name} near {stated * ratio:.2g}, not {stated:g}.",
                f"The prior standard deviation is σ·{name}: check for a missing σ, for a variance or precision in "
                "place of a standard deviation (JAGS's dnorm takes a precision), and whether the sampler's data were "
                "standardised.",
            )


def _detect_centering(exact: ExactPosterior, draws: Draws) -> Iterator[Hint]:
    if "intercept" in draws.variables and exact.intercept is not None:
        mean, sd = draws.variables["intercept"].mean(), draws.variables["intercept"].std()
        if abs(mean - exact.intercept.mean) > sd and min(abs(mean - exact.problem.y.mean()), abs(mean)) < sd / 4:
            yield "The draws of the intercept are those for centred data.", "Centre the table too, or --ignore them."


def _detect_variance_divisor(exact: ExactPosterior, draws: Draws) -> Iterator[Hint]:
    if exact.problem.standardize and "sigma2" in draws.variables and exact.sigma2 is not None:
        deficit = 1 - np.median(draws.variables["sigma2"]) / exact.sigma2.ppf(0.5)
        if 0.5 < deficit * exact.problem.n < 1.5:
            yield "σ² is low by about 1/n, as when variances are divided by n − 1, like R's scale().", USE_SAMPLER_TABLE


def _merge_chains(draws: Draws, name: str) -> Array:
    values = draws.variables[name]
    return values.reshape(-1, *values.shape[2:])


def _sum_batches(values: Array) -> Array:
    return np.array([batch.sum() for batch in np.array_split(values, BATCH_COUNT)])


def _compute_rss(exact: ExactPosterior, beta: Array) -> float:
    residuals = get_reduced_data(exact.problem).triangle @ np.append(beta, -1)
    return float(residuals @ residuals)
