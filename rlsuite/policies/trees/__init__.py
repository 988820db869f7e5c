"""Decision trees over the variables of a state, as policies that a person can read."""
