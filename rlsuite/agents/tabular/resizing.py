"""Gives an agent's tables another number of rows, whatever tables its `setup` makes."""

import copy
from typing import Any

import numpy as np

from rlsuite.jit import Struct


def resize(agent: Any, n_states: int, since: int | None = None) -> None:
    """Set up a twin of each size. Whatever differs in size between the two is a table.

    A number that differs was computed from the size, and follows it unless it has been changed.
    `since` is the old size, where only some of the tables still have it.
    """
    _adopt(agent, _twin(agent, since or agent.n_states), _twin(agent, n_states))
    agent.n_states = n_states


def _twin(agent: Any, n_states: int) -> Any:
    twin = copy.copy(agent)
    twin._fixed, twin._met = frozenset(), copy.copy(agent._met)
    twin._met.n = n_states
    twin.setup()
    return twin


def _adopt(part: Struct, as_was: Struct, wanted: Struct) -> None:
    olds, learneds = as_was.__getstate__(), part.__getstate__()
    for name, fresh in wanted.__getstate__().items():
        old: Any = olds.get(name)
        learned: Any = learneds.get(name)
        if isinstance(fresh, Struct):
            _adopt(learned, old, fresh)
        elif isinstance(fresh, np.ndarray) and fresh.shape != old.shape:
            shared = tuple(map(slice, np.minimum(fresh.shape, learned.shape)))
            fresh[shared] = learned[shared]
            setattr(part, name, fresh)
        elif isinstance(fresh, list) and len(fresh) != len(old):
            setattr(part, name, learned[: len(fresh)] + fresh[len(learned) :])
        elif isinstance(fresh, int | float | np.number) and fresh != old and learned == old:
            setattr(part, name, fresh)
