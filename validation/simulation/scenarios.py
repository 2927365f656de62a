"""Named configurations of simulated problems."""

from dataclasses import dataclass

from slabspec.prior import Prior
from slabspec.problem import Problem
from slabspec.support.arrays import Seed
from validation.simulation.problems import DEFAULT_PRIOR, simulate


@dataclass(frozen=True)
class Scenario:
    """The arguments of `simulate`, except the seed."""

    n: int = 100
    p: int = 8
    design: str = "ar1"
    rho: float = 0.6
    beta: str | None = None
    signal: float = 1.0
    prior: Prior = DEFAULT_PRIOR
    intercept: bool = False
    standardize: bool = False
    weights: str | None = None
    groups: int | None = None

    def simulate_problem(self, random_seed: Seed) -> Problem:
        """Simulate one data set."""
        return simulate(**vars(self), random_seed=random_seed)


_modify_prior = DEFAULT_PRIOR.with_changes
SCENARIOS = {
    "ar1": Scenario(),
    "independent": Scenario(design="independent"),
    "block": Scenario(design="block", p=9, rho=0.8),
    "orthogonal": Scenario(design="orthogonal", prior=_modify_prior(sigma2=1)),
    "prior-drawn": Scenario(beta="prior", prior=_modify_prior(tau1=1)),
    "wide-spike": Scenario(prior=_modify_prior(tau0=0.1)),
    "noise": Scenario(signal=0),
    "small-n": Scenario(n=10, p=4, intercept=True),
    "collinear": Scenario(rho=0.99),
    "duplicate": Scenario(design="duplicate"),
    "wide": Scenario(n=8, p=13),
    "rare": Scenario(prior=_modify_prior(alpha=0.001), signal=1.5),
    "unscaled": Scenario(design="unscaled", intercept=True),
    "large": Scenario(n=200, p=30),
    "point-mass": Scenario(prior=_modify_prior(tau0=0)),
    "g-prior": Scenario(prior=_modify_prior(g="n"), intercept=True),
    "beta-binomial": Scenario(prior=_modify_prior(beta_binomial=(1, 3))),
    "weights": Scenario(weights="random", intercept=True, standardize=True),
    "groups": Scenario(groups=2, intercept=True, standardize=True),
}
