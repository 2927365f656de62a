"""One-dimensional marginal posterior distributions."""
