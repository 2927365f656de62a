"""Model-independent hypothesis tests, diagnostics and the decision rule."""
