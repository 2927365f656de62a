"""Simulation-based calibration of the closed form and of the sampler."""
