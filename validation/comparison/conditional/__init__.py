"""Comparison of draws with the distributions given γ, for problems with too many models to enumerate."""
