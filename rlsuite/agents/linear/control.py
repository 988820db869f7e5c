"""What linear Q-learning and linear SARSA share: Q(s,a) = wₐ·φ(s)."""

import numpy as np

from rlsuite.agents.approximate import ApproximateSettings, ValueAgent
from rlsuite.agents.linear.linear_agent import TracingAgent
from rlsuite.agents.parts.traces import Traces
from rlsuite.agents.settings import Alpha, Epsilon, Lambda, LevelCount
from rlsuite.arrays import Floats, check_table_size
from rlsuite.jit import rule


class LinearControl(TracingAgent, ValueAgent):
    cure_for_divergence = "lower alpha or lam, or choose features that overlap less, such as tiles"

    class Settings(ApproximateSettings):
        alpha: Alpha = "0.2*100000/(100000+step)"
        epsilon: Epsilon = 0.1
        lam: Lambda = 0.0
        levels: LevelCount = 3

    def setup(self) -> None:
        super().setup()
        check_table_size(self.features.n, self.n_actions)
        self.w = np.zeros((self.n_actions, self.features.n))
        self.e, self.scratch_values = Traces(*self.w.shape), np.zeros(self.n_actions)

    @rule
    def action_values(self, s: int) -> Floats:
        for a in range(self.n_actions):
            self.scratch_values[a] = self.phi.dot(s, self.w[a])
        return self.scratch_values
