import dataclasses

from rlsuite.envs.mdp_env import MDPEnv
from rlsuite.envs.observations import AllAlike
from rlsuite.envs.world import ChainWorld
from rlsuite.mdp.model import MDP
from rlsuite.settings import Gamma


class ShortCorridor(ChainWorld):
    """Aliased: its states look alike, and one swaps the actions (Sutton & Barto, example 13.1)."""

    gamma: Gamma = 1.0

    def model(self) -> MDP:
        return MDP.from_outcomes(
            4,
            2,
            state=[[0], [1], [2]],
            action=[0, 1],
            next_state=[[0, 1], [2, 0], [1, 3]],
            probability=1,
            reward=-1,
            start=0,
            gamma=self.gamma,
            state_names=["start", "swapped", "third", "goal"],
            action_names=["left", "right"],
        )

    def build(self, render_mode: str | None) -> MDPEnv:
        mdp = dataclasses.replace(self.model(), observation=AllAlike(self.observation))
        env = MDPEnv(mdp, render_mode)
        env.aliased, env.places = True, self.places(mdp.n_states)
        return env
