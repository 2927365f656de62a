"""Bounds over a box, α_j ∈ [low_j, high_j].

Every posterior expectation is linear-fractional in each α_j, so by Lemma A.2 its extremes lie at vertices. One pass
for each term turns "spike or slab" into "α_j low or high" by mixing pairs of posteriors with Lemma A.3, which gives
all 2^p vertices in O(p 2^p). Only convex combinations are formed, so nothing cancels, overflows or underflows.
"""

import numpy as np

from analytic.bounds.extremes import TermExtrema, interpolate_alpha
from analytic.bounds.models import ModelEnumeration, TermMoments
from analytic.orthogonal.two_normals import compute_log_mixture, maximize_variance
from analytic.simd.compilation import compile_kernel
from slabspec.support.arrays import Array

LOG_BAYES_FACTOR_LIMIT = 700.0  # beyond this, only an α of exactly 0 or 1 outweighs the likelihood


class BoxSearch:
    """Bit k of a vertex's index is set if the k-th free term's α is at its upper endpoint."""

    def __init__(self, models: ModelEnumeration, low: Array, high: Array) -> None:
        self._free, self._low, self._high = models.free, low, high
        self._log_evidence, self._bayes_factors = models.log_marginal, []
        for j in self._free:
            spike, slab = self._log_evidence.reshape(-1, 2).T
            self._bayes_factors.append(np.exp((slab - spike).clip(-LOG_BAYES_FACTOR_LIMIT, LOG_BAYES_FACTOR_LIMIT)))
            self._log_evidence = np.concatenate([compute_log_mixture(alpha[j], spike, slab) for alpha in (low, high)])
        self._buffers = np.empty((2, 3, len(self._log_evidence)))

    def find_extrema(self, by_model: TermMoments) -> TermExtrema:
        """Compute the bounds of one term."""
        source, target = self._buffers
        np.stack(by_model, out=source)
        for j, bayes_factors in zip(self._free, self._bayes_factors, strict=True):
            _mix_pairs(self._low[j], self._high[j], bayes_factors, source, target.reshape(3, 2, -1))
            source, target = target, source
        vertices = np.column_stack([source.argmin(axis=1), source.argmax(axis=1)])
        values, alpha = np.take_along_axis(source, vertices, axis=1), self._get_vertex_alpha(vertices)
        _, mean, var = source
        values[2, 1], supports = _compute_outer_variance_bound(mean, var)
        reached, alpha[2, 1] = self._maximize_edge_variance(mean, var, np.append(supports, var.argmax()))
        return TermExtrema(values, alpha, reached)

    def _get_vertex_alpha(self, vertices: Array) -> Array:
        at_high = np.zeros((*vertices.shape, len(self._low)), dtype=bool)
        at_high[..., self._free] = vertices[..., None] >> np.arange(len(self._free)) & 1
        return np.where(at_high, self._high, self._low)

    def _maximize_edge_variance(self, mean: Array, var: Array, vertices: Array) -> tuple[Array, Array]:
        """Return the maximum variance on the edges incident to `vertices`, and its α. An edge mixes two posteriors."""
        flips = np.append(0, 1 << np.arange(len(self._free)))
        start, end = np.repeat(vertices, len(flips)), (vertices[:, None] ^ flips).ravel()
        weights, variances = maximize_variance(var[start], var[end], mean[end] - mean[start])
        best = variances.argmax()
        log_ratio = self._log_evidence[end[best]] - self._log_evidence[start[best]]
        start_alpha, end_alpha = self._get_vertex_alpha(np.array([start[best], end[best]]))
        return variances[best], interpolate_alpha(start_alpha, end_alpha, weights[best], log_ratio)


def _compute_outer_variance_bound(mean: Array, var: Array) -> tuple[float, Array]:
    """Return min over c of max over vertices of V + (mean − c)², and the two supporting vertices.

    That is the largest variance of any mixture of the vertices' posteriors, and every posterior in the box is one.
    """
    pair = np.repeat(var.argmax(), 2)
    centre, max_var = mean[pair[0]], var[pair[0]]
    while True:
        about_centre = var + (mean - centre) ** 2
        new = about_centre.argmax()
        weights, variances = maximize_variance(var[pair], var[new], mean[new] - mean[pair])
        kept = variances.argmax()
        if not variances[kept] > max_var:
            return about_centre[new], pair
        centre, max_var = mean[pair[kept]] + weights[kept] * (mean[new] - mean[pair[kept]]), variances[kept]
        pair = np.array([pair[kept], new])


@compile_kernel
def _mix_pairs(low: float, high: float, bayes_factors: Array, source: Array, target: Array) -> None:
    """Mix posteriors 2i (spike) and 2i + 1 (slab) under each endpoint of α's range, by A1, A10 and A23."""
    inclusion, mean, var = source[0], source[1], source[2]
    for end in range(2):
        alpha = high if end else low
        for i in range(len(bayes_factors)):
            scale = 1 / (1 - alpha + alpha * bayes_factors[i])
            spike, slab = (1 - alpha) * scale, alpha * bayes_factors[i] * scale
            difference = mean[2 * i + 1] - mean[2 * i]
            target[0, end, i] = inclusion[2 * i] + slab * (inclusion[2 * i + 1] - inclusion[2 * i])
            target[1, end, i] = spike * mean[2 * i] + slab * mean[2 * i + 1]
            target[2, end, i] = spike * var[2 * i] + slab * var[2 * i + 1] + spike * slab * difference * difference
