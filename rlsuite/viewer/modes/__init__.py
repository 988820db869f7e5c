"""What the commands show: a run, a recording, a saved agent, a planner, play and editing."""
