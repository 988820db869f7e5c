"""An environment's constants as data, which is equal for one that would behave the same."""

import functools
import inspect
import types

from rlsuite.envs.deriving.forms import Form
from rlsuite.envs.deriving.inventory import Inventory
from rlsuite.envs.deriving.opaque import Opaque, is_opaque
from rlsuite.envs.deriving.states import StateReader


def constants_of(inventory: Inventory, reader: StateReader) -> list[object]:
    found: list[object] = [inventory.shapes]
    for field, watch in inventory.watches.items():
        same, equal = watch.read()
        found.append((field, equal, [_as_data(each, field, reader) for each in same]))
    return found


def _as_data(constant: object, field: str, reader: StateReader) -> object:
    form = reader.forms[type(constant)]
    if form == Form.FOREIGN or is_opaque(constant):
        return form  # the first is compared by its pickle, and the second is never needed
    if isinstance(constant, type):  # the sandbox makes its shadows anew
        return constant.__name__ if constant.__module__ == Opaque.__module__ else constant
    if type(constant) is types.BuiltinMethodType and id(constant.__self__) in reader.constants:
        return constant.__name__, reader.of(constant.__self__, field)
    if type(constant) is type(functools.cache(len)):
        constant = inspect.unwrap(constant)
    if type(constant) is types.FunctionType and str(constant.__module__).endswith(".sandbox"):
        return constant.__code__
    return reader.of(constant, field)
