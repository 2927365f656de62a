"""Bounds on the posterior over a set of priors."""
