"""The command, on files in the forms that users write and save."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import slabcheck as sc
from validation.derivation import starter

SHAPE = "def sigma2_shape(n, a):\n    return a + n / 2  # σ²'s\n"
ORTHOGONAL = (
    "def location({}, gamma, n, tau0, tau1):\n    return {} / (1 + 1 / (n * (tau0 + gamma * (tau1 - tau0)) ** 2))"
)


@pytest.fixture
def check_source(cli, monkeypatch):
    monkeypatch.setattr("slabcheck.reporting.plots.style.render_figure", lambda figure, formats: {"svg": b"<svg/>"})

    def run_command(text, *options, name="mine.py", **file_options):
        Path(name).write_text(text, **{"encoding": "utf-8"} | file_options)
        return cli("check-derivation", name, "--no-mcmc", *options)

    return run_command


def test_the_starter_runs_and_is_never_overwritten(cli):
    assert cli("check-derivation", "--starter", "mine.py").status == 0
    assert "The closed form matches location on" in cli("check-derivation", "mine.py", "--no-mcmc").out
    Path("mine.py").write_text("mine")
    assert cli("check-derivation", "--starter", "mine.py").status == 2
    assert Path("mine.py").read_text() == "mine"


def test_a_stub_of_the_starter_is_not_a_formula(check_source):
    outcome = check_source(re.sub("(?m)^# (?=def|   )", "", Path(starter.__file__).read_text(encoding="utf-8")))
    assert outcome.status == 2
    assert "log_weight returned None" in outcome.err


@pytest.mark.parametrize(
    "file_options",
    [{"encoding": "utf-8-sig"}, {"newline": "\r\n"}, {"name": "validation.py"}, {"name": "my numpy.txt"}],
)
def test_encoding_newlines_and_file_name_do_not_affect_the_verdict(check_source, file_options):
    assert check_source(SHAPE, **file_options).status == 0
    assert check_source(SHAPE.replace("n / 2", "n"), **file_options).status == 1


def test_prints_stay_out_of_the_json(check_source):
    outcome = check_source("print('loaded')\ndef sigma2_shape(n, a):\n    print('called')\n    return a + n", "--json")
    assert (outcome.status, outcome.record["verdict"], outcome.record["faulty"]) == (1, "disagree", ["sigma2_shape"])
    assert "loaded\ncalled" in outcome.err


def test_nan_disagrees_and_the_json_stays_strict(check_source):
    outcome = check_source("import numpy as np\ndef mean(p):\n    return np.log(-np.ones(p))", "--json")
    assert outcome.status == 1
    assert "not finite" in outcome.record["reason"]
    assert "NaN" not in outcome.out


@pytest.mark.parametrize(
    ("text", "messages"),
    [
        ("def mean(p)\n    return 0", ['mine.py", line 1', "SyntaxError"]),
        ("\nimport nmpy", ['mine.py", line 2', "No module named 'nmpy'"]),
        ("import sys\nsys.exit(0)", ["line 2", "SystemExit"]),
        (
            "import numpy as np\ndef location(X, gamma):\n    return np.linalg.inv(X)",
            ["With n = 3, p = 1, gamma = [False], location raised", "line 3", "return np.linalg.inv(X)", "LinAlgError"],
        ),
        (SHAPE + "def varience(p): ...", ["Did you mean 'variance'"]),
        (SHAPE + "def dof(n): ...", ["no formula 'dof'", "degrees_of_freedom"]),
        ("def locaton(p): return [0] * p\ndef mean(p): return locaton(p)", ["Did you mean 'location'"]),
        (SHAPE + "degrees_of_freedom = 7", ["must be a Python function"]),
        ("def mean(tau_0): ...", ["Did you mean 'tau0'"]),
        ("def mean(gamma): ...", ["cannot take gamma"]),
        ("def mean(*symbols): ...", ["given by name"]),
        ("def mean(sigma2, a): ...", ["cannot use a"]),
        ("def variance(X): return X.T @ X", ["p = 2", "shape (2, 2)", "shape (2,)"]),
        ("def log_weight(alpha): return alpha", ["one number", "alpha has one value per term"]),
        ("def sigma2_shape(): return '1'", ["returned '1'"]),
        ("def sigma2_shape(): return 1j", ["real-valued"]),
        ("from numpy import *", ["no formula in mine.py"]),
        ("", ["no formula in mine.py"]),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "",
)
def test_an_invalid_file_raises_input_error_with_its_cause(check_source, text, messages):
    outcome = check_source(text)
    assert (outcome.status, outcome.out) == (2, "")
    assert [message for message in messages if message not in outcome.err] == []
    assert "user_code.py" not in outcome.err
    assert not Path("reports").exists()


def test_a_missing_file_a_notebook_and_unused_options_are_rejected(cli, check_source):
    assert "--starter" in cli("check-derivation", "absent.py").err
    assert "Inside it, call" in check_source("{}", name="mine.ipynb").err
    assert "apply only to MCMC" in check_source(SHAPE, "--seed", 1).err


def test_helpers_may_be_public_or_in_a_sibling_module_and_are_listed(check_source):
    Path("sibling_module.py").write_text("def add(a, b): return a + b")
    text = "from sibling_module import add\ndef half(n): return n / 2\ndef sigma2_shape(n, a): return add(a, half(n))"
    outcome = check_source(text)
    assert outcome.status == 0
    assert "checked only through their use: half." in outcome.out


def test_annotations_need_not_be_defined(check_source):
    assert check_source("def sigma2_shape(n: Count, a: Shape): return a + n / 2").status == 0


def test_the_orthogonality_assumption_restricts_the_problems_and_is_reported(check_source):
    general = check_source(ORTHOGONAL.format("X, beta_hat", "beta_hat"))
    assert general.status == 1
    assert "pass --orthogonal" in general.out
    for outcome in (
        check_source(ORTHOGONAL.format("X, y", "X.T @ y / n"), "--orthogonal", "--json"),
        check_source(ORTHOGONAL.format("beta_hat", "beta_hat"), "--json"),
    ):
        assert outcome.status == 0
        assert "problems with orthogonal columns" in outcome.record["reason"]


def test_the_printed_call_reproduces_the_error(check_source):
    outcome = check_source(ORTHOGONAL.format("X, y", "X.T @ y / n"), "--json", "--out", "run")
    example = outcome.record["pieces"][0]["example"]
    call = re.search(r"(?s)location\(\n.*?\n    \)", str(sc.load_result("run")))[0]
    np.testing.assert_allclose(eval(call, runpy.run_path("mine.py") | {"np": np}), example["claimed"])
    assert not np.allclose(example["claimed"], example["right"])


def test_a_module_or_a_function_is_accepted_in_python():
    assert sc.check_derivation(starter, mcmc=False).verdict == "agree"
    assert sc.check_derivation(starter.location, mcmc=False).verdict == "agree"
    with pytest.raises(sc.InputError, match="or a dict"):
        sc.check_derivation(lambda n: n)


@pytest.mark.parametrize(("term", "status", "key"), [("0", 0, "notes"), ("p / 2", 1, "reason")])
def test_sigma2_shape_is_explained_and_step_may_name_a_helper(check_source, term, status, key):
    text = f"def step(n): return n / 2\ndef sigma2_shape(n, p, a): return a + step(n) + {term}"
    outcome = check_source(text, "--json")
    assert outcome.status == status
    assert "with β integrated out. For the full conditional" in str(outcome.record[key])
