"""No conjugacy in σ²: it is integrated out numerically. q's prior is kept, and mpmath's numbers are returned."""

import mpmath
import numpy as np
from scipy.special import betaln, logsumexp


def log_weight(X, y, gamma, n, tau0, tau1, alpha, a, b, s):
    eigenvalues, vectors = np.linalg.eigh(np.eye(n) + (X * np.where(gamma, tau1, tau0) ** 2) @ X.T)
    t = np.linspace(-15, 35, 1500)
    integrand = -(a + n / 2) * t - (b + np.sum((y @ vectors) ** 2 / eigenvalues) / 2) * np.exp(-t)
    prior = betaln(s * alpha + gamma, s * (1 - alpha) + 1 - gamma).sum()
    return mpmath.mpf(logsumexp(integrand) - np.log(eigenvalues).sum() / 2 + prior)
