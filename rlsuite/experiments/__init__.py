"""Many agents and many seeds: running them, their statistics, their report, and tuning."""
