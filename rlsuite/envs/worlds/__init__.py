"""The built-in worlds, one a file. A map's first line is what `rlsuite list` shows."""
