"""Agents that keep tables, with a row for each state. Their bases are in `*_agent.py`."""
