"""What a policy is worth, estimated from a log of another: off-policy evaluation."""
