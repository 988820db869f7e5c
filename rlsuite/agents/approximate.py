"""The base of every agent that sees observations through features."""

from typing import Annotated, Any, ClassVar, Literal

import gymnasium as gym
import numpy as np
from pydantic import BeforeValidator, Field

from rlsuite.agents.encoding.actions import choices
from rlsuite.agents.encoding.coordinates import Coordinates
from rlsuite.agents.encoding.features import FeatureSetting, make_features
from rlsuite.agents.life_cycle import NOWHERE, Learner
from rlsuite.agents.parts.choosing import Chooser, spread_over_best
from rlsuite.agents.parts.replay import Step
from rlsuite.agents.parts.schedules import Schedule, schedule
from rlsuite.agents.settings import AgentSettings
from rlsuite.arrays import Floats
from rlsuite.errors import RlsuiteError
from rlsuite.mdp.tables import traits_of

# No true value is this many times the largest reward.
_DIVERGED = 1e9
_ASKED = 3
_FREE = {(s, t): min({0, 1, 2} - {s, t}) for s in range(3) for t in range(NOWHERE, 3)}

Hidden = Annotated[
    list[Annotated[int, Field(ge=1)]],
    BeforeValidator(lambda given: [given] if isinstance(given, int) else given),
    Field(max_length=10, description="the network's hidden layers, such as [64, 64]"),
]
Scaling = Annotated[
    Literal["bounds", "running"],
    Field(description="scale a coordinate by its bounds, if any, or by its running deviation"),
]


class ApproximateSettings(AgentSettings):
    features: FeatureSetting = "auto"
    scaling: Scaling = "bounds"


class ApproximateAgent(Learner):
    """Its states are the rows of `points`, which hold the coordinates of recent observations.

    Three rows are enough: for where the episode had got to, and for both ends of the next step.
    A fourth state stands for an observation that is only asked about.
    """

    Settings: ClassVar[Any] = ApproximateSettings
    # Whether the features adapt at every step. Otherwise the agent fits them to a batch.
    adapts_features: ClassVar[bool] = True
    cure_for_divergence: ClassVar[str] = "lower alpha"
    _usual_features = "coordinates"  # what "auto" means where one-hot features cannot be had

    @classmethod
    def settings_for(cls, env: gym.Env, settings: dict[str, Any]) -> dict[str, Any]:
        """A world's own features are used unless others are asked for."""
        own, asked = traits_of(env).features, settings.get("features", "auto")
        fits = isinstance(own, np.ndarray) and len(own) == Coordinates(env.observation_space).count
        if fits and isinstance(asked, str) and asked == "auto":
            return settings | {"features": own}
        return settings

    def setup(self) -> None:
        super().setup()
        self._seen = Coordinates(self.observation_space)
        self._actions = self._read_actions()
        self.n_actions: int = self._actions.n
        trust_bounds = self.settings.scaling == "bounds"
        self.features = make_features(
            self.settings.features, self._usual_features, self._seen, trust_bounds, self.rng
        )
        self.points, self._asked = np.zeros((3, self._seen.size)), np.zeros(self._seen.size)
        self.legal = np.ones((4, self.n_actions), np.bool_)
        self._phi: dict[int, Floats] = {}

    def _read_actions(self) -> Any:
        return choices(self)

    def point(self, s: int) -> Floats:
        return self._asked if s == _ASKED else self.points[s]

    def phi(self, s: int) -> Floats:
        """φ(s). It is remembered, since a step's end is where the next step starts."""
        if s not in self._phi:
            self._phi[s] = self.features.transform(self.point(s)[None])[0]
        return self._phi[s]

    def step(self, s: int, a: Any, reward: float, s_next: int, terminated: bool) -> Step:
        """The step in a form that can be stored."""
        points, legal = self.points, self.legal
        return Step(points[s], a, reward, points[s_next], terminated, legal[s], legal[s_next])

    def rate_now(self, schedule: Schedule) -> float:
        """There are no visits to count, so a schedule's n is the step."""
        return schedule._at_step(self.steps + 1.0, self.episodes + 1.0)

    def check_size(self, value: float) -> None:
        """Stop the run if a learned value, or its error, has grown past all reason."""
        if not abs(value) <= _DIVERGED and not abs(value) <= _DIVERGED * self.largest_reward:
            raise RlsuiteError(
                f"{type(self).__name__}'s weights diverged at step {self.steps + 1:,}; "
                f"{self.cure_for_divergence}"
            )

    def _notice(self, s: int, a: Any, s_next: int) -> None:
        if self.adapts_features:
            self._phi = {s: self.phi(s)}  # as it was when the action was chosen
            self.features.watch(self.points[s_next])
            if self.features.is_full():
                self.features.place()

    def _experience(self, s: int, *outcome: Any) -> bool:
        is_full = self.experience(s, *outcome)
        self._phi.pop(s, None)
        return is_full

    def _look_up(self, obs: Any) -> int:
        self._asked = self._seen.of(obs)
        self._phi.pop(_ASKED, None)
        return _ASKED

    def _enter(self, obs: Any) -> int:
        x, here = self._seen.latest(obs), self.here
        for s in here, int(here == 0):
            if s >= 0 and self.points[s].tobytes() == x.tobytes():
                return s
        return self._put(s, x)

    def _enter_both(self, obs: Any, next_obs: Any) -> tuple[int, int]:
        s = self._enter(obs)
        return s, self._put(_FREE[s, self.here], self._seen.latest(next_obs))

    def _put(self, s: int, x: Floats) -> int:
        self.points[s], self.legal[s] = x, True
        self._phi.pop(s, None)
        return s

    def _account(self) -> tuple[str, str]:
        """For the viewer: the numbers of the last step, if it has any, and a note."""
        return "", ""

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        super().load_state_dict(saved)
        self._phi.clear()


class GreedyAgent(ApproximateAgent):
    """Explores ε-greedily. A subclass writes `action_values`, and has the setting `epsilon`."""

    def setup(self) -> None:
        super().setup()
        self.epsilon = schedule(self.settings.epsilon)
        self._chooser = Chooser(self.rng)

    def action_values(self, s: int) -> Floats:
        raise NotImplementedError

    def choose(self, s: int) -> int:
        if self.rng.random() < self.rate_now(self.epsilon):
            return self._chooser.any(self.legal[s])
        return self._chooser.best(self.action_values(s), self.legal[s])

    def _preferences(self, s: int) -> Floats:
        return self.action_values(s)

    def _probabilities(self, s: int) -> Floats:
        pi = np.zeros(self.n_actions)
        spread_over_best(self.action_values(s), self.legal[s], self.rate_now(self.epsilon), pi)
        return pi


class ValueAgent(GreedyAgent):
    """One whose action values estimate Q."""

    def value(self, obs: object, *, mask: object = None) -> float:
        """The value of the best action."""
        s = self._look_up(obs)
        return float(self.action_values(s)[self._allowed(s, mask)].max())
