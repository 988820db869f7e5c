"""Windows, and the keys and mouse that work them."""
