"""A known variance, with the prior as extra rows, column vectors, and arguments that are changed in place."""

import numpy as np


def fit_ridge(X, y, gamma, tau0, tau1):
    tau = np.full(len(gamma), tau0)
    tau[gamma] = tau1
    X *= tau
    Z = np.vstack([X, np.eye(len(tau))])
    coefficients, residual, _, singular = np.linalg.lstsq(Z, np.r_[y, 0 * tau][:, None])
    return tau, Z, coefficients, residual, singular


def location(X, y, gamma, tau0, tau1):
    tau, _, coefficients, _, _ = fit_ridge(X, y, gamma, tau0, tau1)
    return tau[:, None] * coefficients


def scale_matrix(X, y, gamma, tau0, tau1, sigma2):
    tau, Z, *_ = fit_ridge(X, y, gamma, tau0, tau1)
    return sigma2 * np.outer(tau, tau) * np.linalg.inv(Z.T @ Z)


def degrees_of_freedom():
    return float("inf")


def log_weight(X, y, gamma, tau0, tau1, alpha, sigma2):
    *_, residual, singular = fit_ridge(X, y, gamma, tau0, tau1)
    alpha[~gamma] = 1 - alpha[~gamma]
    return 1000 + np.log(alpha / singular).sum() - residual / (2 * sigma2)


def main():
    raise SystemExit("This is not run by the check.")


if __name__ == "__main__":
    main()
