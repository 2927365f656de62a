"""The correct value of each formula that `check_derivation` checks, as LaTeX."""

from collections.abc import Collection

from validation.result import Record

SYMBOLS = {
    "X, y, n, p": "The design matrix, the response, and the numbers of rows and of terms.",
    "γ": "A model: γ_j is 1 if term j is in the slab, and 0 if it is in the spike. |γ| is their sum.",
    "τ0, τ1": "The standard deviations of the spike and the slab, in units of σ.",
    "α, s": "The prior inclusion probabilities, and the concentration of their beta priors, which no formula needs.",
    "σ², a, b": "The noise variance, and the shape and scale of its inverse-gamma prior.",
    "μ, Σ, ν": "The location, scale matrix and degrees of freedom of β given γ and y.",
    "Error": "Absolute for log weights and inclusion probabilities, in posterior standard deviations for locations and "
    "means, and otherwise relative.",
}
VARIANT_SYMBOLS = {
    "point-mass": {"X_γ": "The columns in the slab. Every other coefficient is 0."},
    "g-prior": {"g, X_γ": "Zellner's g, and the columns in the slab. Every other coefficient is 0."},
    "beta-binomial": {"u, v, B": "The shapes of the shared beta prior of inclusion, and the beta function."},
    "size-prior": {"π": "size_prior: π_k is the prior probability of k terms in the slab."},
    "weights": {"W": "The diagonal matrix of the observation weights."},
}
PROBABILITY = r"P(\gamma \mid y) = w_\gamma / \sum_{\gamma'} w_{\gamma'}"


def define_derivation_symbols(run: Record) -> dict[str, str]:
    """Define the symbols of the formulas, under the assumptions in `run`."""
    variants = (VARIANT_SYMBOLS.get(variant, {}) for variant in run.get("assume", ()))
    return SYMBOLS | {symbol: text for symbols in variants for symbol, text in symbols.items()}


def get_correct_formula(name: str, run: Record) -> list[str]:
    """Return the equation of the formula `name` under the assumptions in `run`, then those that define its symbols."""
    variants = run.get("assume", ())
    X = r"X_\gamma" if {"point-mass", "g-prior"} & set(variants) else "X"
    W = "W " * ("weights" in variants)
    covariance, determinant = _format_coefficient_prior(variants, X, f"{X}^T {W}{X}")
    residual = rf"Q_\gamma = y^T {W}y - y^T {W}{X} L_\gamma {X}^T {W}y"
    location = rf"\mu_\gamma = L_\gamma {X}^T {W}y"
    count, squares = ("n", r"Q_\gamma") if "jeffreys" in variants else ("n + 2a", r"Q_\gamma + 2b")
    if run["known_sigma2"]:
        fit, scale, mean_sigma2, count = r"\frac{Q_\gamma}{2 \sigma^2}", r"\sigma^2", r"\sigma^2", r"\infty"
    else:
        fit = rf"\frac{{{count}}}{{2}} \log({squares})"
        scale, mean_sigma2 = rf"\frac{{{squares}}}{{{count}}}", rf"\frac{{{squares}}}{{{count} - 2}}"
    log_weight = rf"\log w_\gamma = \log P(\gamma) {determinant} - {fit} + \text{{const}}"
    weight = [log_weight, _format_model_prior(variants), residual, covariance]
    average = r"\sum_\gamma P(\gamma \mid y) \,"
    mean = rf"E(\beta_j \mid y) = {average} \mu_{{\gamma,j}}"
    second_moment = rf"{average} \left( {mean_sigma2} L_{{\gamma,jj}} + \mu_{{\gamma,j}}^2 \right)"
    variance = rf"\mathrm{{Var}}(\beta_j \mid y) = {second_moment} - E(\beta_j \mid y)^2"
    return {
        "log_weight": weight,
        "location": [location, covariance],
        "scale_matrix": [rf"\Sigma_\gamma = {scale} L_\gamma", *[residual] * (not run["known_sigma2"]), covariance],
        "degrees_of_freedom": [rf"\nu = {count}"],
        "sigma2_shape": [rf"\text{{shape}} = \frac{{{count}}}{{2}}"],
        "sigma2_scale": [rf"\text{{scale}} = \frac{{{squares}}}{{2}}", residual, covariance],
        "inclusion": [rf"P(\gamma_j = 1 \mid y) = {average} \gamma_j", PROBABILITY, *weight],
        "mean": [mean, location, PROBABILITY, *weight],
        "variance": [variance, mean, location, PROBABILITY, *weight],
    }[name]


def _format_coefficient_prior(variants: Collection[str], X: str, gram: str) -> tuple[str, str]:
    """Return the definition of L, and the terms of the log weight that come from determinants."""
    if "g-prior" in variants:
        return rf"L_\gamma = \frac{{g}}{{1 + g}} \left( {gram} \right)^{{-1}}", r"- \frac{|\gamma|}{2} \log(1 + g)"
    tau = r"\tau_{\gamma_j,j}" if "per-term-scales" in variants else r"\tau_{\gamma_j}"
    terms = "j" if X == "X" else r"j : \gamma_j = 1"
    covariance = rf"L_\gamma = \left( {gram} + \operatorname{{diag}}({tau}^{{-2}}) \right)^{{-1}}"
    return covariance, rf"+ \frac{{1}}{{2}} \log |L_\gamma| - \sum_{{{terms}}} \log {tau}"


def _format_model_prior(variants: Collection[str]) -> str:
    if "beta-binomial" in variants:
        return r"P(\gamma) = B(u + |\gamma|, v + p - |\gamma|) / B(u, v)"
    if "size-prior" in variants:
        return r"P(\gamma) = \pi_{|\gamma|} / \binom{p}{|\gamma|}"
    return r"P(\gamma) = \prod_j \alpha_j^{\gamma_j} (1 - \alpha_j)^{1 - \gamma_j}"
