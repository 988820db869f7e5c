"""Trains an agent in two tiny worlds whose answers are known, and says what it got wrong."""

from typing import Any, NamedTuple

import numpy as np

from rlsuite.envs.mdp_env import MDPEnv
from rlsuite.evaluation.measures import known_model, learned_values
from rlsuite.evaluation.scoring import values_of
from rlsuite.models.mdp import MDP
from rlsuite.planning.solving import optimum
from rlsuite.policies.forms import policy_of
from rlsuite.protocols import as_followed
from rlsuite.runs.api import train

_STEPS = 3000
_RIGHT = 2  # not the first action, which an agent that learns nothing would take
_SLACK = 1.0


class TinyWorld(NamedTuple):
    """Episodes start in state 0 or 1, and state 2 is a dead end.

    An outcome is a next state, a reward, and whether the episode terminates. Rewards are costs,
    so that even a greedy agent tries every action.
    """

    about: str
    right: list[tuple[int, float, bool]]  # the outcome of the right action, in each state
    wrong: list[tuple[int, float, bool]]  # and of the three others
    advice: str

    def env(self) -> MDPEnv:
        right, wrong = ([*outcomes, (2, 0.0, True)] for outcomes in (self.right, self.wrong))
        rows = [(s, a, *(right if a == _RIGHT else wrong)[s]) for s, a in np.ndindex(3, 4)]
        names = "state", "action", "next_state", "reward", "terminated"
        columns: Any = dict(zip(names, zip(*rows, strict=True), strict=True))
        sure = np.ones(len(rows))
        mdp = MDP.from_outcomes(3, 4, **columns, probability=sure, start=[0.5, 0.5, 0], gamma=0.9)
        return MDPEnv(mdp)

    def mistake(self, agent: Any) -> str | None:
        env = self.env()
        train(agent, env, steps=_STEPS, seed=1)
        mdp = known_model(agent, env)
        assert mdp
        where = f"after {_STEPS:,} steps in a world where {self.about}, it"
        if not as_followed(agent):
            q = optimum(mdp).q_values
            for s, a in enumerate(policy_of(agent).table(mdp)[:2]):
                if q[s, a] < q[s].max():
                    worths = f"{q[s, a]:.3g} in state {s}, where one is worth {q[s].max():.3g}"
                    return f"{where} takes an action worth {worths}; {self.advice}"
        elif learned := learned_values(agent, mdp):
            truth = values_of(mdp, policy_of(agent, greedy=False).table(mdp))
            for s, value in enumerate(learned[0][:2]):
                if not abs(value - truth[s]) <= _SLACK:
                    worths = f"{value:.3g}, not {truth[s]:.3g}"
                    return f"{where} values state {s} at {worths}; {self.advice}"
        return None


DELAYED_COST = TinyWorld(
    "a free step leads to a larger cost",
    right=[(2, -2.0, True), (2, -5.0, True)],
    wrong=[(1, 0.0, False), (2, -8.0, True)],
    advice="check the update's signs, and that it adds the next state's value",
)
COSTLY_LAST_STATE = TinyWorld(
    "an episode can terminate in a costly state",
    right=[(1, -1.0, True), (2, -5.0, True)],
    wrong=[(2, -3.0, True), (2, -8.0, True)],
    advice="when terminated is true, the next state must count for 0",
)
