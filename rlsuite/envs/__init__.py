"""Worlds: grids, the built-in catalogue, users' files, and their Gymnasium registration."""
