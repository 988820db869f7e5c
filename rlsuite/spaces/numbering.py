"""Numbers the elements of a finite space 0, 1, 2, ..., and an agent's actions of any kind."""

import functools
import math
from typing import Any

import numpy as np
from gymnasium import spaces

from rlsuite.approx.graph import Graph
from rlsuite.approx.scaler import bounded
from rlsuite.arrays import MAX_TABLE_ENTRIES, Bools, Floats
from rlsuite.errors import RlsuiteError
from rlsuite.spaces.coordinates import Coordinates, Ids

MAX_ACTIONS = 10_000


def is_listable(space: spaces.Space, n_actions: int = 1) -> bool:
    """Whether a table has room for a row for every element."""
    try:
        return Coordinates(space).count * n_actions <= MAX_TABLE_ENTRIES
    except RlsuiteError:
        return False


class ActionEncoder:
    """Turns an action into the agent's own terms: one of `n` choices, or `n` numbers."""

    space: spaces.Space
    n: int
    start = 0  # a `Discrete` space's first action

    def index(self, action: object, /) -> Any:
        raise NotImplementedError

    def element(self, index: Any, /) -> Any:
        """The action again."""
        raise NotImplementedError

    def flags(self, mask: Any) -> Bools:
        return np.array(mask, np.bool_)


class Numbering(ActionEncoder):
    """Composite spaces count like an odometer: the last part changes fastest."""

    def __init__(self, space: spaces.Space, role: str) -> None:
        self.space, self._role = space, role
        self._parts = [Numbering(part, role) for part in _parts(space, role)]
        if isinstance(space, spaces.Discrete):
            self.n, self.start = int(space.n), int(space.start)
        elif isinstance(space, Ids):
            self.n, self.start = space.n, 0
        else:
            self.n, self.start = math.prod(part.n for part in self._parts), 0
        # The commonest space numbers itself, and is worth a short cut on every step.
        self._own_numbers = self.n if isinstance(space, spaces.Discrete) and not self.start else 0

    def index(self, element: Any) -> int:
        if type(element) is int and 0 <= element < self._own_numbers:
            return element
        try:
            if isinstance(self.space, Ids):
                return self.space.place_of[np.asarray(element).item()]
            if not self._parts:
                whole = int(element)
                if whole == element and 0 <= whole - self.start < self.n:
                    return whole - self.start
            else:
                index = 0
                for part, piece in zip(self._parts, self._pieces(element), strict=True):
                    index = index * part.n + part.index(piece)
                return index
        except (TypeError, ValueError, LookupError, OverflowError):
            pass
        raise outside(self.space, self._role, element)

    def element(self, index: int) -> Any:
        if isinstance(self.space, Ids):
            return self.space.values[index]
        if not self._parts:
            return index + self.start
        digits = np.unravel_index(index, [part.n for part in self._parts])
        pieces = [part.element(int(digit)) for part, digit in zip(self._parts, digits, strict=True)]
        if isinstance(self.space, spaces.Dict):
            return dict(zip(self.space, pieces, strict=True))
        if isinstance(self.space, spaces.Tuple):
            return tuple(pieces)
        return np.array(pieces, self.space.dtype).reshape(self.space.shape or ())

    def flags(self, mask: Any) -> Bools:
        """A flag for each element, from just that or from Gymnasium's mask for each part."""
        if isinstance(self.space, spaces.MultiBinary) and np.size(mask) == len(self._parts):
            pieces = [[bit != 1, bit != 0] for bit in np.ravel(mask)]  # 2 allows either
        elif self._parts and (isinstance(mask, dict) or _is_nested(mask)):
            is_keyed = isinstance(self.space, spaces.Dict | spaces.Tuple)
            pieces = self._pieces(mask) if is_keyed else _leaves(mask)
        else:
            return np.array(mask, np.bool_)
        each = [part.flags(piece) for part, piece in zip(self._parts, pieces, strict=True)]
        if [len(flags) for flags in each] != [part.n for part in self._parts]:
            raise ValueError
        return functools.reduce(np.logical_and.outer, each).ravel()

    def _pieces(self, element: Any) -> Any:
        if isinstance(self.space, spaces.Dict):
            return [element[key] for key in self.space.spaces]
        return element if isinstance(self.space, spaces.Tuple) else np.ravel(element).tolist()


def _is_nested(mask: Any) -> bool:
    return not np.isscalar(mask[0])


def _leaves(mask: Any) -> list[Any]:
    return [leaf for part in mask for leaf in _leaves(part)] if _is_nested(mask) else [mask]


