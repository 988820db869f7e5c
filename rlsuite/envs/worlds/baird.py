import numpy as np

from rlsuite.envs.mdp_env import MDPEnv
from rlsuite.envs.world import TableWorld
from rlsuite.models.mdp import MDP

UPPER, LOWER = np.arange(6), 6


class Baird(TableWorld):
    """Baird's counterexample, where off-policy linear TD diverges (Sutton & Barto, §11.2)."""

    def model(self) -> MDP:
        return MDP.from_outcomes(
            7,
            2,
            state=np.arange(7)[:, None],
            action=[0] * 6 + [1],
            next_state=[*UPPER, LOWER],
            probability=[1 / 6] * 6 + [1],
            reward=0,
            action_names=["dashed", "solid"],
        )

    def build(self, render_mode: str | None) -> MDPEnv:
        env = super().build(render_mode)
        # An upper state is worth 2wᵢ + w₈, and the lower one w₇ + 2w₈.
        env.features = np.column_stack([np.diag([2.0] * 6 + [1]), [1] * 6 + [2]])
        return env
