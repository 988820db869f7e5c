"""What a policy is worth: exact scores, and estimates where those would cost too much."""
