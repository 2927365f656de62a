"""Entry point of the appendix audit, and its result types."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from slabspec.errors import validate_choice
from validation.appendix.checks import (
    STATUSES,
    TOLERANCE,
    LineReading,
    classify_line,
    evaluate_reading,
    generate_points,
)
from validation.appendix.examples import EXAMPLES, MisprintExample
from validation.appendix.lines import AppendixLine, AppendixSection, read_sections
from validation.result import Record, Result

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class LineFinding:
    """The status of one line, "holds", "notation" or "misprint", with the evidence for it."""

    id: str
    status: str
    section: str
    where: str
    iff: str
    includes: tuple[str, ...]
    continues: str
    printed: LineReading | None  # None for a lemma that says no more than the equations it includes
    amended: LineReading | None  # None unless the printed reading fails and this one holds
    change: str
    example: MisprintExample | None


@dataclass(frozen=True, repr=False)
class Audit(Result):
    """The findings for the numbered equations, the lemmas and the reconstructed definitions. `audit["A10"]` is one."""

    equations: tuple[LineFinding, ...]
    lemmas: tuple[LineFinding, ...]
    definitions: tuple[LineFinding, ...]
    methods: tuple[tuple[str, str], ...]  # each section's title, and how it is checked

    @property
    def misprints(self) -> tuple[str, ...]:
        """The equations that give wrong numbers as printed."""
        return tuple(finding.id for finding in self.equations if finding.status == "misprint")

    def __getitem__(self, name: str) -> LineFinding:
        validate_choice("line", name, self._by_id)
        return self._by_id[name]

    def summary(self) -> pd.DataFrame:
        """By line: its status, how many comparisons were made as printed, and the largest relative difference."""
        import pandas as pd

        rows = {
            name: (line.status, *((line.printed.comparisons, line.printed.difference) if line.printed else (0, None)))
            for name, line in self._by_id.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index", columns=["status", "comparisons", "difference"])

    def to_record(self) -> Record:
        return {
            "kind": "appendix",
            "tolerance": TOLERANCE,
            "sections": [{"title": title, "method": method} for title, method in self.methods],
            "equations": self.equations,
            "lemmas": self.lemmas,
            "definitions": self.definitions,
        }

    @property
    def _by_id(self) -> dict[str, LineFinding]:
        return {finding.id: finding for finding in (*self.equations, *self.lemmas, *self.definitions)}


def check_appendix() -> Audit:
    """Check A1–A23, B1–B56, the line after B50 and every lemma, as printed, against the hierarchy itself."""
    return audit_sections(read_sections())


def audit_sections(sections: Sequence[AppendixSection]) -> Audit:
    """Check every line of `sections`."""
    lines = {line.id: line for section in sections for line in section.lines}
    findings: dict[str, LineFinding] = {}
    for section in sections:
        for line in section.lines:
            findings[line.id] = _check_line(line, section, lines, findings)
    equations, lemmas, definitions = (
        tuple(findings[name] for name, line in lines.items() if line.kind == kind)
        for kind in ("equation", "lemma", "definition")
    )
    return Audit(equations, lemmas, definitions, tuple((section.title, section.method) for section in sections))


def _check_line(
    line: AppendixLine, section: AppendixSection, lines: Mapping[str, AppendixLine], findings: Mapping[str, LineFinding]
) -> LineFinding:
    points = generate_points(section.points)
    statuses = [findings[name].status for name in line.includes]
    printed = amended = None
    if line.printed:
        printed = evaluate_reading(line.printed, line, points)
        amended = evaluate_reading(line.amended, line, points) if line.amended and not printed.holds else None
        amended = amended if amended and amended.holds else None
        statuses.append(classify_line(printed, amended))
    return LineFinding(
        id=line.id,
        status=max(statuses, key=STATUSES.index),
        section=section.title,
        where=line.where,
        iff=line.iff,
        includes=line.includes,
        continues=line.continues,
        printed=printed,
        amended=amended,
        change=line.change if amended else "",
        example=EXAMPLES[line.id](lines) if amended and line.id in EXAMPLES else None,
    )
