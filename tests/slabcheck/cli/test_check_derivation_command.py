"""`check-derivation` on files that define their own model. A correct step fails with probability at most 0.005."""

from pathlib import Path

import pytest

import slabcheck as sc

EXAMPLES = Path(__file__).parents[3] / "examples"
BRIEF_STEP_OPTIONS = ("--iterations", 1, "--replicates", 1000)
MODEL = "import pymc as pm\nwith pm.Model() as model:\n    pm.Normal('mu')\n"
STEP = "def step(state, rng):\n    return {'mu': rng.normal()}\n"


@pytest.fixture
def check_source(cli, monkeypatch):
    monkeypatch.setattr("slabcheck.reporting.plots.style.render_figure", lambda figure, formats: {"svg": b"<svg/>"})

    def run_command(text, *options):
        Path("mine.py").write_text(text, encoding="utf-8")
        return cli("check-derivation", "mine.py", "--seed", 1, *options)

    return run_command


@pytest.mark.parametrize(
    ("kind", "options"), [("conditionals", ()), ("factors", ()), ("step", BRIEF_STEP_OPTIONS)], ids=str
)
def test_each_starter_agrees_until_an_error_is_injected(cli, check_source, kind, options):
    assert cli("check-derivation", "--starter", kind, "starter.py").status == 0
    text = Path("starter.py").read_text(encoding="utf-8")
    assert check_source(text, *options).status == 0
    outcome = check_source(text.replace("(3 + len(", "(6 + len("), *options, "--json")
    assert (outcome.status, outcome.record["failed"]) == (1, ["sigma2"])


def test_the_starter_option_may_precede_or_follow_the_file(cli):
    for arguments in ("a.py", "--starter"), ("--starter", "b.py"), ("--starter", "formulas", "c.py"):
        assert cli("check-derivation", *arguments).status == 0
    assert cli("check-derivation", "d.py", "--starter", "step").status == 0
    assert ["def location" in Path(f"{name}.py").read_text(encoding="utf-8") for name in "abcd"] == [1, 1, 1, 0]
    assert "Did you mean 'factors'" in cli("check-derivation", "e.py", "--starter", "factor").err
    assert "Missing argument" in cli("check-derivation", "--starter", "step").err
    assert "only writes a file" in cli("check-derivation", "--starter", "e.py", "--seed", 1).err


@pytest.mark.parametrize(
    ("name", "subjects"),
    [("ssvs", ["conditionals", "step"]), ("change_point", ["conditionals", "factors", "step"])],
)
def test_the_examples_agree(check_source, name, subjects):
    text = (EXAMPLES / f"{name}.py").read_text(encoding="utf-8")
    outcome = check_source(text, "--iterations", 2, "--replicates", 1500, "--json", "--out", "run")
    assert (outcome.status, list(outcome.record["results"])) == (0, subjects)
    page = Path("run/report.html").read_text(encoding="utf-8")
    assert page.count("<table>") == len(list(Path("run/tables").glob("*.csv")))
    assert "Verdict: agree" in str(sc.load_result("run"))


@pytest.mark.parametrize(("mean", "status", "failed"), [(1, 1, ["conditionals.mu"]), (0, 3, [])])
def test_the_worst_verdict_decides(check_source, mean, status, failed):
    conditionals = f"conditionals = {{'mu': lambda mu: -(mu - {mean}) ** 2 / 2}}\n"
    outcome = check_source(f"print('loaded')\n{MODEL}{conditionals}step = lambda state, rng: {{}}", "--json")
    assert (outcome.status, outcome.record["failed"]) == (status, failed)
    assert outcome.err.count("loaded") == 1


def test_the_log_evidence_of_a_file_is_checked(check_source):
    factors = "from scipy import stats\nfactors = {'mu': lambda: stats.norm()}\nlog_evidence = 0.5"
    assert check_source(MODEL + factors, "--json").record["failed"] == ["log_evidence"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (STEP, (), "must also define model"),
        (MODEL, (), "nothing to check"),
        (MODEL + STEP + "conditional = {'mu': lambda mu: 0}", (), "Rename it conditionals"),
        (MODEL + STEP + "log_evidence = 0", (), "only with factors"),
        (MODEL + STEP, ("--orthogonal",), "--orthogonal cannot be used with the step of mine.py"),
        (MODEL + "factors = {}", ("--no-mcmc", "--draws", 200), "applies only to MCMC"),
        ("def mean(p): ...", ("--replicates", 9), "--replicates cannot be used with the formulas"),
        (MODEL + STEP.replace("rng.normal()", "1 / 0"), (), 'mine.py", line 5'),
    ],
    ids=lambda value: value[-25:] if isinstance(value, str) else "",
)
def test_an_invalid_file_or_option_exits_2(check_source, text, options, message):
    outcome = check_source(text, *options)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
