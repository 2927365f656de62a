"""My derivation. Check it with: slabcheck check-derivation FILE.py

    y | beta, sigma2 ~ N(X beta, sigma2 I)                  P(gamma_j = 1) = alpha_j
    beta_j | gamma_j, sigma2 ~ N(0, sigma2 tau_j^2)         tau_j is tau1 if gamma_j = 1, and otherwise tau0
    sigma2 ~ InverseGamma(a, scale b)

Write any of the functions below, and omit the rest. They may call helpers of your own.
Each takes the symbols it needs, by name and in any order:

    X (n, p), y (n,), n, p       the data
    gamma (p,)                   one model, True for the slab
    alpha (p,), tau0, tau1       the prior of the coefficients
    a, b                         the prior of sigma2
    sigma2                       in place of a and b, for formulas in which it is known
    beta_hat (p,)                least squares; formulas that use it and never X are tested only on X'X = nI
    g                            in place of tau0 and tau1, for Zellner's g-prior
    u, v or size_prior (p + 1,)  in place of alpha, for a beta-binomial or any other prior on model size
    weights (n,)                 observation weights: y_i has variance sigma2 / weights[i]

For other priors, add --assume point-mass, --assume per-term-scales or --assume jeffreys.

For another model, full conditionals or a sampler, use --starter conditionals, --starter factors or --starter step.
"""
# mypy: allow-untyped-defs

import numpy as np


def location(X, y, gamma, tau0, tau1):
    """The location of beta | gamma, y: shape (p,). This one is filled in as an example."""
    D = np.diag(np.where(gamma, tau1, tau0) ** -2)
    return np.linalg.solve(X.T @ X + D, X.T @ y)


# def log_weight(X, y, gamma, n, tau0, tau1, alpha, a, b):
#     """log P(gamma | y), plus anything that does not depend on gamma."""

# def scale_matrix(X, y, gamma, n, tau0, tau1, a, b):
#     """The scale matrix of the t distribution of beta | gamma, y (not its covariance): shape (p, p)."""

# def degrees_of_freedom(n, a):
#     """The degrees of freedom of that distribution."""

# def sigma2_shape(n, a):
#     """sigma2 | gamma, y is InverseGamma(shape, scale), with beta integrated out: not the full conditional."""

# def sigma2_scale(X, y, gamma, tau0, tau1, b):
#     """Its density is proportional to sigma2^-(shape + 1) exp(-scale / sigma2)."""

# def inclusion(X, y, n, p, tau0, tau1, alpha, a, b):
#     """P(gamma_j = 1 | y): shape (p,)."""

# def mean(X, y, n, p, tau0, tau1, alpha, a, b):
#     """E(beta_j | y): shape (p,)."""

# def variance(X, y, n, p, tau0, tau1, alpha, a, b):
#     """Var(beta_j | y): shape (p,)."""
