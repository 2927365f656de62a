"""Compile and sample the example with CmdStan, and write its CSV files to a directory."""

import argparse
import json
import shutil
import subprocess
import tomllib
from pathlib import Path

import numpy as np

EXAMPLE_DIRECTORY = Path(__file__).resolve().parent

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("directory", type=Path, help="a new directory")
parser.add_argument("--cmdstan", type=Path, required=True, help="the directory that contains CmdStan's makefile")
arguments = parser.parse_args()

model = tomllib.loads((EXAMPLE_DIRECTORY.parent / "model.toml").read_text())
table = np.loadtxt(EXAMPLE_DIRECTORY.parent / "data.csv", delimiter=",", skiprows=1)
X, y = table[:, :-1], table[:, -1]
data = {name: model[name] for name in ("tau0", "tau1", "alpha", "a", "b", "s")}
data |= {"n": X.shape[0], "p": X.shape[1], "X": X.tolist(), "y": y.tolist()}

directory = arguments.directory.resolve()
directory.mkdir(parents=True)
shutil.copy(EXAMPLE_DIRECTORY / "model.stan", directory)
(directory / "data.json").write_text(json.dumps(data))
subprocess.run(["make", directory / "model"], cwd=arguments.cmdstan, check=True)
sample = "sample num_chains=4 num_samples=2500 random seed=1 data file=data.json output file=draws.csv refresh=0"
subprocess.run([directory / "model", *sample.split()], cwd=directory, check=True)
