"""Formulas, factors and the design matrix."""
