"""Figures drawn with Matplotlib, and the layout of a heat map, which the window shares."""
