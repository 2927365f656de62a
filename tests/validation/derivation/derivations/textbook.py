"""Every formula, from the least-squares estimate, with the sum over models written out."""

import itertools
import math

import numpy as np
from numpy.linalg import det, inv


class Fit:
    def __init__(self, X, y, beta_hat, gamma, tau0, tau1, a, b):
        self.v = np.array([tau1**2 if g else tau0**2 for g in gamma])
        G = X.T @ X
        self.A = G + np.diag(1 / self.v)
        self.m = inv(self.A) @ G @ beta_hat
        rss = np.sum((y - X @ beta_hat) ** 2)
        self.an = a + len(y) / 2
        self.bn = b + (rss + beta_hat @ inv(np.diag(self.v) + inv(G)) @ beta_hat) / 2


def log_weight(X, y, beta_hat, gamma, tau0, tau1, alpha, a, b):
    f = Fit(X, y, beta_hat, gamma, tau0, tau1, a, b)
    log_odds = sum(math.log(w / (1 - w)) for w, g in zip(alpha, gamma, strict=True) if g)
    return log_odds - 0.5 * math.log(det(f.A) * f.v.prod()) - f.an * math.log(f.bn)


def location(X, y, beta_hat, gamma, tau0, tau1, a, b):
    return list(Fit(X, y, beta_hat, gamma, tau0, tau1, a, b).m)


def scale_matrix(X, y, beta_hat, gamma, tau0, tau1, a, b):
    f = Fit(X, y, beta_hat, gamma, tau0, tau1, a, b)
    return f.bn / f.an * inv(f.A)


def degrees_of_freedom(y, a):
    return 2 * a + len(y)


def sigma2_shape(n, a):
    return (2 * a + n) / 2


def sigma2_scale(X, y, beta_hat, gamma, tau0, tau1, a, b):
    return Fit(X, y, beta_hat, gamma, tau0, tau1, a, b).bn


def compute_expectation(function, X, y, beta_hat, p, tau0, tau1, alpha, a, b, **unused):
    models = [np.array(gamma) for gamma in itertools.product([0, 1], repeat=p)]
    logs = np.array([log_weight(X, y, beta_hat, g, tau0, tau1, alpha, a, b) for g in models])
    values = [function(g, Fit(X, y, beta_hat, g, tau0, tau1, a, b)) for g in models]
    return np.average(values, axis=0, weights=np.exp(logs - logs.max()))


def inclusion(**symbols):
    return compute_expectation(lambda g, f: g, **symbols)


def mean(**symbols):
    return compute_expectation(lambda g, f: f.m, **symbols)


def variance(**symbols):
    second = compute_expectation(lambda g, f: f.m**2 + f.bn / (f.an - 1) * np.diag(inv(f.A)), **symbols)
    return second - mean(**symbols) ** 2
