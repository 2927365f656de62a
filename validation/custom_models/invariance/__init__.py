"""The exact invariance test of a user's Markov transition."""
