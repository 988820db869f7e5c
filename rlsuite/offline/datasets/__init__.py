"""Datasets: tables with one step of experience a row."""

FORMAT = 2  # 1 had neither propensities nor names
MAX_MEGABYTES = 100
MAX_UNPACKED_MEGABYTES = 2000
