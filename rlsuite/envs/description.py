"""What is known of an environment: its model, its simulator, its names and its limits."""

from __future__ import annotations

import dataclasses
import pkgutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from types import MethodType
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, TypeVar

import gymnasium as gym
import numpy as np
from gymnasium import wrappers

from rlsuite.envs import p_table
from rlsuite.errors import RlsuiteError
from rlsuite.protocols import Simulator
from rlsuite.spaces.terms import Terms

if TYPE_CHECKING:
    from rlsuite.arrays import Bools, Floats, Ints
    from rlsuite.models.mdp import MDP
    from rlsuite.models.pomdp import POMDP

# The compiled engine does these wrappers' work itself.
PLAIN_WRAPPERS = (wrappers.PassiveEnvChecker, wrappers.OrderEnforcing, wrappers.TimeLimit)
# These change nothing that an agent sees, but must be shown every step.
_WATCHING_WRAPPERS = (
    wrappers.HumanRendering,
    wrappers.RecordEpisodeStatistics,
    wrappers.RecordVideo,
    wrappers.RenderCollection,
)
_TOY, _CONTROL = "gymnasium.envs.toy_text", "gymnasium.envs.classic_control"
# The classes that are known, and where in this package each one is described.
_KNOWN = {
    "rlsuite.envs.mdp_env.MDPEnv": "mdp_env:MDPEnvDescription",
    "rlsuite.envs.grid_env.ChangingGridEnv": "mdp_env:MDPEnvDescription",
    "rlsuite.envs.simulated.SimulatedEnv": "simulated:SimulatedDescription",
    f"{_TOY}.blackjack.BlackjackEnv": "worlds.blackjack:BlackjackDescription",
    f"{_TOY}.cliffwalking.CliffWalkingEnv": "toy_text:CliffWalking",
    f"{_TOY}.frozen_lake.FrozenLakeEnv": "toy_text:FrozenLake",
    f"{_TOY}.taxi.TaxiEnv": "toy_text:Taxi",
    f"{_CONTROL}.acrobot.AcrobotEnv": "classic_control:ControlDescription",
    f"{_CONTROL}.cartpole.CartPoleEnv": "classic_control:ControlDescription",
    f"{_CONTROL}.continuous_mountain_car.Continuous_MountainCarEnv": (
        "classic_control:ControlDescription"
    ),
    f"{_CONTROL}.mountain_car.MountainCarEnv": "classic_control:ControlDescription",
    f"{_CONTROL}.pendulum.PendulumEnv": "classic_control:ControlDescription",
}

State = TypeVar("State")


class EnvSimulator(Simulator[State], Protocol):
    """Stands in for the unwrapped environment, `core`, and hands its state back."""

    def read_from(self, core: Any) -> State: ...

    def write_to(self, core: Any, s: State, action: Any) -> None:
        """Leave `core` as it would be if `action` had just taken it to `s`."""


@dataclasses.dataclass(frozen=True, eq=False)
class Layout:
    """Where states lie on a map, for printing and drawing them."""

    state_at: Ints  # (rows, columns); −1 for a wall
    arrows: str  # one an action
    marks: dict[int, str]  # states where the action does not matter, and what to show instead

    @property
    def positions(self) -> Ints:
        """(S, 2): each state's row and column."""
        return np.argwhere(self.state_at >= 0)


class SpaceLabels(NamedTuple):
    """For pictures: what the numbers in an environment's spaces mean, which those do not say."""

    parts: Sequence[str] = ()
    actions: Sequence[str] = ()
    axes: Sequence[int] = ()  # the two parts that say most: up, and across
    decode: Callable[[int], Sequence[int]] | None = None  # splits a state that is one number


def describe(env: gym.Env) -> WorldDescription:
    """Cheap, since each fact is found when it is first asked for.

    Keep the result for one run or command and pass it down. Describe the environment again for
    the next, since its table or its attributes may have been edited in between.
    """
    if not isinstance(env, gym.Env):
        raise RlsuiteError(f"expected one Gymnasium environment, not a {type(env).__name__}")
    for cls in type(env.unwrapped).__mro__:
        if home := _KNOWN.get(f"{cls.__module__}.{cls.__qualname__}"):
            return pkgutil.resolve_name(f"rlsuite.envs.{home}")(env, cls)
    return WorldDescription(env, gym.Env)  # any other class, whose only model is its `P`


