"""Partly observed worlds: the model, beliefs, a solver with bounds, scores and EM."""
