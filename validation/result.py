"""The base classes of validation results."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from slabspec.support.display import Displayable
from validation.inference.judgement import Verdict

type Record = Mapping[str, Any]


class Result(Displayable, ABC):
    """A result that can be displayed, saved and rendered as a report."""

    @abstractmethod
    def to_record(self) -> Record:
        """Return the data of the report, including its `kind`. It may contain arrays, dataclasses and NaN."""

    def _to_brief_record(self) -> Record:
        """Return the data needed for display. Override this if the full record is expensive."""
        return self.to_record()


class VerdictResult(Result):
    """A result with a verdict. It is true only if the verdict is agree."""

    if TYPE_CHECKING:  # subclasses define these as fields or as properties

        @property
        def verdict(self) -> Verdict: ...
        @property
        def reason(self) -> str: ...
        @property
        def notes(self) -> tuple[str, ...]: ...

    def __bool__(self) -> bool:
        return self.verdict == Verdict.AGREE

    def _build_record(self, kind: str, *attributes: str, **values: Any) -> dict[str, Any]:
        """A record of `kind` with the verdict, the reason, the notes, the named `attributes` and `values`."""
        names = ("verdict", "reason", "notes", *attributes)
        return {"kind": kind, **{name: getattr(self, name) for name in names}, **values}

    def assert_agrees(self) -> None:
        """Raise AssertionError, with the reason and the notes, unless the verdict is agree."""
        if not self:
            raise AssertionError(" ".join([f"{self.verdict}: {self.reason}", *self.notes]))