class WorldDescription:
    """Of any environment, with its wrappers. A subclass says more about a class that is known."""

    # The attributes of `core` that hold its state. `s` is the number of a state of the model.
    state_attributes: ClassVar[tuple[str, ...]] = ()
    # The methods of the known class that follow the model, so long as none is replaced.
    _follow_model: ClassVar[tuple[str, ...]] = ()

    def __init__(self, env: gym.Env, known: type[gym.Env]) -> None:
        self.env, self._known = env, known
        self.core: Any = env.unwrapped
        self.gamma: float | None = None  # the discount that it declares
        self.features: Floats | None = None  # (S, d), where it defines its own
        self.changes = False  # whether its model is replaced as `core.clock` goes on

    @property
    def model(self) -> MDP | None:
        """Its model as it now stands, if it is known to behave exactly so."""
        return None if self.why_no_model else self._stated_model()

    @cached_property
    def why_no_model(self) -> str | None:
        if self._why_table_misleads or self._follow_model:
            return self._why_table_misleads
        return f"{type(self.core).__name__} has its own step, which may not follow its table"

    def require_model(self) -> MDP:
        """An unfamiliar class's `P` is trusted here, since the caller has asked for a model."""
        if reason := self._why_table_misleads:
            raise RlsuiteError(
                f"{self.name} has no exact model: {reason}; train an agent on it, or estimate a "
                "model with solve --steps or --discretize (in Python, MDP.estimate)"
            )
        return self._stated_model()

    @property
    def own_model(self) -> MDP | None:
        """The one that an rlsuite world now holds, whatever its wrappers make of it."""
        return None

    @property
    def pomdp(self) -> POMDP | None:
        """Of an rlsuite world that hides its state. `model` is then the underlying MDP."""
        return None

    @property
    def masks(self) -> Bools | None:
        """(S, A): what its `action_mask` allows in each state of its model."""
        if (mdp := self.model) is None:
            return None
        return mdp.legal if mdp.action_masks is None else mdp.legal & mdp.action_masks

    def state(self) -> int | None:
        """The number of its true state now, or None where there is none."""
        return getattr(self.core, "s", None)

    @property
    def name(self) -> str:
        spec = self.env.spec
        return spec.kwargs.get("world", spec.id) if spec else type(self.core).__name__

    @cached_property
    def names(self) -> Terms:
        """A world's names hold unless a wrapper may have changed what the numbers mean."""
        env, core, mdp = self.env, self.core, self.own_model
        seen, taken = Terms.plain(env.observation_space, env.action_space)
        if mdp and not mdp.observation and env.observation_space is core.observation_space:
            seen = seen.named(mdp.state_names)
        if mdp and env.action_space is core.action_space:
            taken = taken.named(mdp.action_names)
        return Terms(seen, taken)

    @property
    def labels(self) -> SpaceLabels:
        """Empty where a subclass or a wrapper may have changed a space."""
        env, core = self.env, self.core
        known = self._labels() if type(core) is self._known else SpaceLabels()
        if env.action_space != core.action_space:
            known = known._replace(actions=())
        is_same = env.observation_space == core.observation_space
        return known if is_same else SpaceLabels(actions=known.actions)

    @property
    def layout(self) -> Layout | None:
        """Where its states now lie, if it is a grid."""
        return None

    @property
    def time_limit(self) -> int | None:
        """The most steps that it allows an episode."""
        timed = [each for each in wrappers_of(self.env) if isinstance(each, wrappers.TimeLimit)]
        return min((wrapper._max_episode_steps for wrapper in timed), default=None)

    def simulator(self, visits: Ints | None) -> EnvSimulator:
        """Unless `why_no_simulator`. A finite one counts each state and action in `visits`."""
        raise NotImplementedError

    @cached_property
    def why_no_simulator(self) -> str | None:
        """None if its simulator would give, draw for draw, just what it gives."""
        if reason := self._why_not_simulated():
            return reason
        if wrapper := self._wrapper_outside(PLAIN_WRAPPERS):
            return f"the {wrapper} wrapper must see every step"
        return "the environment draws every step" if self.env.render_mode == "human" else None

    def why_edited(self) -> str | None:
        """What a callback has since done that the simulator cannot follow. It is quick to ask."""
        return None

    def differs_from_new(self, settings: Mapping[str, object]) -> bool:
        """Whether it is known to have been edited since it was made with these settings."""
        return False

    def _has_table(self) -> bool:
        return hasattr(self.core, "P")

    def _stated_model(self) -> MDP:
        return self._table

    @cached_property
    def _table(self) -> MDP:
        return p_table.model_of(self.core, self.name)

    @cached_property
    def _why_table_misleads(self) -> str | None:
        if not self._has_table():
            return "it has no transition table"
        if wrapper := self._wrapper_outside(PLAIN_WRAPPERS + _WATCHING_WRAPPERS):
            return f"the {wrapper} wrapper may change what its table says"
        if method := self._replaced(*self._follow_model):
            return f"{type(self.core).__name__} replaces {method}, so its table may be wrong"
        return self._why_rules_differ()

    def _why_rules_differ(self) -> str | None:
        """A setting or an edit that the table of a known class leaves out."""
        return None

    def _why_not_simulated(self) -> str | None:
        if not self._has_table():
            return "it has no transition table, and no simulator made of rules"
        return self.why_no_model

    def _labels(self) -> SpaceLabels:
        return SpaceLabels()

    def _replaced(self, *methods: str) -> str | None:
        """The first of these that is not the known class's own."""
        for name in methods:
            if getattr(self.core, name) != MethodType(getattr(self._known, name), self.core):
                return name
        return None

    def _wrapper_outside(self, harmless: tuple[type, ...]) -> str | None:
        for wrapper in wrappers_of(self.env):
            if type(wrapper) not in harmless or {"step", "reset"} & vars(wrapper).keys():
                return type(wrapper).__name__
        return None


def wrappers_of(env: gym.Env | gym.vector.VectorEnv | None) -> Iterator[Any]:
    """From the outside in."""
    while isinstance(env, gym.Wrapper | gym.vector.VectorWrapper):
        yield env
        env = env.env
