"""How a world, a solution or a history gets its picture, without importing what draws it."""

from collections.abc import Callable
from typing import Any

# `import rlsuite` supplies them. Each imports what draws only when it is called.
pictures: Callable[[], Any]  # returns the viewer's module of still pictures
belief_pictures: Callable[[], Any]  # returns the module that plots a POMDP's solution
new_window: Callable[[], Any]  # returns a window that has `show(frame, seconds)` and `close()`
