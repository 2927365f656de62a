"""The exact posterior of orthogonal columns, at any number of terms."""
