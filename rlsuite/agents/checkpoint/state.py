"""Copies a Struct's fields out, and puts them back.

Field names are thus part of the checkpoint format: renaming one needs a migration.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rlsuite.agents.parts.schedules import Schedule
from rlsuite.jit import Struct


def _lasting(struct: Struct) -> Iterator[tuple[str, Any]]:
    """Schedules are rebuilt from the settings, and scratch space holds nothing between steps."""
    for name, value in struct.fields():
        if not isinstance(value, Schedule) and not name.startswith("scratch"):
            yield name, value


def copy_of(struct: Struct) -> dict[str, Any]:
    saved = {}
    for name, value in _lasting(struct):
        if isinstance(value, Struct):
            value = copy_of(value)
        elif isinstance(value, np.random.Generator):
            value = value.bit_generator.state
        elif isinstance(value, np.ndarray):
            value = value.copy()
        saved[name] = value
    return saved


def restore(struct: Struct, saved: dict[str, Any]) -> None:
    """A class names in `growing` the arrays whose length may differ from a new object's."""
    for name, value in list(_lasting(struct)):
        if isinstance(value, Struct):
            restore(value, saved[name])
        elif isinstance(value, np.random.Generator):
            value.bit_generator.state = saved[name]
        elif isinstance(value, np.ndarray):
            array = np.array(saved[name])
            if array.shape != value.shape and name not in getattr(struct, "growing", ()):
                raise ValueError(f"{name} has shape {array.shape}, not {value.shape}")
            setattr(struct, name, array)
        else:
            setattr(struct, name, saved[name])
