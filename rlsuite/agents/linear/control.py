"""What linear Q-learning and linear SARSA share: Q(s,a) = wₐ·φ(s)."""

from rlsuite.agents.approximate import ApproximateSettings, Lambda
from rlsuite.agents.greedy import ValueAgent
from rlsuite.agents.linear.temporal import TDAgent
from rlsuite.agents.parts.schedules import schedule
from rlsuite.agents.parts.traces import TracedWeights
from rlsuite.agents.settings import Alpha, Epsilon
from rlsuite.arrays import Floats


class LinearControlSettings(ApproximateSettings):
    alpha: Alpha = "0.2*10000/(10000+t)"
    epsilon: Epsilon = 0.1
    lam: Lambda = 0.0


class LinearControl(ValueAgent, TDAgent):
    Settings = LinearControlSettings
    cure_for_divergence = "lower alpha or lam, or choose features that overlap less, such as tiles"

    def _usual_features(self) -> str:
        return "tiles"

    def setup(self) -> None:
        super().setup()
        self.alpha, self.lam = schedule(self.settings.alpha), self.settings.lam
        self.q = TracedWeights(self.n_actions, self._features.n)

    def action_values(self, x: Floats) -> Floats:
        return self.q.values(self.phi(x))

    @property
    def weights(self) -> Floats:
        """(A, d): a row for each action."""
        return self.q.w
