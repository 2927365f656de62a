"""The scalar functions of (θ, y) whose distribution a correct step leaves unchanged."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
from scipy.special import expit

from mcmc_models.prior_predictive import Batch, PriorPredictive
from slabspec.support.arrays import Array
from validation.custom_models.marginals import enumerate_elements

MAX_FLIPPED_SCALARS = 8  # per binary variable: each costs one evaluation of the density
LOG_DENSITY_DECIMALS = 9  # coarser than rounding error, whose distribution a correct step may change
MAX_MAGNITUDE = 1e300


class StateQuantities:
    """The scalars of θ, their scores, each variable's log density, and an indicator of leaving the support.

    Scores have the scale of the posterior, so they keep their power when the data are informative. A positive variable
    and its score are on the log scale. The counterpart for a binary variable is its residual Σ θ_j − P(θ_j = 1 | rest).

    Attributes:
        names: The name of each column.
        value_columns, score_columns: The columns of each free variable.
        residual_columns, prior_columns, likelihood_columns, support_column: The other columns, in order.
    """

    def __init__(self, prior: PriorPredictive, pilot: Batch) -> None:
        self._prior = prior
        nonnegative = [name for name in prior.free if (pilot[name] >= 0).all()]
        self._positive = [name for name in nonnegative if pilot[name].dtype.kind == "f"]
        self._binary = [name for name in nonnegative if name not in self._positive and (pilot[name] <= 1).all()]
        self.names: list[str] = []
        labels = {name: dict(enumerate_elements(name, prior.example[name].shape)) for name in prior.free}
        self.value_columns = {name: self._add_columns("{}", labels[name]) for name in prior.free}
        self.score_columns = {
            name: self._add_columns("the score (log density gradient) of {}", labels[name])
            for name in prior.differentiable
        }
        self.residual_columns = self._add_columns("the residual of {}", self._binary)
        self.prior_columns = self._add_columns("the log prior of {}", prior.free)
        self.likelihood_columns = self._add_columns("the log likelihood of {}", prior.observed)
        (self.support_column,) = self._add_columns("{}", ["the fraction of states outside the support"])

    @np.errstate(all="ignore")
    def evaluate_batch(self, batch: Batch) -> Array:
        """The quantities, shaped (replicate, column). They are finite: NaN becomes the minimum."""
        log_terms, scores = self._prior.evaluate_density(batch)
        free, count = self._prior.free, len(log_terms)
        is_inside = np.all([np.isfinite(batch[name]).reshape(count, -1).all(axis=1) for name in free], axis=0)
        arrays = [
            *(np.log(batch[name]) if name in self._positive else batch[name] for name in free),
            *(score * batch[name] if name in self._positive else score for name, score in scores.items()),
            *(self._compute_residual(batch, name, log_terms.sum(axis=1)) for name in self._binary),
            log_terms.round(LOG_DENSITY_DECIMALS),
            ~(is_inside & (log_terms > -np.inf).all(axis=1)),
        ]
        quantities = np.hstack([array.reshape(count, -1) for array in arrays], dtype=float)
        return np.fmin(np.fmax(quantities, -MAX_MAGNITUDE), MAX_MAGNITUDE)

    def _compute_residual(self, batch: Batch, name: str, log_density: Array) -> Array:
        residual = np.zeros(len(log_density))
        for index in islice(np.ndindex(batch[name].shape[1:]), MAX_FLIPPED_SCALARS):
            flipped, is_one = batch[name].copy(), batch[name][:, *index] == 1
            flipped[:, *index] = ~is_one
            log_ratio = self._prior.evaluate_log_joint({**batch, name: flipped}) - log_density
            residual += np.where(is_one, 1, -1) * expit(log_ratio)
        return residual.round(LOG_DENSITY_DECIMALS)

    def _add_columns(self, template: str, subjects: Iterable[str]) -> range:
        start = len(self.names)
        self.names.extend(map(template.format, subjects))
        return range(start, len(self.names))
