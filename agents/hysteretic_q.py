"""A plug-in agent that runs on the compiled engine. Copy it, change `learn`, and run it:

rlsuite check agents/hysteretic_q.py
rlsuite train --agent agents/hysteretic_q.py --env grid4x3 --set forgiveness=0.5
"""

import numpy as np
from pydantic import Field

from rlsuite.agents import SteppingAgent, rule


# SteppingAgent brings the table `q`, exploration, step sizes, masks, scoring and checkpoints.
class HystereticQ(SteppingAgent):
    """Q-learning that takes bad news more slowly than good (after Matignon et al. 2007)."""

    per_stream = ()  # it keeps nothing about the episode, so it can follow a vector environment

    # Settings are declared once; the text under each is its help.
    class Settings(SteppingAgent.Settings):
        forgiveness: float = Field(0.05, ge=0, le=1)
        """share of a disappointment that is ignored"""

    def setup(self):
        super().setup()
        # Rules can use the numbers and arrays set here.
        self.forgiveness = self.settings.forgiveness

    # A rule is compiled by Numba. Take @rule away and the same code runs as plain Python on the
    # gym engine, where print and breakpoint work.
    @rule
    def learn(self, s, a, reward, s_next, terminated):
        best = -np.inf
        for b in range(self.n_actions):
            if self.legal[s_next, b]:
                best = max(best, self.q[s_next, b])
        error = reward + (0.0 if terminated else self.gamma * best) - self.q[s, a]
        weight = 1.0 if error > 0 else 1 - self.forgiveness
        self.q[s, a] += self.step_size(s, a) * weight * error
