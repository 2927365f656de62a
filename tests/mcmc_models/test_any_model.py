from contextlib import nullcontext
from itertools import count

import numpy as np
import pymc as pm
import pytensor
import pytest
from scipy import stats

import slabcheck as sc
from mcmc_models import any_model


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning", "ignore:More chains")
@pytest.mark.parametrize("cores", [1, 2])
@pytest.mark.parametrize("interrupt_at", [5, 150, 395], ids=["tuning", "first chain", "last chain"])
def test_ctrl_c_aborts_check_posterior(monkeypatch, cores, interrupt_at):
    draw_counter = count()

    def interrupt_once(amount):
        if next(draw_counter) == interrupt_at:
            raise KeyboardInterrupt

    monkeypatch.setattr(any_model, "track_progress", lambda *_: nullcontext(interrupt_once))
    with pm.Model() as model:
        pm.Bernoulli("x", 0.5)
    with pytest.raises(KeyboardInterrupt):
        sc.check_posterior(model, marginals={"x": stats.bernoulli(0.5)}, draws=100, tune=100, chains=2, cores=cores)
    assert next(draw_counter) == interrupt_at + 1


@pytest.mark.parametrize("floatX", ["float32", "float64"])
@pytest.mark.parametrize(
    ("family", "location", "n"), [("normal", 3, 20), ("normal", 1000, 5000), ("poisson", 5000, 10)]
)
def test_the_float32_error_estimate_bounds_the_actual_error(floatX, family, location, n):
    rng = np.random.default_rng(0)
    sd = 1 if family == "normal" else np.sqrt(location)
    y = rng.normal(location, sd, n) if family == "normal" else rng.poisson(location, n)
    with pytensor.config.change_flags(floatX=floatX):
        with pm.Model() as model:
            mu = pm.Exponential("mu", 0.001, initval=location)
            (pm.Normal if family == "normal" else pm.Poisson)("y", mu, observed=y)
        log_density = any_model.compile_joint_log_density(model)
    points = [{"mu": mu} for mu in rng.normal(y.mean(), sd / np.sqrt(n), 50).astype(floatX).astype(float)]
    log_likelihood = stats.norm.logpdf if family == "normal" else stats.poisson.logpmf
    differences = [log_density(point) - log_likelihood(y, point["mu"]).sum() + 0.001 * point["mu"] for point in points]
    estimate = max(map(log_density.estimate_float32_error, points))
    assert np.abs(differences - np.median(differences)).max() <= max(estimate, 1e-8)
    assert estimate <= (1 if floatX == "float32" else 0)
