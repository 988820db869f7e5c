"""Examples from Sutton & Barto that are not grids."""

import functools
import itertools
from typing import Annotated, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from rlsuite.arrays import Floats
from rlsuite.envs.mdp_env import MDPEnv
from rlsuite.envs.world import ChainWorld, TableWorld
from rlsuite.models.mdp import MDP
from rlsuite.models.validation import check_outcome_count
from rlsuite.settings import Gamma


class RandomWalk(ChainWorld):
    """A walk with no choices, which pays 1 at its right end (Sutton & Barto, example 6.2)."""

    gamma: Gamma = 1.0
    states: int = Field(5, ge=1)
    """states between the two ends"""
    left_reward: float = 0.0
    """reward at the left end; the book's 19- and 1000-state walks have −1"""
    jump: int = Field(1, ge=1)
    """the longest step; the 1000-state walk has 100"""

    def model(self) -> MDP:
        check_outcome_count(self.states * 2 * self.jump)
        right_end = self.states + 1
        state = np.arange(1, right_end)[:, None]
        steps = np.r_[-self.jump : 0, 1 : self.jump + 1]
        after = np.clip(state + steps, 0, right_end)
        return MDP.from_outcomes(
            right_end + 1,
            1,
            state=state,
            action=0,
            next_state=after,
            probability=1 / len(steps),
            reward=np.select([after == 0, after == right_end], [self.left_reward, 1.0]),
            start=right_end // 2,
            action_names=["walk"],
        )


class Gambler(ChainWorld):
    """The gambler's problem: stake on coin flips to reach a goal (Sutton & Barto, example 4.3)."""

    parts = ("capital",)

    gamma: Gamma = 1.0
    goal: int = Field(100, ge=2, le=5000)
    """the capital that wins"""
    heads: float = Field(0.4, ge=0, le=1)
    """probability of winning a flip"""
    capital: int | None = Field(None, ge=1)
    """capital at the start; half the goal if not given"""

    @model_validator(mode="after")
    def _starts_below_goal(self) -> Self:
        if self.capital is not None and self.capital >= self.goal:
            raise ValueError(f"capital is {self.capital}; it must be below the goal, {self.goal}")
        return self

    def model(self) -> MDP:
        # A state is the capital and an action the stake. Staking 0 would only tie with the best.
        capitals, stakes = np.ogrid[: self.goal + 1, : self.goal // 2 + 1]
        legal = (stakes > 0) & (stakes <= np.minimum(capitals, self.goal - capitals))
        capital, stake = (index[:, None] for index in np.nonzero(legal))
        after = capital + stake * [1, -1]
        return MDP.from_outcomes(
            self.goal + 1,
            self.goal // 2 + 1,
            state=capital,
            action=stake,
            next_state=after,
            probability=[self.heads, 1 - self.heads],
            reward=after == self.goal,
            start=self.capital or self.goal // 2,
        )


class MaxBias(TableWorld):
    """Many noisy actions that lose on average tempt Q-learning (Sutton & Barto, example 6.7)."""

    gamma: Gamma = 1.0
    actions: int = Field(10, ge=2, le=100_000)
    """actions in state B; A has the first two, left and right"""
    mean: float = -0.1
    """mean reward of each action in B"""
    reward_std: float = Field(1.0, ge=0)
    """its standard deviation"""

    def model(self) -> MDP:
        n, (A, B, LEFT_END, RIGHT_END) = self.actions, range(4)
        return MDP.from_outcomes(
            4,
            n,
            state=[A, A] + [B] * n,
            action=[0, 1, *range(n)],
            next_state=[B, RIGHT_END] + [LEFT_END] * n,
            probability=1,
            reward=[0, 0] + [self.mean] * n,
            reward_std=[0, 0] + [self.reward_std] * n,
            start=A,
            state_names=["A", "B", "left end", "right end"],
            action_names=["left", "right", *map(str, range(2, n))],
        )

    def places(self, mdp: MDP) -> Floats:
        return np.array([(2.4, 0), (1.4, 0), (0, 0), (3.4, 0)])


class Baird(TableWorld):
    """Baird's counterexample, where off-policy linear TD diverges (Sutton & Barto, §11.2)."""

    def model(self) -> MDP:
        return MDP.from_outcomes(
            7,
            2,
            state=np.arange(7)[:, None],
            action=[0] * 6 + [1],
            next_state=np.arange(7),
            probability=[1 / 6] * 6 + [1],
            reward=0,
            action_names=["dashed", "solid"],
        )

    def build(self, render_mode: str | None) -> MDPEnv:
        env = super().build(render_mode)
        # An upper state is worth 2wᵢ + w₈, and the lower one w₇ + 2w₈.
        env.features = np.column_stack([np.diag([2.0] * 6 + [1]), [1] * 6 + [2]])
        return env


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

    def model(self) -> MDP:
        return MDP.from_function(self.step, self.start, self.actions)

    def places(self, mdp: MDP) -> Floats:
        """A cluster for each cell of the track, with a state for each pair of speeds."""
        row, column, up, right = np.transpose(mdp.states)
        side = self.max_speed + 2
        return np.column_stack([side * column + right, side * row - up]).astype(np.float64)
