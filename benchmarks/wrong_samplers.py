"""Built-in samplers that fail on this model, and the verdict on each. Exits 1 if biased draws get agree.

python -m benchmarks.wrong_samplers [SEED]
"""

import sys
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pymc as pm

import slabcheck as sc
from mcmc_models.any_model import suppress_pymc_warnings
from mcmc_models.hierarchical import build_regression
from mcmc_models.hyperparameters import Hyperparameters
from validation.simulation.problems import DEFAULT_PRIOR

MAX_PIP_ERROR = 0.05  # unlikely to be exceeded by chance at an ESS of 400


def sample_non_centred(problem: sc.Problem, random_seed: int) -> Any:
    """β = σ τ_γ z, with PyMC's built-in step methods."""

    def add_coefficients(problem: sc.Problem, prior: Hyperparameters, sigma: Any) -> Any:
        gamma = pm.Bernoulli("gamma", prior.alpha, dims="term")
        tau = pm.math.switch(gamma, prior.tau[1], prior.tau[0])
        return pm.Deterministic("beta", sigma * tau * pm.Normal("z", dims="term"), dims="term")

    return sc.sample(
        problem, sampler="literal", model=build_regression(problem, add_coefficients), random_seed=random_seed
    )


def sample_smc(problem: sc.Problem, random_seed: int) -> Any:
    """Sequential Monte Carlo on the literal hierarchy."""
    options = {"chains": 4, "cores": 1, "progressbar": False, "compute_convergence_checks": False}
    with suppress_pymc_warnings():
        return pm.sample_smc(1000, model=sc.build_model(problem), random_seed=random_seed, **options)


RUNS = [
    ("literal", 0.01, partial(sc.sample, sampler="literal")),
    ("marginalized", 1e-4, partial(sc.sample, sampler="marginalized")),
    ("marginalized, target_accept=0.95", 1e-4, partial(sc.sample, sampler="marginalized", target_accept=0.95)),
    ("non-centred", 0.1, sample_non_centred),
    ("pm.sample_smc", 0.01, sample_smc),
]


def main(seed: int = 1) -> int:
    """Print a Markdown table, one row per run."""
    print("| Sampler | τ0 | Largest R-hat | Divergences | Largest error in inclusion | Verdict | Stuck on |")
    print("| --- " * 7 + "|")
    has_false_agree = False
    for name, tau0, sample in RUNS:
        problem = sc.simulate(100, 8, prior=replace(DEFAULT_PRIOR, tau0=tau0), random_seed=seed)
        result = sc.compare(sc.exact_posterior(problem), sample(problem, random_seed=seed))
        inclusion = result.checks().query("family == 'inclusion'")
        error = np.abs(inclusion.sampled - inclusion.exact).max()
        r_hat, judgement = result.summary().loc[list(result.scalars)].r_hat.max(), result.judgement
        cells = [name, f"{tau0:g}", f"{r_hat:.3f}", judgement.divergences, f"{error:.2f}", result.verdict]
        print("", *cells, ", ".join(judgement.stuck), "", sep=" | ", flush=True)
        has_false_agree |= result.verdict == "agree" and error > MAX_PIP_ERROR
    return int(has_false_agree)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
