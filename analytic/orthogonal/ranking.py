"""The most probable models of an orthogonal design, found without listing the others.

Up to a constant, log P(γ | y) = a'γ − k log r_γ, where r_γ is linear in γ. That is the maximum over t of

    S_t(γ) = a'γ − r_γ e^−t − k (t + log k − 1),

which is linear in γ, so that its best models are easy to list. Each of the best models overall is among the best at
its optimal t = log(r_γ / k), and a branch and bound over t finds them all. A known σ² is the single t = log σ².
"""

import heapq
import math
from functools import cache

import numpy as np
from scipy.special import logit

from analytic.orthogonal.design import OrthogonalDesign
from slabspec.support.arrays import Array

TIE_TOLERANCE = 1e-9  # in log probability


def find_top_models(design: OrthogonalDesign, count: int) -> tuple[Array, Array]:
    """Return the `count` most probable models, as rows of booleans, and their unnormalised log weights."""
    problem, k, b, sigma2 = design.problem, design.shape, design.prior.b, design.prior.sigma2
    free, c = problem.free_indices, design.unit.c
    a = (logit(problem.alpha) - np.log(c.slab / c.spike) / 2)[free]
    min_half_Q = float(design.compute_Q(problem.alpha > 0)) / 2
    min_rate = b + min_half_Q
    scores: dict[bytes, float] = {}

    @cache
    def score_models(t: float) -> tuple[set[bytes], float]:
        """Score the best models at t. Return them, and their minimum S_t."""
        gamma = np.tile(problem.alpha == 1, (count, 1))
        log_odds = logit(problem.alpha) + design.compute_conditional(math.exp(t), problem.alpha).log_bayes_factor
        gamma[:, free] = _find_top_subsets(log_odds[free], count)
        linear, half_Q = gamma[:, free] @ a, design.compute_Q(gamma) / 2
        keys = list(map(bytes, np.packbits(gamma, axis=1)))
        fit = half_Q / sigma2 if sigma2 else k * np.log1p((half_Q - min_half_Q) / min_rate)
        scores.update(zip(keys, linear - fit, strict=True))
        constant = 0 if sigma2 else k * (t + math.log(k / min_rate) - 1)
        return set(keys), np.min(linear - (b + half_Q) * math.exp(-t)) - constant

    if sigma2:
        score_models(math.log(sigma2))
    else:
        t_min, t_max = np.log((b + design.compute_Q(np.array([problem.alpha > 0, problem.alpha == 1])) / 2) / k)
        intervals = [(-math.inf, t_min, t_max)]
        while intervals:
            _, start, stop = heapq.heappop(intervals)
            (first, min_first), (last, min_last) = score_models(start), score_models(stop)
            half = (stop - start) / 2
            max_decrease = k * (math.expm1(half) - half)  # of S_t, from a model's optimal t to an endpoint
            bound = max(min_first, min_last) + max_decrease
            if first != last and max_decrease > TIE_TOLERANCE and bound > heapq.nlargest(count, scores.values())[-1]:
                heapq.heappush(intervals, (-bound, start, start + half))
                heapq.heappush(intervals, (-bound, start + half, stop))

    best = heapq.nlargest(count, scores, key=scores.__getitem__)
    packed = np.frombuffer(b"".join(best), dtype=np.uint8).reshape(count, -1)
    return np.unpackbits(packed, axis=1, count=problem.p).astype(bool), np.array([scores[key] for key in best])


def _find_top_subsets(log_odds: Array, count: int) -> Array:
    """Return the `count` most probable outcomes of independent Bernoulli variables, by flipping the mode."""
    order = np.argsort(abs(log_odds), kind="stable")[:count]
    costs, outcomes = abs(log_odds[order]).tolist(), np.tile(log_odds > 0, (count, 1))
    queue: list[tuple[float, tuple[int, ...]]] = [(0.0, ())]
    for outcome in outcomes:
        cost, flips = heapq.heappop(queue)
        outcome[order[list(flips)]] ^= True
        next_flip = flips[-1] + 1 if flips else 0
        if next_flip < len(costs):
            heapq.heappush(queue, (cost + costs[next_flip], (*flips, next_flip)))
            if flips:
                heapq.heappush(queue, (cost + costs[next_flip] - costs[flips[-1]], (*flips[:-1], next_flip)))
    return outcomes
