"""Utilities that every layer uses: arrays, files, seeds, progress, display and the Numba cache."""
