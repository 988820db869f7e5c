"""Agents that adjust a policy's own weights."""
