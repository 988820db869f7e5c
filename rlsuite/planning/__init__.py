"""The solvers of MDPs and POMDPs, behind one `solve`."""
