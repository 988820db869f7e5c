"""The encoder of an agent on features, and the `features` setting that describes it."""

import re
from collections.abc import Callable
from typing import Annotated

import numpy as np
from pydantic import Field, PlainValidator

from rlsuite.approx import features
from rlsuite.approx.clustering import METHODS
from rlsuite.approx.features import RadialBasis
from rlsuite.approx.scaler import Scaler
from rlsuite.approx.vectors import copy
from rlsuite.arrays import Bools, Floats
from rlsuite.errors import RlsuiteError
from rlsuite.jit import Struct, compiled, rule
from rlsuite.spaces.coordinates import Coordinates
from rlsuite.spaces.encoder import NOWHERE, Encoder, RowUser
from rlsuite.terminal import counted

SPARE = 3
SIZE = r"[1-9]\d{0,5}"
_SPELLING = re.compile(
    rf"auto|one-hot|coordinates|(polynomial|fourier)(:[1-9]\d?)?|tiles(:{SIZE}x{SIZE})?"
    rf"|rbf(:{SIZE}(:({'|'.join(METHODS)}))?)?"
)
_CHOICES = "auto, one-hot, coordinates, polynomial:2, fourier:3, tiles:8x8, rbf:100 or rbf:100:gmm"
_DEFAULT_SIZES = {"polynomial": "2", "fourier": "3", "tiles": "8x8", "rbf": "100"}


def _check(given: object) -> Callable | str | Floats:
    if callable(given):
        return given
    if isinstance(given, str):
        if not _SPELLING.fullmatch(text := "".join(given.lower().split())):
            raise ValueError(f"write it like one of {_CHOICES}")
        return text
    try:
        table = np.array(given, np.float64)
    except (TypeError, ValueError):
        table = np.empty(0)
    if table.ndim != 2 or not table.size or not np.isfinite(table).all():
        raise ValueError("it must be a name, a function, or an (S, d) table of finite numbers")
    return table


FeatureSetting = Annotated[
    Callable | str | np.ndarray,
    PlainValidator(_check),
    Field(description=f"{_CHOICES}; in Python also an (S, d) table or a function of obs"),
]


def make_features(
    given: object, fallback: str, box: Coordinates, scaler: Scaler, rng: np.random.Generator
) -> features.Features:
    """`fallback` is what "auto" means for a space too large for one-hot features."""
    if callable(function := given):
        example = np.clip(0.0, box.low, box.high)
        return features.FromFunction(lambda x: function(box.element(x)), example)
    if isinstance(given, np.ndarray):
        if box.count != len(given):
            raise RlsuiteError(
                f"the features table has {counted(len(given), 'row')}, "
                f"but needs one for each element of "
                f"{box.space}; pass a function instead"
            )
        return features.Listed(box.low, box.high, given)
    if given == "auto":
        given = "one-hot" if box.count <= features.MAX_FEATURES else fallback
    name, *details = str(given).split(":")
    size = details[0] if details else _DEFAULT_SIZES.get(name, "1")
    match name:
        case "one-hot" if box.whole:
            return features.OneHot(box.low, box.high)
        case "one-hot":
            raise RlsuiteError(f"one-hot features need a finite space, not {box.space}; try tiles")
        case "fourier":
            return features.Fourier(scaler, int(size))
        case "tiles":
            return features.Tiles(scaler, *map(int, size.split("x")))
        case "rbf":
            return RadialBasis(scaler, int(size), details[1] if details[1:] else "kmeans", rng)
    return features.Polynomial(scaler, int(size))


class Observations(Struct):
    """A row of `x` is an observation's coordinates."""

    def __init__(self, rows: int, size: int) -> None:
        self.x = np.zeros((rows, size))

    @compiled
    def holds(self, row: int, x: Floats) -> bool:
        differences = 0
        for i in range(len(x)):
            differences += self.x[row, i] != x[i]
        return not differences

    @compiled
    def put(self, row: int, x: Floats, legal: Bools) -> None:
        """It has been shown with no mask so far."""
        copy(x, self.x[row])
        for a in range(legal.shape[1]):
            legal[row, a] = True

    def forget_steps(self) -> None:
        self.x[:] = 0


class FeatureEncoder(Encoder):
    """Its rows are those of `points`, the recent observations, and of `phi`, their features.

    Three are enough: for where the episode had got to, and for both ends of the next step. A
    fourth, `SPARE`, stands for an observation that is only asked about.
    """

    n = SPARE + 1
    _unsaved = ("phi", "coordinates")

    def __init__(self, box: Coordinates, encoding: features.Features) -> None:
        self.coordinates, self.features = box, encoding
        self.points, self.phi = Observations(SPARE, box.size), self.features.vectors(self.n)
        self._asked = np.zeros(box.size)

    def point(self, row: int) -> Floats:
        return self._asked if row == SPARE else self.points.x[row]

    def find(self, obs: object, here: int = NOWHERE) -> int:
        self._asked = self.coordinates.of(obs)
        self.features.encode(self._asked, self.phi, SPARE)
        return SPARE

    def enter(self, obs: object, agent: RowUser) -> int:
        return self._start(self.coordinates.latest(obs), agent.here, agent.legal)

    def enter_step(self, obs: object, a: int, next_obs: object, agent: RowUser) -> tuple[int, int]:
        x, x_next = self.coordinates.latest(obs), self.coordinates.latest(next_obs)
        return self._step(x, x_next, agent.here, agent.legal)

    def refresh(self, here: int) -> None:
        if here != NOWHERE:
            self.features.encode(self.points.x[here], self.phi, here)

    def fit_to_log(self, points: Floats | None) -> None:
        if isinstance(self.features, features.Sampling):
            self.features.fit_to_log(points)

    def why_not_fused(self) -> str | None:
        is_function = isinstance(self.features, features.FromFunction)
        return "its features are a Python function" if is_function else None

    @rule
    def read(self, x: Floats) -> Floats:
        return x

    @rule
    def start(self, seen: Floats, here: int, legal: Bools) -> int:
        if here != NOWHERE and self.points.holds(here, seen):
            return here
        s = 1 if here == 0 else 0
        if not self.points.holds(s, seen):
            self.points.put(s, seen, legal)
        self.features.encode(seen, self.phi, s)
        return s

    @rule
    def follow(self, s: int, a: object, seen: Floats, here: int, legal: Bools) -> int:
        """Its features wait until the agent has let them watch it."""
        s_next = 0
        while s_next in (s, here):
            s_next += 1
        self.points.put(s_next, seen, legal)
        return s_next

    @compiled
    def _start(self, x: Floats, here: int, legal: Bools) -> int:
        return self.start(x, here, legal)

    @compiled
    def _step(self, x: Floats, x_next: Floats, here: int, legal: Bools) -> tuple[int, int]:
        s = self.start(x, here, legal)
        return s, self.follow(s, 0, x_next, here, legal)
