"""Scenes as GIFs and still pictures, which need no display."""
