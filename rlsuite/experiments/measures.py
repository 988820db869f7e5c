"""What a run measures by default."""

EVAL_EPISODES = 100  # at a run's last point, unless the experiment gives a number
