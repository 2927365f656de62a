"""Claimed marginals, as one distribution per scalar element of a variable."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from slabspec.errors import InputError, build_unknown_name_error, validate_choice
from slabspec.support.arrays import Array
from validation.inference.test_statistics import ExactMoments
from validation.user_code import wrap_user_exceptions

type VariableShapes = Mapping[str, tuple[int, ...]]  # in one draw


@dataclass(frozen=True)
class ClaimedMarginal:
    """A scalar distribution with SciPy's frozen interface. If it is discrete, `pdf` is a step function."""

    distribution: Any
    cdf_error = 1e-9  # rounding, which is the only error where a test statistic is constant

    @cached_property
    def discrete(self) -> bool:
        return hasattr(self.distribution, "pmf") and bool(self.distribution.pmf(self.ppf(0.5)) > 0)

    def pdf(self, x: Any) -> Any:
        return self.distribution.pmf(np.round(x)) if self.discrete else self.distribution.pdf(x)

    def cdf(self, x: Any) -> Any:
        return self.distribution.cdf(x)

    def ppf(self, level: Any) -> Any:
        return self.distribution.ppf(level)

    def support(self) -> tuple[float, float]:
        return self.distribution.support() if hasattr(self.distribution, "support") else (-np.inf, np.inf)

    def compute_moments(self) -> ExactMoments:
        """NaN for each moment that the distribution does not provide."""
        has_moments = hasattr(self.distribution, "stats")
        mean, var, excess = self.distribution.stats(moments="mvk") if has_moments else [np.nan] * 3
        return ExactMoments(float(mean), float(var), float(excess) + 3 if 0 < var < np.inf and excess > -2 else np.nan)


@dataclass(frozen=True)
class _NewStyleAdapter:
    """The frozen interface for one element of a new-style SciPy distribution, which cannot itself be indexed."""

    distribution: Any
    shape: tuple[int, ...]
    index: tuple[int, ...]

    def pdf(self, x: Any) -> Array:
        return self._evaluate("pdf", x)

    def pmf(self, x: Any) -> Array:
        return self._evaluate("pmf", x)

    def ppf(self, level: Any) -> Array:
        return self._evaluate("icdf", level)

    def cdf(self, x: Any) -> Array:
        """SciPy interpolates the CDF of a discrete distribution between the integers."""
        return self._evaluate("cdf", np.floor(x) if self.pmf(self.ppf(0.5)) > 0 else x)

    def support(self) -> list[Array]:
        return [np.broadcast_to(bound, self.shape)[self.index] for bound in self.distribution.support()]

    def stats(self, moments: str) -> list[Array]:
        """Each of the mean ("m"), variance ("v") and excess kurtosis ("k") that `moments` names."""
        source = self.distribution
        values = {"m": source.mean(), "v": source.variance(), "k": source.kurtosis() - 3}
        return [np.broadcast_to(values[code], self.shape)[self.index] for code in moments]

    def _evaluate(self, method: str, x: Any) -> Array:
        values = getattr(self.distribution, method)(np.reshape(x, np.shape(x) + (1,) * len(self.shape)))
        index: tuple[Any, ...] = (..., *self.index)
        return np.broadcast_to(values, np.shape(x) + self.shape)[index]


def enumerate_elements(name: str, shape: tuple[int, ...]) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Yield the name and index of each element of a variable: "mu", or "theta[0]", or "B[0, 1]"."""
    return ((f"{name}{list(index)}" if shape else name, index) for index in np.ndindex(shape))


def extract_scalars(variables: Mapping[str, Array]) -> dict[str, Array]:
    """The (chain, draw) values of every element of every variable."""
    return {
        element: np.ascontiguousarray(np.moveaxis(values, (0, 1), (-2, -1))[index])
        for name, values in variables.items()
        for element, index in enumerate_elements(name, values.shape[2:])
    }


def resolve_variable(name: str, shapes: VariableShapes) -> str:
    """The variable that `name` refers to, where `name` is a variable or one of its elements."""
    variable = name if name in shapes else str(name).rpartition("[")[0] or name
    validate_choice("variable", variable, shapes)
    if name != variable and name not in (elements := dict(enumerate_elements(variable, shapes[variable]))):
        raise build_unknown_name_error("element", name, elements)
    return variable


def is_multivariate(claim: Any) -> bool:
    """Whether `claim` is a frozen multivariate distribution, which has a density and no quantile function."""
    has_density = hasattr(claim, "logpdf") or hasattr(claim, "logpmf")
    return has_density and not (hasattr(claim, "ppf") or hasattr(claim, "icdf"))


def build_scalar_marginals(claims: Mapping[str, Any], shapes: VariableShapes) -> dict[str, ClaimedMarginal]:
    """Split each claim into the distributions of its elements, and validate them."""
    marginals = {}
    for name, claim in claims.items():
        shape = shapes[name] if resolve_variable(name, shapes) == name else ()
        distributions = _split_claim(name, claim, shape)
        for (element, _), distribution in zip(enumerate_elements(name, shape), distributions, strict=True):
            if element in marginals:
                raise InputError(f"marginals has two claims for {element}. Remove one.")
            marginals[element] = _validate_marginal(element, distribution)
    return marginals


def _split_claim(name: str, claim: Any, shape: tuple[int, ...]) -> list[Any]:
    """A list holds one distribution per element, and a distribution's parameters broadcast to `shape`."""
    try:
        if _is_new_style(claim):
            np.broadcast_to(claim.support()[0], shape)
            return [_NewStyleAdapter(claim, shape, index) for index in np.ndindex(shape)]
        if isinstance(claim, list | tuple | np.ndarray):
            return [_split_claim(name, item, ())[0] for item in np.broadcast_to(np.array(claim, object), shape).flat]
        if not hasattr(claim, "kwds"):
            return [claim] * int(np.prod(shape))
        args = [np.broadcast_to(value, shape) for value in claim.args]
        keywords = {key: np.broadcast_to(value, shape) for key, value in claim.kwds.items()}
    except ValueError:
        raise InputError(
            f"{name} has shape {shape}, to which its claimed distribution does not broadcast. "
            "Give one distribution per element."
        ) from None
    return [
        claim.dist(*(value[index] for value in args), **{key: value[index] for key, value in keywords.items()})
        for index in np.ndindex(shape)
    ]


def _is_new_style(claim: Any) -> bool:
    return hasattr(claim, "icdf") and hasattr(claim, "support") and not isinstance(claim, type)


def _validate_marginal(name: str, distribution: Any) -> ClaimedMarginal:
    methods = set(dir(distribution))
    if not (methods >= {"cdf", "ppf"} and methods & {"pdf", "pmf"}):
        raise InputError(
            f"The claim for {name} must be a SciPy distribution with its parameters, such as stats.norm(0, 1) or "
            f"stats.Normal(mu=0, sigma=1), but its type is {type(distribution).__name__}."
        )
    with wrap_user_exceptions(f"The claimed distribution of {name}"):
        levels = distribution.cdf(distribution.ppf(np.array([0.25, 0.5, 0.75])))
    if not np.isfinite(levels).all():
        raise InputError(f"The claimed distribution of {name} has undefined quartiles. Check its parameter values.")
    return ClaimedMarginal(distribution)
