"""Sample the example with NumPyro, and save its draws as NPZ. NUTS updates β and σ², and Gibbs steps update γ."""

import argparse
import tomllib
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import MCMC, NUTS, DiscreteHMCGibbs

EXAMPLE_DIRECTORY = Path(__file__).resolve().parent


def define_model(X, y, tau0, tau1, alpha, a, b, s):
    sigma = jnp.sqrt(numpyro.sample("sigma2", dist.InverseGamma(a, b)))
    intercept = numpyro.sample("intercept", dist.ImproperUniform(dist.constraints.real, (), ()))
    with numpyro.plate("term", X.shape[1]):
        q = numpyro.sample("q", dist.Beta(s * alpha, s * (1 - alpha)))
        gamma = numpyro.sample("gamma", dist.Bernoulli(q))
        beta = numpyro.sample("beta", dist.Normal(0, sigma * jnp.where(gamma, tau1, tau0)))
    numpyro.sample("y", dist.Normal(intercept + X @ beta, sigma), obs=y)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("directory", type=Path, help="a new directory")
directory = parser.parse_args().directory
directory.mkdir(parents=True)

model = tomllib.loads((EXAMPLE_DIRECTORY.parent / "model.toml").read_text())
table = np.loadtxt(EXAMPLE_DIRECTORY.parent / "data.csv", delimiter=",", skiprows=1)
prior = {name: model[name] for name in ("tau0", "tau1", "alpha", "a", "b", "s")}

numpyro.enable_x64()
kernel = DiscreteHMCGibbs(NUTS(define_model))
mcmc = MCMC(kernel, num_warmup=1000, num_samples=2500, num_chains=4, chain_method="sequential")
mcmc.run(jax.random.key(1), table[:, :-1], table[:, -1], **prior, extra_fields=["hmc_state.diverging"])
diverging = mcmc.get_extra_fields(group_by_chain=True)["hmc_state.diverging"]
np.savez(directory / "draws.npz", **mcmc.get_samples(group_by_chain=True), diverging=diverging)
