"""Agents that fit a regressor or a classifier to stored steps."""
