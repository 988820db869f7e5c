"""Model-free control: agents that learn action values straight from experience."""
