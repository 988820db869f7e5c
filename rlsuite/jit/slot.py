"""Puts the same few arrays in a Struct's field by turns, faster than assigning them."""

from typing import Any

from rlsuite.jit.struct import ArrayKind, Field, Struct, _words


class Slot:
    """An attribute of any object. `put` does just what assigning to it does."""

    def __init__(self, owner: Any, name: str) -> None:
        self.owner, self.name = owner, name
        self._is_struct = isinstance(owner, Struct)
        self._known: dict[int, tuple[Field, bytes]] = {}

    def put(self, value: Any, turn: int) -> None:
        """The words of an array are worked out once, while the same `turn` brings the same one."""
        owner, name = self.owner, self.name
        if known := self._known.get(turn):
            field, words = known
            if field.held is value and owner._layout.get(name, ())[:2] == field[:2]:
                start = 8 * field.offset
                owner._ints.cast("B")[start : start + len(words)] = words
                owner._layout[name], vars(owner)[name] = field, value
                return
        setattr(owner, name, value)
        stored = owner._layout.get(name) if self._is_struct else None
        if stored and type(stored.kind) is ArrayKind:
            end = stored.offset + len(_words(value, stored.kind))
            self._known[turn] = stored, owner._ints[stored.offset : end].tobytes()
