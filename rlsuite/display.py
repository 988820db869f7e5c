"""How a world, a solution or a history gets its picture, without importing what draws it."""

from collections.abc import Callable
from typing import Any

# Returns the viewer's module of pictures. `import rlsuite` supplies it.
pictures: Callable[[], Any]
