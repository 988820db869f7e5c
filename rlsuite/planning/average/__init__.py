"""The average-reward criterion: its model, exact gains, planners and error bound."""
