"""Derivations under other priors. The run with MCMC has a false-failure rate of 1%."""

from itertools import product

import numpy as np
import pytest
from scipy.special import betaln, comb, softmax

import slabcheck as sc
from validation.derivation.reference import FORMULA_NAMES, MODEL_FORMULAS


def fit_model(X, y, gamma, n, p, a, b, **symbols):
    """Every formula of one model, from the marginal covariance of y. A point mass gives entries for the slab alone."""
    weights, size = symbols.get("weights", np.ones(n)), gamma.sum()
    if "g" in symbols:
        active = gamma
        V = symbols["g"] * np.linalg.inv(X[:, gamma].T * weights @ X[:, gamma])
    else:
        tau = np.where(gamma, symbols["tau1"], symbols["tau0"])
        active = tau > 0
        V = np.diag(tau[active] ** 2)
    Z = X[:, active]
    L = np.linalg.inv(Z.T * weights @ Z + np.linalg.inv(V))
    location = L @ Z.T @ (weights * y)
    k, r = a + n / 2, b + weights * y @ (y - Z @ location) / 2
    if "u" in symbols:
        log_prior = betaln(symbols["u"] + size, symbols["v"] + p - size)
    elif "size_prior" in symbols:
        log_prior = np.log(symbols["size_prior"][size] / comb(p, size))
    else:
        log_prior = np.log(np.where(gamma, symbols["alpha"], 1 - symbols["alpha"])).sum()
    log_weight = log_prior + (np.linalg.slogdet(L)[1] - np.linalg.slogdet(V)[1]) / 2 - k * np.log(r)
    embedding = np.eye(p)[:, active]
    values = dict(zip(MODEL_FORMULAS, (log_weight, location, r / k * L, 2 * k, k, r), strict=True))
    return values | {"mean": embedding @ location, "second": embedding @ (np.diag(L) * r / (k - 1) + location**2)}


def sum_models(**symbols):
    models = np.array(list(product([False, True], repeat=symbols["p"])))
    fits = [fit_model(gamma=gamma, **symbols) for gamma in models]
    probabilities = softmax([fit["log_weight"] for fit in fits])
    mean, second = (probabilities @ [fit[name] for fit in fits] for name in ("mean", "second"))
    return {"inclusion": probabilities @ models, "mean": mean, "variance": second - mean**2}


def build_formula(name, change_symbols=lambda symbols: {}):
    evaluate = fit_model if name in MODEL_FORMULAS else sum_models
    return lambda **symbols: evaluate(**symbols | change_symbols(symbols))[name]


CORRECT = {name: build_formula(name) for name in FORMULA_NAMES}
COMBINED = ("g-prior", "beta-binomial", "weights")


def compute_g_prior_log_weight(X, y, gamma, n, g, alpha):
    explained = y @ X[:, gamma] @ np.linalg.lstsq(X[:, gamma], y)[0]
    log_odds = np.log(alpha / (1 - alpha)) - np.log1p(g) / 2
    return log_odds @ gamma - n / 2 * np.log(y @ y - g / (1 + g) * explained)


def compute_g_prior_location(X, y, gamma, g):
    return g / (1 + g) * np.linalg.pinv(X * gamma) @ y  # all p entries, with rounding errors in place of zeros


@pytest.mark.slow
@pytest.mark.parametrize(
    "assume", [COMBINED, ("point-mass", "jeffreys"), ("per-term-scales", "size-prior")], ids="+".join
)
def test_correct_formulas_agree(assume):
    result = sc.check_derivation(CORRECT, assume=assume, mcmc=False)
    assert result.verdict == "agree"
    assert set(result.run["assume"]) == set(assume)


def test_g_implies_zellners_slab_and_jeffreys_prior():
    formulas = {"log_weight": compute_g_prior_log_weight, "location": compute_g_prior_location}
    result = sc.check_derivation(formulas, mcmc=False)
    assert result.verdict == "agree"
    assert "with a g-prior and Jeffreys' prior" in result.reason

    formulas["log_weight"] = lambda X, y, gamma, n, p, g, alpha: compute_g_prior_log_weight(
        X, y, gamma, n + p, g, alpha
    )
    result = sc.check_derivation(formulas, mcmc=False)
    assert (result.verdict, result.failed) == ("disagree", ("log_weight",))
    assert "the correct value − 0.5 p log r" in result.reason


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "function", "pattern"),
    [
        ("log_weight", build_formula("log_weight", lambda s: {"u": s["v"], "v": s["u"]}), "u and v swapped"),
        ("location", build_formula("location", lambda s: {"weights": np.ones(s["n"])}), "weights ignored"),
        ("location", build_formula("location", lambda s: {"g": 1e300}), "times (1 + g)/g"),
        ("sigma2_scale", build_formula("sigma2_scale", lambda s: {"g": s["n"]}), "n in place of g"),
        ("location", lambda **s: CORRECT["location"](**s | {"gamma": s["gamma"] | True}), "for the full model"),
    ],
)
def test_injected_error_is_named(name, function, pattern):
    result = sc.check_derivation({name: function}, assume=COMBINED, mcmc=False)
    assert (result.verdict, result.failed) == ("disagree", (name,))
    assert pattern in result.reason


@pytest.mark.slow
@pytest.mark.parametrize(("changes", "variant"), [({"tau0": 0}, "point-mass"), ({"a": 0, "b": 0}, "jeffreys")])
def test_unstated_prior_disagrees_and_names_its_option(changes, variant):
    result = sc.check_derivation({"log_weight": build_formula("log_weight", lambda _: changes)}, mcmc=False)
    assert result.verdict == "disagree"
    assert f"--assume {variant}" in result.reason


def test_command_states_the_assumed_prior(cli, tmp_path):
    (tmp_path / "mine.py").write_text("def degrees_of_freedom(n, p):\n    return n + p\n")
    outcome = cli("check-derivation", "mine.py", "--assume", "g-prior", "--no-mcmc", "--json")
    assert (outcome.status, outcome.record["run"]["assume"]) == (1, ["g-prior", "jeffreys"])
    assert "Affected: degrees_of_freedom. It is the correct value + p" in outcome.record["reason"]


@pytest.mark.slow
def test_mcmc_rejects_only_the_wrong_formula_under_a_point_mass():
    wrong = {"scale_matrix": lambda **symbols: 1.5 * CORRECT["scale_matrix"](**symbols)}
    result = sc.check_derivation(CORRECT | wrong, assume=COMBINED, random_seed=1)
    assert {item.name: item.mcmc for item in result.formulas} == dict.fromkeys(CORRECT, "passed") | {
        "scale_matrix": "failed"
    }


@pytest.mark.parametrize(
    ("function", "assume", "message"),
    [
        (lambda g, tau1: 0, (), "assumes a g-prior, so it cannot use tau1"),
        (lambda u, v, alpha: 0, (), "cannot use alpha"),
        (lambda u, size_prior: 0, (), "cannot use size_prior"),
        (lambda sigma2: 0, "jeffreys", "cannot use sigma2"),
        (lambda p: 0, "pointmass", "Did you mean 'point-mass'"),
        (lambda gamma: np.zeros(gamma.sum()), (), "--assume point-mass"),
        (lambda gamma: np.zeros(9), "point-mass", "with zeros for the terms in the spike"),
    ],
)
def test_inapplicable_prior_is_rejected(function, assume, message):
    with pytest.raises(sc.InputError, match=message):
        sc.check_derivation({"location": function}, assume=assume, mcmc=False)
