"""What agents are built from: exploration, schedules, buffers and learned models."""
