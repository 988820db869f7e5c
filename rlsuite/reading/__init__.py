"""Users' files as text, cells and numbers, whatever they describe."""
