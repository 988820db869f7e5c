"""The exact model of a simulator, found by running it along every branch of its draws."""
