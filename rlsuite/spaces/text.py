"""Spaces of text, which a library may define with code of its own, as MiniGrid does."""

from typing import Any

import numpy as np
from gymnasium import spaces


def is_text(space: spaces.Space) -> bool:
    return space.dtype is not None and np.issubdtype(space.dtype, np.str_) and not space.shape


class AnyText(spaces.Space[str]):
    """Stands for such a space in a checkpoint, which cannot hold its code."""

    def __init__(self) -> None:
        super().__init__(dtype=str)

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, spaces.Space) and is_text(other)

    def __repr__(self) -> str:
        return "AnyText()"
