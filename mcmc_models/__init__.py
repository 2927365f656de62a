"""The hierarchical model in PyMC, and its samplers."""

from slabspec.support.numba_cache import enable_cache_recovery

enable_cache_recovery()  # before PyTensor defines its cached functions
