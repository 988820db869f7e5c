"""Pictures, recordings and windows, drawn with pygame.

A `Scene` says what to show, and a `Screen` draws it: a board, with figures and a legend beside it.
`Controls` put a screen in a window and take its keys; a `GifWriter` puts one in a GIF.
"""

import os

# pygame greets on stdout, which would spoil --json.
os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
# Otherwise SDL takes `kill` for a click on the window's close button.
os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
