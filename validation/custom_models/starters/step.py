"""My sampler. Check it with: slabcheck check-derivation FILE.py

Replace the model with a small instance of your own. Its priors must be proper, since the check simulates from them.

A step takes `state`, a dict of the free variables, observed variables and pm.Data, and `rng`, a NumPy generator. It
returns a dict of new values. It must read the observations from `state`, because each replicate has its own.
"""
# mypy: allow-untyped-defs

import numpy as np
import pymc as pm

with pm.Model() as model:
    location = pm.Normal("mu", 0, sigma=2)
    variance = pm.InverseGamma("sigma2", alpha=3, beta=2)
    pm.Normal("y", location, pm.math.sqrt(variance), observed=[0.8, 2.1, 1.4, -0.3])


def update_mu(state, rng):
    precision = len(state["y"]) / state["sigma2"] + 1 / 2**2
    return {"mu": rng.normal(state["y"].sum() / state["sigma2"] / precision, precision**-0.5)}


def update_sigma2(state, rng):
    residuals = state["y"] - state["mu"]
    return {"sigma2": (2 + np.sum(residuals**2) / 2) / rng.gamma(3 + len(residuals) / 2)}


# Each named step is checked alone, which locates an error. One function for the whole sweep works too.
step = {"mu": update_mu, "sigma2": update_sigma2}
