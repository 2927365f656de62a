"""Recompute the expected values in ordinary.json and hard.json with mpmath at 60 digits, independently of `analytic`.

    python tests/reference/generate.py tests/reference/hard.json > new.json

Each model is solved from its normal equations, and the posterior is the weighted sum over models (B56).
"""

import json
import sys
from itertools import product
from pathlib import Path

import mpmath as mp
import numpy as np


@mp.workdps(60)
def compute_expected(X, y, tau0, tau1, alpha, a=None, b=None, sigma2=None, intercept=False):
    """Return the log evidence, and each term's inclusion probability, mean and variance."""
    to_mpf = np.vectorize(mp.mpf, otypes=[object])
    X, y, (n, p) = to_mpf(X), to_mpf(y), np.shape(X)
    alpha, row_count = to_mpf(np.broadcast_to(alpha, p).astype(float)), mp.mpf(n - intercept)
    if intercept:
        X, y = X - X.sum(axis=0) / n, y - y.sum() / n
    gram, projections = X.T @ X, X.T @ y
    weights, rows = [], []
    for gamma in product((0, 1), repeat=p):
        tau = to_mpf(np.where(gamma, tau1, tau0).astype(float))
        precision = mp.matrix(gram + np.diag(tau**-2))
        L = np.array((precision**-1).tolist())
        mean = L @ projections
        Q = y @ y - mean @ projections
        if sigma2 is None:
            shape, rate = a + row_count / 2, b + Q / 2
            likelihood, mean_sigma2 = mp.power(b, a) / mp.gamma(a) * mp.gamma(shape) / rate**shape, rate / (shape - 1)
        else:
            likelihood, mean_sigma2 = mp.exp(-Q / (2 * sigma2)) / mp.power(sigma2, row_count / 2), mp.mpf(sigma2)
        prior = np.where(gamma, alpha, 1 - alpha).prod()
        weights.append(prior * likelihood / mp.sqrt(mp.det(precision)) / tau.prod())
        rows.append([gamma, mean, np.diag(L) * mean_sigma2 + mean**2])
    total = mp.fsum(weights)
    inclusion, mean, second_moment = np.tensordot(np.array(weights) / total, np.array(rows, dtype=object), axes=1)
    log_evidence = mp.log(total) - row_count / 2 * mp.log(2 * mp.pi) - intercept * mp.log(n) / 2
    moments = {"inclusion": inclusion, "mean": mean, "var": second_moment - mean**2}
    return {"log_evidence": float(log_evidence)} | {name: list(map(float, values)) for name, values in moments.items()}


if __name__ == "__main__":
    cases = json.loads(Path(sys.argv[1]).read_text())
    lines = (json.dumps(case | {"expected": compute_expected(**case["problem"])}) for case in cases)
    print("[", ",\n".join(lines), "]", sep="\n")
