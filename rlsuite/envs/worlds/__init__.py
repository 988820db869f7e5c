"""The built-in worlds. A map's first line is what `rlsuite list` shows."""
