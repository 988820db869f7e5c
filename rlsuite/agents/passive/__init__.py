"""Agents that follow a fixed policy, and learn its values."""
