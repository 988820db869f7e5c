"""The base of agents that may be given the world's exact model, in place of learning one."""

from typing import Annotated

import gymnasium as gym
import numpy as np
from pydantic import Field, PlainValidator

from rlsuite.agents.tabular.tabular_agent import ModelLearner
from rlsuite.arrays import rows_of_entries
from rlsuite.envs.description import describe
from rlsuite.errors import RlsuiteError, unknown
from rlsuite.models.mdp import MDP

_COLUMNS = 6  # state, action, next state, probability, reward, terminated


def _check(given: object) -> str | np.ndarray:
    if isinstance(given, np.ndarray) and given.shape[1:] == (_COLUMNS,):
        return given
    if str(given) == "exact":
        raise ValueError("only make_agent, which sees the world, can supply that")
    if str(given) not in ("auto", "learned"):
        raise unknown("model", str(given), ["auto", "exact", "learned"])
    return "learned"


ModelSource = Annotated[
    str | np.ndarray,
    PlainValidator(_check),
    Field(description="exact, learned, or auto: the world's exact model if it has one"),
]


class GivenModelAgent(ModelLearner):
    """Its setting `model` is "learned", or an array with a row for each outcome."""

    @classmethod
    def settings_for(cls, env: gym.Env, settings: dict[str, object]) -> dict[str, object]:
        asked = settings.get("model", "auto")
        if not (isinstance(asked, str) and asked in ("auto", "exact")):
            return settings
        if not (reason := _why_not_given(env, settings)):
            return settings | {"model": _outcomes_of(MDP.from_env(env))}
        if asked == "exact":
            raise RlsuiteError(f"there is no exact model to plan in: {reason}; use model=learned")
        return settings | {"model": "learned"}

    def setup(self) -> None:
        super().setup()
        self.is_given = isinstance(self.settings.model, np.ndarray)
        if self.is_given:
            self.learned.fill(self.settings.model)
            self.learned._is_saved = False  # the settings hold it
            self.legal[:] = self.learned.tried


def _why_not_given(env: gym.Env, settings: dict[str, object]) -> str | None:
    world = describe(env)
    if world.why_no_model:
        return world.why_no_model
    if world.changes:
        return "the world changes"
    is_encoded = any(map(settings.get, ("discretize", "memory")))
    if is_encoded or world.require_model().observation is not None:
        return "the agent does not see the numbers of the states"
    return None


def _outcomes_of(mdp: MDP) -> np.ndarray:
    rows = rows_of_entries(mdp.offsets)
    outcomes = mdp.next_state, mdp.probability, mdp.reward, mdp.terminated
    return np.column_stack([*np.divmod(rows, mdp.n_actions), *outcomes])
