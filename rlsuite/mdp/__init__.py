"""The model of a world, planners that solve it, and exact scores."""
