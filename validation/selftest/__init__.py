"""The self-test: measured false-rejection rates and power of the verdict."""
