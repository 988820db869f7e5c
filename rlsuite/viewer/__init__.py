"""Pictures and windows, drawn with pygame."""

import os

# pygame greets on stdout, which would spoil --json.
os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
