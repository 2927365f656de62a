"""The power of a verdict on a claimed posterior: the detectable shift, and the errors that remain untested."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from slabspec.errors import format_list
from validation.custom_models.balance_tests import MAX_PAIRED_ELEMENTS, RARE_STATE_FRACTION, BalanceTests
from validation.draws.draws import Draws
from validation.inference.judgement import Judgement, Verdict

MAX_DETECTABLE_SHIFT = 1.0  # in standard deviations; two equal modes that no transition connects give exactly 1
LOW_POWER_REASON = (
    "Do not rely on this claim yet. No check failed, but a shift of one standard deviation, or wrong weights of "
    "separated modes, could go undetected: the claimed density accepts too few of the proposed transitions."
)
LOW_POWER_NEXT_STEP = (
    "Next step: Pass the pm.Model with a log_density of all its free variables, or claim univariate marginals only."
)


def compute_detectable_errors(resolutions: Mapping[str, float], tests: Sequence[BalanceTests]) -> dict[str, float]:
    """The largest detectable shift of any claimed density, in standard deviations, for `Judgement.detectable`."""
    shifts = [test.compute_detectable_shift(resolutions) for test in tests if test.varying]
    return {"shift": float(max(shifts))} if shifts else {}


def describe_limitations(tests: Sequence[BalanceTests], draw_only_tests: Sequence[BalanceTests]) -> Iterator[str]:
    """Yield a sentence for each kind of error that the tests cannot detect.

    Args:
        tests: The tests of each claimed density.
        draw_only_tests: Those of `tests` whose density was not compared with the log density of a model.
    """
    if tests:
        yield (
            "Not tested: the weight of a separated mode with few or no draws, because a log density is evaluated only "
            "near the draws."
        )
    if near_constant := dict.fromkeys(name for test in draw_only_tests for name in test.near_constant):
        yield (
            f"The detectable shift excludes {format_list(near_constant)}: discrete, and constant in over "
            f"{1 - RARE_STATE_FRACTION:.0%} of the draws. Other values were tested only for having a small probability."
        )
    if any(len(test.varying) > MAX_PAIRED_ELEMENTS for test in draw_only_tests):
        yield f"Pairwise dependence was tested among the first {MAX_PAIRED_ELEMENTS} elements only."


def require_power(judgement: Judgement, draws: Draws) -> Judgement:
    """Replace agree by inconclusive, with no stated shift, if the detectable shift reaches `MAX_DETECTABLE_SHIFT`."""
    if judgement.detectable.get("shift", 0) < MAX_DETECTABLE_SHIFT:
        return judgement
    notes = (LOW_POWER_NEXT_STEP, *draws.notes)
    return replace(judgement, verdict=Verdict.INCONCLUSIVE, reason=LOW_POWER_REASON, notes=notes, detectable={})
