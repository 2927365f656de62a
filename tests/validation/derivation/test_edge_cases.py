"""Formulas that fail only on an edge case: wrong algebra disagrees, and a numerical failure is inconclusive."""

import math
from itertools import product

import numpy as np
import pytest

import slabcheck as sc
from validation.derivation.injected_errors import CORRECT_FORMULAS, TextbookModel


def compute_thin_svd_scale_matrix(**symbols):
    """Omits the prior variance in the null space of X."""
    model = TextbookModel(**symbols)
    _, singular, Vt = np.linalg.svd(symbols["X"] * model.tau, full_matrices=False)
    return model.r / model.k * np.outer(model.tau, model.tau) * (Vt.T / (singular**2 + 1) @ Vt)


def compute_cancelling_scale_matrix(**symbols):
    """Correct algebra: the prior variance is the difference of two terms near 1."""
    return TextbookModel(**symbols | {"tau0": np.sqrt(1 + symbols["tau0"] ** 2 - 1)}).scale_matrix


def compute_location_from_least_squares(**symbols):
    """Correct algebra if X'X is invertible."""
    X, y = symbols["X"], symbols["y"]
    return TextbookModel(**symbols).L @ X.T @ X @ (np.linalg.inv(X.T @ X) @ X.T @ y)


def replace_symbol(name, symbol, transform):
    return lambda **symbols: CORRECT_FORMULAS[name](**symbols | {symbol: transform(symbols[symbol])})


def build_unshifted_inclusion(exp, relative_to_empty_model, known_sigma2):
    def compute_inclusion(**symbols):
        models = np.array(list(product([False, True], repeat=symbols["p"])))
        fits = [TextbookModel(gamma=gamma, **{"a": 1, "b": 0} | symbols) for gamma in models]
        logs = np.array([fit.log_weight for fit in fits])
        if known_sigma2:
            logs += [fit.k * np.log(fit.r) - fit.r / symbols["sigma2"] for fit in fits]
        weights = np.array([exp(value - logs[0] * relative_to_empty_model) for value in logs])
        return weights @ models / weights.sum()

    return compute_inclusion


def add_jitter(tau):
    return np.sqrt(tau**2 + 1e-12)


ALGEBRAIC_ERRORS = [
    ("scale_matrix", compute_thin_svd_scale_matrix, "p > n"),
    ("scale_matrix", replace_symbol("scale_matrix", "tau0", add_jitter), "τ0 = 1e-6"),
    ("location", replace_symbol("location", "tau0", add_jitter), "τ0 = 1e-6"),
    ("log_weight", replace_symbol("log_weight", "tau1", lambda tau: np.exp(abs(np.log(tau)))), "τ1 < 1"),
    ("degrees_of_freedom", lambda n, a: min(n, 50) + 2 * a, "n > 50"),
]


@pytest.mark.parametrize(("name", "function", "regime"), ALGEBRAIC_ERRORS)
def test_wrong_algebra_in_one_regime_disagrees(name, function, regime):
    result = sc.check_derivation({name: function}, mcmc=False)
    assert (result.verdict, result.failed) == ("disagree", (name,))
    assert f"its algebra is wrong. Affected: {name}. It is wrong only when {regime}" in result.reason


@pytest.mark.parametrize("known_sigma2", [False, True])
@pytest.mark.parametrize(("exp", "relative_to_empty_model"), [(np.exp, False), (np.exp, True), (math.exp, True)])
def test_unshifted_weights_are_reported_as_overflow(exp, relative_to_empty_model, known_sigma2):
    inclusion = build_unshifted_inclusion(exp, relative_to_empty_model, known_sigma2)
    result = sc.check_derivation({"inclusion": inclusion}, known_sigma2=known_sigma2, mcmc=False)
    assert (result.verdict, result.failed) == ("inconclusive", ())
    assert "inclusion. It overflows or underflows" in result.reason
    assert "subtract their maximum" in result.reason
    assert len(str(result).splitlines()) < 60  # the 400 rows of X are not printed


NUMERICAL_FAILURES = [
    ("scale_matrix", compute_cancelling_scale_matrix, "loses digits"),
    ("location", lambda **symbols: CORRECT_FORMULAS["location"](**symbols).astype("float32"), "loses digits"),
    (
        "location",
        lambda **symbols: [float(f"{x:.6g}") for x in CORRECT_FORMULAS["location"](**symbols)],
        "loses digits",
    ),
    ("location", compute_location_from_least_squares, "X'X is singular"),
]


@pytest.mark.parametrize(("name", "function", "symptom"), NUMERICAL_FAILURES)
def test_correct_but_unstable_algebra_is_inconclusive(name, function, symptom):
    result = sc.check_derivation({name: function}, mcmc=False)
    assert (result.verdict, result.failed) == ("inconclusive", ())
    assert result.reason.startswith("The derivation fails numerically")
    assert symptom in result.reason


def test_wrong_algebra_takes_precedence_over_overflow():
    inclusion = build_unshifted_inclusion(np.exp, False, False)
    result = sc.check_derivation({"inclusion": lambda **symbols: 1 - inclusion(**symbols)}, mcmc=False)
    assert result.verdict == "disagree"
    assert "probability of the spike" in result.reason


def test_only_formulas_that_take_beta_hat_skip_wide_designs():
    def compute_location(X, y, beta_hat, gamma, tau0, tau1):
        return np.linalg.solve(X.T @ X + np.diag(np.where(gamma, tau1, tau0) ** -2), X.T @ X @ beta_hat)

    def compute_scale_matrix(X, y, gamma, tau0, tau1, alpha, a, b):
        return compute_thin_svd_scale_matrix(X=X, y=y, gamma=gamma, tau0=tau0, tau1=tau1, alpha=alpha, a=a, b=b)

    result = sc.check_derivation({"location": compute_location, "scale_matrix": compute_scale_matrix}, mcmc=False)
    assert result.failed == ("scale_matrix",)
    assert "Not checked for p > n, where beta_hat is undefined: location." in result.notes
