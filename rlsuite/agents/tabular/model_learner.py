"""What every agent that learns a model shares."""

from rlsuite.agents.learner import NOWHERE
from rlsuite.agents.parts.learned_model import LearnedModel
from rlsuite.agents.tabular.tabular_agent import TabularAgent
from rlsuite.arrays import Bools
from rlsuite.jit import rule
from rlsuite.models.mdp import MDP
from rlsuite.policies.support import most_trusted


class ModelLearner(TabularAgent):
    """`backups` counts the action values updated so far, by planning or by experience."""

    def setup(self) -> None:
        super().setup()
        window = dict(self.settings).get("model_window")
        self.learned = LearnedModel(self.n_states, self.n_actions, window)
        self.backups = 0

    @rule
    def record(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        self.learned.starts[s] += self.here == NOWHERE
        self.learned.record(s, a, reward, s_next, terminated)

    @rule
    def is_full(self) -> bool:
        return self.learned.is_full()

    def _trusted(self, s: int | slice, legal: Bools) -> Bools:
        """Its policy must be legal in its own model."""
        return most_trusted(super()._trusted(s, legal), self.learned.tried[s])

    def model(self) -> MDP:
        """The world as learned. Untried actions are illegal in it, and unseen states terminal."""
        return self.learned.to_mdp(self.gamma)
