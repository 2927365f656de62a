"""Entry point of `bounds`: selects the search algorithm for a set of priors."""

import math

import numpy as np

from analytic.bounds.box import BoxSearch
from analytic.bounds.extremes import PATH, TermExtrema, interpolate_alpha
from analytic.bounds.models import ModelEnumeration
from analytic.bounds.ranges import AlphaLimit, resolve_alpha_ranges
from analytic.bounds.result import Bounds
from analytic.bounds.shared import SharedAlphaSearch
from analytic.orthogonal.design import OrthogonalDesign, detect_orthogonal_design
from analytic.orthogonal.two_normals import maximize_variance
from analytic.prior import get_hyperparameters
from slabspec.errors import InputError
from slabspec.problem import Problem, validate_problem
from slabspec.support.arrays import Array, as_readonly
from slabspec.support.progress import track_progress

MAX_FREE_TERMS = 22  # about 1 GB; time and memory double with each term
MAX_TERMS = 200


def bounds(
    problem: Problem, low: AlphaLimit, high: AlphaLimit, shared: bool = False, *, progressbar: bool = True
) -> Bounds:
    """The minimum and maximum PIP, mean and variance of each term, over all α_j in [low_j, high_j].

    Args:
        problem: The data and the rest of the prior. Its own α matters only where it is 0 or 1: those terms stay forced.
        low: The minimum α: one number, one per term, or a mapping from term or factor names, with "*" as the default.
        high: The maximum α, in the same forms.
        shared: Whether all terms have the same α. By default each varies independently, over a box.
        progressbar: Whether to show the progress of a long run.
    """
    validate_problem(problem)
    _check_prior(problem)
    lower, upper = resolve_alpha_ranges(problem, low, high, shared)
    path = lower + PATH[:, None] * (upper - lower)
    if design := _detect_independent_terms(problem, lower, upper):
        method = "closed forms of Appendix A"
        extrema, curves = _bound_separately(design, lower, upper, path)
    else:
        _check_term_count(problem, lower, upper)
        method = "search over one shared α" if shared else "every vertex of the box"
        extrema, curves = _bound_by_enumeration(problem, lower, upper, path, shared, progressbar)
    extrema.values[:, 0] = extrema.values[:, 0].clip(0, 1)
    inclusion, mean, var = map(as_readonly, extrema.values.swapaxes(0, 1))
    return Bounds(
        problem=problem,
        low=lower,
        high=upper,
        shared=bool(shared),
        method=method,
        inclusion=inclusion,
        mean=mean,
        var=var,
        var_reached=as_readonly(extrema.var_reached),
        path_inclusion=as_readonly(curves),
        _alpha=as_readonly(extrema.alpha),
    )


def _check_prior(problem: Problem) -> None:
    if not get_hyperparameters(problem).gamma.is_independent:
        raise InputError(
            "Bounds vary alpha, but beta_binomial and size_prior replace it with a prior on model size. Omit it."
        )
    if len(problem.group_names) < problem.p:
        raise InputError(
            "Bounds need one alpha per column, so they do not support groups. Omit groups (--group-factors)."
        )


def _check_term_count(problem: Problem, low: Array, high: Array) -> None:
    free = np.count_nonzero((high > 0) & (low < 1))
    if free > MAX_FREE_TERMS or problem.p > MAX_TERMS:
        raise InputError(
            f"Bounds are limited to {MAX_FREE_TERMS} free terms and {MAX_TERMS} in all, but there are {free:,} and "
            f"{problem.p:,}. Drop terms, or force some in or out with an α of 1 or 0. Only orthogonal columns with a "
            "known sigma2 have no limit."
        )


def _detect_independent_terms(problem: Problem, low: Array, high: Array) -> OrthogonalDesign | None:
    """Return the orthogonal design if Appendix A applies to every prior in the set, and otherwise None."""
    sigma2 = get_hyperparameters(problem).sigma2
    if sigma2 is None or (design := detect_orthogonal_design(problem)) is None:
        return None
    error = design.bound_error(design.compute_conditional(sigma2, np.array([low, high]))).sum()  # bounds every vertex
    return design if design.is_orthogonal(error) else None


def _bound_separately(design: OrthogonalDesign, low: Array, high: Array, path: Array) -> tuple[TermExtrema, Array]:
    """Inclusion and mean are monotone in α_j (A14), and the variance (A23) is concave in the inclusion probability."""
    endpoints, sigma2 = np.array([low, high]), np.asarray(design.prior.sigma2)
    posterior = design.compute_conditional(sigma2, endpoints)
    at_endpoints = np.array([posterior.inclusion, posterior.mean, posterior.var])
    order = at_endpoints.argsort(axis=1, kind="stable")
    values, alpha = np.take_along_axis(at_endpoints, order, axis=1), np.where(order, high, low)
    weight, values[2, 1] = maximize_variance(posterior.var[0], posterior.var[1], posterior.mean[1] - posterior.mean[0])
    alpha[2, 1] = interpolate_alpha(low, high, weight, posterior.log_evidence[1] - posterior.log_evidence[0])
    extrema = TermExtrema(values.transpose(2, 0, 1), alpha.transpose(2, 0, 1)[..., None], values[2, 1])
    return extrema, design.compute_conditional(sigma2, path).inclusion.T


def _bound_by_enumeration(
    problem: Problem, low: Array, high: Array, path: Array, shared: bool, progressbar: bool
) -> tuple[TermExtrema, Array]:
    models = ModelEnumeration(problem, low, high)
    free = models.free
    search = (SharedAlphaSearch if shared and len(free) else BoxSearch)(models, low, high)
    average_along_path = _PathAverage(models.log_marginal, path[:, free])
    by_term, curves = [], []
    with track_progress("Bounds", problem.p, progressbar) as advance:
        for j in range(problem.p):
            by_model = models.compute_moments(j)
            by_term.append(search.find_extrema(by_model))
            curves.append(average_along_path(by_model.inclusion))
            advance(1)
    extrema = TermExtrema(*map(np.array, zip(*by_term, strict=True)))
    if len(free) < problem.p:  # a scalar α would not identify the forced terms
        extrema = extrema._replace(alpha=extrema.alpha.clip(low, high))
    if not models.finite_variance:
        extrema.values[:, 2] = np.where(extrema.values[:, 2] > 0, math.inf, 0)  # 0 is a certain point mass
        extrema.var_reached[:] = extrema.values[:, 2, 1]
    return extrema, np.array(curves)


class _PathAverage:
    """Posterior averages over models, under each row of `alpha`. The prior factors over two halves of the terms."""

    def __init__(self, log_marginal: Array, alpha: Array) -> None:
        middle = alpha.mean(axis=0)  # weights relative to this prior's cannot all underflow at another row
        log_prior, halves = np.zeros(1), [np.ones((len(alpha), 1))] * 2
        for k, (column, centre) in enumerate(zip(alpha.T[..., None], middle, strict=True)):
            log_prior = np.append(log_prior + np.log1p(-centre), log_prior + np.log(centre))
            half = 2 * k // len(middle)
            halves[half] = np.hstack([halves[half] * (1 - column) / (1 - centre), halves[half] * column / centre])
        self._low_bits, self._high_bits = halves
        self._weights = np.exp(log_marginal + log_prior - np.max(log_marginal + log_prior))
        self._totals = self._sum_with_prior(self._weights)

    def __call__(self, values: Array) -> Array:
        return self._sum_with_prior(self._weights * values) / self._totals

    def _sum_with_prior(self, values: Array) -> Array:
        return np.vecdot(self._high_bits @ values.reshape(self._high_bits.shape[1], -1), self._low_bits)
