"""Sample the example with JAGS, and write its CODA files to a directory."""

import argparse
import subprocess
import tomllib
from pathlib import Path

import numpy as np

EXAMPLE_DIRECTORY = Path(__file__).resolve().parent
CHAINS, WARMUP, DRAWS, THIN = 4, 1000, 2500, 4

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("directory", type=Path, help="a new directory")
parser.add_argument("--tau0", type=float, help="overrides the value in model.toml")
arguments = parser.parse_args()

model = tomllib.loads((EXAMPLE_DIRECTORY.parent / "model.toml").read_text())
table = np.loadtxt(EXAMPLE_DIRECTORY.parent / "data.csv", delimiter=",", skiprows=1)
X, y = table[:, :-1], table[:, -1]
n, p = X.shape
constants = {name: model[name] for name in ("tau1", "alpha", "a", "b", "s")}
constants |= {"tau0": arguments.tau0 or model["tau0"], "n": n, "p": p}


def format_r_vector(values: np.ndarray) -> str:
    """Format `values` for R's dump format, which stores matrices in column-major order."""
    return f"c({', '.join(map(str, values.ravel(order='F')))})"


data = constants | {"y": format_r_vector(y), "X": f"structure({format_r_vector(X)}, .Dim = c({n}, {p}))"}
chains = range(1, CHAINS + 1)
files = {
    "model.bug": (EXAMPLE_DIRECTORY / "model.bug").read_text(),
    "data.R": "".join(f"{name} <- {value}\n" for name, value in data.items()),
    **{f"seed{k}.R": f'".RNG.name" <- "base::Mersenne-Twister"\n".RNG.seed" <- {k}\n' for k in chains},
    "commands": "\n".join(
        [
            "model in model.bug",
            "data in data.R",
            f"compile, nchains({CHAINS})",
            *(f"parameters in seed{k}.R, chain({k})" for k in chains),
            "initialize",
            f"update {WARMUP}",
            *(f"monitor {name}, thin({THIN})" for name in ("beta", "gamma", "q", "precision", "intercept")),
            f"update {DRAWS * THIN}",
            "coda *",
            "exit\n",
        ]
    ),
}
arguments.directory.mkdir(parents=True)
for name, text in files.items():
    (arguments.directory / name).write_text(text)
subprocess.run(["jags", "commands"], cwd=arguments.directory, check=True)
