"""Derivations in forms unlike the closed form's own, and errors injected into them. All are deterministic."""

from pathlib import Path

import pytest

import slabcheck as sc

DERIVATIONS = Path(__file__).with_name("derivations")
POSTERIOR_FORMULAS = ("inclusion", "mean", "variance")


def check_mutant(name, directory, old, new):
    text = (DERIVATIONS / f"{name}.py").read_text(encoding="utf-8")
    assert text.count(old) == 1
    (directory / "mutant.py").write_text(text.replace(old, new), encoding="utf-8")
    return sc.check_derivation(directory / "mutant.py", mcmc=False)


@pytest.mark.parametrize("path", sorted(DERIVATIONS.glob("*.py")), ids=lambda path: path.stem)
def test_a_correct_derivation_agrees(path):
    sc.check_derivation(path, mcmc=False).assert_agrees()


MUTATIONS = [
    ("marginal_of_y", "df=2 * a", "df=a", ["log_weight"], ""),
    ("marginal_of_y", "b / a * K", "a / b * K", ["log_weight"], ""),
    ("marginal_of_y", "bernoulli(alpha)", "bernoulli(alpha[0])", ["log_weight"], "when all terms share one α"),
    ("marginal_of_y", "bernoulli(alpha)", "bernoulli(1 - alpha)", ["log_weight"], "1 − α in place of α"),
    ("marginal_of_y", "(2 * b + y", "(b + y", ["scale_matrix"], "b/2 in place of b"),
    ("marginal_of_y", "/ (2 * a + n)", "/ (2 * a + n - 2)", ["scale_matrix"], "It is the covariance"),
    ("marginal_of_y", "return n + 2 * a", "return n - 1 + 2 * a", ["degrees_of_freedom"], "− 1, a constant offset"),
    ("marginal_of_y", "return n + 2 * a", "return n / 2 + a", ["degrees_of_freedom"], "constant factor, 0.5"),
    ("marginal_of_y", "* tau0**2", "* 0", ["log_weight", "location", "scale_matrix"], "a point-mass spike"),
    (
        "marginal_of_y",
        "1**2 + (1 - gamma) * tau0**2",
        "1 + (1 - gamma) * tau0",
        ["log_weight", "location", "scale_matrix"],
        "τ in place of τ²",
    ),
    ("textbook", "det(f.A)", "np.diag(f.A).prod()", ["log_weight", *POSTERIOR_FORMULAS], "when X'X = nI"),
    (
        "textbook",
        "- 0.5 * math.log(det",
        "- math.log(det",
        ["log_weight", *POSTERIOR_FORMULAS],
        "+ 0.5 log |L| − Σ log τ",
    ),
    ("textbook", "math.log(w / (1 - w))", "math.log(w)", ["log_weight", *POSTERIOR_FORMULAS], "log(1 − α)"),
    ("textbook", "- f.an * math", "- (f.an + 1) * math", ["log_weight", *POSTERIOR_FORMULAS], "correct value − log r"),
    (
        "textbook",
        "return log_odds",
        "return log_odds - gamma.sum() * 0.9189385",
        ["log_weight", *POSTERIOR_FORMULAS],
        "(model size)",
    ),
    ("textbook", "(2 * a + n) / 2", "(a + n) / 2", ["sigma2_shape"], "− 0.5 a"),
    ("textbook", "tau1, a, b).bn", "tau1, a, b).bn * 2", ["sigma2_scale"], "constant factor, 2"),
    ("textbook", "f.bn / (f.an - 1)", "f.bn / f.an", ["variance"], "scale matrix as its covariance"),
    ("textbook", "second - mean(**symbols) ** 2", "second", ["variance"], "second moment"),
    ("textbook", "g, f: f.m,", "g, f: f.m * g,", ["mean", "variance"], "The spike's contribution"),
    ("textbook", "g, f: g,", "g, f: g[::-1],", ["inclusion"], "when p = 1"),
    ("textbook", "return f.bn / f.an * inv(f.A)", "return inv(f.A)", ["scale_matrix"], "times (n + 2a)/(Q + 2b)."),
    ("two_normals", "np.sqrt(sigma2 * (tau**2 + 1 / n))", "np.sqrt(tau**2 + sigma2 / n)", POSTERIOR_FORMULAS, ""),
    ("two_normals", " + w * (1 - w) * (beta_hat * (k1 - k0)) ** 2", "", ["variance"], "between-model variance"),
    ("two_normals", "w * (1 - w) * (", "alpha * (1 - alpha) * (", ["variance"], ""),
    ("augmented", "residual / (2 * sigma2)", "residual / 2", ["log_weight"], "σ² = 1"),
    ("augmented", "return sigma2 * np", "return sigma2**0.5 * np", ["scale_matrix"], "times 1/√(σ²)"),
    ("augmented", 'float("inf")', "1e6", ["degrees_of_freedom"], "It should be infinite"),
    ("by_quadrature", "-(a + n / 2) * t", "-(a + n / 2 + 1) * t", ["log_weight"], "− log r"),
    ("by_quadrature", "-15, 35, 1500", "-15, 35, 150", ["log_weight"], ""),
]


@pytest.mark.parametrize(
    ("name", "old", "new", "wrong_formulas", "pattern"), MUTATIONS, ids=[mutation[2] for mutation in MUTATIONS]
)
@pytest.mark.slow
def test_an_injected_error_is_located(tmp_path, name, old, new, wrong_formulas, pattern):
    result = check_mutant(name, tmp_path, old, new)
    assert (result.verdict, result.failed) == ("disagree", tuple(wrong_formulas))
    assert pattern in result.reason
