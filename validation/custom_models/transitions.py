"""Transitions proposed from each draw, with their acceptance probabilities under a claimed density.

Barker's acceptance probability is a = r / (1 + r), where r = π(x′) q(x | x′) / (π(x) q(x′ | x)). If x follows π, then
by detailed balance the flow a (f(x′) − f(x)) has mean zero for any function f. This needs no gradient and no
normalizing constant, and holds for discrete and constrained variables.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, pairwise

import numpy as np
from scipy.special import expit

from slabspec.support.arrays import Array, LogDensity
from slabspec.support.progress import track_progress
from validation.custom_models.claimed_density import ClaimedDensity
from validation.custom_models.proposals import DrawProposal
from validation.inference.test_statistics import Statistic

MAX_DRAWS, MAX_PROPOSALS = 40_000, 200_000  # each costs one call of the claimed density
MAX_STORED_VALUES = 30_000_000  # proposals × elements
MIN_PROPOSALS_PER_DRAW = 3
ROUNDING_TOLERANCE = 1e-9
PROPOSAL_SEED = 1965  # any constant: it makes the verdict a function of the draws alone


@dataclass(frozen=True)
class Transitions:
    """Draws and proposals. Along the first axis, index 0 holds the draws, and each later index one proposal per draw.

    Attributes:
        points: Shaped (1 + proposal, chain, draw, element).
        log_densities: The claimed log density at `points`, shaped (1 + proposal, chain, draw).
        log_ratios: log r, shaped (proposal, chain, draw).
        columns: Each variable's range along the element axis.
    """

    points: Array
    log_densities: Array
    log_ratios: Array
    columns: Mapping[str, slice]

    @cached_property
    def acceptance(self) -> Array:
        """Barker's acceptance probability of each proposal."""
        return expit(self.log_ratios)

    def compute_flow(self, name: str, feature: Array, tolerance: float = ROUNDING_TOLERANCE) -> Statistic:
        """The flow of `feature`, which holds f at `points`, averaged over the proposals of each draw."""
        changes = np.subtract(feature[1:], feature[0], dtype=float)
        flows = self.acceptance * changes
        # By detailed balance E a²Δ² = E aΔ² / 2, which also counts transitions into states that have few draws.
        variance = np.mean(flows * changes) / (2 * len(flows))
        return Statistic(name, "balance", flows.mean(axis=0), 0, variance, tolerance)


def propose_transitions(
    variables: Mapping[str, Array],
    claim: ClaimedDensity,
    log_prior: LogDensity | None,
    proposals_per_draw: int,
    progressbar: bool,
) -> Transitions:
    """Propose transitions from each draw, and evaluate `claim` on them, within the support of `log_prior`.

    The draws are thinned, and `proposals_per_draw` is reduced, where they exceed the limits on time and memory.
    """
    sizes = [values[0, 0].size for values in variables.values()]
    bounds = pairwise(accumulate(sizes, initial=0))
    columns = {name: slice(*pair) for name, pair in zip(variables, bounds, strict=True)}
    discrete = np.repeat([values.dtype.kind == "i" for values in variables.values()], sizes)
    draws = np.concatenate([values.reshape(*values.shape[:2], -1) for values in variables.values()], -1, dtype=float)

    max_proposals = min(MAX_PROPOSALS, MAX_STORED_VALUES // discrete.size)
    draws = draws[:, :: -(-draws[..., 0].size // min(MAX_DRAWS, max_proposals // MIN_PROPOSALS_PER_DRAW))]
    rows = draws.reshape(-1, discrete.size)
    proposal_count = min(proposals_per_draw, max(max_proposals // len(rows), MIN_PROPOSALS_PER_DRAW))

    def evaluate_rows(log_density: LogDensity, points: Array) -> Array:
        arrays = [
            points[:, columns[name]].reshape(-1, *values.shape[2:]).astype(values.dtype)
            for name, values in variables.items()
        ]
        return np.array([log_density(dict(zip(variables, row, strict=True))) for row in zip(*arrays, strict=True)])

    proposal, rng = DrawProposal(rows, columns, discrete), np.random.default_rng(PROPOSAL_SEED)
    points, log_densities, log_ratios = [rows], [evaluate_rows(claim.evaluate_draw, rows)], []
    with track_progress("Evaluating the log density", proposal_count, progressbar) as advance:
        for _ in range(proposal_count):
            proposed, log_hastings_ratios = proposal.sample(rng)
            points.append(proposed)
            log_densities.append(evaluate_rows(partial(claim.evaluate_proposal, log_prior=log_prior), proposed))
            with np.errstate(invalid="ignore"):
                log_ratios.append(np.fmax(log_densities[-1] - log_densities[0] + log_hastings_ratios, -np.inf))
            advance(1)
    shape = (-1, *draws.shape[:2])
    return Transitions(
        np.reshape(points, (*shape, discrete.size)),
        np.reshape(log_densities, shape),
        np.reshape(log_ratios, shape),
        columns,
    )
