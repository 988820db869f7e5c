import functools
import itertools
from typing import Annotated, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from rlsuite.arrays import Floats
from rlsuite.envs.world import TableWorld
from rlsuite.models.mdp import MDP
from rlsuite.settings import Gamma

State = tuple[int, int, int, int]  # row, column, and the speeds upward and to the right
_TURN = """
    ###.......F
    #.........F
    ..........F
    ..........F
    ......#####
    .....######
    .....######
    #....######
    #....######
    #....######
    ##...######
    ##SSS######
"""
Track = Annotated[
    tuple[str, ...], BeforeValidator(lambda given: given.split() if type(given) is str else given)
]


class Racetrack(TableWorld):
    """Drive round a right turn in as few steps as you can (Sutton & Barto, exercise 5.12)."""

    parts = ("row", "column", "speed_up", "speed_right")

    gamma: Gamma = 1.0
    track: Track = tuple(_TURN.split())
    """its rows: S start, F finish, . road and # off the track, which sends a car to the start"""
    max_speed: int = Field(4, ge=1, le=10)
    """cells a step, upward and to the right"""
    noise: float = Field(0.1, ge=0, lt=1)
    """probability that the speeds stay as they were, whatever the action"""

    @model_validator(mode="after")
    def _is_a_track(self) -> Self:
        if not set("SF") <= set("".join(self.track)) <= set("SF.#"):
            raise ValueError("draw the track in S, F, . and #, with at least one S and one F")
        return self

    @functools.cached_property
    def _cells(self) -> dict[tuple[int, int], str]:
        return {(r, c): cell for r, row in enumerate(self.track) for c, cell in enumerate(row)}

    @functools.cached_property
    def _starts(self) -> list[State]:
        return [(*place, 0, 0) for place, cell in self._cells.items() if cell == "S"]

    def start(self, rng: np.random.Generator) -> State:
        return self._starts[rng.integers(len(self._starts))]

    def actions(self, state: State) -> list[tuple[int, int]]:
        """Changes to the two speeds, which may not both become 0."""
        speeds = range(self.max_speed + 1)
        return [
            (up, right)
            for up, right in itertools.product((-1, 0, 1), repeat=2)
            if state[2] + up in speeds and state[3] + right in speeds
            if state[2] + up or state[3] + right
        ]

    def step(
        self, state: State, action: tuple[int, int], rng: np.random.Generator
    ) -> tuple[State, int, bool]:
        row, column, up, right = state
        if rng.random() >= self.noise:
            up, right = up + action[0], right + action[1]
        n = max(up, right)
        for i in range(1, n + 1):
            place = row - (2 * up * i + n) // (2 * n), column + (2 * right * i + n) // (2 * n)
            if (cell := self._cells.get(place, "#")) == "F":
                return (*place, 0, 0), -1, True
            if cell == "#":
                return self.start(rng), -1, False
        return (row - up, column + right, up, right), -1, False

    @functools.cached_property
    def _model(self) -> MDP:
        return MDP.from_function(self.step, self.start, self.actions)

    def model(self) -> MDP:
        return self._model

    def places(self, n_states: int) -> Floats:
        """A cluster for each cell of the track, with a state for each pair of speeds."""
        row, column, up, right = np.transpose(self._model.states)
        side = self.max_speed + 2
        return np.column_stack([side * column + right, side * row - up]).astype(np.float64)
