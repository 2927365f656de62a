"""Reads and writes result.json."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from slabcheck.reporting.document import STATUS_LEVELS
from slabcheck.reporting.pages import build_page
from slabspec.errors import InputError
from validation.records.schema import KINDS, SCHEMA_VERSION, to_json_types
from validation.result import Record, Result

RESULT_FILE = "result.json"


@dataclass(frozen=True, repr=False)
class SavedResult(Result):
    """A result loaded from a file. It can be displayed, plotted and rendered like the original."""

    path: Path
    contents: Record

    def __bool__(self) -> bool:
        return self.contents.get("verdict", "agree") == "agree"

    def to_record(self) -> Record:
        """Return the contents of the file."""
        return self.contents


def to_json(record: Record) -> str:
    """Serialize `record` as strict JSON, with one line per top-level key."""
    lines = (f"{json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in record.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def load_result(path: str | Path) -> SavedResult:
    """Load a result.json, or the one in a run directory, to display it, plot it or render its report again."""
    path = Path(path).expanduser()
    path = path / RESULT_FILE if path.is_dir() else path
    hint = f"Pass the {RESULT_FILE} of a run."
    try:
        record = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. {hint}") from None
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path} is corrupt or is not JSON: {_describe_error(error)}. {hint}") from None
    if not isinstance(record, dict) or type(record.get("schema")) is not int:
        raise InputError(f"{path} is not a slabcheck result: it has no schema version. {hint}")
    if record["schema"] > SCHEMA_VERSION:
        raise InputError(
            f"{path} has schema version {record['schema']}, but this release reads versions up to {SCHEMA_VERSION}. "
            "Upgrade slabcheck."
        )
    with wrap_corrupt_record_errors(path):
        record = to_json_types(record)
        if record["kind"] not in KINDS:
            raise InputError(f"{path} contains an unknown kind of result, {record['kind']!r}. Upgrade slabcheck.")
        if (verdict := build_page(record).verdict) not in ("", *STATUS_LEVELS):
            raise ValueError(f"{verdict!r} is not a verdict")
    return SavedResult(path, record)


@contextmanager
def wrap_corrupt_record_errors(path: Path) -> Iterator[None]:
    """Convert an exception raised while using the record loaded from `path` to an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise InputError(f"{path} is corrupt: {_describe_error(error)}. Restore a backup, or rerun the job.") from error


def _describe_error(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "its values are nested too deeply"
    return f"the key {error} is missing" if isinstance(error, KeyError) else str(error)
