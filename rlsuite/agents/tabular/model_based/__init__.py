"""Agents that learn a model of the world, and plan in it."""
