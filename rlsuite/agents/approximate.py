"""The base of every agent that sees observations through features."""

from typing import Annotated, Any, ClassVar, Literal

import gymnasium as gym
import numpy as np
from pydantic import BeforeValidator, Field

from rlsuite.agents.learner import Learner
from rlsuite.agents.parts.choosing import any_action, best_action, spread_over_best
from rlsuite.agents.parts.replay import ReplayBuffer
from rlsuite.agents.parts.schedules import Schedule, schedule
from rlsuite.agents.settings import AgentSettings
from rlsuite.approx.graph import ExportError, Graph
from rlsuite.arrays import Floats
from rlsuite.envs.description import describe
from rlsuite.errors import Diverged
from rlsuite.jit import compiled, rule
from rlsuite.policies.support import Support
from rlsuite.spaces.coordinates import Coordinates
from rlsuite.spaces.features import FeatureEncoder, FeatureSetting, make_features
from rlsuite.spaces.numbering import MAX_ACTIONS

# No true value is this many times the largest reward.
_DIVERGED = 1e9

Hidden = Annotated[
    list[Annotated[int, Field(ge=1)]],
    BeforeValidator(lambda given: [given] if isinstance(given, int) else given),
    Field(max_length=10, description="the network's hidden layers, such as [64, 64]"),
]
Scaling = Annotated[
    Literal["bounds", "running"],
    Field(description="scale a coordinate by its bounds, if any, or by its standard deviation"),
]


class ApproximateSettings(AgentSettings):
    features: FeatureSetting = "auto"
    scaling: Scaling = "bounds"


class ApproximateAgent(Learner):
    """Its states are rows of `points`, its recent observations, and of `phi`, their features."""

    Settings: ClassVar[type[AgentSettings]] = ApproximateSettings
    per_stream: ClassVar[tuple[str, ...] | None] = ("points", "phi", "legal")
    # Whether the features adapt at every step. Otherwise the agent fits them to a batch.
    adapts_features: ClassVar[bool] = True
    cure_for_divergence: ClassVar[str] = "lower alpha"
    _usual_features = "coordinates"  # what "auto" means where one-hot features cannot be had
    _most_actions = MAX_ACTIONS
    _why_no_graph = "no format holds its kind of policy"
    _unsaved = (
        *Learner._unsaved,
        *("features", "points", "phi"),  # which its encoder saves
        *("adapts", "has_diverged", "must_pause"),
    )
    encoder: FeatureEncoder

    @classmethod
    def settings_for(cls, env: gym.Env, settings: dict[str, Any]) -> dict[str, Any]:
        """A world's own features are used unless others are asked for."""
        own, asked = describe(env).features, settings.get("features", "auto")
        fits = isinstance(own, np.ndarray) and len(own) == Coordinates(env.observation_space).count
        if fits and isinstance(asked, str) and asked == "auto":
            return settings | {"features": own}
        return settings

    def _make_encoder(self) -> FeatureEncoder:
        box, given = Coordinates(self.observation_space), self.settings.features
        scaler = box.scaler(trust_bounds=self.settings.scaling == "bounds")
        features = make_features(given, self._usual_features, box, scaler, self.rng)
        return FeatureEncoder(box, features)

    def setup(self) -> None:
        super().setup()
        encoder, self.adapts = self.encoder, self.adapts_features
        self.features, self.points, self.phi = encoder.features, encoder.points, encoder.phi
        self.legal = np.ones((encoder.n, self.n_actions), np.bool_)
        self.has_diverged = self.must_pause = False

    @rule
    def _notice(self, s: int, a: object, s_next: int) -> None:
        x = self.points.x[s_next]
        if self.adapts:
            self.features.watch(x)
            self.must_pause |= self.features.is_full()
        self.features.encode(x, self.phi, s_next)

    @rule
    def store(
        self, buffer: ReplayBuffer, s: int, a: Any, reward: float, s_next: int, terminated: bool
    ) -> None:
        x, legal = self.points.x, self.legal
        buffer.add(x[s], a, reward, x[s_next], terminated, legal[s], legal[s_next])
        self.must_pause |= buffer.is_full()

    @rule
    def rate_now(self, schedule: Schedule) -> float:
        """There are no visits to count, so a schedule's n is the step."""
        return self.rate(schedule, self.steps + 1)

    @rule
    def check_size(self, value: float) -> None:
        """Stop the run after this step if a value, or its error, has grown past all reason."""
        if not (abs(value) <= _DIVERGED or abs(value) <= _DIVERGED * self.largest_reward):
            self.has_diverged = self.must_pause = True

    @rule
    def is_full(self) -> bool:
        return self.must_pause

    def grow(self) -> None:
        """All that a rule must leave to Python: placing features, making room and reporting."""
        if self.features.is_full():
            self.features.place()
            self.encoder.refresh(self.here)
        super().grow()
        has_diverged, self.has_diverged, self.must_pause = self.has_diverged, False, False
        if has_diverged:
            raise Diverged(
                f"{type(self).__name__}'s weights diverged at step {self.steps:,}; "
                f"{self.variant.cure_for_divergence or self.cure_for_divergence}"
            )

    def end_episode(self) -> None:
        super().end_episode()
        if self.must_pause:
            self.grow()

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        super().load_state_dict(saved)
        self.grow()

    @compiled
    def _experience(self, s: int, a: Any, r: float, s_next: int, ends: bool, cut: bool) -> bool:
        """A continuous action is an array."""
        return self.experience(s, a, r, s_next, ends, cut)

    def _cell(self, s: int, support: Support) -> int:
        return support.row(self.point(s))

    def point(self, s: int) -> Floats:
        return self.encoder.point(s)

    def dense_phi(self, s: int) -> Floats:
        """φ(s), with its zeros written out."""
        dense = np.zeros(self.features.n)
        self.phi.add_to(dense, 1.0, s)
        return dense

    def export(self, g: Graph, x: str, mask: str) -> str:
        outputs = self._export_outputs(g, x)
        support = self.log_support
        return g.best(outputs, support.export_trusted(g, x, mask) if support else mask)

    def _export_outputs(self, g: Graph, x: str) -> str:
        """Add to a graph what `predict` takes the largest of."""
        raise ExportError(self._why_no_graph)


class GreedyAgent(ApproximateAgent):
    """Explores ε-greedily. A subclass writes `action_values`, and has the setting `epsilon`."""

    def setup(self) -> None:
        super().setup()
        self.epsilon = schedule(self.settings.epsilon)

    @rule
    def action_values(self, s: int) -> np.ndarray:
        """Q(s,·), valid until the next call."""
        raise NotImplementedError

    @rule
    def choose(self, s: int) -> int:
        if self.rng.random() < self.rate_now(self.epsilon):
            return any_action(self.legal[s], self.rng)
        return best_action(self.action_values(s), self.legal[s], self.rng)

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
        return float(self.action_values(s)[self._trusted(s, self._allowed(s, mask))].max())
