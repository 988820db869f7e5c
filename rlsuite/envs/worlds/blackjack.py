from rlsuite.envs.world import TableWorld
from rlsuite.models.blackjack import PARTS, Game, table_of
from rlsuite.models.mdp import MDP
from rlsuite.settings import Gamma


class Blackjack(TableWorld):
    """Blackjack as a table, so that a hand can start in any state (Sutton & Barto, example 5.1)."""

    parts = PARTS

    gamma: Gamma = 1.0

    def model(self) -> MDP:
        return table_of(MDP, Game(natural=False, sab=False))  # `build` replaces its observations
