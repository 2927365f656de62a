"""The error rate and the power of the sequential test. Each column is an independent run."""

import numpy as np
import pytest

from validation.custom_models.invariance.sequential import SequentialMeanTest

RUN_COUNT = 1000


def run_tests(draw_differences, batch_count):
    test, rng = SequentialMeanTest(RUN_COUNT, family_size=1), np.random.default_rng(1)
    for _ in range(batch_count):
        test.add_differences(draw_differences(rng.random((50, RUN_COUNT))))
    return test


@pytest.mark.parametrize("jump_probability", [0.5, 0.02, 0.001])
def test_the_error_rate_holds_when_rare_jumps_balance_a_steady_drift(jump_probability):
    """A t test rejects most of the runs that have no jump. Over 72 rejections have probability under 0.002."""
    test = run_tests(lambda uniforms: (uniforms < jump_probability) - jump_probability, 20)
    assert np.sum(test.p_values <= 0.05) <= 72


@pytest.mark.parametrize(("multiple", "min_power", "max_power"), [(1, 0.93, 1), (-1, 0.93, 1), (0.5, 0.05, 0.6)])
def test_the_detectable_mean_has_its_stated_power(multiple, min_power, max_power):
    mean = multiple * run_tests(lambda uniforms: uniforms - 0.5, 20).compute_detectable_means(0.005).mean()
    power = np.mean(run_tests(lambda uniforms: uniforms - 0.5 + mean, 20).p_values <= 0.005)
    assert min_power <= power <= max_power
