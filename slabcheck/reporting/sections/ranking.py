"""The answer of a posterior: its terms in order of posterior inclusion probability (PIP)."""

from collections.abc import Sequence

from slabcheck.reporting.document import Column, Status, Table
from slabspec.errors import format_list
from validation.result import Record

BORDERLINE_LOW, BORDERLINE_HIGH = 0.25, 0.75  # posterior odds within a factor of 3 of even
MAX_NAMED_TERMS, MAX_RANKED_ROWS = 12, 20


def describe_ranking(record: Record) -> str:
    """Name the terms of the median-probability model and the borderline terms, in order of PIP."""
    ranked = [(record["terms"][j], record["inclusion"][j]) for j in _rank_terms(record)]
    selected = [term for term, pip in ranked if pip > 0.5]
    borderline = [f"{term} ({pip:.2f})" for term, pip in ranked if _is_borderline(pip)]
    threshold = "a posterior inclusion probability (PIP) above ½"
    if selected:
        count = f"{len(selected):,} of {len(ranked):,} terms {'has' if len(selected) == 1 else 'have'}"
        answer = f"{count} {threshold}: {format_list(selected, max_count=MAX_NAMED_TERMS)}."
    else:
        answer = f"No term has {threshold}."
    if not borderline:
        return f"{answer} None is borderline."
    return f"{answer} Borderline: {format_list(borderline, max_count=MAX_NAMED_TERMS)}."


def build_ranking_table(record: Record, caption: str, extra_columns: Sequence[Column] = ()) -> Table:
    """Build the table of the terms in order of PIP. `extra_columns` are in the order of the record's terms."""
    alpha, order = record["problem"]["prior"]["alpha"], _rank_terms(record)
    columns = [
        Column("term", record["terms"]),
        Column("sampled PIP" if "sampled" in record else "PIP", record["inclusion"], ".4f"),
        Column("status", list(map(_classify_term, record["inclusion"], alpha, strict=True))),
        *extra_columns,
    ]
    caption += f" A PIP from {BORDERLINE_LOW} to {BORDERLINE_HIGH} is borderline."
    ranked = [Column(column.label, [column.values[j] for j in order], column.format) for column in columns]
    affected = set(record.get("flagged", ()))
    variables = ({f"{name}[{record['terms'][j]}]" for name in ("beta", "gamma")} for j in order)
    flagged = {row for row, names in enumerate(variables) if names & affected}
    return Table("ranking", caption + " Marked rows are affected." * bool(flagged), ranked, flagged, MAX_RANKED_ROWS)


def _rank_terms(record: Record) -> list[int]:
    """Return the term indices by descending PIP. The Bayes factor orders PIPs that round to the same float."""
    factors = record.get("log_inclusion_bayes_factor") or [0] * len(record["terms"])
    return sorted(range(len(factors)), key=lambda j: (-round(record["inclusion"][j], 12), -(factors[j] or 0)))


def _is_borderline(pip: float) -> bool:
    return BORDERLINE_LOW <= pip <= BORDERLINE_HIGH


def _classify_term(pip: float, alpha: float) -> Status:
    if alpha in (0, 1):
        return Status("forced in" if alpha else "forced out")
    return Status("borderline" if _is_borderline(pip) else "included" if pip > 0.5 else "excluded")
