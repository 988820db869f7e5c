"""Worlds: grids, the built-in catalogue, and their Gymnasium registration."""
