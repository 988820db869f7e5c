"""Recording steps, and learning from recorded ones."""
