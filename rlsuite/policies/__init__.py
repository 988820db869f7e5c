"""What every tool takes for a policy, and its export."""
