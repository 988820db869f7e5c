"""Worlds in which a resource is managed, with no end."""

import dataclasses
import itertools
from typing import Annotated

import numpy as np
from pydantic import Field

from rlsuite.arrays import Floats
from rlsuite.envs.world import ChainWorld, TableWorld
from rlsuite.models import labels
from rlsuite.models.mdp import MDP
from rlsuite.settings import Gamma


class Forest(ChainWorld):
    """Cut the forest or let it grow, at the risk of fire (the MDP toolbox's example)."""

    parts = ("age",)

    gamma: Gamma = 0.9
    states: int = Field(3, ge=2, le=10_000_000)
    """ages of the forest"""
    wait_reward: float = 4.0
    """for waiting at the oldest age"""
    cut_reward: float = 2.0
    """for cutting at the oldest age; a younger forest pays 1, and a bare one 0"""
    fire: float = Field(0.1, ge=0, le=1)
    """probability each year that the forest burns"""

    def model(self) -> MDP:
        # The outcomes of a state: waiting and burning, waiting and growing, and cutting.
        age = np.arange(self.states)[:, None]
        reward = np.where(age > 0, [0.0, 0, 1], 0)
        reward[-1] = self.wait_reward, self.wait_reward, self.cut_reward
        return MDP.from_outcomes(
            self.states,
            2,
            state=age,
            action=[0, 0, 1],
            next_state=np.minimum(age + 1, self.states - 1) * [0, 1, 0],
            probability=[self.fire, 1 - self.fire, 1],
            reward=reward,
            start=0,
            action_names=["wait", "cut"],
        )


Mean = Annotated[float, Field(ge=0, le=100)]


class CarRental(TableWorld):
    """Jack's car rental: move cars between two lots overnight (Sutton & Barto, example 4.2).

    A step pays what the day's rentals earn on average, given the cars that it ends with.
    """

    parts = ("cars_at_first_lot", "cars_at_second_lot")

    gamma: Gamma = 0.9
    cars: int = Field(20, ge=1, le=30)
    """the most that a lot holds"""
    max_move: int = Field(5, ge=0, le=10)
    """the most moved in a night; an action is the number moved from the first lot to the second"""
    requests: tuple[Mean, Mean] = (3, 4)
    """mean daily requests at each lot"""
    returns: tuple[Mean, Mean] = (3, 2)
    """mean daily returns at each lot"""
    price: float = 10.0
    """earned for a rental"""
    move_cost: float = 2.0
    """paid for each car moved"""

    def _lot(self, i: int) -> tuple[Floats, Floats]:
        """By the cars in the morning and in the evening: the probability, and the mean rentals."""

        def day(cars: int, _: None, rng: np.random.Generator) -> tuple[int, int, bool]:
            rented = min(cars, rng.poisson(self.requests[i]))
            return min(cars - rented + rng.poisson(self.returns[i]), self.cars), rented, False

        n = self.cars + 1
        lot = MDP.from_function(day, lambda rng: rng.integers(n), [None])
        pair = np.repeat(np.arange(n), np.diff(lot.offsets)), lot.next_state
        probability, rented = np.zeros((2, n, n))
        np.add.at(probability, pair, lot.probability)
        np.add.at(rented, pair, lot.probability * lot.reward)
        return probability, rented / np.where(probability > 0, probability, 1)

    def model(self) -> MDP:
        # The lots are independent by day. One function of all four draws has a billion branches.
        n, moves = self.cars + 1, np.arange(-self.max_move, self.max_move + 1)
        first, second, moved = np.ix_(np.arange(n), np.arange(n), moves)
        first, second, action = np.nonzero((moved <= first) & (-moved <= second))
        moved = moves[action]
        (p_1, rented_1), (p_2, rented_2) = self._lot(0), self._lot(1)
        at_1, at_2 = np.minimum(first - moved, self.cars), np.minimum(second + moved, self.cars)
        rented = rented_1[at_1, :, None] + rented_2[at_2, None, :]
        states = tuple(itertools.product(range(n), repeat=2))
        mdp = MDP.from_outcomes(
            n * n,
            len(moves),
            state=(first * n + second)[:, None, None],
            action=action[:, None, None],
            next_state=np.arange(n * n).reshape(n, n),
            probability=p_1[at_1, :, None] * p_2[at_2, None, :],
            reward=self.price * rented - self.move_cost * np.abs(moved)[:, None, None],
            start=(self.cars // 2) * (n + 1),
            state_names=labels.names_of(states),
            action_names=labels.names_of(moves.tolist()),
        )
        return dataclasses.replace(mdp, own_values=(states, tuple(moves.tolist())))


State = tuple[int, int]  # free servers, and what the first customer in the queue would pay


class AccessControl(TableWorld):
    """Accept or reject each customer for a few servers (Sutton & Barto, example 10.2)."""

    parts = ("free_servers", "priority")

    servers: int = Field(10, ge=1, le=200)
    """how many there are; all are free at the start"""
    free: float = Field(0.06, ge=0, le=1)
    """probability at each step that a busy server, even one just taken, becomes free"""
    priorities: list[int] = Field([1, 2, 4, 8], min_length=1, max_length=10)
    """what each kind of customer pays; the kinds are equally common"""

    def start(self, rng: np.random.Generator) -> State:
        return self.servers, rng.choice(self.priorities)

    def actions(self, state: State) -> list[str]:
        return ["reject", "accept"] if state[0] else ["reject"]

    def step(self, state: State, action: str, rng: np.random.Generator) -> tuple[State, int, bool]:
        free, priority = state
        is_accepted = action == "accept"
        free -= is_accepted
        free += rng.binomial(self.servers - free, self.free)
        return (free, rng.choice(self.priorities)), priority * is_accepted, False

    def model(self) -> MDP:
        return MDP.from_function(self.step, self.start, self.actions)
