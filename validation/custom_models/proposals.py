"""Metropolis-Hastings proposals that are fitted to the draws, for the detailed-balance tests."""

from collections.abc import Mapping

import numpy as np

from slabspec.support.arrays import Array

FULL_STEP_FRACTION = 0.3  # of the difference steps; an unscaled difference of two draws can connect two modes
HISTOGRAM_FRACTION = 0.5  # of the proposals, if every element is continuous and unconstrained
HISTOGRAM_LEVELS = (1 - np.cos(np.linspace(0, np.pi, 81))) / 2  # denser in the tails, which mix slowest
MIN_RESIDUAL_VARIANCE = 1e-4  # relative; below it, an element is a linear function of the others
RIDGE = 1e-9


class DrawProposal:
    """A mixture of two proposals on points that are stored as rows, with one column per scalar element.

    A difference step adds a multiple of the difference of two random draws to one variable, or to all continuous
    variables. It is symmetric, matches the posterior's scale and correlations, and preserves linear constraints such as
    a sum of one. A histogram step resamples one element from a quantile histogram of its draws, so it connects
    modes of very different scales, such as a spike and a slab.

    Args:
        points: The draws, shaped (draw, element).
        columns: The column range of each variable.
        discrete: Whether each column is integer-valued.
    """

    def __init__(self, points: Array, columns: Mapping[str, slice], discrete: Array) -> None:
        self.points, self.discrete = points, discrete
        blocks = np.zeros((len(columns), points.shape[1]), bool)
        for block, column_range in zip(blocks, columns.values(), strict=True):
            block[column_range] = True
        continuous_count = int((blocks & ~discrete).any(axis=1).sum())
        self.blocks = np.vstack([blocks, *[~discrete] * (continuous_count if continuous_count > 1 else 0)])
        self.bin_edges = {
            column: np.unique(np.quantile(points[:, column], HISTOGRAM_LEVELS))
            for column in np.flatnonzero(~discrete & _is_unconstrained(points))
        }

    def sample(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return one proposal x′ per draw x, and the log Hastings ratio log q(x | x′) − log q(x′ | x)."""
        draw_count, element_count = self.points.shape
        proposed, log_hastings_ratios = self.points + self._sample_difference_steps(rng), np.zeros(draw_count)
        resampled_columns = np.where(
            rng.random(draw_count) < HISTOGRAM_FRACTION, rng.integers(element_count, size=draw_count), -1
        )
        for column, edges in self.bin_edges.items():
            rows, widths = np.flatnonzero(resampled_columns == column), np.diff(edges)
            source_bins = np.searchsorted(edges[1:-1], self.points[rows, column])
            target_bins = rng.integers(widths.size, size=rows.size)
            proposed[rows] = self.points[rows]
            proposed[rows, column] = rng.uniform(edges[target_bins], edges[target_bins + 1])
            log_hastings_ratios[rows] = np.log(widths[target_bins] / widths[source_bins])
        return proposed, log_hastings_ratios

    def _sample_difference_steps(self, rng: np.random.Generator) -> Array:
        """A discrete step is, with equal probability, the difference, one element of it, or ±1 in one element."""
        count = len(self.points)
        blocks = self.blocks[rng.integers(len(self.blocks), size=count)]
        differences = np.subtract(*self.points[rng.integers(count, size=(2, count))]) * blocks
        sizes = blocks.sum(axis=1, keepdims=True)
        is_full = rng.random((count, 1)) < FULL_STEP_FRACTION
        scales = np.where(is_full, 1, rng.uniform(0.5, 2, (count, 1)) / np.sqrt(sizes))
        one_element = blocks & (blocks.cumsum(axis=1) == rng.integers(sizes) + 1)
        integer_steps = [differences, differences * one_element, rng.choice([-1, 1], (count, 1)) * one_element]
        return np.where(self.discrete, np.choose(rng.integers(3, size=(count, 1)), integer_steps), differences * scales)


def standardize_columns(points: Array) -> Array:
    """Center each column and scale it to unit variance. A constant column becomes zero."""
    return (points - points.mean(axis=0)) / np.where(np.ptp(points, axis=0) > 0, points.std(axis=0), np.inf)


def _is_unconstrained(points: Array) -> Array:
    """Whether each column can change alone. A claimed density need not enforce a linear constraint."""
    standardized = standardize_columns(points)
    precision = np.linalg.inv(standardized.T @ standardized / len(points) + RIDGE * np.eye(points.shape[1]))
    return 1 / np.diag(precision) > MIN_RESIDUAL_VARIANCE
