"""A suite's directory: one report per finished scenario, named by a hash of all its inputs."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

from slabcheck.reporting.document import slugify
from slabcheck.reporting.run_directory import generate_directory_path, write_report
from slabspec.errors import InputError
from slabspec.support.file_output import write_atomically
from validation.records.schema import PACKAGES, to_json_types

SUBDIRECTORY = "scenarios"
SEED_FILE = f"{SUBDIRECTORY}/last-seed.txt"
HASHED_PACKAGES = ("analytic", "mcmc_models", "slabcheck", "slabspec", "validation")


def compute_report_path(name: str, definition: Any) -> str:
    """The relative path of a scenario's report. It depends on `definition`, the source and the library versions."""
    digest = hashlib.sha256(
        json.dumps([name, to_json_types(definition), _fingerprint_software()], sort_keys=True).encode()
    )
    return f"{SUBDIRECTORY}/{slugify(name) or 'scenario'}-{digest.hexdigest()[:12]}"


@cache
def _fingerprint_software() -> list[str]:
    """The library versions and a hash of the source, so that any edit invalidates earlier results."""
    sources = [path for package in HASHED_PACKAGES for path in sorted(Path(str(files(package))).rglob("*.py"))]
    return [*map(version, PACKAGES), hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()]


def render_report_files(result: Any) -> dict[str, bytes]:
    """The files of a report, in memory, since a worker may not share the file system. An error keeps the draws."""
    directory = Path(tempfile.mkdtemp(prefix="slabcheck-"))
    write_report(result, directory)
    contents = {
        path.relative_to(directory).as_posix(): path.read_bytes() for path in directory.rglob("*") if path.is_file()
    }
    shutil.rmtree(directory)
    return contents


def save_report_files(contents: Mapping[str, bytes], destination: Path) -> None:
    """Write a directory atomically."""
    staging = generate_directory_path(".partial", destination.parent)
    try:
        for name, data in contents.items():
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            with write_atomically(staging / name) as file:
                file.write_bytes(data)
        if not destination.exists():  # a concurrent run may have finished the same scenario
            staging.rename(destination)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def load_seed(directory: Path) -> int | None:
    """The seed of the latest run in `directory`, finished or not."""
    try:
        return int((directory / SEED_FILE).read_text())
    except FileNotFoundError:
        return None
    except ValueError:
        raise InputError(f"{directory / SEED_FILE} does not contain an integer. Specify the seed.") from None


def save_seed(directory: Path, seed: int) -> None:
    """Save `seed`, so that the run can be resumed without specifying it."""
    (directory / SUBDIRECTORY).mkdir(parents=True, exist_ok=True)
    with write_atomically(directory / SEED_FILE) as file:
        file.write_text(f"{seed}\n")
