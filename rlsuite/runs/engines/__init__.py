"""The two loops that step an agent through an environment, with the same result."""
