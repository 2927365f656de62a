"""Every format of draws gives the same arrays, and invalid input raises InputError."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from slabcheck import InputError, Prior, Problem, as_draws, exact_posterior, save_draws

CHAIN_COUNT, DRAW_COUNT, P = 2, 12, 11  # with eleven terms, beta.10 sorts before beta.2 as text
RNG = np.random.default_rng(0)
PROBLEM = Problem(RNG.normal(size=(20, P)), RNG.normal(size=20), terms=list("kjihgfedcba"))
EXPECTED = {
    "beta": RNG.normal(size=(CHAIN_COUNT, DRAW_COUNT, P)).round(5),
    "gamma": RNG.random((CHAIN_COUNT, DRAW_COUNT, P)) < 0.5,
    "sigma2": RNG.uniform(1, 2, (CHAIN_COUNT, DRAW_COUNT)).round(5),
}
BETA = EXPECTED["beta"]
DIVERGING = np.arange(CHAIN_COUNT * DRAW_COUNT).reshape(CHAIN_COUNT, DRAW_COUNT) % 10 == 0  # three of them


def assert_expected_draws(draws, divergences=0):
    assert draws.variables.keys() == EXPECTED.keys()
    for name, values in EXPECTED.items():
        np.testing.assert_allclose(draws.variables[name], values, rtol=1e-12)
        assert draws.variables[name].dtype == float
    assert draws.divergences == divergences


def make_chain_frame(chain, name_format="{name}[{number}]"):
    columns = {
        name_format.format(name=name, number=j + 1, index=j, term=term): EXPECTED[name][chain, :, j]
        for name in ("beta", "gamma")
        for j, term in enumerate(PROBLEM.terms)
    }
    return pd.DataFrame(columns | {"sigma2": EXPECTED["sigma2"][chain]}).sort_index(axis=1)


def make_long_frame(name_format="{name}[{number}]"):
    return pd.concat(
        make_chain_frame(c, name_format).assign(chain=c + 1, draw=range(DRAW_COUNT)) for c in range(CHAIN_COUNT)
    )


def write_files(directory, texts):
    for name, text in texts.items():
        (directory / name).write_text(text)
    return [directory / name for name in texts]


def make_stan_text(chain, save_warmup="false", method="sample"):
    frame = make_chain_frame(chain, "{name}.{number}").assign(lp__=-1.5, divergent__=DIVERGING[chain]).astype(float)
    warmup = (frame[:3] + 1).to_csv(index=False, header=False) if save_warmup in ("1", "true") else ""
    header, rows = frame.to_csv(index=False).split("\n", 1)
    settings = f"method = {method}", f"  num_samples = {2 * DRAW_COUNT}", "  num_warmup = 5", "  thin = 2"
    comments = "".join(
        f"# {line}\n" for line in ("stan_version_major = 2", *settings, f"  save_warmup = {save_warmup}")
    )
    return f"{comments}{header}\n{warmup}# Adaptation terminated\n# 0.1, 0.2\n{rows}# \n#  Elapsed Time: 0.1 seconds\n"


def make_coda_texts():
    frames = [make_chain_frame(chain).astype(float) for chain in range(CHAIN_COUNT)]
    index = "".join(f"{name} {k * DRAW_COUNT + 1} {(k + 1) * DRAW_COUNT}\n" for k, name in enumerate(frames[0]))
    chains = ["".join(f"{101 + i}  {v}\n" for name in frame for i, v in enumerate(frame[name])) for frame in frames]
    return {"chain1.txt": chains[0], "index.txt": index, "chain2.txt": chains[1]}


def make_tree():
    """Return a DataTree with labelled terms, and with terms and axes permuted."""
    arrays = {name: (["chain", "draw", "term"][: values.ndim], values) for name, values in EXPECTED.items()}
    posterior = xr.Dataset(arrays, {"term": list(PROBLEM.terms)}).sortby("term").transpose("draw", "term", "chain")
    stats = xr.Dataset({"diverging": (["chain", "draw"], DIVERGING)})
    return xr.DataTree.from_dict({"posterior": posterior, "sample_stats": stats, "warmup_posterior": posterior + 1})


def test_reads_objects_in_memory():
    assert_expected_draws(as_draws(EXPECTED, PROBLEM))
    assert_expected_draws(as_draws(make_tree(), PROBLEM), divergences=3)
    assert_expected_draws(as_draws(make_tree()["posterior"].dataset, PROBLEM))
    assert_expected_draws(as_draws(as_draws(make_tree()), PROBLEM), divergences=3)
    assert_expected_draws(as_draws(make_long_frame(), PROBLEM))


def test_netcdf_round_trips_through_arviz(tmp_path):
    import arviz as az

    save_draws(as_draws(make_tree(), PROBLEM), tmp_path / "saved.nc")
    assert_expected_draws(as_draws(tmp_path / "saved.nc", PROBLEM), divergences=3)
    loaded = az.from_netcdf(tmp_path / "saved.nc")
    assert_expected_draws(as_draws(loaded, PROBLEM), divergences=3)
    loaded.to_netcdf(str(tmp_path / "arviz.nc"))
    assert_expected_draws(as_draws(tmp_path / "arviz.nc", PROBLEM), divergences=3)


@pytest.mark.parametrize(
    "name_format", ["{name}[{number}]", "{name}[{index}]", "{name}[{term}]", "{name}.{number}.", "{name}_{number}"]
)
def test_reads_plain_csv(tmp_path, name_format):
    make_long_frame(name_format).sample(frac=1, random_state=0).to_csv(tmp_path / "d.csv", sep=";", decimal=",")
    assert_expected_draws(as_draws(tmp_path / "d.csv", PROBLEM))


def test_reads_one_file_per_chain(tmp_path):
    texts = {f"{chain}.csv": make_chain_frame(chain).to_csv(index=False) for chain in range(CHAIN_COUNT)}
    assert_expected_draws(as_draws(write_files(tmp_path, texts), PROBLEM))


def test_reads_columns_named_after_the_terms():
    frame = pd.DataFrame(BETA[0], columns=PROBLEM.terms).sort_index(axis=1)
    np.testing.assert_array_equal(as_draws(frame, PROBLEM).variables["beta"], BETA[:1])


@pytest.mark.parametrize("save_warmup", ["0", "false", "1", "true"])
def test_reads_cmdstan(tmp_path, save_warmup):
    texts = {f"{chain}.csv": make_stan_text(chain, save_warmup) for chain in range(CHAIN_COUNT)}
    assert_expected_draws(as_draws(write_files(tmp_path, texts), PROBLEM), divergences=3)


def test_reads_coda(tmp_path):
    assert_expected_draws(as_draws(write_files(tmp_path, make_coda_texts()), PROBLEM))


def test_reads_npz(tmp_path):
    np.savez(tmp_path / "d.npz", **EXPECTED, diverging=DIVERGING)
    assert_expected_draws(as_draws(tmp_path / "d.npz", PROBLEM), divergences=3)


@pytest.mark.parametrize(
    ("name", "power", "rename"), [("sigma", 0.5, {}), ("precision", -1, {}), ("tau", -1, {"tau": "precision"})]
)
def test_renames_variables_and_converts_noise_to_sigma2(name, power, rename):
    source = {"b": BETA, "beta": BETA + 1, "gamma": EXPECTED["gamma"], name: EXPECTED["sigma2"] ** power, "extra": BETA}
    draws = as_draws(source, PROBLEM, rename={"b": "beta", **rename})
    assert_expected_draws(draws)
    assert any(note.startswith("Not checked: extra.") for note in draws.notes)


@pytest.mark.parametrize("name", ["beta0", "beta[0]"])
def test_an_intercept_among_the_coefficients_can_be_renamed(name):
    frame = make_long_frame().assign(**{name: 7.0})
    draws = as_draws(frame, replace(PROBLEM, intercept=True), rename={name: "intercept"})
    np.testing.assert_array_equal(draws.variables["beta"], BETA)
    assert (draws.variables["intercept"] == 7).all()


def test_warmup_is_discarded_with_its_divergences_and_its_nan():
    beta = np.where(np.arange(DRAW_COUNT)[:, None] == 0, np.nan, BETA)
    draws = as_draws({"beta": beta, "diverging": DIVERGING}, PROBLEM, warmup=2)
    np.testing.assert_array_equal(draws.variables["beta"], BETA[:, 2:])
    assert draws.divergences == 2


def test_axes_of_length_one_may_be_omitted():
    assert as_draws({"beta": BETA[0]}, PROBLEM).variables["beta"].shape == (1, DRAW_COUNT, P)
    assert as_draws({"beta": BETA[..., 0]}, Problem([1, 2], [1, 2])).variables["beta"].shape == (
        CHAIN_COUNT,
        DRAW_COUNT,
        1,
    )


@pytest.mark.parametrize("intercept", [True, False])
def test_standardised_draws_are_converted_to_the_units_of_the_data(intercept):
    rng = np.random.default_rng(2)
    X = rng.normal([5, -300], [0.1, 40], (30, 2))
    y = X @ [200, 1] + rng.normal(size=30)
    problem = Problem(X, y, Prior(tau0=0.1), intercept=intercept, standardize=True)
    table = np.c_[X, y] - intercept * np.c_[X, y].mean(axis=0)
    table /= np.sqrt((table**2).mean(axis=0))
    scaled = Problem(table[:, :2], table[:, 2], problem.prior, intercept=intercept)
    source, expected = (exact_posterior(each).sample(50, random_seed=1) for each in (scaled, problem))
    converted = as_draws(source, problem, units="standardized")
    for name, values in expected.items():  # one seed gives the same draws in either units
        np.testing.assert_allclose(converted.variables[name], values, rtol=1e-6)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ({"b": BETA}, {}, "no variable named beta, only b"),
        ({"beta": BETA[..., 1:]}, {}, "10 columns, but the model has 11 terms"),
        ({"beta": BETA[..., [0, *range(P)]]}, {}, "If one is the intercept"),
        ({"beta": BETA.swapaxes(0, 1)}, {}, r"ordered \(chain, draw"),
        ({"beta": np.where(BETA[1, 4, 2] == BETA, np.nan, BETA)}, {}, "draw 5 of chain 2"),
        ({"beta": [BETA[0], BETA[1, 1:]]}, {}, "unequal length"),
        ({"beta": BETA[[0, 1, 0]]}, {}, "Chains 1 and 3 are identical"),
        ({"beta": BETA, "sigma2": np.ones((2, 5))}, {}, r"same \(chain, draw\)"),
        ({"beta": BETA, "gamma": EXPECTED["gamma"] + 1}, {}, "0 .spike. or 1"),
        ({"beta": BETA, "sigma": BETA[..., 0]}, {}, "must be positive"),
        ({"beta": BETA, "intercept": BETA[..., 0]}, {}, "the model has none"),
        ({"beta": BETA, "diverging": np.zeros(5)}, {}, "diverging"),
        (EXPECTED, {"warmup": DRAW_COUNT}, "less 12 of warm-up"),
        (EXPECTED, {"rename": {"b": "beta"}}, "no variable in the draws named 'b'"),
        (EXPECTED, {"rename": {"gamma": "gama"}}, "Did you mean 'gamma'"),
        (EXPECTED, {"units": "standardized"}, "not standardised"),
        (make_long_frame().drop(columns="beta[4]"), {}, "a gap"),
        (make_long_frame("{name}[{term}]").rename(columns={"beta[a]": "beta[z]"}), {}, "omits a"),
        (make_long_frame()[:-1], {}, "unequal length"),
        (make_long_frame().drop(columns="chain").reset_index(drop=True), {}, "two rows have the same draw"),
        (BETA, {}, "cannot be read from this ndarray"),
        (xr.DataTree.from_dict({"prior": make_tree()["posterior"].dataset}), {}, "no posterior group"),
    ],
)
def test_invalid_draws_are_rejected(source, options, message):
    with pytest.raises(InputError, match=message):
        as_draws(source, PROBLEM, **options)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ({"a.csv": make_stan_text(0), "b.csv": make_stan_text(0)}, "identical"),
        ({"a.csv": make_stan_text(0, method="variational")}, "not from MCMC"),
        ({"a.csv": make_chain_frame(0).to_csv(), "b.csv": make_chain_frame(1)[1:].to_csv()}, "unequal length"),
        (
            {"a.csv": make_chain_frame(0).to_csv(), "b.csv": make_chain_frame(1).iloc[:, :-1].to_csv()},
            "differ in sigma2",
        ),
        ({"a.csv": make_chain_frame(0).to_csv(index=False) + ",".join(["nan"] * (2 * P + 1))}, "NaN"),
        ({"a.csv": make_chain_frame(0).to_csv(index=False) * 2}, "must hold numbers"),
        ({"chain1.txt": make_coda_texts()["chain1.txt"]}, "one index file"),
        ({"index.txt": make_coda_texts()["index.txt"]}, "one index file"),
    ],
)
def test_invalid_files_are_rejected(tmp_path, texts, message):
    with pytest.raises(InputError, match=message):
        as_draws(write_files(tmp_path, texts), PROBLEM)


def test_duplicate_path_is_rejected(tmp_path):
    with pytest.raises(InputError, match="given twice"):
        as_draws(write_files(tmp_path, {"a.csv": make_stan_text(0)}) * 2, PROBLEM)


@pytest.mark.parametrize("name", ["d.nc", "d.npz", "d.parquet", "stan.csv", "long.csv", "chain2.txt", "index.txt"])
def test_truncated_file_is_rejected(tmp_path, name):
    make_tree().to_netcdf(tmp_path / "d.nc", engine="h5netcdf")
    np.savez(tmp_path / "d.npz", **EXPECTED)
    make_long_frame().to_parquet(tmp_path / "d.parquet")
    write_files(
        tmp_path,
        {"stan.csv": make_stan_text(0), "long.csv": make_long_frame().to_csv(index=False), **make_coda_texts()},
    )
    paths = [tmp_path / part for part in (make_coda_texts() if name.endswith("txt") else [name])]
    contents = (tmp_path / name).read_bytes()
    assert as_draws(paths, PROBLEM).variables.keys() == EXPECTED.keys()
    for fraction in np.linspace(0, 0.95, 20):
        (tmp_path / name).write_bytes(contents[: int(fraction * len(contents))])
        with pytest.raises(InputError):
            as_draws(paths, PROBLEM)


def test_reading_imports_no_sampler(tmp_path):
    make_tree().to_netcdf(tmp_path / "d.nc", engine="h5netcdf")
    code = "import sys, slabcheck; slabcheck.as_draws('d.nc'); sys.exit(bool({'pymc', 'arviz'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == 0


@pytest.mark.shared
@pytest.mark.parametrize(
    ("directory", "shape", "first_value"), [("cmdstan", (2, 100, 2), 1.4566622706449768), ("coda", (2, 5000), None)]
)
def test_reads_published_files(shared_data, directory, shape, first_value):
    variables = as_draws(sorted((shared_data / directory).iterdir())).variables
    assert variables["beta"].shape == shape
    assert variables["beta" if first_value else "alpha"].flat[0] == pytest.approx(first_value or -0.316415)


def test_named_axes_allow_more_chains_than_draws():
    beta = np.random.default_rng(1).normal(size=(1000, 5, P))
    dataset = xr.Dataset({"beta": (["chain", "draw", "term"], beta)})
    frame = dataset["beta"].to_series().unstack().add_prefix("beta.").reset_index()
    for source in (dataset, frame, as_draws(dataset)):
        np.testing.assert_array_equal(as_draws(source, PROBLEM).variables["beta"], beta)
    with pytest.raises(InputError, match="looks transposed"):
        as_draws({"beta": beta}, PROBLEM)
    with pytest.raises(InputError, match="Chains 18 and 1001 are identical"):
        as_draws(dataset.isel(chain=[*range(1000), 17]), PROBLEM)


def test_reads_chain_and_draw_from_the_index(tmp_path):
    frame = make_long_frame().set_index(["chain", "draw"]).sample(frac=1, random_state=0)
    frame.to_csv(tmp_path / "d.csv")
    frame.to_parquet(tmp_path / "d.parquet")
    both = make_long_frame().set_index(["chain", "draw"], drop=False)
    for source in (frame, frame.swaplevel(), frame.reset_index("draw"), both, *tmp_path.iterdir()):
        np.testing.assert_array_equal(as_draws(source, PROBLEM, warmup=3).variables["beta"], BETA[:, 3:])


@pytest.mark.parametrize("keys", [None, range(CHAIN_COUNT)])
def test_index_with_unidentified_chains_is_rejected(keys):
    with pytest.raises(InputError, match="no level or column is named chain"):
        as_draws(pd.concat(map(make_chain_frame, range(CHAIN_COUNT)), keys=keys), PROBLEM)


@pytest.mark.parametrize("name", ["sigma.2", "sigma.2.", "sigma[2]", "sigma_2"])
def test_sigma_with_suffix_2_must_be_renamed(name):
    frame = make_long_frame().rename(columns={"sigma2": name})
    with pytest.raises(InputError, match="could be the noise variance"):
        as_draws(frame, PROBLEM)
    assert_expected_draws(as_draws(frame, PROBLEM, rename={name: "sigma2"}))
    assert "sigma2" not in as_draws(frame, PROBLEM, ignore=name).variables
    assert name in as_draws(frame).variables


def test_sigma_of_length_one_is_a_scalar():
    frame = make_long_frame()
    frame["sigma.1"] = frame.pop("sigma2") ** 0.5
    assert_expected_draws(as_draws(frame, PROBLEM))


@pytest.mark.parametrize("name", ["numerical_error", "divergent__", "divergent", "diverging"])
def test_divergences_are_counted_under_each_name(tmp_path, name):
    assert_expected_draws(as_draws({**EXPECTED, name: DIVERGING}, PROBLEM), divergences=3)
    tree = make_tree()
    tree["sample_stats"] = xr.Dataset({name: (["chain", "draw"], DIVERGING)})
    assert_expected_draws(as_draws(tree, PROBLEM), divergences=3)
    flags = DIVERGING.ravel()
    with_missing = np.where(np.arange(flags.size) == 1, np.nan, flags)
    for column in (flags, with_missing, np.where(flags, "true", "false")):
        make_long_frame().assign(**{name: column}).to_csv(tmp_path / "d.csv", index=False)
        assert_expected_draws(as_draws(tmp_path / "d.csv", PROBLEM), divergences=3)


def test_reads_cmdstan_with_a_dense_metric(tmp_path):
    metric = ("# " + ", ".join(["-0.000123456"] * 400) + "\n") * 400
    texts = {f"{chain}.csv": make_stan_text(chain).replace("# 0.1, 0.2\n", metric) for chain in range(CHAIN_COUNT)}
    assert_expected_draws(as_draws(write_files(tmp_path, texts), PROBLEM), divergences=3)


@pytest.mark.parametrize("cell", ["-nan", "nan", "-nan(ind)", "+inf", "failed"])
def test_invalid_value_matters_only_in_a_used_column(tmp_path, cell):
    stan_texts = {
        f"{chain}.csv": make_stan_text(chain).replace("lp__", "log_lik").replace(",-1.5,", f",{cell},", 1)
        for chain in range(CHAIN_COUNT)
    }
    assert_expected_draws(as_draws(paths := write_files(tmp_path, stan_texts), PROBLEM), divergences=3)
    with pytest.raises(InputError, match=r"intercept (is NaN|must hold numbers, but its draws hold 'failed')"):
        as_draws(paths, PROBLEM, rename={"log_lik": "intercept"})
    frame = make_long_frame().assign(log_lik=[cell] + [0.5] * (CHAIN_COUNT * DRAW_COUNT - 1))
    frame.to_csv(tmp_path / "plain.csv", index=False)
    assert_expected_draws(as_draws(tmp_path / "plain.csv", PROBLEM))


@pytest.mark.parametrize(
    ("old", "new"), [("#   thin", "#   algorithm = fixed_param\n#   thin"), ("divergent__", "accept_stat__")]
)
def test_fixed_param_saves_no_warmup(tmp_path, old, new):
    text = make_stan_text(0).replace("save_warmup = false", "save_warmup = true").replace(old, new)
    np.testing.assert_array_equal(as_draws(write_files(tmp_path, {"0.csv": text}), PROBLEM).variables["beta"], BETA[:1])


@pytest.mark.parametrize("iterations", [range(105, 110), range(1, 200), range(1, DRAW_COUNT + 1)])
def test_only_used_coda_variables_must_share_iterations(tmp_path, iterations):
    texts = make_coda_texts()
    line_count = texts["chain1.txt"].count("\n")
    texts["index.txt"] += f"deviance {line_count + 1} {line_count + len(iterations)}\n"
    for name in ("chain1.txt", "chain2.txt"):
        texts[name] += "".join(f"{iteration}  0.5\n" for iteration in iterations)
    paths = write_files(tmp_path, texts)
    assert_expected_draws(as_draws(paths, PROBLEM))
    assert_expected_draws(as_draws(paths, ignore="deviance"))
    with pytest.raises(InputError, match="over the same iterations"):
        as_draws(paths, PROBLEM, rename={"deviance": "sigma2"})
