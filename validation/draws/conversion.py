"""Converts draws, with their rounding errors, to the model's parameters in the units of the data."""

from collections.abc import Mapping

import numpy as np

from analytic.prior import get_hyperparameters
from analytic.reduction import get_reduced_data
from slabspec.errors import InputError
from slabspec.problem import Problem
from slabspec.support.arrays import Array
from validation.draws.matching import NOISE_EXPONENTS


def convert_variables(
    variables: Mapping[str, Array], rounding_error: Mapping[str, Array], problem: Problem, is_standardized: bool
) -> tuple[dict[str, Array], dict[str, Array], list[str]]:
    """Check the support of finite draws. Return the converted draws, their rounding errors, and notes."""
    draws, errors, notes = dict(variables), dict(rounding_error), []
    if "gamma" in draws and (invalid := draws["gamma"][(draws["gamma"] != 0) & (draws["gamma"] != 1)]).size:
        raise InputError(
            f"gamma must be 0 (spike) or 1 (slab), but the draws hold {invalid[0]:g}. Recode it, or use --ignore gamma."
        )
    for name in NOISE_EXPONENTS.keys() & draws.keys():
        if (minimum := draws[name].min()) <= 0:
            hint = "Is it a logarithm?" if minimum < 0 else "If it was rounded, save it with more digits."
            raise InputError(f"{name} must be positive, but the draws hold {minimum:g}. {hint}")
        if name != "sigma2":
            values, error, exponent = draws.pop(name), errors.pop(name), NOISE_EXPONENTS[name]
            draws["sigma2"] = values**exponent
            # The upper side of the transformed interval is the wider one.
            errors["sigma2"] = (values + np.sign(exponent) * error) ** exponent - draws["sigma2"]
            notes.append(f"sigma2 was computed as {name} to the power {exponent}.")
    for name, is_fixed, hint in (
        (
            "sigma2",
            get_hyperparameters(problem).sigma2 is not None,
            "takes it as known. Use --a and --b instead of --sigma2",
        ),
        ("intercept", not problem.intercept, "has none. Use --intercept"),
    ):
        if is_fixed and name in draws and np.ptp(draws.pop(name)) > 0:
            raise InputError(f"The sampler drew {name}, but the model {hint}.")
    if is_standardized:
        if not problem.standardize:
            raise InputError("units is 'standardized', but the model is not standardised.")
        draws, errors = _convert_to_data_units(draws, errors, problem)
        notes.append("The draws were converted from standardised units.")
    return draws, errors, notes


def _convert_to_data_units(
    draws: Mapping[str, Array], errors: Mapping[str, Array], problem: Problem
) -> tuple[dict[str, Array], dict[str, Array]]:
    """β = β* s_y / s_x,  σ² = σ*² s_y²,  intercept = ȳ + s_y intercept* − x̄'β."""
    prior = get_hyperparameters(problem)
    y_scale, x_scales = prior.response_scale, prior.column_scales
    factors = {"beta": y_scale / x_scales, "sigma2": y_scale**2, "intercept": y_scale}
    converted = {name: values * factors.get(name, 1) for name, values in draws.items()}
    converted_errors = {name: errors[name] * factors.get(name, 1) for name in draws}
    if "intercept" in draws:
        data = get_reduced_data(problem)
        converted["intercept"] += data.y_mean - converted["beta"] @ data.x_mean
        converted_errors["intercept"] += converted_errors["beta"] @ np.abs(data.x_mean)
    return converted, converted_errors
