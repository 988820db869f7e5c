"""The kinds of space that rlsuite reads, and their elements as vectors of numbers."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from rlsuite.approx.scaler import Scaler
from rlsuite.arrays import Bools, Floats
from rlsuite.errors import RlsuiteError


class Ids(spaces.Space[int]):
    """Whole numbers that are too far apart for `Discrete`, such as a log's product codes.

    Its elements are the ids themselves, and an id's coordinate is its place in `values`.
    """

    def __init__(self, values: Iterable[int], dtype: type | np.dtype = np.int64) -> None:
        super().__init__((), dtype)
        self.values = list(values)
        self.n, self.place_of = len(self.values), {x: i for i, x in enumerate(self.values)}

    def sample(self, mask: Bools | None = None, probability: object = None) -> int:
        return self.values[self.np_random.choice(self.n if mask is None else np.flatnonzero(mask))]

    def contains(self, x: object) -> bool:
        return np.isscalar(x) and x in self.place_of

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Ids) and self.values == other.values

    def __repr__(self) -> str:
        return f"Ids({', '.join(map(str, self.values[:3]))}{', …' * (self.n > 3)})"


def is_text(space: spaces.Space) -> bool:
    """A library may define such a space with code of its own, as MiniGrid does."""
    return space.dtype is not None and np.issubdtype(space.dtype, np.str_) and not space.shape


class AnyText(spaces.Space[str]):
    """Stands for a space of text in a checkpoint, which cannot hold its code."""

    def __init__(self) -> None:
        super().__init__(dtype=str)

    def contains(self, x: object) -> bool:
        return isinstance(x, str)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, spaces.Space) and is_text(other)

    def __repr__(self) -> str:
        return "AnyText()"


def has_continuous_part(space: spaces.Space) -> bool:
    """Whether it is a fixed list of numbers, not all of them whole."""
    try:
        return not Coordinates(space).whole
    except RlsuiteError:
        return False


class Coordinates:
    """A `Discrete` is one number. `Tuple` and `Dict` parts lie end to end."""

    low: Floats
    high: Floats

    def __init__(self, space: spaces.Space, role: str = "observation") -> None:
        self.space, self._role = space, role
        self._parts: dict[str | int, Coordinates] = {}
        limits: tuple[ArrayLike, ArrayLike] | Floats
        match space:
            case spaces.Discrete():
                limits = space.start, space.start + space.n - 1
            case Ids():
                limits = 0, space.n - 1
            case spaces.MultiDiscrete():
                limits = space.start, space.start + space.nvec - 1
            case spaces.MultiBinary():
                limits = np.zeros(space.shape), np.ones(space.shape)
            case spaces.Box():
                limits = space.low, space.high
            case spaces.Tuple() | spaces.Dict() if space.spaces:
                keyed = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
                self._parts = {key: Coordinates(part, role) for key, part in keyed}
                limits = np.hstack([(part.low, part.high) for part in self._parts.values()])
            case _:
                raise RlsuiteError(
                    f"the {role} space holds a {type(space).__name__}, which is not a fixed list "
                    "of numbers; use Box, Discrete, MultiDiscrete, MultiBinary, Tuple or Dict, "
                    "through a wrapper if need be"
                )
        self.low, self.high = (np.array(limit, np.float64).ravel() for limit in limits)
        self.size = len(self.low)
        wholes = [part.whole for part in self._parts.values()]
        self.whole: bool = all(wholes) if wholes else np.dtype(space.dtype).kind in "biu"
        self._limits = list(zip(self.low.tolist(), self.high.tolist(), strict=True))
        self._latest: tuple[object, Floats] = None, self.low

    @property
    def count(self) -> float:
        """How many elements the space has."""
        return math.prod(high - low + 1 for low, high in self._limits) if self.whole else math.inf

    @property
    def ids(self) -> list[list[int] | None]:
        """For each coordinate, the ids that it stands for, if it does."""
        parts = self.space if isinstance(self.space, spaces.Tuple) else [self.space]
        ids = [part.values if isinstance(part, Ids) else None for part in parts]
        return ids if any(ids) else [None] * self.size

    @property
    def flat(self) -> spaces.Box:
        """The space of the coordinates themselves."""
        dtype: type[np.int64 | np.float64] = np.int64 if self.whole else np.float64
        return spaces.Box(self.low.astype(dtype), self.high.astype(dtype), dtype=dtype)

    def scaler(self, trust_bounds: bool) -> Scaler:
        endless = np.full(self.size, np.inf)
        return Scaler(self.low, self.high) if trust_bounds else Scaler(-endless, endless)

    def of(self, element: Any) -> Floats:
        """A continuous coordinate may stray past its bounds, as many environments' do."""
        problem = ""
        try:
            if self._parts:
                return np.concatenate([part.of(element[key]) for key, part in self._parts.items()])
            if isinstance(self.space, Ids):
                return np.array([self.space.place_of[np.asarray(element).item()]], np.float64)
            x = np.array(element, np.float64).ravel()
            values = x.tolist()
            if not math.isfinite(sum(values)):
                problem = "holds a NaN or an infinity; the environment must give finite numbers"
            elif len(values) == self.size and (not self.whole or self._allows(values)):
                return x
        except RlsuiteError:
            raise
        except (TypeError, ValueError, LookupError, OverflowError):
            pass
        problem = problem or f"is outside its space, {self.space}"
        raise RlsuiteError(f"the {self._role} {' '.join(repr(element).split()):.80} {problem}")

    def latest(self, obs: object) -> Floats:
        """`of`, remembered, since an agent is given each observation three times running."""
        if type(obs) is np.ndarray:
            key: object = obs.tobytes(), obs.dtype
        elif type(obs) is int:
            key = obs
        else:
            return self.of(obs)
        if key != self._latest[0]:
            is_pointers = type(obs) is np.ndarray and obs.dtype.hasobject
            self._latest = None if is_pointers else key, self.of(obs)
        return self._latest[1]

    def _allows(self, values: list[float]) -> bool:
        for value, (low, high) in zip(values, self._limits, strict=False):
            if not (low <= value <= high and value.is_integer()):
                return False
        return True

    def element(self, x: Floats) -> Any:
        if isinstance(self.space, spaces.Discrete):
            return int(x[0])
        if isinstance(self.space, Ids):
            return self.space.values[int(x[0])]
        if not self._parts:
            return x.astype(self.space.dtype).reshape(self.space.shape or ())
        pieces, start = {}, 0
        for key, part in self._parts.items():
            pieces[key] = part.element(x[start : start + part.size])
            start += part.size
        return pieces if isinstance(self.space, spaces.Dict) else tuple(pieces.values())
