"""The parts of a screen around the board. Each draws plain data in a given area."""
