import gymnasium as gym

from rlsuite.agents.tabular.model_based.belief_agent import BeliefAgent
from rlsuite.arrays import Floats, Ints
from rlsuite.errors import RlsuiteError
from rlsuite.jit import rule
from rlsuite.models.pomdp import POMDP


class SolvedPolicy(BeliefAgent):
    """Solved policy: follows the solution of a POMDP, and learns nothing.

    π(b) = the action of argmax_α α · b
    """

    learns_from_datasets = False

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        self.track(s, a, s_next)

    def _may_begin(self, o: int) -> bool:
        return o == self.n_states - 1


def agent_for(pomdp: POMDP, vectors: Floats, actions: Ints) -> SolvedPolicy:
    spaces = pomdp.observation_space, gym.spaces.Discrete(pomdp.n_actions)
    if isinstance(spaces[0], gym.spaces.Box):
        raise RlsuiteError(
            "a solved policy reads observations as numbers; drop observation=one-hot"
        )
    agent = SolvedPolicy(*spaces, seed=0, gamma=pomdp.gamma)
    agent.adopt(pomdp, vectors, actions, pomdp.start[None])
    return agent
