from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest

import slabcheck as sc

TAU0, TAU1, A, B, S = 0.3, 2.0, 3.0, 1.5, 4.0
ALPHA = np.array([0.2, 0.5, 0.7])
RNG = np.random.default_rng(0)
X = RNG.normal(size=(30, 3)) + np.array([0, 1, -2])
Y = 1 + X @ [1, 0, 0.3] + RNG.normal(size=30)


def build_problem(intercept=True, **prior):
    prior = {"tau0": TAU0, "tau1": TAU1, "alpha": ALPHA, "a": A, "b": B, "s": S} | prior
    return sc.Problem(X, Y, sc.Prior(**prior), intercept=intercept)


def add_sigma():
    return pt.sqrt(pm.InverseGamma("sigma2", A, B))


def add_gamma():
    return pm.Bernoulli("gamma", ALPHA)


def add_beta(gamma, sigma):
    return pm.Normal("beta", 0, sigma * pt.switch(gamma, TAU1, TAU0))


def add_likelihood(beta, sigma):
    pm.Normal("y", pm.Flat("intercept") + X @ beta, sigma, observed=Y)


def build_model(sigma=add_sigma, gamma=add_gamma, beta=add_beta, likelihood=add_likelihood):
    with pm.Model() as model:
        scale = sigma()
        likelihood(beta(gamma(), scale), scale)
    return model


def add_gamma_with_q(s=S):
    return pm.Bernoulli("gamma", pm.Beta("q", s * ALPHA, s * (1 - ALPHA)))


def add_mixture(weights, sigma):
    return pm.Mixture(
        "beta", pt.stack([1 - weights, weights], -1), [pm.Normal.dist(0, sigma * t) for t in (TAU0, TAU1)]
    )


def add_noncentred(gamma, sigma, tau0=TAU0):
    return pm.Deterministic("beta", sigma * pt.switch(gamma, TAU1, tau0) * pm.Normal("latent", shape=3))


def add_pseudo_prior(gamma, sigma):
    slab = pm.Normal("slab", pt.switch(gamma, 0, 1.3), pt.switch(gamma, sigma * TAU1, 0.1))
    return pm.Deterministic("beta", pt.switch(gamma, slab, sigma * TAU0 * pm.Normal("spike", shape=3)))


def add_sigma_with_potential(jacobian=1):
    sigma = pm.HalfFlat("sigma")
    pm.Potential("prior", pm.logp(pm.InverseGamma.dist(A, B), sigma**2) + jacobian * pt.log(sigma))
    return sigma


def add_log_sigma():
    log_sigma = pm.Flat("log_sigma")
    pm.Potential("prior", -2 * A * log_sigma - B * pt.exp(-2 * log_sigma))
    return pm.Deterministic("sigma", pt.exp(log_sigma))


def add_centred_likelihood(beta, sigma):
    level = pm.Flat("level")
    pm.Deterministic("intercept", level - X.mean(axis=0) @ beta)
    pm.Normal("y", level + (X - X.mean(axis=0)) @ beta, sigma, observed=Y)
    pm.Normal("prediction", level, sigma)


def add_likelihood_without_intercept(beta, sigma):
    pm.Normal("y", (X - X.mean(axis=0)) @ beta, sigma, observed=Y - Y.mean())
    pm.Potential("lost_row", pt.log(sigma))


EQUIVALENT_MODELS = {
    "with q": {"gamma": add_gamma_with_q},
    "gamma summed out": {"gamma": lambda: ALPHA, "beta": add_mixture},
    "gamma summed out, with q": {"gamma": lambda: pm.Beta("q", S * ALPHA, S * (1 - ALPHA)), "beta": add_mixture},
    "non-centred, precision": {"beta": add_noncentred, "sigma": lambda: pm.Gamma("precision", A, B) ** -0.5},
    "pseudo-prior, log sigma": {"beta": add_pseudo_prior, "sigma": add_log_sigma},
    "centred columns, sigma": {"likelihood": add_centred_likelihood, "sigma": add_sigma_with_potential},
    "intercept integrated out": {"likelihood": add_likelihood_without_intercept},
    "exclusion indicators": {"gamma": lambda: pm.Deterministic("gamma", 1 - pm.Bernoulli("excluded", 1 - ALPHA))},
}
DIFFERENT_MODELS = {
    "spike 0.1% wider": ("prior of beta", {"beta": lambda gamma, sigma: add_noncentred(gamma, sigma, TAU0 * 1.001)}),
    "slab not scaled by sigma": ("prior of beta", {"beta": lambda gamma, _: add_beta(gamma, 1.0)}),
    "point mass": ("prior of beta", {"beta": lambda gamma, sigma: add_noncentred(gamma, sigma, 0)}),
    "mixture weights": ("prior of beta", {"gamma": lambda: ALPHA * 1.001, "beta": add_mixture}),
    "alpha 0.1% larger": ("prior of gamma", {"gamma": lambda: pm.Bernoulli("gamma", ALPHA * 1.001)}),
    "concentration of q": ("prior of q", {"gamma": lambda: add_gamma_with_q(2 * S)}),
    "shared q": ("prior of q", {"gamma": lambda: pm.Bernoulli("gamma", pm.Beta("q", 1, 1), shape=3)}),
    "missing Jacobian": ("prior of sigma2", {"sigma": lambda: add_sigma_with_potential(jacobian=0)}),
    "known sigma": ("prior of sigma2", {"sigma": lambda: 1.0}),
    "variance as sd": ("likelihood", {"likelihood": lambda beta, sigma: add_likelihood(beta, sigma**2)}),
    "no intercept": ("likelihood", {"likelihood": lambda beta, sigma: pm.Normal("y", X @ beta, sigma, observed=Y)}),
    "bounded intercept": (
        "prior of intercept",
        {
            "likelihood": lambda beta, sigma: pm.Normal(
                "y", pm.Uniform("intercept", -50, 50) + X @ beta, sigma, observed=Y
            )
        },
    ),
}
UNDECIDABLE_MODELS = {
    "matches no parameter": {"gamma": lambda: pm.Bernoulli("z", ALPHA)},
    "one-to-one and affine": {"beta": lambda gamma, sigma: pm.Deterministic("beta", abs(pm.Normal("z", 0, 1 + gamma)))},
    "cannot be integrated out": {
        "beta": lambda gamma, sigma: pm.Deterministic(
            "beta", pt.switch(gamma, pm.Flat("slab", shape=3), pm.Normal("spike", 0, sigma * TAU0, shape=3))
        )
    },
    "can be negative": {"sigma": lambda: pt.sqrt(pm.Deterministic("sigma2", pm.Normal("root") ** 2))},
    "not binary": {"gamma": lambda: pm.Deterministic("gamma", pm.Uniform("u", shape=3) < ALPHA)},
    "affect no parameter": {
        "beta": add_pseudo_prior,
        "likelihood": lambda _, sigma: add_likelihood(pm.modelcontext(None)["slab"], sigma),
    },
}


