"""Saving and loading agents, of this format and of earlier ones."""
