"""What is known of an environment: its model, its simulator, its names and its limits."""

import dataclasses
import inspect
import pkgutil
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol, TypeVar

import gymnasium as gym
import numpy as np
from gymnasium import wrappers

from rlsuite.arrays import Bools, Floats, Ints
from rlsuite.envs.adapter import Adapter
from rlsuite.errors import RlsuiteError
from rlsuite.models.mdp import MDP, SAMPLED_STEPS
from rlsuite.models.observed import Decoder, hidden_in, observed_in, upper_bound_note
from rlsuite.models.pomdp import POMDP
from rlsuite.protocols import Simulator
from rlsuite.spaces.coordinates import has_continuous_part
from rlsuite.spaces.numbering import cells_for
from rlsuite.spaces.terms import Terms

# The compiled engine does these wrappers' work itself.
PLAIN_WRAPPERS = (wrappers.PassiveEnvChecker, wrappers.OrderEnforcing, wrappers.TimeLimit, Adapter)
# These change nothing that an agent sees, but must be shown every step.
WATCHING_WRAPPERS = (
    wrappers.HumanRendering,
    wrappers.RecordEpisodeStatistics,
    wrappers.RecordVideo,
    wrappers.RenderCollection,
)
# These can be left out without changing anything that a wrapper around them is given.
BYSTANDERS = (
    *(wrappers.PassiveEnvChecker, wrappers.OrderEnforcing),
    *(wrappers.HumanRendering, wrappers.RecordVideo, wrappers.RenderCollection),
)
IGNORED = "_rlsuite_ignored"  # where an environment holds the attributes that its user leaves out
# For the module of each class that is known, where in this package it is described.
_KNOWN = {
    "rlsuite.envs.mdp_env": "mdp_env:MDPEnvDescription",
    "rlsuite.envs.grid_env": "grid_env:GridDescription",
    "rlsuite.envs.simulated": "simulated:SimulatedDescription",
    "gymnasium.envs.toy_text.blackjack": "worlds.blackjack:BlackjackDescription",
    "gymnasium.envs.toy_text.cliffwalking": "p_table:CliffWalking",
    "gymnasium.envs.toy_text.frozen_lake": "p_table:FrozenLake",
    "gymnasium.envs.toy_text.taxi": "p_table:Taxi",
} | {
    f"gymnasium.envs.classic_control.{module}": "classic_control:ControlDescription"
    for module in ("acrobot", "cartpole", "continuous_mountain_car", "mountain_car", "pendulum")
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
    decode: Decoder | None = None


def describe(env: gym.Env) -> "WorldDescription":
    """Cheap, since each fact is found when it is first asked for.

    Keep the result for one run or command and pass it down. Describe the environment again for
    the next, since its table or its attributes may have been edited in between.
    """
    if not isinstance(env, gym.Env):
        raise RlsuiteError(f"expected one Gymnasium environment, not a {type(env).__name__}")
    known = next((c for c in type(env.unwrapped).__mro__ if c.__module__ in _KNOWN), gym.Env)
    unfamiliar = "p_table:PTable" if hasattr(env.unwrapped, "P") else "description:WorldDescription"
    home = _KNOWN.get(known.__module__, unfamiliar)
    stated = pkgutil.resolve_name(f"rlsuite.envs.{home}")(env, known)
    if not (stated.is_explorable and stated.why_no_model):
        return stated
    return pkgutil.resolve_name("rlsuite.envs.derived:DerivedDescription")(stated)


def model_of_env(env: gym.Env, gamma: float | None, ignore: Iterable[str] | None) -> MDP:
    mdp = describe(ignoring(env, ignore)).require_model(gamma)
    if hidden_in(mdp):
        warnings.warn(upper_bound_note(mdp), stacklevel=3)
    return mdp


def ignoring(env: gym.Env, names: Iterable[str] | None) -> gym.Env:
    """From now on, leave these attributes out of its state. Every tool then gets the same model."""
    if names is not None and isinstance(env, gym.Env):
        vars(env.unwrapped)[IGNORED] = frozenset([names] if isinstance(names, str) else names)
    return env


class WorldDescription:
    """Of any environment, with its wrappers.

    Each way to find a model is a subclass that defines `_model`, and `describe` chooses one.
    """

    # The attributes of `core` that hold its state. `s` is the number of a state of the model.
    state_attributes: ClassVar[tuple[str, ...]] = ()
    _has_model: ClassVar[bool] = False
    # The methods of the known class that follow the model, so long as none is replaced.
    _follow_model: ClassVar[tuple[str, ...]] = ()

    is_explorable: ClassVar[bool] = True  # unless it is known to have far too many states
    explores: ClassVar[bool] = False  # whether it runs `step` to look for a model

    derivation: Any = None  # what that has found
    gamma: float | None = None  # the discount that it declares
    features: Floats | None = None  # (S, d), where it defines its own
    changes = False  # whether its model is replaced as `core.clock` goes on

    def __init__(self, env: gym.Env, known: type[gym.Env]) -> None:
        self.env, self._known = env, known
        self.core: Any = env.unwrapped

    @property
    def model(self) -> MDP | None:
        """Its model as it now stands, if it is known to behave exactly so."""
        return None if self.why_no_model else self._model

    @cached_property
    def why_no_model(self) -> str | None:
        if self._why_model_misleads or self._follow_model:
            return self._why_model_misleads
        return f"{type(self.core).__name__} has its own step, which may not follow its table"

    def insist(self) -> None:
        """Spend what it takes to find the model, which later descriptions will then have too."""

    def require_model(self, gamma: float | None = None) -> MDP:
        """An unfamiliar class's `P` is trusted here, since the caller has asked for a model."""
        if reason := self._why_model_misleads:
            raise self._refusal(reason)
        return self._model if gamma is None else self._model.with_gamma(gamma)

    def _refusal(self, reason: str) -> RlsuiteError:
        flag = f"--steps {SAMPLED_STEPS}"
        if has_continuous_part(space := self.env.observation_space):
            flag = f"--discretize {cells_for(space)}"
        return RlsuiteError(
            f"{self.name} has no exact model: {reason}; train an agent on it, or estimate a "
            f"model with solve {flag} (in Python, MDP.estimate)"
        )

    @property
    def own_model(self) -> MDP | None:
        """The one that an rlsuite world now holds, whatever its wrappers make of it."""
        return None

    @property
    def pomdp(self) -> POMDP | None:
        """Of an rlsuite world that hides its state. `model` is then the underlying MDP."""
        return self.core.pomdp if self.own_model else None

    @property
    def masks(self) -> Bools | None:
        """(S, A): what its `action_mask` allows in each state of its model."""
        if (mdp := self.model) is None:
            return None
        return mdp.legal if mdp.action_masks is None else mdp.legal & mdp.action_masks

    def state(self, obs: object = None) -> int | None:
        """The number of its true state now that it shows `obs`, or None where there is none."""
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
        if self.labels.decode and (named := self.model) and not named.observation:
            return Terms(seen.named(named.state_names), taken.named(named.action_names))
        if mdp and not mdp.observation and env.observation_space is core.observation_space:
            seen = seen.named(mdp.state_names)
        if mdp and env.action_space is core.action_space and not observed_in(mdp):
            taken = taken.named(mdp.action_names)
        return Terms(seen, taken)

    @property
    def labels(self) -> SpaceLabels:
        """Empty where a subclass or a wrapper may have changed a space."""
        env, core = self.env, self.core
        known = self._labels() if type(core) is self._known else SpaceLabels()
        if env.action_space != core.action_space:
            known = known._replace(actions=())
        if any(isinstance(each, gym.ObservationWrapper) for each in wrappers_of(env)):
            known = known._replace(decode=None)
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

    @property
    def episode_limit(self) -> int | None:
        """The same, counting one that its own `step` keeps, which may take exploring to find."""
        return self.time_limit

    def has_few_floats(self) -> bool:
        """Whether a table can have a row for each observation, though they are floats."""
        return False

    def simulated(self, masks: bool) -> "WorldDescription":
        """The world that the compiled engine runs in. With `masks`, the agent is shown them."""
        return self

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

    @property
    def _model(self) -> MDP:
        raise NotImplementedError

    @cached_property
    def _why_model_misleads(self) -> str | None:
        if not self._has_model:
            return "it has no transition table"
        if wrapper := self._wrapper_outside(PLAIN_WRAPPERS + WATCHING_WRAPPERS):
            return f"the {wrapper} wrapper may change what its table says"
        if method := self._replaced(*self._follow_model):
            return f"{type(self.core).__name__} replaces {method}, so its table may be wrong"
        return self._why_rules_differ()

    def _why_rules_differ(self) -> str | None:
        """A setting or an edit that the table of a known class leaves out."""
        return None

    def _why_not_simulated(self) -> str | None:
        if not self._has_model:
            return "it has no transition table, and no simulator made of rules"
        return self.why_no_model

    def _labels(self) -> SpaceLabels:
        return SpaceLabels()

    def _replaced(self, *names: str) -> str | None:
        """The first of these methods, or functions of its module, that someone else has written."""
        home = self._known.__module__
        for name in names:
            code = inspect.getattr_static(self.core, name, vars(sys.modules[home]).get(name))
            origin = code.__globals__.get("__name__", "") if inspect.isfunction(code) else ""
            if code is not None and origin.partition(".")[0] != home.partition(".")[0]:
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
