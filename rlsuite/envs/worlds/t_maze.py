import numpy as np
import pydantic

from rlsuite.arrays import Floats
from rlsuite.envs.world import TableWorld
from rlsuite.models.mdp import MDP
from rlsuite.models.pomdp import POMDP
from rlsuite.settings import Gamma

UP, RIGHT, DOWN, LEFT = range(4)
_SEEN = ["entrance", "sign-up", "sign-down", "corridor", "junction"]


class TMaze(TableWorld):
    """Hidden state: a sign says which way to turn, at a junction further on (Bakker, 2002)."""

    gamma: Gamma = 0.98
    length: int = pydantic.Field(2, ge=0, le=1000)
    """cells between the sign and the junction; an agent needs a memory of this plus 2"""

    def model(self) -> MDP:
        n = self.length + 3  # with the entrance, the sign and the junction
        goal, cell, action = np.ogrid[:2, :n, :4]  # goal 0 is up
        after = np.clip(cell + (action == RIGHT) - (action == LEFT), 0, n - 1)
        turns = (cell == n - 1) & ((action == UP) | (action == DOWN))
        is_right = turns & (action == np.where(goal, DOWN, UP))
        cells = ["entrance", "sign", *(f"corridor{i + 1}" for i in range(self.length)), "junction"]
        mdp = MDP.from_outcomes(
            2 * n,
            4,
            state=goal * n + cell,
            action=action,
            next_state=goal * n + after,
            probability=1,
            reward=np.where(is_right, 4, np.where(after == cell, -0.1, 0)),
            terminated=turns,
            start=np.tile(np.eye(n)[0], 2) / 2,
            state_names=[f"{name}-{way}" for way in ("up", "down") for name in cells],
            action_names=["up", "right", "down", "left"],
        )
        seen = [o for sign in (1, 2) for o in (0, sign, *[3] * self.length, 4)]
        return POMDP.from_mdp(mdp, np.eye(len(_SEEN))[seen], observation_names=_SEEN).mdp

    def places(self, n_states: int) -> Floats:
        goal, cell = np.divmod(np.arange(n_states), n_states // 2)
        return np.column_stack([cell, goal])
