"""A PyMC step method whose mixing does not depend on the spike's scale."""

from typing import Any, ClassVar

import numpy as np
import pymc as pm
from pymc.step_methods.compound import BlockedStep

from mcmc_models.joint_step.chain import JointChain
from mcmc_models.joint_step.log_density import CompiledLogDensity
from mcmc_models.joint_step.proposal_parameters import build_proposal_parameters
from mcmc_models.joint_step.state import Point
from slabspec.problem import Problem


class JointStep(BlockedStep):
    """Metropolis–Hastings on (q, γ, σ², β, intercept). Only the model's own log density accepts a proposal.

    Each draw is one block move, which updates γ by many flips and swaps and then redraws the other variables given γ.
    A random number of local moves follows: one term's (q_j, γ_j, β_j), and a random walk in one coordinate. Proposals
    are derived from `problem`. If `model` differs from it, block moves are rejected, and tuning adds local moves.

        with build_model(problem):
            idata = pm.sample(step=JointStep(problem))
    """

    name = "joint"
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {"accepted": (bool, []), "tune": (bool, [])}

    def __new__(cls, problem: Problem, model: pm.Model | None = None) -> JointStep:
        return super().__new__(cls, model=model)

    def __init__(self, problem: Problem, model: pm.Model | None = None) -> None:
        self._density = CompiledLogDensity(problem, pm.modelcontext(model))
        self._params = build_proposal_parameters(problem)
        self.vars = self._density.layout.value_vars
        self.setup_chain(np.random.default_rng(), tune=1, draws=0)

    def __reduce__(self) -> tuple[Any, ...]:
        """Addresses are valid in one process only, so a copy is built from the problem and the model."""
        return type(self), (self._density.problem, self._density.model)

    def setup_chain(self, rng: Any, tune: int, draws: int) -> None:
        """Reset all per-chain state, including `tune`, which a `CompoundStep` does not reset."""
        super().setup_chain(rng, tune, draws)
        self.tune = tune > 0
        self._chain = JointChain(self._density, self._params, self.rng)
        self._point: Point = {}

    def step(self, point: Point) -> tuple[Point, list[dict[str, bool]]]:
        """Advance the chain by one draw."""
        is_dispersed = self.tune and not self._point and self._chain.disperse_start(point)
        if point is not self._point and not is_dispersed:  # the first draw, or another step method changed the point
            self._chain.set_point(point)
        states, accepted = self._chain.advance_draws(1, self.tune)
        self._point = point | self._density.layout.to_point(states[0])
        return self._point, [{"accepted": bool(accepted[0]), "tune": self.tune}]
