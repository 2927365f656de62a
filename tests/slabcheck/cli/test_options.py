"""The model options, on the command line and in a config file."""

import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import click
import pytest

from slabcheck import InputError, Prior
from slabcheck.cli.options import load_prior, load_problem, model_options, open_cluster_context, open_compute_context
from slabspec.config import CONFIG_OPTION_TYPES

TABLE = "a,b c,site,y\n1,2,u,1\n2,1,v,3\n4,7,w,2\n3,3,u,8\n5,4,v,5\n9,1,w,4\n"


@click.command()
@model_options
def command(**model):
    return model


def parse_options(*arguments):
    return command.main(list(arguments), standalone_mode=False)


@pytest.fixture(autouse=True)
def write_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_text(TABLE)


def test_config_supports_every_option():
    assert set(parse_options()) == {*CONFIG_OPTION_TYPES, "config"}


@pytest.mark.parametrize(
    ("arguments", "alpha"),
    [
        (["--alpha", "0.2"], [0.2] * 4),
        (["--alpha", "0, 1,.5,1e-1"], [0, 1, 0.5, 0.1]),
        (["--alpha", "site=0.1,b c = 0.9"], [0.5, 0.9, 0.1, 0.1]),
        (["--alpha", "0.2", "--alpha", "a=0.9"], [0.9, 0.2, 0.2, 0.2]),
        (["--expected-size", "3", "--force-in", "site"], [0.5, 0.5, 1, 1]),
    ],
)
def test_alpha_option_is_parsed(arguments, alpha):
    assert load_problem("t.csv", parse_options("--response", "y", *arguments)).alpha.tolist() == alpha


def test_alpha_term_name_may_contain_commas_and_equals_signs():
    assert parse_options("--alpha", "bs(a, df=4)=0.1,b=0.2")["alpha"] == {"bs(a, df=4)": 0.1, "b": 0.2}


def test_options_override_the_config_file():
    config = 'formula = "y ~ a"\ntau0 = 0.1\ntau1 = 3\nsigma2 = 2\nalpha = 0.1\nforce-in = "a"\nintercept = false\n'
    Path("m.toml").write_text(config, encoding="utf-8-sig", newline="\r\n")
    problem = load_problem(
        "t.csv", parse_options("--config=m.toml", "--response=y", "--tau1=4", "--a=2", "--expected-size=2")
    )
    assert (problem.prior.tau0, problem.prior.tau1, problem.prior.a, problem.prior.sigma2) == (0.1, 4, 2, None)
    assert problem.alpha == pytest.approx([1, 0.25, 0.25, 0.25, 0.25])
    assert not problem.intercept


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("tau_0 = 1", "Did you mean 'tau0'"),
        ("[prior]\ntau0 = 1", "no option 'prior'"),
        ('intercept = "no"', "true or false"),
        ("tau0 = true", "must be a number"),
        ("tau0 = 0,1", "line 1"),
        pytest.param("tau1 = " + "9" * 400, "tau1 is out of range", id="400 digits"),
        pytest.param("tau1 = " + "9" * 5000, "not valid TOML", id="5000 digits"),
        pytest.param("alpha = [0.1, 0x" + "f" * 5000 + "]", "alpha is out of range", id="large hexadecimal in a list"),
        pytest.param("[alpha]\na = -" + "9" * 400, "a is out of range", id="400 digits in a table"),
        pytest.param("alpha = " + "[" * 5000 + "]" * 5000, "not valid TOML", id="deep nesting"),
        ("header = " + "9" * 30, "--header LINE"),
        ("force_in = []\nforce-in = []", "twice"),
        ("[alpha]\na = 0.1\ntau0 = 0.2", "no term 'tau0'"),
    ],
)
def test_invalid_config_is_rejected(config, message):
    Path("m.toml").write_text(config)
    with pytest.raises(InputError, match=message):
        load_problem("t.csv", parse_options("--config=m.toml", "--response=y"))


def test_all_missing_required_options_are_listed():
    with pytest.raises(
        InputError, match=r"--tau1 .*; --alpha .*; --b .*; --intercept .*; --standardize"
    ) as exception_info:
        load_problem("t.csv", parse_options("--response=y", "--tau0=0.1", "--a=1"), defaults=False)
    assert "--tau0" not in str(exception_info.value)
    complete_options = ["--response=y", "--tau0=0.1", "--tau1=1", "--sigma2=1", "--intercept", "--no-standardize"]
    assert load_problem("t.csv", parse_options(*complete_options, "--alpha=0.3"), defaults=False).prior.s == 2
    with pytest.raises(InputError, match="alpha is not given for b c"):
        load_problem("t.csv", parse_options(*complete_options, "--alpha=site=0.3", "--force-in=a"), defaults=False)


