"""The bases of active tabular agents: action values, a way to explore them, and a step size."""

import copy
import math
from collections.abc import Callable
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field, PlainValidator, model_validator

from rlsuite.agents.learner import NOWHERE
from rlsuite.agents.parts.choosing import best_value
from rlsuite.agents.parts.exploration import EXPLORATIONS, Exploration, from_function, settings_of
from rlsuite.agents.parts.schedules import checker, schedule
from rlsuite.agents.settings import AgentSettings, Alpha, Epsilon, LevelCount
from rlsuite.agents.tabular.tabular_agent import TabularAgent
from rlsuite.arrays import Floats
from rlsuite.errors import unknown
from rlsuite.jit import compiled, is_ours, rule

_STEPS_A_PAIR, _MOST_STEPS = 1000, 10_000_000


def _check_strategy(given: object) -> object:
    if callable(given) or isinstance(given, Exploration) or str(given) in EXPLORATIONS:
        return given
    raise unknown("exploration", str(given), EXPLORATIONS)


Strategy = Annotated[
    str | Exploration | Callable[[float, int], float],
    PlainValidator(_check_strategy),
    Field(description=f"{', '.join(EXPLORATIONS)}, or in Python a function f(u, n)"),
]
Tries = Annotated[int, Field(ge=1, le=10**9, description="optimistic: tries Nₑ of each action")]


class ActiveSettings(AgentSettings):
    exploration: Strategy = "epsilon-greedy"
    epsilon: Epsilon = "0.5*sqrt(300/(299+episode))"
    temperature: Annotated[float | str, PlainValidator(checker(0, math.inf))] = 0.1
    """softmax: a number or a formula"""
    ucb_c: float = Field(1.0, ge=0)
    """ucb: weight c of the bonus"""
    r_plus: float | None = None
    """optimistic: value R⁺ of an untried action; unset, it follows the rewards seen"""
    n_e: Tries = 20
    levels: LevelCount = 3

    def _idle(self) -> dict[str, str]:
        """The settings of other ways to explore than the chosen one, and whose they are."""
        others = {name: cls for name, cls in EXPLORATIONS.items() if name != self.exploration}
        return {setting: name for name, cls in others.items() for setting in settings_of(cls)}

    @model_validator(mode="after")
    def _refuse_idle_settings(self) -> Self:
        for setting, owner in self._idle().items():
            if setting in self.model_fields_set:
                raise ValueError(f"{setting} has no effect here; set exploration={owner} to use it")
        return self

    def in_use(self) -> dict[str, object]:
        return {name: value for name, value in self if name not in self._idle()}


class ActiveAgent(TabularAgent):
    """A subclass writes the rules `learn` and `action_values`, and the property `q_values`."""

    Settings = ActiveSettings

    def setup(self) -> None:
        super().setup()
        self.scratch_policy = np.zeros(self.n_actions)
        self.scratch_values = np.zeros(self.n_actions)
        self.exploration = _make_exploration(self.settings)

    @rule
    def action_values(self, s: int) -> Floats:
        """The values that exploration chooses by."""
        raise NotImplementedError

    @rule
    def choose(self, s: int) -> int:
        return self.exploration.choose(self, s, self.action_values(s))

    @rule
    def policy(self, s: int) -> Floats:
        """π(·|s), valid until the next call."""
        self.exploration.weigh(self, s, self.action_values(s), self.scratch_policy)
        return self.scratch_policy

    @rule
    def best_imaginable(self) -> float:
        """A return that no policy beats, if no reward is larger than those seen so far."""
        horizon = 1 / (1 - self.gamma) if self.gamma < 1 else float(self.n_states)
        return (self.largest_reward if self.largest_reward else 1.0) * horizon

    @property
    def q_values(self) -> Floats:
        """(S, A): the action values learned, without optimism."""
        raise NotImplementedError

    @property
    def values(self) -> Floats:
        """(S,): each state's best legal action value."""
        trusted = self._trusted(slice(None), self.legal)
        return self.q_values.max(axis=1, where=trusted, initial=-np.inf)

    def _preferences(self, states: int | slice) -> Floats:
        return self.q_values[states]

    def _probabilities(self, s: int) -> Floats:
        self._weigh(s)
        return self.scratch_policy.copy()

    @compiled
    def _weigh(self, s: int) -> None:
        self.policy(s)


def _make_exploration(settings: ActiveSettings) -> Exploration:
    chosen = settings.exploration
    if isinstance(chosen, Exploration):
        return copy.deepcopy(chosen)
    if callable(chosen):
        return from_function(chosen)
    cls = EXPLORATIONS[chosen]
    return cls(*(getattr(settings, name) for name in settings_of(cls)))


class SteppingSettings(ActiveSettings):
    alpha: Alpha = "20/(19+n)"
    initial_value: float = 0.0
    """what every value starts at"""


class SteppingAgent(ActiveAgent):
    """Keeps the table `q`. A subclass need only write the rule `learn`."""

    Settings: ClassVar[type[SteppingSettings]] = SteppingSettings
    _alpha_counts, _learned_table = "visits", "q"
    _damping: ClassVar[int] = 0  # for each action, where its target is the largest of many

    def _defaults(self) -> dict[str, object]:
        """The largest of many noisy values is too high, and with little discount that spreads
        round every loop and stays. Smaller first steps keep the noise down.
        """
        if self._damping and self.n_actions > 10 and self.gamma > 0.95 and self.n_states > 1:
            return {"alpha": f"20/({self._damping * self.n_actions}+n)"}
        return {}

    def steps_wanted(self) -> int:
        pairs = int(self.legal[self.state_visits > 0].sum())
        return min(_STEPS_A_PAIR * pairs, _MOST_STEPS) if is_ours(type(self)) else 0

    def setup(self) -> None:
        super().setup()
        self.alpha = schedule(self.settings.alpha)
        self.q = np.full((self.n_states, self.n_actions), self.settings.initial_value)

    @rule
    def step_size(self, s: int, a: int) -> float:
        return self.rate(self.alpha, self.visits[s, a])

    @rule
    def action_values(self, s: int) -> Floats:
        return self.q[s]

    @rule
    def greedy_value(self, s: int) -> float:
        """max Q(s,·), over the legal actions"""
        return best_value(self.q[s], self.legal[s])

    @rule
    def expected_value(self, s: int) -> float:
        """Σ π(a|s) Q(s,a)"""
        pi, total = self.policy(s), 0.0
        for a in range(self.n_actions):
            total += pi[a] * self.q[s, a]
        return total

    @property
    def q_values(self) -> Floats:
        return self.q


class DelayedAgent(SteppingAgent):
    """Can keep its last step, whose update needs something that only the next step shows."""

    per_stream: ClassVar[tuple[str, ...]] = ("last_s", "last_a", "last_reward", "last_alpha")

    def setup(self) -> None:
        super().setup()
        self.last_s, self.last_a, self.last_reward, self.last_alpha = NOWHERE, 0, 0.0, 0.0

    @rule
    def postpone(self, s: int, a: int, reward: float) -> None:
        self.last_s, self.last_a, self.last_reward = s, a, reward
        self.last_alpha = self.step_size(s, a)

    def forget_steps(self) -> None:
        self.last_s, self.last_a, self.last_reward = NOWHERE, 0, 0.0
