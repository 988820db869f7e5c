"""MDPs and POMDPs, and the ways to build them."""
