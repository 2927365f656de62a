"""The closed forms of the spike-and-slab posterior."""
