import json
import subprocess
import sys
from pathlib import Path

import pytest

DIRECTORY = Path(__file__).parent


@pytest.mark.parametrize("name", ["ordinary.json", "hard.json"])
def test_generator_reproduces_committed_values(name):
    output = subprocess.check_output([sys.executable, DIRECTORY / "generate.py", DIRECTORY / name])
    for actual, committed in zip(json.loads(output), json.loads((DIRECTORY / name).read_text()), strict=True):
        for key, expected in committed["expected"].items():
            assert actual["expected"][key] == pytest.approx(expected, rel=1e-15, abs=0)
