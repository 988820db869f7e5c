"""The runner, its two engines, and the folders that keep a run."""
