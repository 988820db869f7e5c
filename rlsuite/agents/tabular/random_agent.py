from rlsuite.agents.explaining import Explanation, Replay
from rlsuite.agents.parts.choosing import any_action
from rlsuite.agents.settings import AgentSettings, LevelCount
from rlsuite.agents.tabular.tabular_agent import TabularAgent
from rlsuite.arrays import Floats
from rlsuite.errors import RlsuiteError
from rlsuite.jit import rule
from rlsuite.spaces.encoder import BlindEncoder, Encoder


class RandomAgent(TabularAgent):
    """The baseline: takes any legal action with equal probability, and learns nothing.

    π(a|s) = 1 / |A(s)|
    """

    scored_as_followed = True

    class Settings(AgentSettings):
        levels: LevelCount = 3

    def _encode_observations(self) -> Encoder:
        # It needs no table, so it can be the baseline where no table would do.
        try:
            encoder = super()._encode_observations()
        except RlsuiteError:
            return BlindEncoder()
        return BlindEncoder() if encoder.grows else encoder

    @rule
    def choose(self, s: int) -> int:
        return any_action(self.legal[s], self.rng)

    def _probabilities(self, s: int | slice) -> Floats:
        return self.legal[s] / self.legal[s].sum(axis=-1, keepdims=True)

    def _explain(self, replay: Replay) -> Explanation:
        legal = int(self.legal[replay.s].sum())
        return Explanation(f"1/{legal} = {1 / legal:.4g}", "It learns nothing.")
