"""The prior as the user states it, and its conversion to parts."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from slabspec import prior_parts as parts
from slabspec.errors import InputError, validate_choice
from slabspec.support.arrays import Array, as_readonly

type TermValues = float | Sequence[float] | Array | Mapping[str, float]  # one for all, one per term, or by term name

DEFAULT_ALPHA, DEFAULT_S, DEFAULT_NOISE_PARAMETER = 0.5, 2.0, 0.001
TERM_DEFAULTS = {"tau0": 1e-6, "tau1": 5.0, "alpha": DEFAULT_ALPHA}
SIZE_PRIOR_FIELDS = ("beta_binomial", "size_prior")
_UNSET: Any = None  # the default depends on `g`


@dataclass(frozen=True, kw_only=True)
class Prior:
    """β_j ~ N(0, σ² τ²_{γ_j}),  γ_j ~ Bernoulli(q_j),  q_j ~ Beta(s α_j, s (1 − α_j)),  σ² ~ InverseGamma(a, b).

    `tau0`, `tau1` and `alpha` each take a scalar, one value per term, or a mapping from the names of terms, factors or
    groups. Terms that a mapping omits have the value of its key "*", or else the default.

    Args:
        tau0: τ0, the standard deviation of the spike, in units of σ; 1e-6 by default. 0 is a point mass.
        tau1: τ1 > τ0, the standard deviation of the slab; 5 by default.
        alpha: α, the prior inclusion probability. 0 forces a term into the spike, and 1 into the slab.
        a: The shape of σ²'s prior; 0.001 by default. a = b = 0 is Jeffreys' prior, p(σ²) ∝ 1/σ².
        b: The scale of σ²'s prior; 0.001 by default.
        s: The concentration of q's prior. It changes only the posterior of q.
        sigma2: A known σ², in the squared units of the response. `a` and `b` are then ignored.
        g: Zellner's g, or "n" for the row count, instead of `tau1`. It implies τ0 = 0, and a = b = 0 by default.
        beta_binomial: (u, v), for one q ~ Beta(u, v) that all free terms share. `alpha` then only forces terms.
        size_prior: The probability that 0, 1, …, f of the f free terms are in the slab. `alpha` then only forces terms.
    """

    tau0: TermValues = _UNSET
    tau1: TermValues = _UNSET
    alpha: TermValues = DEFAULT_ALPHA
    a: float = _UNSET
    b: float = _UNSET
    s: float = DEFAULT_S
    sigma2: float | None = None
    g: float | str | None = None
    beta_binomial: Sequence[float] | None = None
    size_prior: Sequence[float] | Array | None = None

    def __post_init__(self) -> None:
        defaults = _get_defaults(self.g)
        for name, parse in _PARSERS.items():
            value = defaults.get(name) if getattr(self, name) is None else getattr(self, name)
            is_required = name in ("s", *defaults)
            object.__setattr__(self, name, parse(name, value) if is_required or value is not None else None)
        self._check_combination()

    def with_changes(self, **changes: Any) -> Prior:
        """Return a copy with `changes`, in which the fields that they exclude have their defaults.

        For example, `g` replaces τ0 and τ1, and `a` replaces a known σ². Forced terms stay forced.
        """
        resets: dict[str, Any] = {}
        g = changes.get("g", None if changes.get("tau1") is not None or np.any(changes.get("tau0")) else self.g)
        if (g is None) != (self.g is None):
            resets |= {"g": g, "tau0": None, "tau1": None}
            if self.a == self.b == _get_defaults(self.g)["a"] and changes.keys().isdisjoint("ab"):
                resets |= {"a": None, "b": None}
        if not changes.keys().isdisjoint("ab"):
            resets["sigma2"] = None
        if any(changes.get(name) is not None for name in SIZE_PRIOR_FIELDS):
            alpha = _parse_term_values(_discard_probability, "alpha", self.alpha)
            resets |= dict.fromkeys(SIZE_PRIOR_FIELDS) | {"alpha": alpha, "s": DEFAULT_S}
        elif (
            "s" in changes or np.isscalar(changes.get("alpha")) or not _has_only_forced_terms(changes.get("alpha", ()))
        ):
            resets |= dict.fromkeys(SIZE_PRIOR_FIELDS)
        return replace(self, **resets | changes)

    def expand_values(self, name: str, terms: Sequence[str]) -> Array:
        """Return the field `name`, which is tau0, tau1 or alpha, as an array with one value for each of `terms`."""
        values = getattr(self, name)
        if isinstance(values, Mapping):
            for key in values:
                validate_choice("term", key, terms)
            return as_readonly([values.get(term, TERM_DEFAULTS[name]) for term in terms])
        if np.ndim(values) == 1 and np.size(values) != len(terms):
            raise InputError(
                f"{name} has {np.size(values)} values, but there are {len(terms)} terms. "
                "Pass a scalar, or one value per term."
            )
        return as_readonly(np.full(len(terms), values))

    def build_coefficient_prior(self, terms: Sequence[str], row_count: int) -> parts.CoefficientPrior:
        """Return the prior on β, for a problem with `terms` and `row_count` rows."""
        if self.g is not None:
            return parts.ZellnerSlab(float(row_count if self.g == "n" else self.g))
        tau0, tau1 = self.expand_values("tau0", terms), self.expand_values("tau1", terms)
        for term, spike, slab in zip(terms, tau0, tau1, strict=True):
            _check_scale_order(spike, slab, f" for {term!r}")
        return parts.NormalSpikeSlab(tau0, tau1)

    def build_model_prior(self, free_count: int) -> parts.ModelPrior:
        """Return the prior on γ, for a problem with `free_count` free groups."""
        if self.beta_binomial is not None:
            return parts.BetaBinomial(*self.beta_binomial)
        if self.size_prior is None:
            return parts.IndependentInclusion(self.s)
        if len(self.size_prior) != free_count + 1:
            raise InputError(
                f"size_prior has {len(self.size_prior)} values, but {free_count + 1} are needed: one for each size "
                f"from 0 to {free_count}. Forced terms are not counted, and a group counts once."
            )
        return parts.SizePrior(as_readonly(np.divide(self.size_prior, math.fsum(self.size_prior))))

    def build_noise_prior(self) -> parts.NoisePrior:
        """Return the prior on σ²."""
        if self.sigma2 is not None:
            return parts.KnownNoise(self.sigma2)
        return parts.InverseGammaNoise(self.a, self.b) if self.a else parts.JeffreysNoise()

    def _check_combination(self) -> None:
        if self.g is not None and (self.tau1 is not None or self.tau0 != 0):
            raise InputError("g sets the slab and implies a point-mass spike, so omit tau0 and tau1, or omit g.")
        if isinstance(self.tau0, float) and isinstance(self.tau1, float):
            _check_scale_order(self.tau0, self.tau1)
        if (self.a == 0) != (self.b == 0) and self.sigma2 is None:
            raise InputError(
                f"a = {self.a:g} and b = {self.b:g} is not a supported prior of σ². Make both positive, or both 0 for "
                "Jeffreys' prior."
            )
        names = [name for name in SIZE_PRIOR_FIELDS if getattr(self, name) is not None]
        if len(names) > 1:
            raise InputError("beta_binomial and size_prior both set the prior on model size. Keep one.")
        if names and not _has_only_forced_terms(self.alpha):
            raise InputError(f"With {names[0]}, alpha only forces terms out (0) or in (1). Omit its other values.")
        if names and self.s != DEFAULT_S:
            raise InputError(f"s belongs to the prior with one q per term, so it cannot be combined with {names[0]}.")


def _get_defaults(g: float | str | None) -> dict[str, float]:
    if g is None:
        return TERM_DEFAULTS | dict.fromkeys("ab", DEFAULT_NOISE_PARAMETER)
    return {"alpha": DEFAULT_ALPHA} | dict.fromkeys(("tau0", "a", "b"), 0.0)


def _has_only_forced_terms(alpha: Any) -> bool:
    return bool(np.isin(list(alpha.values()) if isinstance(alpha, Mapping) else alpha, (0, 1, DEFAULT_ALPHA)).all())


def _discard_probability(_name: str, alpha: float) -> float:
    return alpha if alpha in (0, 1) else DEFAULT_ALPHA


def _check_scale_order(tau0: float, tau1: float, location: str = "") -> None:
    if tau0 >= tau1:
        raise InputError(
            f"The spike must be narrower than the slab, but tau0 = {tau0:g} and tau1 = {tau1:g}{location}. "
            "Decrease tau0 or increase tau1."
        )


def _parse_number(name: str, value: Any) -> float:
    try:
        return float(value)
    except TypeError, ValueError, OverflowError:
        raise InputError(f"{name} must be a number, but it is {value!r}.") from None


def _parse_positive(name: str, value: Any) -> float:
    if not 0 < (number := _parse_number(name, value)) < math.inf:
        raise InputError(f"{name} must be positive and finite, but it is {number:g}.")
    return number


def _parse_non_negative(name: str, value: Any) -> float:
    if not 0 <= (number := _parse_number(name, value)) < math.inf:
        raise InputError(f"{name} must be 0, or positive and finite, but it is {number:g}.")
    return number


def _parse_probability(name: str, value: Any) -> float:
    if not 0 <= (number := _parse_number(name, value)) <= 1:
        raise InputError(f"{name} is a probability, so it must lie in [0, 1], but {number:g} was given.")
    return number


def _is_sequence(value: Any) -> bool:
    return np.iterable(value) and not isinstance(value, str | Mapping)


def _parse_term_values(parse: Callable[[str, Any], float], name: str, values: Any) -> TermValues:
    if isinstance(values, Mapping):
        return {str(term): parse(name, value) for term, value in values.items()}
    return tuple(parse(name, value) for value in values) if _is_sequence(values) else parse(name, values)


def _parse_g(name: str, value: Any) -> float | str:
    if isinstance(value, str) and value == "n":
        return value
    try:
        return _parse_positive(name, value)
    except InputError:
        raise InputError(
            f"g must be a positive, finite number, or 'n' for the row count, but it is {value!r}."
        ) from None


def _parse_beta_shapes(name: str, values: Any) -> tuple[float, ...]:
    if not _is_sequence(values) or len(values := tuple(values)) != 2:
        raise InputError(f"{name} must be two positive numbers (u, v), but it is {values!r}.")
    return tuple(_parse_positive(name, value) for value in values)


def _parse_size_weights(name: str, values: Any) -> tuple[float, ...]:
    if not _is_sequence(values) or not any(weights := tuple(_parse_non_negative(name, value) for value in values)):
        raise InputError(f"{name} must list one probability per model size, not all 0, but it is {values!r}.")
    return weights


_PARSERS: dict[str, Callable[[str, Any], Any]] = {
    "tau0": partial(_parse_term_values, _parse_non_negative),
    "tau1": partial(_parse_term_values, _parse_positive),
    "alpha": partial(_parse_term_values, _parse_probability),
    "a": _parse_non_negative,
    "b": _parse_non_negative,
    "s": _parse_positive,
    "sigma2": _parse_positive,
    "g": _parse_g,
    "beta_binomial": _parse_beta_shapes,
    "size_prior": _parse_size_weights,
}
