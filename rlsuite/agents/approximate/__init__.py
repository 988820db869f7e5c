"""Agents that learn values, or a model, as functions of features."""
