"""Turns a Gymnasium space's elements into the numbers that agents learn from."""
