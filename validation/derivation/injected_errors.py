"""Derivations with one injected error each, for the self-test."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from operator import attrgetter
from typing import Any

import numpy as np
from scipy.special import softmax

from slabspec.support.arrays import Array
from validation.derivation.reference import FORMULA_NAMES, MODEL_FORMULAS
from validation.user_code import UserFunction


class TextbookModel:
    """The posterior given one model, by the normal equations."""

    def __init__(
        self, X: Array, y: Array, gamma: Array, tau0: float, tau1: float, alpha: Array, a: float, b: float, **_: Any
    ) -> None:
        self.gamma, self.b, self.p = gamma, b, len(gamma)
        self.tau = np.where(gamma, tau1, tau0)
        self.L = np.linalg.inv(X.T @ X + np.diag(self.tau**-2))
        self.location = self.L @ X.T @ y
        self.sigma2_shape = self.k = a + len(y) / 2
        self.sigma2_scale = self.r = b + (y @ y - y @ X @ self.location) / 2
        self.degrees_of_freedom = 2 * self.k
        self.scale_matrix = self.r / self.k * self.L
        self.log_prior = np.log(np.prod(np.where(gamma, alpha, 1 - alpha)))
        log_determinants = np.log(np.linalg.det(self.L)) / 2 - np.log(self.tau).sum()
        self.log_weight = self.log_prior + log_determinants - self.k * np.log(self.r)


class TextbookPosterior:
    """The sum over all models."""

    def __init__(self, p: int, **symbols: Any) -> None:
        models = [TextbookModel(gamma=np.array(gamma), **symbols) for gamma in product([False, True], repeat=p)]
        weights = softmax([model.log_weight for model in models])
        self.inclusion = weights @ [model.gamma for model in models]
        self.mean = weights @ [model.location for model in models]
        self.within_variance = weights @ [np.diag(model.L) * model.r / (model.k - 1) for model in models]
        self.variance = self.within_variance + weights @ [model.location**2 for model in models] - self.mean**2


@dataclass(frozen=True, eq=False)
class InjectedFormulaError:
    """`check_derivation(formulas)` must report exactly `wrong_formulas` as wrong."""

    name: str
    description: str
    wrong_formulas: tuple[str, ...]
    formulas: Mapping[str, UserFunction]


def _build_formula(name: str, get_value: Callable[[Any], Any]) -> UserFunction:
    return lambda **symbols: get_value((TextbookModel if name in MODEL_FORMULAS else TextbookPosterior)(**symbols))


CORRECT_FORMULAS = {name: _build_formula(name, attrgetter(name)) for name in FORMULA_NAMES}


def _inject_error(name: str, description: str, **wrong: Callable[[Any], Any]) -> InjectedFormulaError:
    formulas = CORRECT_FORMULAS | {formula: _build_formula(formula, value) for formula, value in wrong.items()}
    return InjectedFormulaError(name, description, tuple(wrong), formulas)


def _compute_misprinted_mean(beta_hat: Array, n: int, tau0: float, tau1: float, alpha: Array, sigma2: float) -> Array:
    c0, c1 = n * tau0**2 + 1, n * tau1**2 + 1
    w0, w1 = (np.exp(-n * beta_hat**2 / (2 * sigma2 * c)) / np.sqrt(c) for c in (c0, c1))
    beta0, beta1 = (beta_hat * (c - 1) / c for c in (c0, c1))
    return ((w1 * beta1 - w0 * beta1) * alpha + w0 * beta0) / ((w1 - w0) * alpha + w0)


SINGLE_FORMULA_ERRORS: dict[str, list[tuple[str, str, Callable[[Any], Any]]]] = {  # name, description, wrong value
    "log_weight": [
        ("determinant-dropped", "The weights omit |L|^½", lambda m: m.log_weight - np.log(np.linalg.det(m.L)) / 2),
        ("odds-plus-10-percent", "Prior odds 10% too high", lambda m: m.log_weight + sum(m.gamma) * np.log(1.1)),
        ("prior-dropped", "The weights omit the prior of γ", lambda m: m.log_weight - m.log_prior),
        ("tau-dropped", "The weights omit the normalising constant Π 1/τ", lambda m: m.log_weight + sum(np.log(m.tau))),
        ("exponent-plus-half-p", "The weights have r^-(k + p/2)", lambda m: m.log_weight - m.p / 2 * np.log(m.r)),
    ],
    "location": [("spike-set-to-zero", "Terms in the spike are centred on zero", lambda m: m.location * m.gamma)],
    "scale_matrix": [
        ("B50-sigma", "The misprint after B50: the scale matrix is inverted", lambda m: np.linalg.inv(m.scale_matrix)),
        ("correlations-dropped", "A diagonal scale matrix", lambda m: np.diag(np.diag(m.scale_matrix))),
        ("scale-plus-2-percent", "Every scale is 2% too large", lambda m: 1.02**2 * m.scale_matrix),
        ("covariance-for-scale", "The covariance as scale matrix", lambda m: m.r / (m.k - 1) * m.L),
    ],
    "degrees_of_freedom": [
        ("dof-plus-p", "p too many degrees of freedom", lambda m: 2 * m.k + m.p),
        ("dof-plus-2", "Two too many degrees of freedom", lambda m: 2 * m.k + 2),
        ("dof-plus-1", "One too many degrees of freedom", lambda m: 2 * m.k + 1),
        ("normal-for-t", "A normal distribution in place of the t distribution", lambda m: np.inf),
    ],
    "sigma2_shape": [("shape-counts-slab", "σ²'s shape gains ½ per slab term", lambda m: m.k + m.gamma.sum() / 2)],
    "inclusion": [("spike-for-slab", "The probability of the spike as the PIP", lambda m: 1 - m.inclusion)],
    "variance": [("between-models-dropped", "The within-model variance alone", lambda m: m.within_variance)],
}
INJECTED_FORMULA_ERRORS = (
    InjectedFormulaError(
        "A10", "The misprint in A10: β̂_1 in place of β̂_0", ("mean",), {"mean": _compute_misprinted_mean}
    ),
    _inject_error(
        "b-dropped",
        "r omits b, wherever it is used",
        log_weight=lambda m: m.log_weight - m.k * np.log(1 - m.b / m.r),
        scale_matrix=lambda m: (m.r - m.b) / m.k * m.L,
        sigma2_scale=lambda m: m.r - m.b,
    ),
    *(
        _inject_error(name, description, **{formula: get_value})
        for formula, errors in SINGLE_FORMULA_ERRORS.items()
        for name, description, get_value in errors
    ),
)
