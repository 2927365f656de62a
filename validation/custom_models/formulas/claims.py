"""One interface to the kinds of SciPy distribution that a formula may return."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from slabspec.errors import InputError
from slabspec.support.arrays import Array
from validation.custom_models.marginals import is_multivariate

type Shape = tuple[int, ...]

INVALID_PARAMETERS = "Its parameters are invalid: NaN, infinite or out of range."
MAX_MAGNITUDE = 1e100


class ClaimedDistribution(ABC):
    """The distribution of an array.

    Attributes:
        shape: The shape of one draw.
        is_elementwise: Whether the elements are independent, and `compute_terms` returns one term for each.
        bounds: The lower and upper bounds of each element's support, where they are known.
        defect: Why this is not a distribution of the variable, or "".
    """

    shape: Shape
    is_elementwise = True
    bounds: Sequence[Any] = (-np.inf, np.inf)
    defect = ""

    @abstractmethod
    def draw_values(self, count: int, rng: np.random.Generator) -> Array:
        """Independent draws, shaped (count, *shape)."""

    @abstractmethod
    def compute_terms(self, values: Array) -> Array:
        """The log density of each of `values`; of each of their elements, if it is elementwise."""

    def compute_log_density(self, values: Array) -> Array:
        """The log density of each of `values`."""
        return self.compute_terms(values).reshape(len(values), -1).sum(axis=1)

    def compute_condition_number(self) -> float:
        """The factor by which its parameters may have amplified rounding errors."""
        return 1.0


def build_claim(label: str, source: Any, shape: Shape, is_discrete: bool) -> ClaimedDistribution | None:
    """Wrap what the formula `label` returned for a variable of `shape`. None if it is not a distribution."""
    if isinstance(source, list | tuple):
        parts = [build_claim(label, item, shape[1:], is_discrete) for item in source]
        if not parts or None in parts:
            return None
        if (len(parts),) != shape[:1]:
            raise _build_shape_error(label, (len(parts),), shape)
        return IndependentParts([part for part in parts if part], shape)
    if isinstance(source, type) or not (hasattr(source, "logpdf") or hasattr(source, "logpmf")):
        return None
    claim: ClaimedDistribution
    if not is_multivariate(source):
        claim = _Elementwise(label, source, shape, is_discrete)
    elif hasattr(source, "p") and np.all(source.n == 1) and source.p.shape != shape:
        claim = _Categorical(label, source.p, shape)
    else:
        claim = _Multivariate(label, source, shape, is_discrete)
    if not hasattr(source, "logpmf" if is_discrete else "logpdf"):
        kinds = ("continuous", "discrete") if is_discrete else ("discrete", "continuous")
        claim.defect = "The family is wrong: it is {}, but the variable is {}.".format(*kinds)
    return claim


def is_representable(values: Array) -> Array:
    """False for a continuous value that has underflowed or overflowed, or would do so if it were squared."""
    return (np.abs(values) > 1 / MAX_MAGNITUDE) & (np.abs(values) < MAX_MAGNITUDE)


def _build_shape_error(label: str, actual: Shape, expected: Shape) -> InputError:
    return InputError(
        f"{label} returned a distribution of shape {actual}, but the shape must be {expected}. Check the shapes of "
        "its parameters. A formula for one element at a time takes the argument index."
    )


def _broadcast_shape(label: str, actual: Shape, expected: Shape) -> Shape:
    """`expected`, with any leading axes of length one that `actual` has."""
    padded = (1,) * (len(actual) - len(expected)) + expected
    if any(length not in (1, target) for length, target in zip(actual[::-1], padded[::-1], strict=False)):
        raise _build_shape_error(label, actual, expected)
    return padded


class _Elementwise(ClaimedDistribution):
    """A univariate distribution, frozen or new-style, whose parameters broadcast to the shape."""

    def __init__(self, label: str, source: Any, shape: Shape, is_discrete: bool) -> None:
        self.shape, self._source, self._method = shape, source, "logpmf" if is_discrete else "logpdf"
        bounds = np.broadcast_arrays(*source.support())
        self._padded = _broadcast_shape(label, bounds[0].shape, shape)
        self._is_broadcast = bounds[0].shape != self._padded
        self.bounds = [np.broadcast_to(bound, self._padded).reshape(shape) for bound in bounds]
        self.defect = INVALID_PARAMETERS if np.isnan(bounds).any() else ""

    def draw_values(self, count: int, rng: np.random.Generator) -> Array:
        size, source = (count, *self._padded), self._source
        if hasattr(source, "rvs"):
            values = source.rvs(size=size, random_state=rng)
        else:  # `sample` is faster, but does not broadcast the parameters
            values = source.icdf(rng.random(size)) if self._is_broadcast else source.sample(count, rng=rng)
        return np.reshape(values, (count, *self.shape))

    def compute_terms(self, values: Array) -> Array:
        return np.reshape(getattr(self._source, self._method)(values.reshape(-1, *self._padded)), values.shape)


class _Categorical(ClaimedDistribution):
    """`multinomial(1, p)`, as the distribution of the index of its category."""

    def __init__(self, label: str, probabilities: Array, shape: Shape) -> None:
        padded = _broadcast_shape(label, probabilities.shape[:-1], shape)
        self.shape, self.bounds = shape, (0, probabilities.shape[-1] - 1)
        self._table = np.broadcast_to(probabilities, (*padded, probabilities.shape[-1])).reshape(prod(shape), -1)
        is_valid = (self._table > -1e-14).all() and np.allclose(self._table.sum(axis=1), 1)
        self.defect = "" if is_valid else INVALID_PARAMETERS

    def draw_values(self, count: int, rng: np.random.Generator) -> Array:
        levels = rng.random((count, len(self._table), 1))
        return (levels > self._table.cumsum(axis=1)[:, :-1]).sum(axis=2).reshape(count, *self.shape)

    def compute_terms(self, values: Array) -> Array:
        categories = values.reshape(len(values), -1).astype(int)
        clipped = categories.clip(*self.bounds)
        probabilities = self._table[np.arange(len(self._table)), clipped].clip(0)
        return np.log(probabilities * (clipped == categories)).reshape(values.shape)


class _Multivariate(ClaimedDistribution):
    """A frozen multivariate distribution. SciPy's differ in their batch axis, so most are called point by point."""

    is_elementwise = False

    def __init__(self, label: str, source: Any, shape: Shape, is_discrete: bool) -> None:
        self.shape, self._source, self._method = shape, source, "logpmf" if is_discrete else "logpdf"
        self._is_normal = hasattr(source, "cov_object")
        mean = getattr(source, "mean", None)
        point = mean() if callable(mean) else mean
        point = source.rvs(random_state=0) if point is None else point
        if np.squeeze(point).shape != tuple(length for length in shape if length != 1):
            raise _build_shape_error(label, np.shape(point), shape)
        self.defect = INVALID_PARAMETERS if np.asarray(point).dtype == float and np.isnan(point).any() else ""

    def draw_values(self, count: int, rng: np.random.Generator) -> Array:
        with warnings.catch_warnings(action="ignore"):  # about a covariance that is symmetric only up to rounding
            return np.reshape(self._source.rvs(size=count, random_state=rng), (count, *self.shape))

    def compute_terms(self, values: Array) -> Array:
        if self._is_normal:
            return np.reshape(self._source.logpdf(values.reshape(len(values), -1)), -1)
        return np.array([self._evaluate_point(value) for value in values])

    def compute_condition_number(self) -> float:
        if not self._is_normal:
            return 1.0
        sd = np.sqrt(np.diag(self._source.cov))
        return float(np.linalg.cond(self._source.cov / sd / sd[:, None]))

    def _evaluate_point(self, value: Array) -> float:
        try:
            return np.asarray(getattr(self._source, self._method)(value)).item()
        except ValueError:  # outside the support
            return -np.inf


class IndependentParts(ClaimedDistribution):
    """Independent distributions of the consecutive rows or elements of an array."""

    def __init__(self, parts: Sequence[ClaimedDistribution], shape: Shape) -> None:
        self.shape, self._parts = shape, parts
        self.is_elementwise = all(part.is_elementwise for part in parts)
        self.defect = next((part.defect for part in parts if part.defect), "")
        self.bounds = [
            np.reshape([np.broadcast_to(part.bounds[side], part.shape) for part in parts], shape) for side in (0, 1)
        ]

    def draw_values(self, count: int, rng: np.random.Generator) -> Array:
        return np.stack([part.draw_values(count, rng) for part in self._parts], axis=1).reshape(count, *self.shape)

    def compute_terms(self, values: Array) -> Array:
        columns = values.reshape(len(values), len(self._parts), *self._parts[0].shape).swapaxes(0, 1)
        pairs = zip(self._parts, columns, strict=True)
        if self.is_elementwise:
            return np.stack([part.compute_terms(column) for part, column in pairs], axis=1).reshape(values.shape)
        return np.sum([part.compute_log_density(column) for part, column in pairs], axis=0)
