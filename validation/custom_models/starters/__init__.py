"""The files that `slabcheck check-derivation --starter KIND` copies."""
