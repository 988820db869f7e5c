"""Agents that choose their own actions, and keep tables."""
