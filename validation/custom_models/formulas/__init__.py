"""Checks of a user's full conditionals and factorizations against the joint density of a PyMC model."""
