"""The columns that every table of hypothesis tests shares."""

from collections.abc import Sequence

from slabcheck.reporting.document import Column, Status, UpperBound
from validation.result import Record

MIN_P_VALUE = 1e-300


def build_p_value_column(checks: Sequence[Record], label: str = "p-value") -> Column:
    """Build the column of p-values. One that underflows is shown as an upper bound."""
    p_values = (check["p_value"] for check in checks)
    return Column(
        label, [UpperBound(MIN_P_VALUE) if p is not None and p < MIN_P_VALUE else p for p in p_values], "#.2g"
    )


def build_outcome_columns(checks: Sequence[Record]) -> list[Column]:
    """Build the p-value, threshold and outcome of each `Check`. Older records have no thresholds."""
    thresholds = [check.get("threshold") for check in checks]
    return [
        build_p_value_column(checks),
        *([Column("threshold", thresholds, "#.2g")] if any(thresholds) else []),
        Column("outcome", [Status("failed" if check["rejected"] else "passed") for check in checks]),
    ]
