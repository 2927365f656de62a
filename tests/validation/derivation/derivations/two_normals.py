"""Orthogonal columns and a known variance, per term, from the two marginal distributions of beta_hat."""

import numpy as np
from scipy.stats import norm


def inclusion(beta_hat, n, tau0, tau1, alpha, sigma2):
    spike, slab = (norm.pdf(beta_hat, scale=np.sqrt(sigma2 * (tau**2 + 1 / n))) for tau in (tau0, tau1))
    return alpha * slab / (alpha * slab + (1 - alpha) * spike)


def compute_shrinkage(n, tau):
    return 1 - 1 / (1 + n * tau**2)


def mean(beta_hat, n, tau0, tau1, alpha, sigma2):
    w = inclusion(beta_hat, n, tau0, tau1, alpha, sigma2)
    return beta_hat * (w * compute_shrinkage(n, tau1) + (1 - w) * compute_shrinkage(n, tau0))


def variance(beta_hat, n, tau0, tau1, alpha, sigma2):
    w, k0, k1 = (
        inclusion(beta_hat, n, tau0, tau1, alpha, sigma2),
        compute_shrinkage(n, tau0),
        compute_shrinkage(n, tau1),
    )
    return sigma2 / n * (w * k1 + (1 - w) * k0) + w * (1 - w) * (beta_hat * (k1 - k0)) ** 2
