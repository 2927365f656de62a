"""The formula names, the closed form's value of each formula, and the error of a claimed value."""

import numpy as np

from analytic.reference import ReferenceMixture
from slabspec.problem import Problem
from slabspec.support.arrays import Array, as_readonly

# Values on one problem, by formula name: one row per model, or a single row for a formula of the whole posterior.
type FormulaValues = dict[str, Array]

SIGMA2_FORMULAS = ("sigma2_shape", "sigma2_scale")
MODEL_FORMULAS = ("log_weight", "location", "scale_matrix", "degrees_of_freedom", *SIGMA2_FORMULAS)
FORMULA_NAMES = (*MODEL_FORMULAS, "inclusion", "mean", "variance")
TOLERANCE = 1e-6


def evaluate_closed_form(problem: Problem) -> FormulaValues:
    """Every formula and some intermediate values. Models are in binary order, as "gamma" lists them."""
    mixture = ReferenceMixture(problem)
    attributes = {name: name for name in (*MODEL_FORMULAS, "gamma", "L", "Q", "tau")}
    attributes |= {"sigma2_shape": "shape", "sigma2_scale": "rate"}
    values = {name: [getattr(model, key) for model in mixture.components] for name, key in attributes.items()}
    values["log_prior"] = [model.log_weight - model.log_marginal_likelihood for model in mixture.components]
    values |= {"inclusion": [mixture.inclusion], "mean": [mixture.mean], "variance": [mixture.var]}
    return {name: as_readonly(rows) for name, rows in (values | {"probability": list(mixture.weights)}).items()}


def remove_constant(name: str, values: Array) -> Array:
    """Subtract the empty model's log weight, since log weights are defined up to a constant."""
    with np.errstate(invalid="ignore"):
        return values - values[0] if name == "log_weight" else values


def compute_errors(name: str, claimed: Array, expected: FormulaValues) -> Array:
    """The error of each entry, shaped (row, entry); infinite where `claimed` is not finite and should be.

    It is absolute for log weights and PIPs, in posterior standard deviations for means, and otherwise relative.
    """
    with np.errstate(all="ignore"):
        sd = np.sqrt(np.diagonal(expected["scale_matrix"], axis1=1, axis2=2))
        sd = np.where(sd > 0, sd, sd[-1])  # in a point mass, the unit is that of the full model
        unit = {
            "log_weight": 1,
            "inclusion": 1,
            "location": sd,
            "scale_matrix": sd[:, :, None] * sd[:, None, :],
            "mean": np.sqrt(expected["variance"]),
        }.get(name, expected[name])
        actual, target = remove_constant(name, claimed), remove_constant(name, expected[name])
        errors = np.where(actual == target, 0, np.abs((actual - target) / unit))
    return np.where(np.isnan(errors), np.inf, errors).reshape(len(errors), -1)
