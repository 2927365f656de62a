"""A Metropolis–Hastings step method that updates the indicators and the coefficients jointly."""
