"""A grid world as data, and the MDP that it means."""

import dataclasses
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from rlsuite.arrays import Floats, Ints
from rlsuite.mdp.model import MDP

ACTIONS = ("up", "right", "down", "left")
MOVES = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])


@dataclasses.dataclass(frozen=True)
class Cell:
    """What a symbol on the map stands for."""

    wall: bool = False
    start: bool = False
    exit: bool = False
    reward: float | None = None  # None means the step reward


@dataclasses.dataclass(frozen=True, eq=False)
class Grid:
    """States are the cells that are not walls, row by row from the top left."""

    rows: Sequence[str]
    legend: Mapping[str, Cell]
    step_reward: float = 0.0
    # The chances of moving ahead, to the right, backward and to the left of the chosen direction.
    slips: tuple[float, float, float, float] = (1.0, 0.0, 0.0, 0.0)
    reward_on: Literal["state", "arrival"] = "arrival"
    gamma: float = 0.99

    @cached_property
    def _symbols(self) -> np.ndarray:
        return np.array(self.rows).view("U1").reshape(len(self.rows), -1)

    def where(self, trait: str) -> np.ndarray:
        """(rows, columns): the cells that are a "wall", a "start" or an "exit"."""
        symbols = [symbol for symbol, cell in self.legend.items() if getattr(cell, trait)]
        return np.isin(self._symbols, symbols)

    @cached_property
    def rewards(self) -> Floats:
        """(rows, columns): each cell's reward."""
        rewards = np.full(self._symbols.shape, float(self.step_reward))
        for symbol, cell in self.legend.items():
            if cell.reward is not None:
                rewards[self._symbols == symbol] = cell.reward
        return rewards

    @cached_property
    def state_at(self) -> Ints:
        """(rows, columns): each cell's state, and −1 for a wall."""
        is_open = ~self.where("wall")
        return np.where(is_open, is_open.cumsum().reshape(is_open.shape) - 1, -1)

    @cached_property
    def positions(self) -> Ints:
        """(S, 2): each state's row and column."""
        return np.argwhere(self.state_at >= 0)

    def to_mdp(self) -> MDP:
        cells = tuple(self.positions.T)
        states = np.arange(len(self.positions))
        is_exit, is_start = self.where("exit")[cells], self.where("start")[cells]
        reward = self.rewards[cells]

        # Axes are state, action and slip. A move into a wall or off the map stays put.
        bordered = np.pad(self.state_at, 1, constant_values=-1)
        neighbour = bordered[tuple((self.positions[:, None] + MOVES + 1).transpose(2, 0, 1))]
        neighbour = np.where((neighbour < 0) | is_exit[:, None], states[:, None], neighbour)
        turns = np.flatnonzero(self.slips)
        actions = np.arange(len(ACTIONS))[:, None]
        target = neighbour[:, (actions + turns) % len(ACTIONS)]
        state = states[:, None, None]

        paying = state if self.reward_on == "state" else target
        if self.reward_on == "arrival":
            paid = np.where(is_exit[state], 0.0, reward[target])
        else:
            paid = reward[state]
        return MDP.from_outcomes(
            len(states),
            len(ACTIONS),
            state=state,
            action=actions,
            next_state=target,
            probability=np.array(self.slips)[turns],
            reward=paid,
            terminated=is_exit[paying],
            start=is_start / is_start.sum(),
            gamma=self.gamma,
            action_names=ACTIONS,
        )