@pytest.mark.parametrize(
    ("config", "arguments", "expected"),
    [
        ('g = "n"\nbeta-binomial = [1, 3]', [], {"g": "n", "beta_binomial": (1, 3)}),
        ("tau0 = 0.1\ntau1 = 2\nalpha = 0.2", ["--g=4", "--beta-binomial=1,3"], {"g": 4, "beta_binomial": (1, 3)}),
        ("g = 4\nsize_prior = [1, 1]", ["--tau1=2", "--alpha=0.2"], {"tau1": 2, "alpha": 0.2}),
        (
            "g = 4\nalpha = [1, 1, 0.5, 0.5]",
            ["--tau0=0", "--size-prior=1,2,0"],
            {"g": 4, "alpha": [1, 1, 0.5, 0.5], "size_prior": [1, 2, 0]},
        ),
        ("s = 2", ["--tau0=0.1", "--tau0=0.2", "--tau1=1,2,3,4"], {"tau0": 0.2, "tau1": [1, 2, 3, 4]}),
    ],
)
def test_prior_options_override_their_alternatives_in_the_config_file(config, arguments, expected):
    Path("m.toml").write_text(config)
    assert load_problem("t.csv", parse_options("--config=m.toml", "--response=y", *arguments)).prior == Prior(
        **expected
    )


def test_config_sets_weights_and_groups():
    Path("m.toml").write_text('response = "y"\nweights = "a"\ngroup-factors = true\n[groups]\nother = ["b c"]')
    problem = load_problem("t.csv", parse_options("--config=m.toml"))
    assert (problem.weights.tolist(), problem.groups) == ([1, 2, 4, 3, 5, 9], ("other", "site", "site"))


def test_group_member_may_contain_commas():
    assert parse_options("--groups=g=bs(a, df=4), b")["groups"] == {"g": ["bs(a, df=4)", "b"]}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--g=n", "--beta-binomial=1,1"], None),
        (["--g=n", "--size-prior=1,1,1,1", "--alpha=a=1"], None),
        (["--g=n"], r"config: --alpha \(or --beta-binomial"),
        (["--g=n", "--alpha=0.5", "--a=2", "--b=1"], "config: --standardize"),
        (["--tau0=0", "--tau1=a=2", "--alpha=0.5", "--sigma2=1", "--standardize"], "tau1 is not given for b c"),
    ],
)
def test_each_part_of_the_prior_must_be_stated(arguments, message):
    with pytest.raises(InputError, match=message) if message else nullcontext():
        assert load_problem("t.csv", parse_options("--response=y", "--intercept", *arguments), defaults=False).prior.g


def test_load_prior_overrides_base_prior():
    base = Prior(a=2, b=1, alpha=0.1)
    prior = load_prior(parse_options("--tau0=0.1", "--expected-size=2", "--force-in=x1"), base, p=5)
    assert (prior.tau0, prior.a, list(prior.alpha.values())) == (0.1, 2, [1, 0.25, 0.25, 0.25, 0.25])
    assert load_prior(parse_options("--a=3"), Prior(sigma2=1), p=5).sigma2 is None
    with pytest.raises(InputError, match="--drop can only be used with a table"):
        load_prior(parse_options("--drop=x1"), base, p=5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["t.csv", "--response=y", "--tau0=9"], "narrower"),
        (["t.csv", "--response=y", "--alpha=1.5"], "[0, 1]"),
        (["t.csv", "--response=y", "--alpha=0.1,0.2"], "2 values, but there are 4 terms"),
        (["t.csv", "--response=y", "--alpha=half"], "neither a number nor"),
        (["t.csv", "--response=y", "--alpha=0.5", "--expected-size=2"], "one or the other"),
        (["t.csv", "--response=y", "--sigma2=1", "--b=2"], "one or the other"),
        (["t.csv", "--response=y", "--g=n", "--tau1=2"], "one or the other"),
        (["t.csv", "--response=y", "--beta-binomial=1,1", "--alpha=0.5"], "one or the other"),
        (["t.csv", "--response=y", "--beta-binomial=1"], "two positive numbers"),
        (["t.csv", "--response=y", "--size-prior=0.5,0.5"], "2 values, but 5 are needed"),
        (["t.csv", "--response=y", "--groups=a,site"], "is not NAME=TERM,TERM"),
        (["t.csv", "--formula=y ~ a + site + I(2 * a)", "--g=n"], "'a' and 'I(2 * a)' are linearly dependent"),
        (["negative.csv", "--response=y", "--weights=a"], "'a' is -9 in row 6"),
        (["missing.csv", "--response=y", "--weights=a"], "'a' is missing in row 6"),
        (["t.csv", "--response=z"], "no column 'z'"),
        (["inf.csv", "--response=y"], "'a' is inf in row 6"),
        (["inf.csv", "--response=a"], "'a' is inf in row 6"),
        (["absent.csv", "--response=y"], "absent.csv"),
    ],
)
def test_invalid_input_exits_2_with_one_message(cli, arguments, message):
    for name, value in (("inf", "inf"), ("negative", "-9"), ("missing", "NA")):
        Path(f"{name}.csv").write_text(TABLE.replace("9,1", f"{value},1"))
    outcome = cli("exact", *arguments)
    assert (outcome.status, outcome.out, outcome.err.count("Error:")) == (2, "", 1)
    assert message in outcome.err
    assert "Traceback" not in outcome.err


def test_unset_compute_options_are_omitted():
    with open_compute_context(2, None, None, None) as options, open_cluster_context(None, None) as cluster_arguments:
        assert (options, cluster_arguments) == ({"threads": 2}, {})
    with pytest.raises(InputError, match="one or the other"), open_cluster_context(2, "tcp://127.0.0.1:1"):
        pass


def test_importing_options_does_not_import_numpy():
    code = "import sys, slabcheck.cli.options, slabcheck.cli.draw_options; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
