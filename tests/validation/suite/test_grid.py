import pytest

import slabcheck as sc
from validation.simulation.scenarios import SCENARIOS
from validation.suite.grid import load_suite, select_entries


def get_names(entries):
    return [entry.name for entry in entries]


def test_lists_expand_to_a_grid_over_a_base():
    entries = load_suite({"mine": {"base": "block", "n": [20, 30], "tau0": [0.1, 0.01], "signal": 2, "draws": 500}})
    assert get_names(entries) == [f"mine/n={n},tau0={tau0}" for n in (20, 30) for tau0 in (0.1, 0.01)]
    scenario = entries[-1].scenario
    assert (scenario.design, scenario.p, scenario.n, scenario.signal, scenario.prior.tau0) == ("block", 9, 30, 2, 0.01)
    assert entries[-1].sampling == {"draws": 500}


def test_alpha_for_each_term_is_an_inner_list_or_a_table():
    entries = load_suite({"mine": {"p": 2, "alpha": [[0.1, 1], {"x2": 0}]}})
    assert [list(entry.scenario.simulate_problem(1).alpha) for entry in entries] == [[0.1, 1], [0.5, 0]]


def test_a_prior_for_sigma2_replaces_a_known_one():
    assert load_suite({"mine": {"base": "orthogonal", "a": 3}})[0].scenario.prior.sigma2 is None


def test_list_valued_prior_is_one_value_unless_nested():
    entries = load_suite({"one": {"g": "n", "beta_binomial": [1, 3]}, "two": {"beta_binomial": [[1, 1], [1, 3]]}})
    assert [entry.scenario.prior.beta_binomial for entry in entries] == [(1, 3), (1, 1), (1, 3)]
    assert entries[0].scenario.prior == sc.Prior(g="n", a=2, b=1, beta_binomial=(1, 3))


def test_the_joint_sampler_is_never_cautionary():
    entries = load_suite({"mine": {"sampler": ["joint", "literal"], "cautionary": True}})
    assert [entry.cautionary for entry in entries] == [False, True]


def test_a_file_extends_the_standard_suite():
    standard = load_suite()
    assert set(SCENARIOS) < set(get_names(standard))
    assert get_names(load_suite({"include": ["*"], "mine": {}})) == [*get_names(standard), "mine"]


def test_selection_is_by_name_grid_or_wildcard():
    entries = load_suite({"a": {"p": [1, 2]}, "ab": {}, "c": {"p": 1, "alpha": [[0], [1]]}})
    assert get_names(select_entries(entries, "a")) == ["a/p=1", "a/p=2"]
    assert get_names(select_entries(entries, ["c/alpha=[1]", "*p=2", "ab"])) == ["a/p=2", "ab", "c/alpha=[1]"]
    with pytest.raises(sc.InputError, match="Did you mean 'ab'"):
        select_entries(entries, ["a", "abb"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[mine]\ntau = 0.1", "In [mine]: There is no option 'tau'"),
        ("[mine]\nn = 1.5", "n must be an integer"),
        ("[mine]\nn = true", "n must be an integer"),
        ("[mine]\nn = []", "non-empty list"),
        ("[mine]\nn = [9, 9]", "Two scenarios are named"),
        ("[mine]\ntau0 = [0.1, 9]", "narrower than the slab"),
        ("[mine]\nsigma2 = 1\na = 2", "sigma2 and a are mutually exclusive"),
        ("[mine]\nbase = 'blok'", "Did you mean 'block'"),
        ("[mine]\ntarget_accept = 0.9", "requires a built-in sampler"),
        (f"[mine]\nn = {list(range(100))}\np = {list(range(100))}", "limited to 4,096"),
        ("include = ['ar1']\n[ar1]", "Two scenarios are named 'ar1'"),
        ("include = 1", "include lists"),
        ("n = 10", "outside any scenario"),
        ("include = []", "no scenarios"),
        ("[mine", "not valid TOML"),
        ("[fine]\n[mine]\nsampler = 'nuts'", "In scenario mine: There is no sampler 'nuts'"),
        ("[fine]\n[mine]\ndesign = 'ar2'", "In scenario mine: There is no design 'ar2'"),
        ("[fine]\n[mine]\np = 50", "In scenario mine: A scenario is limited"),
    ],
    ids=lambda text: text[:40],
)
def test_a_bad_file_is_rejected_before_any_work(cli, tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    outcome = cli("suite", "mine.toml")
    assert outcome.status == 2
    assert message in outcome.err
    assert [path.name for path in tmp_path.iterdir()] == ["mine.toml"]


def test_listing_runs_nothing(cli, tmp_path):
    assert [line.split()[0] for line in cli("suite", "--list").out.splitlines()] == get_names(load_suite())
    assert [entry["name"] for entry in cli("suite", "--list", "--only", "rare", "--json").record] == ["rare"]
    assert not any(tmp_path.iterdir())
