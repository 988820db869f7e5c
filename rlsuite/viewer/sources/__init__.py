"""Where a scene's content comes from: a run, an agent, or a grid being edited."""
