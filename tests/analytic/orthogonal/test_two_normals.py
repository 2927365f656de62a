from functools import partial

import numpy as np
import pytest
from scipy import integrate, stats

import slabcheck as sc

PARAMETERS = {"n": 10, "tau0": 0.1, "tau1": 1.0}
compute_example = partial(sc.two_normal_posterior, **PARAMETERS)


def test_worked_example_values():
    assert compute_example(0.5, alpha=0.5).mean == pytest.approx(0.236869, abs=5e-7)
    assert compute_example(0.5, alpha=[0.05, 0.95]).var == pytest.approx([0.019786, 0.095206], abs=5e-7)
    assert compute_example(0.5, alpha=compute_example(0.5, alpha=0.5).widest_alpha).var == pytest.approx(
        0.101839, abs=5e-7
    )


@pytest.mark.parametrize(("beta_hat", "alpha", "sigma2"), [(0.5, 0.5, 1.0), (-1.2, 0.03, 2.5), (0.0, 0.9, 0.3)])
def test_a1_is_prior_times_likelihood(beta_hat, alpha, sigma2):
    beta, sigma = np.linspace(-6, 6, 24001), np.sqrt(sigma2)
    likelihood = stats.norm.pdf(beta_hat, beta, sigma / np.sqrt(10))
    slab = alpha * stats.norm.pdf(beta, 0, sigma) * likelihood
    joint = slab + (1 - alpha) * stats.norm.pdf(beta, 0, 0.1 * sigma) * likelihood
    evidence = np.trapezoid(joint, beta)
    posterior = compute_example(beta_hat, alpha=alpha, sigma2=sigma2)
    assert posterior.pdf(beta) == pytest.approx(joint / evidence, abs=1e-11)
    assert posterior.cdf(beta) == pytest.approx(
        integrate.cumulative_simpson(joint / evidence, x=beta, initial=0), abs=1e-8
    )
    assert posterior.inclusion == pytest.approx(np.trapezoid(slab, beta) / evidence, abs=1e-12)
    assert posterior.mean == pytest.approx(np.trapezoid(beta * joint, beta) / evidence, abs=1e-12)
    assert posterior.var == pytest.approx(
        np.trapezoid((beta - posterior.mean) ** 2 * joint, beta) / evidence, abs=1e-12
    )
    assert posterior.var == pytest.approx(sc.mixture_variance(posterior.weights, posterior.means, posterior.variances))
    assert posterior.log_bayes_factor == pytest.approx(posterior.log_w.slab - posterior.log_w.spike)


def test_inclusion_is_one_half_at_each_threshold():
    spike, slab = sc.dominance_thresholds(0.2, 0.7, sigma2=2.0, **PARAMETERS)
    assert compute_example(np.sqrt([slab, spike]), alpha=[0.2, 0.7], sigma2=2.0).inclusion == pytest.approx([0.5, 0.5])


def test_no_term_is_inactive_where_the_spike_threshold_is_negative():
    assert sc.dominance_thresholds(0.2, 0.9, **PARAMETERS).spike < 0
    assert compute_example(0.0, alpha=0.9).inclusion > 0.5


@pytest.mark.parametrize("beta_hat", [-0.8, 0.5])
def test_mean_slope_matches_lemma_a2_and_a14(beta_hat):
    alpha, step = np.linspace(0.01, 0.99, 9), 1e-6
    difference = compute_example(beta_hat, alpha=alpha + step).mean - compute_example(beta_hat, alpha=alpha - step).mean
    posterior = compute_example(beta_hat, alpha=alpha)
    assert posterior.mean_slope == pytest.approx(difference / (2 * step), rel=1e-6)
    (w0, w1), (m0, m1) = np.exp(posterior.log_w), posterior.means
    assert sc.monotonicity(w1 * m1 - w0 * m0, w0 * m0, w1 - w0, w0) == np.sign(beta_hat)


def test_extreme_bayes_factor_is_finite_and_preserves_forced_terms():
    posterior = sc.two_normal_posterior(3.0, n=1e6, tau0=1e-6, tau1=5, alpha=[0, 1e-9, 1])
    assert posterior.inclusion.tolist() == [0, 1, 1]
    assert posterior.var == pytest.approx([1e-12, 1e-6, 1e-6], rel=1e-5, abs=0)
    assert posterior.mean_slope.tolist() == [np.inf, 0, 0]


def test_mixture_variance_avoids_cancellation():
    assert sc.mixture_variance([0.5, 0.5], [1e9, 1e9 + 2], [1, 3]) == 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: compute_example(0.5, alpha=1.5), r"alpha must be in \[0, 1\]"),
        (lambda: compute_example(np.nan, alpha=0.5), "beta_hat must be finite"),
        (lambda: compute_example([1, 2], alpha=[0.1, 0.2, 0.3]), "broadcast"),
        (lambda: compute_example(0.5, alpha=0.5, tau0=2), "narrower"),
        (lambda: compute_example(0.5, alpha=0.5, n=0), "n must be positive"),
        (lambda: sc.dominance_thresholds(0.9, 0.1, **PARAMETERS), "low must not exceed high"),
        (lambda: sc.monotonicity(1, 1, -2, 1), "Lemma A.2 needs"),
        (lambda: sc.mixture_variance([0.5, 0.6], [0, 1], [1, 1]), "sum to 1"),
    ],
)
def test_invalid_arguments_are_rejected(call, message):
    with pytest.raises(sc.InputError, match=message):
        call()
