"""Writes an observation as bytes that are equal only for equal observations, and reads it back."""

import io
from typing import Any

import numpy as np
from gymnasium import spaces

from rlsuite.spaces.numbering import not_discrete, outside
from rlsuite.spaces.text import is_text

_NUMBERS = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary, spaces.Box)
_LENGTH_BYTES = 4


class Packing:
    """The parts of a `Tuple` or a `Dict` lie end to end, and text follows its length."""

    def __init__(self, space: spaces.Space) -> None:
        self.space = space
        self._parts: dict[Any, Packing] = {}
        self._dtype: Any = None  # if it holds numbers
        if isinstance(space, spaces.Tuple | spaces.Dict) and space.spaces:
            keyed = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
            self._parts = {key: Packing(part) for key, part in keyed}
        elif isinstance(space, _NUMBERS) and np.dtype(space.dtype).kind in "biu":
            self._dtype = np.dtype(space.dtype).newbyteorder("<")
        elif not is_text(space):
            raise not_discrete(space, "observation")

    def pack(self, obs: Any) -> bytes:
        try:
            return self._packed(obs)
        except (AttributeError, TypeError, ValueError, LookupError, OverflowError):
            raise outside(self.space, "observation", obs) from None

    def _packed(self, obs: Any) -> bytes:
        if self._parts:
            if isinstance(self.space, spaces.Tuple) and len(obs) != len(self._parts):
                raise ValueError
            return b"".join([part._packed(obs[key]) for key, part in self._parts.items()])
        if self._dtype is None:
            text = obs.encode()
            return len(text).to_bytes(_LENGTH_BYTES, "little") + text
        given = np.asarray(obs)
        with np.errstate(invalid="ignore"):
            numbers = given.astype(self._dtype, copy=False)
        is_exact = numbers is given or (numbers == given).all()
        if not (is_exact and self.space.contains(numbers)):
            raise ValueError
        return numbers.tobytes()

    def unpack(self, packed: io.BytesIO) -> Any:
        if self._parts:
            pieces = {key: part.unpack(packed) for key, part in self._parts.items()}
            return pieces if isinstance(self.space, spaces.Dict) else tuple(pieces.values())
        if self._dtype is None:
            return packed.read(int.from_bytes(packed.read(_LENGTH_BYTES), "little")).decode()
        numbers = np.empty(self.space.shape or (), self._dtype)
        packed.readinto(numbers.data)
        return int(numbers) if isinstance(self.space, spaces.Discrete) else numbers
