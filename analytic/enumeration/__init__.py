"""The posterior of an arbitrary design, by summation over all models."""

DEFAULT_MAX_TERMS = 36
