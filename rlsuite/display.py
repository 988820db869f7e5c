"""How a world, a solution or a history gets its picture, without importing what draws it."""

from collections.abc import Callable
from typing import Any

# `import rlsuite` supplies both. Each imports the viewer only when it is called.
pictures: Callable[[], Any]  # returns the viewer's module of still pictures
new_window: Callable[[], Any]  # returns a window that has `show(frame, seconds)` and `close()`
