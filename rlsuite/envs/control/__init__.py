"""Gymnasium's classic control problems, written as rules for the compiled engine."""
