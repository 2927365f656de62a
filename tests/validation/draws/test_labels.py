"""Each element of a vector is assigned to its own term, or the ambiguity is reported."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from slabcheck import InputError, Problem, as_draws

RNG = np.random.default_rng(0)
BETA = RNG.normal(size=(2, 10, 3))
GAMMA = RNG.random(BETA.shape) < 0.5
ORDER = [2, 0, 1]


def make_problem(terms):
    return Problem(np.eye(5, 3), np.arange(5.0), terms=list(map(str, terms)))


def make_sources(labels, beta, gamma=None):
    """Return a Dataset, a dict of DataArrays and a data frame, with a labelled beta and an unlabelled gamma."""
    dataset = xr.Dataset({"beta": (["chain", "draw", "term"], beta)}, {"term": labels})
    frame = dataset["beta"].stack(sample=["chain", "draw"]).T.to_pandas().rename(columns="beta[{}]".format)
    if gamma is not None:
        dataset["gamma"] = (["chain", "draw", "gamma_dim_0"], gamma)
        frame[["gamma[1]", "gamma[2]", "gamma[3]"]] = gamma.reshape(-1, 3)
    return dataset, dict(dataset.transpose("draw", ...).data_vars), frame


@pytest.mark.parametrize("terms", [["a", "b", "c"], [2021, 2020, 2019], [10, 30, 20], [1, 2, 3], [0, 1, 2]])
def test_labels_that_match_the_terms_set_the_order(terms):
    for source in make_sources([terms[index] for index in ORDER], BETA[..., ORDER]):
        np.testing.assert_array_equal(as_draws(source, make_problem(terms)).variables["beta"], BETA)


def test_integer_labels_survive_a_read_without_the_problem():
    draws = as_draws(make_sources([20, 10, 30], BETA[..., ORDER])[0])
    np.testing.assert_array_equal(as_draws(draws, make_problem([10, 30, 20])).variables["beta"], BETA)


def test_column_labels_of_a_frame_in_a_dict_set_the_order():
    source = {"beta": pd.DataFrame(BETA[0], columns=list("abc")).iloc[:, ORDER]}
    np.testing.assert_array_equal(as_draws(source, make_problem("abc")).variables["beta"], BETA[:1])


@pytest.mark.parametrize("labels", [list("abc"), [0, 1, 2], [1, 2, 3], [2, 3, 4]])
def test_unlabelled_gamma_is_accepted_when_beta_is_in_term_order(labels):
    for source in make_sources(labels, BETA, GAMMA):
        draws = as_draws(source, make_problem("abc"))
        np.testing.assert_array_equal(draws.variables["beta"], BETA)
        np.testing.assert_array_equal(draws.variables["gamma"], GAMMA)


def test_unlabelled_gamma_is_rejected_when_beta_is_permuted():
    dataset, arrays, frame = make_sources(list("cab"), BETA[..., ORDER], GAMMA[..., ORDER])
    term_columns = frame.rename(columns={f"beta[{term}]": term for term in "abc"})
    for source in (dataset, arrays, frame, term_columns):
        with pytest.raises(InputError, match="order of the unlabelled gamma is ambiguous"):
            as_draws(source, make_problem("abc"))


def test_files_with_different_label_orders_are_aligned_only_if_fully_labelled(tmp_path):
    paths = [tmp_path / "0.nc", tmp_path / "1.nc"]
    dataset = make_sources(list("abc"), BETA, GAMMA)[0]
    chains = [dataset.isel(chain=[0]), dataset.isel(chain=[1], term=ORDER, gamma_dim_0=ORDER)]
    for chain, path in zip(chains, paths, strict=True):
        chain.to_netcdf(path, engine="h5netcdf")
    with pytest.raises(InputError, match="order of the unlabelled gamma is ambiguous"):
        as_draws(paths, make_problem("abc"))
    for chain, path in zip(chains, paths, strict=True):
        chain[["beta"]].to_netcdf(path, engine="h5netcdf")
    np.testing.assert_array_equal(as_draws(paths, make_problem("abc")).variables["beta"], BETA)


def test_numbers_that_could_be_positions_or_terms_are_rejected():
    for source in make_sources([1, 2, 3], BETA):
        with pytest.raises(InputError, match="could be positions or the names of the terms"):
            as_draws(source, make_problem([3, 1, 2]))


def test_permuted_positions_are_rejected():
    with pytest.raises(InputError, match="neither in order nor the names of the terms"):
        as_draws(make_sources(ORDER, BETA)[0], make_problem("abc"))
