"""Running both sides, and judging whether they agree."""
