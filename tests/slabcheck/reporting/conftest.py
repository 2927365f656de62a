import click
import numpy as np
import pytest

import slabcheck as sc


@pytest.fixture(scope="session")
def markup_names():
    """Column names that some output format would interpret as markup."""
    return ("<script>alert(1)</script>", "=1+1", "$x_", "R&D", "年龄", "[bold]$a|b$\\")


@pytest.fixture(scope="session")
def exact():
    """A posterior with a spike scale of 1e-6, and terms with a high, a low and an intermediate PIP."""
    return sc.exact_posterior(sc.simulate(n=60, p=3, beta=[2, 0, 0.4], intercept=True, random_seed=1))


@pytest.fixture(scope="session")
def comparison(exact):
    return sc.compare(exact, exact.sample(500, random_seed=1))


@pytest.fixture(scope="session")
def run_directory(comparison, tmp_path_factory):
    """A complete run. Tests that modify it use a copy."""
    return sc.write_report(comparison, tmp_path_factory.mktemp("run")).parent


@pytest.fixture(scope="session")
def markup_directory(markup_names, tmp_path_factory):
    """A complete run with PDF figures, whose terms are `markup_names`."""
    data = sc.simulate(n=40, p=len(markup_names), random_seed=1)
    exact = sc.exact_posterior(sc.Problem(data.X, data.y, data.prior, terms=markup_names, response="<b>y"))
    comparison = sc.compare(exact, exact.sample(300, random_seed=1))
    return sc.write_report(comparison, tmp_path_factory.mktemp("markup"), pdf=True).parent


@pytest.fixture
def command_context():
    """The context of a running command, which `emit_result` needs."""
    with click.Context(click.Command("exact"), obj=["exact"]):
        yield


@pytest.fixture
def table(tmp_path):
    """A small table with one incomplete row."""
    rng = np.random.default_rng(1)
    X = rng.standard_normal((30, 2))
    rows = [f"{a:.4f},{b:.4f},{3 * a + noise:.4f}" for (a, b), noise in zip(X, rng.standard_normal(30), strict=True)]
    path = tmp_path / "table.csv"
    path.write_text("\n".join(["a,b,y", *rows, "1,,2"]))
    return path
