"""The posterior of a linear combination of coefficients plus noise: the intercept, or a new response.

Given σ² it is a mixture of 2^p normals, but its characteristic function is a product of p factors. A fraction of their
common variance is factored out as a normal kernel, and the rest is inverted on a lattice by FFT. Uncentred columns can
produce very different scales, so there is one lattice per band of the largest variance among the slab terms.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from analytic.distributions.mixtures import StudentMixture
from analytic.orthogonal.design import OrthogonalDesign
from analytic.orthogonal.quadrature import ELEMENT_BATCH_SIZE, Sigma2Quadrature
from slabspec.support.arrays import Array

LOG_ACCURACY = 32  # each approximation has an error of about exp(−LOG_ACCURACY)
KERNEL_FRACTION = 0.25  # of the common variance
LATTICE_SPACING = math.pi * math.sqrt((1 - KERNEL_FRACTION) / (2 * LOG_ACCURACY))  # in standard deviations
BAND_RATIO = 64  # terms use the same lattice if their variances are within this factor
MIN_INDICATOR_VARIANCE = 1e-20


@dataclass(frozen=True)
class _Increments:
    """The increments from moving each term from spike to slab, in units of σ. The shape is (node, 1, term)."""

    spike: Array
    slab: Array
    shift: Array
    variance: Array

    def __getitem__(self, mask: Array) -> _Increments:
        return _Increments(*(values[..., mask] for values in vars(self).values()))

    def compute_slab_factors(self, frequencies: Array, shifted: bool) -> Array:
        """Return each characteristic function's slab part or, unless `shifted`, a decreasing bound on its modulus."""
        decayed = self.slab * np.exp(-(frequencies[:, None] ** 2) * self.variance / 2)
        return decayed * np.exp(1j * frequencies[:, None] * self.shift) if shifted else decayed

    def bound_shift(self) -> float:
        """Bound the deviation of the sum of shifts from its mean, by Bernstein's inequality."""
        indicator_var = self.spike * self.slab
        sizes = abs(self.shift) * (indicator_var > MIN_INDICATOR_VARIANCE)
        variance = np.sum(indicator_var * sizes**2, axis=-1)
        bernstein = np.sqrt(2 * LOG_ACCURACY * variance) + LOG_ACCURACY / 1.5 * sizes.max(-1, initial=0)
        return float(np.minimum(bernstein, sizes.sum(axis=-1)).max())


def build_linear_marginals(
    design: OrthogonalDesign, nodes: Sigma2Quadrature, offset: float, directions: Array, noise: float
) -> Iterator[StudentMixture]:
    """For each row, build the distribution of offset + direction · β + N(0, noise · σ²)."""
    every_other = np.round(np.log(nodes.sigma2 / nodes.sigma2[0]) / nodes.step) % 2 == 0
    kept = every_other & (nodes.weights > math.exp(-LOG_ACCURACY))
    weights, sigma = nodes.weights[kept, None], np.sqrt(nodes.sigma2[kept, None])
    unit, probabilities = design.unit, design.compute_conditional(sigma[..., None] ** 2, design.problem.alpha).weights
    for direction in directions:
        centre, base_var = offset + direction @ unit.means.spike, noise + direction**2 @ unit.variances.spike
        added = direction**2 * (unit.variances.slab - unit.variances.spike)
        terms = _Increments(*probabilities, direction * unit.mean_difference / sigma[..., None], added)
        bands = np.log(np.maximum(added / base_var, 1)) // math.log(BAND_RATIO)
        parts, prefix = [], weights  # P(node, and all terms of higher bands in the spike)
        for band in np.union1d(bands, 0)[::-1]:
            leading = (bands == band) & (band > 0)
            masses, points, sd = _invert_on_lattice(terms[leading], terms[(bands <= band) & ~leading], base_var)
            parts.append(np.reshape(np.broadcast_arrays(prefix * masses, centre + sigma * points, sigma * sd), (3, -1)))
            prefix = prefix * terms[leading].spike.prod(axis=-1)
        masses, locations, scales = np.hstack(parts)
        yield StudentMixture(masses, locations, scales)


def _invert_on_lattice(leading: _Increments, others: _Increments, base_var: float) -> tuple[Array, Array, float]:
    """Return masses, points and sd for N(0, base_var) plus the terms, with some `leading` term, if any, in the slab."""
    min_var = base_var + min(leading.variance, default=0)
    max_var = base_var + leading.variance.sum() + others.variance.sum()
    spacing = LATTICE_SPACING * math.sqrt(min_var)
    half = math.ceil((math.sqrt(2 * LOG_ACCURACY * max_var) + leading.bound_shift() + others.bound_shift()) / spacing)
    first = sum(np.sum(terms.slab * terms.shift, axis=-1) for terms in (leading, others)) - half * spacing

    def evaluate_transform(frequencies: Array, shifted: bool) -> Array:
        product = np.prod(others.spike + others.compute_slab_factors(frequencies, shifted), axis=-1)
        if leading.variance.size:  # sum over the index of the first leading term in the slab
            slabs = leading.compute_slab_factors(frequencies, shifted)
            slabs[..., 1:] *= np.cumprod(leading.spike[..., :-1], axis=-1)
            factors = leading.spike + leading.compute_slab_factors(frequencies, shifted)
            slabs[..., :-1] *= np.cumprod(factors[..., :0:-1], axis=-1)[..., ::-1]
            product *= slabs.sum(axis=-1)
        return product * np.exp(-(frequencies**2) * (base_var - KERNEL_FRACTION * min_var) / 2)

    frequencies, blocks = np.linspace(0, math.pi / spacing, half + 1), []
    step = 1 + ELEMENT_BATCH_SIZE // (1 + leading.slab.size + others.slab.size)
    for block in np.split(frequencies, range(step, half + 1, step)):
        blocks.append(evaluate_transform(block, shifted=True) * np.exp(-1j * block * first))
        if (evaluate_transform(block[-1:], shifted=False) <= math.exp(-LOG_ACCURACY) * blocks[0][:, :1].real).all():
            break
    masses = np.fft.irfft(np.hstack(blocks).conj(), 2 * half).clip(0)
    return masses, first + spacing * np.arange(2 * half), math.sqrt(KERNEL_FRACTION * min_var)
