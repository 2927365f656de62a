"""Through the marginal distribution of y, a multivariate t with an n × n scale, and never a p × p inverse."""

import numpy as np
from scipy import stats


def build_prior_covariance(gamma, tau0, tau1):
    return np.diag(gamma * tau1**2 + (1 - gamma) * tau0**2)


def build_kernel(X, V):
    return np.identity(len(X)) + X @ V @ X.T


def log_weight(X, y, gamma, tau0, tau1, alpha, a, b):
    K = build_kernel(X, build_prior_covariance(gamma, tau0, tau1))
    return stats.multivariate_t(shape=b / a * K, df=2 * a).logpdf(y) + stats.bernoulli(alpha).logpmf(gamma).sum()


def location(X, y, gamma, tau0, tau1):
    V = build_prior_covariance(gamma, tau0, tau1)
    return V @ X.T @ np.linalg.solve(build_kernel(X, V), y)


def scale_matrix(X, y, n, gamma, tau0, tau1, a, b):
    V = build_prior_covariance(gamma, tau0, tau1)
    Ki = np.linalg.inv(build_kernel(X, V))
    return (2 * b + y @ Ki @ y) / (2 * a + n) * (V - V @ X.T @ Ki @ X @ V)


def degrees_of_freedom(n, a):
    return n + 2 * a
