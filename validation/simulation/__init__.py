"""Simulated problems, and draws from the prior."""
