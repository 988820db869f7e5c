"""Datasets: tables with one step of experience a row."""

FORMAT = 1
MAX_MEGABYTES = 100