def _parts(space: spaces.Space, role: str) -> list[spaces.Space]:
    match space:
        case spaces.Discrete() | Ids():
            return []
        case spaces.Tuple() if space.spaces:
            return list(space.spaces)
        case spaces.Dict() if space.spaces:
            return list(space.spaces.values())
        case spaces.MultiBinary():
            return [spaces.Discrete(2)] * math.prod(space.shape)
        case spaces.MultiDiscrete():
            ranges = zip(space.nvec.ravel().tolist(), space.start.ravel().tolist(), strict=True)
            return [spaces.Discrete(n, start=start) for n, start in ranges]
        case spaces.Box() if space.dtype.kind in "biu":
            bounds = zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True)
            return [spaces.Discrete(min(b - a + 1, 2**62), start=int(a)) for a, b in bounds]
    raise not_discrete(space, role)


def outside(space: spaces.Space, role: str, element: object) -> RlsuiteError:
    shown = " ".join(repr(element).split())
    return RlsuiteError(f"the {role} {shown:.80} is outside its space, {space}")


def cells_for(space: spaces.Space) -> str:
    """Clusters cover only what a random policy visits, so a grid is better wherever one fits."""
    box = Coordinates(space)
    if box.size > 6 or not np.isfinite([box.low, box.high]).all():
        return "kmeans:200"
    return "grid:20" if box.size <= 3 else "grid:6"


def not_discrete(space: spaces.Space, role: str) -> RlsuiteError:
    kind = f"a {type(space).__name__}"
    fix = "use Discrete, MultiDiscrete, MultiBinary, or a Tuple or Dict of those"
    if isinstance(space, spaces.Box):
        kind = "a continuous Box"
        fix = (
            'use --agent auto (in Python, "auto"), or to keep this agent, add --discretize '
            + cells_for(space)
            if role == "observation"
            else "make the whole action one Box, with a wrapper, and it is cut into levels"
        )
    return RlsuiteError(f"the agent needs a finite {role} space, and this one holds {kind}; {fix}")


def is_continuous(space: spaces.Space) -> bool:
    return isinstance(space, spaces.Box) and space.dtype.kind == "f"


def choices(owner: str, space: spaces.Space, levels: int | None, most: float) -> ActionEncoder:
    """An agent's actions, numbered. One with the setting `levels` cuts a `Box` into those."""
    if is_continuous(space):
        if levels is None:
            raise RlsuiteError(
                f"{owner} needs discrete actions, and these are continuous, {space}; use an agent "
                "that cuts them into levels, such as q or dqn, or ppo, reinforce or es"
            )
        return Levels(space, levels)
    numbering = Numbering(space, "action")
    if numbering.n > most:
        raise RlsuiteError(
            f"{owner} chooses among at most {most:,} discrete actions, and these are {space}; "
            "offer it fewer, with a wrapper"
        )
    return numbering


class ContinuousActions(ActionEncoder):
    """A continuous action as `n` numbers, which run from −1 to 1 where the space is bounded."""

    def __init__(self, space: spaces.Space) -> None:
        self.space = space
        self._coordinates = box = Coordinates(space, "action")
        self.n, self.bounded = box.size, bounded(box.low, box.high)
        low, high = np.where(self.bounded, box.low, -1), np.where(self.bounded, box.high, 1)
        self.middle, self.half = (high + low) / 2, np.where(high > low, (high - low) / 2, 1)
        self.low = (box.low - self.middle) / self.half
        self.high = (box.high - self.middle) / self.half

    def index(self, action: object) -> Floats:
        return (self._coordinates.of(action) - self.middle) / self.half

    def element(self, numbers: Floats) -> np.ndarray:
        box = self._coordinates
        return box.element(
            np.minimum(np.maximum(self.middle + self.half * numbers, box.low), box.high)
        )

    def export(self, g: Graph, numbers: str) -> str:
        """Add `element` to a graph."""
        action = g("action", "Add", g("action", "Mul", numbers, self.half), self.middle)
        return g.clip("action", action, self._coordinates.low, self._coordinates.high)


class Levels(ActionEncoder):
    """A continuous action as one of a grid of evenly spaced choices."""

    def __init__(self, space: spaces.Space, levels: int, most: int = MAX_ACTIONS) -> None:
        self.space = space
        self._numbers = numbers = ContinuousActions(space)
        self.n, self._shape = levels**numbers.n, (levels,) * numbers.n
        if not numbers.bounded.all():
            raise RlsuiteError(
                f"the actions {space} have no bounds to set levels between; add some"
            )
        if self.n > most:
            raise RlsuiteError(
                f"{levels} levels of {numbers.n} numbers make over {most:,} actions; "
                "lower levels, or use es"
            )
        self._grid = np.array(list(np.ndindex(self._shape))) * 2 / (levels - 1) - 1

    def index(self, action: object) -> int:
        return int(((self._grid - self._numbers.index(action)) ** 2).sum(axis=1).argmin())

    def element(self, index: int) -> np.ndarray:
        return self._numbers.element(self._grid[index])
