"""The command-line interface. Commands import their dependencies when they run, which keeps `--help` fast."""
