"""The lengths of the successive runs of `validate`."""

import numpy as np

from analytic.posterior import ExactPosterior
from slabspec.errors import InputError, validate_integer
from validation.inference.decision import MIN_DRAWS

FIRST_LENGTH, GROWTH_FACTOR, MAX_LENGTH = 2000, 4, 32_000  # draws per chain
# The first run of the joint sampler, over all chains.
MIN_DRAW_COUNT, MAX_DRAW_COUNT, MAX_VALUE_COUNT = 40_000, 160_000, 1_280_000
TARGET_ODDS_ERROR = 0.047
DETECTABLE_STANDARD_ERRORS = 5.6  # of the model size, at 95% power and the default family-wise error rate
MIN_SIZE_SD = 0.1  # below this, no affordable run has much power for the prior odds


def validate_lengths(draws: int | None, max_draws: int | None) -> None:
    """Reject invalid values of the arguments of `validate`."""
    if draws is not None and max_draws is not None:
        raise InputError("draws fixes the length of the run, and max_draws lets it grow. Give one or the other.")
    for name, value in (("draws", draws), ("max_draws", max_draws)):
        if value is not None:
            validate_integer(name, value, MIN_DRAWS)


def choose_first_length(exact: ExactPosterior, chain_count: int) -> int:
    """The draws per chain at which nearly independent draws detect `TARGET_ODDS_ERROR`, within the limits on cost.

    An error ε in the log prior odds moves the mean model size by ε times its variance.
    """
    sizes = np.arange(len(exact.size_distribution))
    size_sd = np.sqrt(exact.size_distribution @ (sizes - exact.size_distribution @ sizes) ** 2)
    required = (DETECTABLE_STANDARD_ERRORS / (TARGET_ODDS_ERROR * size_sd)) ** 2 if size_sd > MIN_SIZE_SD else 0
    draw_count = min(float(np.clip(required, MIN_DRAW_COUNT, MAX_DRAW_COUNT)), MAX_VALUE_COUNT / exact.problem.p)
    return max(FIRST_LENGTH, int(round(draw_count / chain_count, -3)))


def build_schedule(first_length: int, max_draws: int | None) -> list[int]:
    """The draws per chain in each run, growing from `first_length` to `max_draws`."""
    max_length = max_draws or max(MAX_LENGTH, 2 * first_length)
    schedule = [min(first_length, max_length)]
    while schedule[-1] < max_length:
        schedule.append(min(GROWTH_FACTOR * schedule[-1], max_length))
    return schedule
