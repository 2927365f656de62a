"""Definitions of the symbols and abbreviations that pages use."""

from validation.result import Record

GLOSSARY = {
    "PIP": "The posterior inclusion probability of a term, P(γ = 1 | y).",
    "Bayes factor": "The ratio of two marginal likelihoods. For inclusion, it is the posterior odds of γ = 1 divided "
    "by the prior odds. Every logarithm is natural.",
    "Median-probability model": "The terms with a PIP above ½.",
    "MCSE": "The Monte Carlo standard error of an estimate from draws.",
    "ESS": "The effective sample size: the number of independent draws that would be as precise. Bulk ESS concerns the "
    "centre of a distribution, and tail ESS its 5% and 95% quantiles.",
    "R-hat": "The rank-normalized ratio of the spread of all chains to the spread within each. It is 1 at convergence.",
    "ECDF": "The empirical cumulative distribution function (CDF).",
    "Family-wise error rate": "The maximum probability that any check fails when everything is correct.",
    "Threshold": "A check's part of the family-wise error rate. The check fails at a p-value below it.",
    "τ0": "The standard deviation of the spike, in units of σ. 0 is a point mass.",
}
POSTERIOR_TERMS = ("PIP", "Median-probability model", "Bayes factor")
DIAGNOSTIC_TERMS = ("MCSE", "ESS", "R-hat", "ECDF", "Family-wise error rate", "Threshold")


def define_terms(*terms: str) -> dict[str, str]:
    """Return the entries of `GLOSSARY` for `terms`."""
    return {term: GLOSSARY[term] for term in terms}


def define_model_symbols(problem: Record) -> dict[str, str]:
    """Define the symbols of the likelihood and of the prior in `problem`, the record of a `Problem`."""
    prior = problem["prior"]
    variance = "σ² divided by the row's weight" if problem.get("weighted") else "σ²"
    sharing = " The terms of a group share one γ." if problem.get("groups") else ""
    return {
        "n, p": "The number of rows, and the number of terms without the intercept.",
        "y, X, β": f"The response, the terms and their coefficients. y is linear in X, with normal noise of variance "
        f"{variance}.",
        "γ": f"1 if a term is in the slab (included), and 0 if it is in the spike.{sharing}",
        **_define_coefficient_prior(prior, is_whitened=bool(problem.get("groups") and problem["standardize"])),
        **_define_model_prior(prior),
        **_define_noise_prior(prior),
    }


def _define_coefficient_prior(prior: Record, is_whitened: bool) -> dict[str, str]:
    if prior.get("g") is not None:
        return {
            "g": "Zellner's g-prior: the included coefficients are N(0, g σ² (X′X)⁻¹), where X has only their columns. "
            "The others are exactly 0."
        }
    text = "A coefficient is N(0, σ²τ0²) in the spike and N(0, σ²τ1²) in the slab. With τ0 = 0, the spike is exactly 0."
    return {"τ0, τ1": text + " A group's coefficients are N(0, σ²τ² n (X′X)⁻¹), over its columns." * is_whitened}


def _define_model_prior(prior: Record) -> dict[str, str]:
    forcing = {"α": "1 for a term that is forced into the slab, and 0 for one that is forced out."}
    forcing = forcing if {0, 1} & set(prior["alpha"]) else {}
    if prior.get("beta_binomial"):
        return {"q, u, v": "The beta-binomial prior: each γ is Bernoulli(q), with one shared q ~ Beta(u, v)."} | forcing
    if prior.get("size_prior"):
        text = (
            "The prior probability of each number of free terms in the slab. Models of one size are equally probable."
        )
        return {"Size prior": text} | forcing
    return {
        "α": "The prior inclusion probability of a term.",
        "q, s": "Each γ is Bernoulli(q), with its own q ~ Beta(sα, s(1 − α)). s changes only the posterior of q.",
    }


def _define_noise_prior(prior: Record) -> dict[str, str]:
    if prior["sigma2"] is not None:
        return {"σ²": "The noise variance, which is known."}
    if prior["a"]:
        return {"σ², a, b": "The noise variance, with an inverse-gamma prior of shape a and scale b."}
    return {"σ²": "The noise variance, with Jeffreys' improper prior, p(σ²) ∝ 1/σ²."}
