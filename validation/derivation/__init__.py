"""Checks of a user's formulas for the spike-and-slab posterior, one formula at a time."""