@pytest.mark.parametrize("name", EQUIVALENT_MODELS)
def test_equivalent_model_agrees(name):
    result = sc.check_model(build_problem(), build_model(**EQUIVALENT_MODELS[name]))
    result.assert_agrees()
    assert result.failed == ()


@pytest.mark.parametrize("name", DIFFERENT_MODELS)
def test_different_model_disagrees_in_the_changed_part(name):
    part, changes = DIFFERENT_MODELS[name]
    result = sc.check_model(build_problem(), build_model(**changes))
    assert (result.verdict, result.failed) == ("disagree", (part,))


@pytest.mark.parametrize("message", UNDECIDABLE_MODELS)
def test_undecidable_model_raises(message):
    with pytest.raises(sc.InputError, match=f"Cannot decide.*{message}"):
        sc.check_model(build_problem(), build_model(**UNDECIDABLE_MODELS[message]))


@pytest.mark.parametrize(
    ("rename", "message"),
    [
        ({"gama": "gamma"}, "Did you mean 'gamma'"),
        ({"gamma": "indicator"}, "indicator"),
        ({"sigma2": "sigma", "intercept": "precision"}, "same parameter"),
        ({"beta": "q"}, "no variable named beta"),
        ({"gamma": "sigma"}, "3 elements, but sigma must have 1"),
    ],
)
def test_invalid_rename_raises(rename, message):
    with pytest.raises(sc.InputError, match=message):
        sc.check_model(build_problem(), build_model(), rename)


def test_coordinates_order_the_terms_and_float32_constants_are_tolerated():
    with pm.Model(coords={"term": ["x3", "x2", "x1"]}) as model:
        sigma, indicators = pt.sqrt(2.0), pm.Bernoulli("z", ALPHA[::-1], dims="term")
        beta = pm.Normal("b", 0, sigma * pt.switch(indicators, 2.0, 0.5), dims="term")
        pm.Normal("y", X[:, ::-1] @ beta, sigma, observed=Y)
    problem = build_problem(intercept=False, tau0=0.5, sigma2=2)
    sc.check_model(problem, model, {"z": "gamma", "b": "beta"}).assert_agrees()


def test_error_below_rounding_gets_no_verdict():
    def add_shifted_likelihood(beta, sigma):
        pm.Normal("y", pm.Flat("intercept") + X @ beta, sigma, observed=Y + 1e12)

    model = build_model(gamma=lambda: pm.Bernoulli("gamma", ALPHA * 1.01), likelihood=add_shifted_likelihood)
    with pytest.raises(sc.InputError, match="rounding could hide"):
        sc.check_model(replace(build_problem(), y=Y + 1e12), model)


def test_large_constant_does_not_hide_an_error():
    with build_model(gamma=lambda: pm.Bernoulli("gamma", ALPHA * 1.001)) as model:
        pm.Potential("constant", pt.as_tensor(np.float64(1e8)))
    result = sc.check_model(build_problem(), model)
    assert result.failed == ("prior of gamma",)
    assert "It differs in the prior of gamma" in str(result)


@pytest.mark.slow
def test_validate_names_the_part_that_differs():
    result = sc.validate(build_problem(), 100, tune=100, chains=2, model=build_model(sigma=lambda: 1.0), random_seed=0)
    assert (result.verdict, result.judgement.density.passed) == ("disagree", False)
    assert any("prior of sigma2" in note for note in result.notes)


@pytest.mark.slow
def test_validate_samples_a_renamed_model_with_builtin_steps():
    model = build_model(sigma=lambda: pm.Gamma("tau", A, B) ** -0.5, gamma=lambda: ALPHA, beta=add_mixture)
    result = sc.validate(build_problem(), 1000, tune=500, model=model, rename={"tau": "precision"}, random_seed=0)
    assert result.judgement.density.passed
    assert set(result.draws.variables) == {"beta", "sigma2", "intercept"}
    result.assert_agrees()  # false-failure rate 0.005
