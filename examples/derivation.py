"""A derivation with one error, for `slabcheck check-derivation` to find: the scale matrix has 1/n for 1/(n + 2a)."""

import numpy as np


def compute_precision(X, gamma, tau0, tau1):
    return X.T @ X + np.diag(np.where(gamma, tau1, tau0) ** -2)


def location(X, y, gamma, tau0, tau1):
    return np.linalg.solve(compute_precision(X, gamma, tau0, tau1), X.T @ y)


def degrees_of_freedom(n, a):
    return n + 2 * a


def scale_matrix(X, y, gamma, n, tau0, tau1, b):
    residual = y @ y - y @ X @ location(X, y, gamma, tau0, tau1)
    return (2 * b + residual) / n * np.linalg.inv(compute_precision(X, gamma, tau0, tau1))
