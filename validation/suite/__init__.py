"""The definition and the result of a suite of scenarios."""
