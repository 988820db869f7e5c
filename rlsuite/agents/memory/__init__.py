"""Agents that keep a belief about a hidden state."""
