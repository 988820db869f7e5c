import dataclasses
import itertools
from typing import Annotated

import numpy as np
from pydantic import Field

from rlsuite.arrays import Floats
from rlsuite.envs.world import TableWorld
from rlsuite.models import labels
from rlsuite.models.mdp import MDP
from rlsuite.settings import Gamma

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
        """By the cars in the morning and in the evening: the chance, and the mean rentals."""

        def day(cars: int, _: None, rng: np.random.Generator) -> tuple[int, int, bool]:
            rented = min(cars, rng.poisson(self.requests[i]))
            return min(cars - rented + rng.poisson(self.returns[i]), self.cars), rented, False

        n = self.cars + 1
        lot = MDP.from_function(day, lambda rng: rng.integers(n), [None])
        pair = np.repeat(np.arange(n), np.diff(lot.offsets)), lot.next_state
        chance, rented = np.zeros((2, n, n))
        np.add.at(chance, pair, lot.probability)
        np.add.at(rented, pair, lot.probability * lot.reward)
        return chance, rented / np.where(chance > 0, chance, 1)

    def model(self) -> MDP:
        # The lots are independent by day. One function of all four draws has a billion branches.
        n, moves = self.cars + 1, np.arange(-self.max_move, self.max_move + 1)
        first, second, moved = np.ix_(np.arange(n), np.arange(n), moves)
        first, second, action = np.nonzero((moved <= first) & (-moved <= second))
        moved = moves[action]
        (chance_1, rented_1), (chance_2, rented_2) = self._lot(0), self._lot(1)
        at_1, at_2 = np.minimum(first - moved, self.cars), np.minimum(second + moved, self.cars)
        rented = rented_1[at_1, :, None] + rented_2[at_2, None, :]
        states = tuple(itertools.product(range(n), repeat=2))
        mdp = MDP.from_outcomes(
            n * n,
            len(moves),
            state=(first * n + second)[:, None, None],
            action=action[:, None, None],
            next_state=np.arange(n * n).reshape(n, n),
            probability=chance_1[at_1, :, None] * chance_2[at_2, None, :],
            reward=self.price * rented - self.move_cost * np.abs(moved)[:, None, None],
            start=(self.cars // 2) * (n + 1),
            state_names=labels.names_of(states),
            action_names=labels.names_of(moves.tolist()),
        )
        return dataclasses.replace(mdp, own_values=(states, tuple(moves.tolist())))
