"""Whether a user's PyMC model is the hierarchy of a problem, decided from its log density."""
