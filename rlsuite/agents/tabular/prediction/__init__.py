"""Passive agents, which follow a fixed policy and learn its values."""
