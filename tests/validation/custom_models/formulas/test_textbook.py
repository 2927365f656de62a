"""Correct textbook derivations agree, and injected errors are explained. benchmarks/derivations.py has them all."""

import pytest

from benchmarks import textbook

DERIVATIONS = {name: textbook.load_derivation(name) for name in textbook.MODEL_NAMES}


def check_error(model, old):
    error = next(error for error in DERIVATIONS[model].ERRORS if error[1] == old)
    return textbook.check_injected_error(DERIVATIONS[model], error, seed=1)


@pytest.mark.parametrize("derivation", DERIVATIONS.values(), ids=DERIVATIONS)
def test_correct_derivations_agree(derivation):
    for kind in textbook.list_kinds(derivation):
        textbook.check_derivation(derivation, kind, seed=1).assert_agrees()


@pytest.mark.slow
@pytest.mark.parametrize("model", ["ssvs", "g_prior", "hierarchical"])
def test_badly_scaled_derivations_agree(model):
    derivation = DERIVATIONS[model]
    for data in derivation.BADLY_SCALED:
        with textbook.override_data(derivation.model, data):
            textbook.check_derivation(derivation, textbook.list_kinds(derivation)[-1], seed=2).assert_agrees()


@pytest.mark.parametrize(
    ("model", "old", "expected"),
    [
        (
            "shared_q",
            " + len(beta) / 2",
            "shape of sigma2 is 9.5, and the model implies 11. The shape is 1.5 too small",
        ),
        ("shared_q", "beta[index]", "It is wrong only for gamma[2]."),
        ("shared_q", "precision / sigma2", "The covariance is the implied value times 1.001."),
        ("shared_q", " - gamma.sum()", "The parameter b of q is 6"),
        ("ssvs", "X.T @ y / sigma2", "The mean is the implied value times sigma2."),
        ("ssvs", "stats.invgamma", "the formula is gamma. The model implies that sigma2 is inverse-gamma"),
        ("ssvs", "scale=b +", "It holds for the model's own data, but not for other values of b:"),
        ("ssvs", "slab = w", "The ratio p / (1 − p) is the implied value times 1.001."),
        ("lasso", "np.sqrt(sigma2 / precision)", "a variance is used as a standard deviation"),
        ("lasso", "scale=1 / ", "The scale is the reciprocal of the implied value"),
        ("mixture", "alpha +", "of the concentration of w"),
        ("mixture", "counts / 2", "is 2.5, and the model implies 2."),
        ("changepoint", "return k *", "Entry [12] of the probabilities of k is 0,"),
        ("g_prior", " - n / 2 * np.log(2 * np.pi)", "too large, which is half of the length of y"),
        ("normal", "k0 * m0", "other values of m0 and k0:"),
        ("pareto", "y.max())", "The support is too narrow"),
        ("pareto", " if theta >= y.max() else -np.inf", "The support is too wide"),
    ],
)
def test_an_error_is_located_and_explained(model, old, expected):
    name, result = check_error(model, old)
    assert (result.verdict, result.failed) == ("disagree", (name,))
    assert expected in result.reason
