import numpy as np
import pymc as pm
import pytest
from scipy import stats

from mcmc_models import prior_predictive
from mcmc_models.prior_predictive import PriorPredictive
from slabspec.errors import InputError

MIN_P_VALUE = 1e-4  # the false-failure rate of each Kolmogorov-Smirnov test


@pytest.mark.parametrize("is_symbolic", [False, True])
def test_draws_and_densities_match_scipy_across_chunks(is_symbolic, monkeypatch):
    monkeypatch.setattr(prior_predictive, "MAX_CHUNK_ELEMENTS", 200)
    with pm.Model() as model:
        scale = pm.HalfStudentT("scale", 5, 1) if is_symbolic else pm.HalfNormal("scale")
        mu = pm.Normal("mu", pm.Data("center", 3.0), scale, shape=2)
        noise = pm.Normal("noise", shape=mu.shape)  # depends on mu only through its shape
        pm.Normal("y", mu + noise, 2, observed=np.zeros(2))
    prior = PriorPredictive(model)
    batch = prior.draw_batch(500, np.random.default_rng(1))
    scale, mu, noise, y = batch["scale"][:, None], batch["mu"], batch["noise"], batch["y"]
    for standardized in (mu - 3) / scale, noise, (y - mu - noise) / 2:
        assert len(np.unique(standardized)) == standardized.size
        assert stats.kstest(standardized.ravel(), "norm").pvalue > MIN_P_VALUE

    terms, scores = prior.evaluate_density(batch)
    np.testing.assert_allclose(terms[:, 1], stats.norm(3, scale).logpdf(mu).sum(axis=1))
    np.testing.assert_allclose(terms[:, 3], stats.norm(mu + noise, 2).logpdf(y).sum(axis=1))
    np.testing.assert_allclose(scores["mu"], (3 - mu) / scale**2 + (y - mu - noise) / 4)
    np.testing.assert_allclose(prior.evaluate_log_joint(batch), terms.sum(axis=1))
    is_negative = np.arange(500) == 7
    invalid = {**batch, "scale": np.where(is_negative, -1, batch["scale"])}
    np.testing.assert_array_equal(np.isfinite(prior.evaluate_log_joint(invalid)), ~is_negative)


def test_data_that_holds_observations_is_never_fixed():
    with pm.Model() as model:
        mu, counts = pm.Normal("mu", pm.Data("center", 1.0)), pm.Data("counts", [1, 2])
        pm.Normal("y", mu, observed=counts, shape=counts.shape)
        pm.Normal("log_y", mu, observed=pm.math.log(pm.Data("raw", [2.0, 3.0])))
    prior = PriorPredictive(model)
    assert (prior.fixed_data, prior.observed_data) == ({"center": 1.0}, {"counts": "y"})


def add_empirical_prior():
    data = pm.Data("data", [1.0, 2.0])
    pm.Normal("y", pm.Normal("mu", data.mean()), observed=data)


@pytest.mark.parametrize(
    ("add_variables", "message"),
    [
        (lambda: pm.Normal("y", pm.Normal("a") + pm.Flat("mu"), observed=0), "mu cannot be drawn.*improper"),
        (lambda: pm.Potential("jeffreys", -pm.HalfNormal("sigma")), "the potential jeffreys"),
        (lambda: pm.Normal("mu", shape=3, transform=pm.distributions.transforms.ordered), "transform of mu"),
        (lambda: pm.InverseGamma("sigma2", 1e-3, 1e-3), "sigma2 are not finite"),
        (lambda: pm.CustomDist("x", random=lambda rng, size: rng.normal(size=size)), "no log density"),
        (lambda: pm.Normal("y", observed=0), "no free variable"),
        (lambda: pm.Normal("mu", shape=2001), "2,001 free scalars"),
        (lambda: pm.Normal("y", pm.Normal("mu"), observed=np.zeros(10_001)), "10,001 observed scalars"),
        (add_empirical_prior, "data is both observed and a parameter"),
    ],
)
def test_a_model_that_cannot_be_simulated_raises_input_error(add_variables, message):
    with pm.Model() as model:
        add_variables()
    with pytest.raises(InputError, match=message):
        PriorPredictive(model)
