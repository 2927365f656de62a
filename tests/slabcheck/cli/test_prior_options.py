"""Every prior from the command line, against reference and published values."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

CASES = json.loads((Path(__file__).parents[2] / "reference" / "prior_family.json").read_text())
# The manual of BMS (Zeugner and Feldkircher), in the column order of R's attitude data.
PUBLISHED_PIP = [0.9996351, 0.1737658, 0.4056392, 0.1665853, 0.1535886, 0.2129325]
PUBLISHED_MEAN = [0.684449094, -0.011854183, 0.096481513, 0.010567022, 0.001034563, -0.026686161]
PUBLISHED_SD = [0.13038429, 0.06143387, 0.15135419, 0.08355244, 0.05465097, 0.09133894]
PUBLISHED_PIP_AT_SIZE_2 = [0.99971415, 0.09267430, 0.23916017, 0.09089754, 0.08273046, 0.10625062]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_reference_problem_is_reproduced(cli, case):
    settings = dict(case["problem"])
    frame = pd.DataFrame(settings.pop("X")).add_prefix("x").assign(y=settings.pop("y"))
    options = ["--response=y", "--no-standardize", "--intercept" if settings.pop("intercept", 0) else "--no-intercept"]
    options += [f"--groups={label}=x{index}" for index, label in enumerate(settings.pop("groups", []))]
    if "weights" in settings:
        frame["w"], settings["weights"] = settings["weights"], "w"
    options += [f"--{key.replace('_', '-')}={','.join(map(str, np.ravel(value)))}" for key, value in settings.items()]
    frame.to_csv("table.csv", index=False)
    record = cli("exact", "table.csv", *options, "--json").record
    for name, expected in case["expected"].items():
        np.testing.assert_allclose(record[name], expected, rtol=case["tolerance"])


@pytest.mark.shared
def test_published_table_is_reproduced_to_its_last_digit(cli, shared_data):
    def run_exact(*options):
        return cli("exact", shared_data / "attitude.csv", "--response=rating", "--g=n", *options, "--json").record

    record = run_exact()
    assert np.round(record["inclusion"], 7).tolist() == PUBLISHED_PIP
    assert np.round(record["mean"], 9).tolist() == PUBLISHED_MEAN
    assert np.sqrt(record["var"]).round(8).tolist() == PUBLISHED_SD
    assert np.round(run_exact("--expected-size=2")["inclusion"], 8).tolist() == PUBLISHED_PIP_AT_SIZE_2
    assert round(sum(run_exact("--beta-binomial=1,1")["inclusion"]), 4) == 1.7773
