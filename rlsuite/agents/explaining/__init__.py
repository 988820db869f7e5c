"""Shows an update as its equation, with the agent's numbers in it."""
