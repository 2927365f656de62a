"""One Markov chain: its state, its random generator, and the log density that is bound to them."""

import math

import numpy as np

from mcmc_models.joint_step.log_density import CompiledLogDensity
from mcmc_models.joint_step.proposal_parameters import ProposalParameters
from mcmc_models.joint_step.state import Point
from mcmc_models.joint_step.transitions import LOGP, PROPOSAL_LOGP, ChainWorkspace, run_transitions
from slabspec.support.arrays import Array


class JointChain:
    """A chain on `density`, with the proposals of `params`. Call `set_point` or `disperse_start` first."""

    def __init__(self, density: CompiledLogDensity, params: ProposalParameters, rng: np.random.Generator) -> None:
        self._density, self._params, self._rng = density, params, rng
        self._work = ChainWorkspace.from_state(density.layout.constants, density.problem.p, density.prior.free_count)

    def set_point(self, point: Point) -> None:
        """Move to `point`, which also gives the values of any variables that the chain does not update."""
        work, layout = self._work, self._density.layout
        self._bind_density(point)
        work.state[:] = work.candidate[:] = layout.to_state(point)
        work.models.indicators[:-2] = work.state[layout.gamma]
        work.statistics[[LOGP, PROPOSAL_LOGP]] = self._logp(), math.nan

    def disperse_start(self, other_values: Point) -> bool:
        """Move to a random model of a random size, so that R-hat detects chains that do not mix.

        Returns whether the log density is finite there. If it is not, the chain has no valid state.
        """
        work, rng = self._work, self._rng
        self._bind_density(other_values)
        size = rng.choice(np.flatnonzero(np.isfinite(self._params.weights.size_log_weights)))
        work.state[self._density.layout.gamma] = rng.permutation(self._density.prior.free_count) < size
        work.statistics[[LOGP, PROPOSAL_LOGP]] = math.nan, 0
        return bool(self.advance_draws(1, is_tuning=False)[1][0])

    def advance_draws(self, count: int, is_tuning: bool) -> tuple[Array, Array]:
        """The next `count` states, and whether each block move was accepted. The GIL is released."""
        states, accepted = np.empty((count, len(self._work.state))), np.empty(count, bool)
        run_transitions(self._params, self._work, self._logp.addresses, self._rng, is_tuning, states, accepted)
        return states, accepted

    def _bind_density(self, other_values: Point) -> None:
        views = self._density.layout.to_point(self._work.candidate, self._work.models.indicators)
        self._logp = self._density.bind_point(other_values | views)
