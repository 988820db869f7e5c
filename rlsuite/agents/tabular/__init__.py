"""Agents that keep tables, with a row for each state."""
