"""The base of every agent that sees observations through features."""

import math
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import gymnasium as gym
import numpy as np
from pydantic import BeforeValidator, Field

from rlsuite.agents.base import Agent, check_mask, check_reward
from rlsuite.agents.checkpoint import state
from rlsuite.agents.encoding.actions import numbered
from rlsuite.agents.encoding.coordinates import Coordinates
from rlsuite.agents.encoding.features import FeatureSetting, make_features
from rlsuite.agents.parts.schedules import Schedule
from rlsuite.agents.settings import AgentSettings
from rlsuite.arrays import Bools, Floats
from rlsuite.errors import RlsuiteError
from rlsuite.jit import Struct, rule
from rlsuite.mdp.tables import traits_of

# No true value is this many times the largest reward.
_DIVERGED = 1e9

Hidden = Annotated[
    list[Annotated[int, Field(ge=1)]],
    BeforeValidator(lambda given: [given] if isinstance(given, int) else given),
    Field(max_length=10, description="the network's hidden layers, such as [64, 64]"),
]
Lambda = Annotated[float, Field(ge=0, le=1, description="trace decay λ")]
Scaling = Annotated[
    Literal["bounds", "running"],
    Field(description="scale a coordinate by its bounds, if any, or by its running deviation"),
]


class ApproximateSettings(AgentSettings):
    features: FeatureSetting = "auto"
    scaling: Scaling = "bounds"


class Step(NamedTuple):
    """One step of experience, with observations as coordinates."""

    x: Floats
    action: Any
    reward: float
    x_next: Floats
    terminated: bool
    legal: Bools
    legal_next: Bools


class ApproximateAgent(Agent):
    """A subclass writes `choose`, `best`, `probabilities` and `learn`."""

    Settings: ClassVar[Any] = ApproximateSettings
    # Whether the features adapt at every step. Otherwise the agent fits them to a batch.
    adapts_features: ClassVar[bool] = True
    # Whether steps that someone else chose teach it anything.
    learns_from_datasets: ClassVar[bool] = True
    cure_for_divergence: ClassVar[str] = "lower alpha"

    @classmethod
    def settings_for(cls, env: gym.Env, settings: dict[str, Any]) -> dict[str, Any]:
        """A world's own features are used unless others are asked for."""
        own, asked = traits_of(env).features, settings.get("features", "auto")
        fits = isinstance(own, np.ndarray) and len(own) == getattr(env.observation_space, "n", 0)
        if fits and isinstance(asked, str) and asked == "auto":
            return settings | {"features": own}
        return settings

    def setup(self) -> None:
        self._seen = Coordinates(self.observation_space)
        self._actions = self._read_actions()
        self.n_actions: int = self._actions.n
        trust_bounds = self.settings.scaling == "bounds"
        self._features = make_features(
            self.settings.features, self._usual_features(), self._seen, trust_bounds, self.rng
        )
        # Saved with the fields, but kept out of them so that rules compile once for all kinds.
        self._parts: dict[str, Struct] = {"features": self._features}
        self._all_legal = np.ones(self.n_actions, np.bool_)
        self.legal = self._all_legal.copy()  # the last mask shown
        self.here = np.full(self._seen.size, np.nan)  # where the open episode has got to
        self.largest_reward = 0.0
        self._remembered = (b"", np.empty(0))

    def _usual_features(self) -> str:
        """What features="auto" means where one-hot features cannot be had."""
        return "coordinates"

    def _read_actions(self) -> Any:
        return numbered(self.action_space, type(self).__name__)

    def choose(self, x: Floats, legal: Bools) -> Any:
        """The action to take, exploring."""
        raise NotImplementedError

    def best(self, x: Floats, legal: Bools) -> Any:
        raise NotImplementedError

    def probabilities(self, x: Floats, legal: Bools) -> Floats:
        raise NotImplementedError

    def learn(self, step: Step) -> None:
        """Learn from one step, which `steps` does not count yet."""

    def finish(self, x_last: Floats, terminated: bool) -> None:
        """The episode is over, or was cut short at `x_last`."""

    def phi(self, x: Floats) -> Floats:
        """φ(x). The last is remembered, since a step's end is where the next step starts."""
        if (key := x.tobytes()) != self._remembered[0]:
            self._remembered = key, self._features.transform(x[None])[0]
        return self._remembered[1]

    def watch(self, x: Floats) -> None:
        if self.adapts_features:
            self._features.watch(x)
            self._remembered = (b"", x)

    @rule
    def rate(self, schedule: Schedule) -> float:
        """A schedule's value now. There are no visits to count, so its n is the step."""
        return schedule.at(self.steps + 1.0, self.steps + 1.0, self.episodes + 1.0)

    def check_size(self, value: float) -> None:
        """Stop the run if a learned value, or its error, has grown past all reason."""
        if not abs(value) <= _DIVERGED and not abs(value) <= _DIVERGED * self.largest_reward:
            raise RlsuiteError(
                f"{type(self).__name__}'s weights diverged at step {self.steps + 1:,}; "
                f"{self.cure_for_divergence}"
            )

    def act(self, obs: Any, *, mask: Any = None) -> Any:
        x, legal = self._seen.of(obs), self._allowed(mask)
        if mask is not None:
            self.legal[:] = legal
        return self._actions.element(self.choose(x, legal))

    def observe(
        self,
        obs: Any,
        action: Any,
        reward: float,
        next_obs: Any,
        terminated: bool,
        truncated: bool,
        *,
        next_mask: Any = None,
    ) -> None:
        x, x_next = self._seen.of(obs), self._seen.of(next_obs)
        a = self._actions.index(action)
        legal_next = self._allowed(None if terminated else next_mask)
        reward = check_reward(reward)
        if x.tobytes() != self.here.tobytes() and self._under_way():
            self.finish(self.here.copy(), False)  # the stream jumped, so nothing may carry over
        if abs(reward) > self.largest_reward:
            self.largest_reward = abs(reward)
        self.learn(Step(x, a, reward, x_next, bool(terminated), self.legal, legal_next))
        self.steps += 1
        self.here[:], self.legal[:] = x_next, legal_next
        if terminated or truncated:
            self._close_episode(bool(terminated))

    def end_episode(self) -> None:
        if self._under_way():
            self._close_episode(False)

    def _under_way(self) -> bool:
        return not math.isnan(self.here[0])

    def _close_episode(self, terminated: bool) -> None:
        self.finish(self.here.copy(), terminated)
        self.here[:], self.legal[:] = np.nan, True
        self.episodes += 1

    def predict(self, obs: Any, *, mask: Any = None) -> Any:
        return self._actions.element(self.best(self._seen.of(obs), self._allowed(mask)))

    def action_probabilities(self, obs: Any, *, mask: Any = None) -> Floats:
        return self.probabilities(self._seen.of(obs), self._allowed(mask))

    def _allowed(self, mask: Any) -> Bools:
        return self._all_legal if mask is None else check_mask(mask, len(self._all_legal))

    def state_dict(self) -> dict[str, Any]:
        parts = {name: state.copy_of(part) for name, part in self._parts.items()}
        return super().state_dict() | parts

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        super().load_state_dict(saved)
        for name, part in self._parts.items():
            state.restore(part, saved[name])
        self._remembered = (b"", np.empty(0))


def first_best(values: Floats, legal: Bools) -> int:
    return int(np.where(legal, values, -np.inf).argmax())
