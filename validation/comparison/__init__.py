"""Comparison of draws with the exact spike-and-slab posterior."""
