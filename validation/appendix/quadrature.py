"""Numerical calculus, for the hierarchy and for the integrals and derivatives that the appendix prints."""

from collections.abc import Callable, Mapping
from inspect import signature
from typing import Any, NamedTuple

import numpy as np

from slabspec.support.arrays import Array


class QuadratureRule(NamedTuple):
    """∫ f ≈ Σ weights f(nodes), along the first axis."""

    nodes: Array
    weights: Array

    def integrate(self, values: Array) -> Any:
        return (values.T @ self.weights).T


class MissingDifferentialError(Exception):
    """An integral has no variable of integration."""


def _build_rule(low: float, high: float, step: float, transform: np.ufunc, jacobian: Any) -> QuadratureRule:
    nodes = np.arange(low, high, step)
    return QuadratureRule(transform(nodes), jacobian(nodes) * step)


# Even spacing converges geometrically on smooth, decaying integrands. The audit's points lie well inside these grids.
REAL_LINE = _build_rule(-16, 16, 1 / 64, np.positive, np.ones_like)
HALF_LINE = _build_rule(-8, 26, 1 / 8, np.exp, np.exp)
WIDE_LINE = _build_rule(-9, 9, 1 / 32, np.sinh, np.cosh)  # for the heavy tails of a t distribution


def build_integrator(rules: Mapping[str, QuadratureRule]) -> Callable[[Any], Any]:
    """The `integral` of the printed lines: `integral(lambda x: …)` uses the quadrature rule for x."""

    def integrate(integrand: Any) -> Any:
        if not callable(integrand):
            raise MissingDifferentialError
        (variable,) = signature(integrand).parameters
        return rules[variable].integrate(integrand(rules[variable].nodes))

    return integrate


def compute_derivative(function: Callable[[Any], Any], at: Any) -> Any:
    """Complex-step derivative, which has no cancellation error."""
    step = 1e-30
    return np.imag(function(at + 1j * step)) / step


def compute_normal_pdf(x: Any, mean: Any, variance: Any) -> Any:
    """N(x; mean, variance), broadcast."""
    return np.exp(-((x - mean) ** 2) / (2 * variance)) / np.sqrt(2 * np.pi * variance)
