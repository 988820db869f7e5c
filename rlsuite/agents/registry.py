"""Finds an agent's class, built in or a user's, and makes an agent of it."""

import hashlib
import importlib.metadata
import inspect
import os
import pkgutil
import sys
import types
from collections.abc import Collection, Mapping
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any, Protocol

import gymnasium as gym
import pydantic

from rlsuite import importing
from rlsuite.agents.auto import Auto, choose
from rlsuite.envs.description import describe
from rlsuite.envs.vector import single_env
from rlsuite.errors import RlsuiteError, blaming, line_in, one_line, source_of, unknown
from rlsuite.jit import is_ours
from rlsuite.origin import HoldsOrigin, origin_of
from rlsuite.protocols import Actor, as_followed, missing, offers
from rlsuite.spaces.coordinates import has_continuous_part
from rlsuite.spaces.growing import EXACT

AUTO = "auto"
# Each is "module:Class" in rlsuite.agents, imported only when used.
AGENTS = {
    "q": "tabular.q_learning:QLearning",
    "q-explore": "tabular.exploring_q_learning:ExploringQLearning",
    "sarsa": "tabular.sarsa:Sarsa",
    "expected-sarsa": "tabular.sarsa:ExpectedSarsa",
    "double-q": "tabular.double_q_learning:DoubleQLearning",
    "mc": "tabular.monte_carlo:MonteCarloControl",
    "gradient-bandit": "tabular.gradient_bandit:GradientBandit",
    "differential-q": "tabular.differential:DifferentialQLearning",
    "differential-sarsa": "tabular.differential:DifferentialSarsa",
    "random": "tabular.random_agent:RandomAgent",
    "adp": "tabular.adp:ADP",
    "adp-greedy": "tabular.adp:GreedyADP",
    "adp-glie": "tabular.adp:GlieADP",
    "sweeping": "tabular.prioritized_sweeping:PrioritizedSweeping",
    "td-active": "tabular.temporal_difference:ActiveTD",
    "dyna-q": "tabular.dyna_q:DynaQ",
    "psrl": "tabular.posterior_sampling:PosteriorSampling",
    "rtdp": "tabular.rtdp:RTDP",
    "mcts": "tabular.monte_carlo_tree_search:MonteCarloTreeSearch",
    "latent-model": "tabular.latent_model:LatentModel",
    "due": "tabular.direct_utility_estimation:DirectUtilityEstimation",
    "adp-passive": "tabular.adp:PassiveADP",
    "td": "tabular.temporal_difference:TemporalDifference",
    "linear-due": "linear.monte_carlo:LinearDUE",
    "linear-td": "linear.temporal_difference:LinearTD",
    "linear-q": "linear.q_learning:LinearQ",
    "linear-sarsa": "linear.sarsa:LinearSarsa",
    "fqi": "fitted.fitted_q:FittedQ",
    "dqn": "fitted.dqn:DQN",
    "lookahead": "fitted.lookahead:Lookahead",
    "reinforce": "policy_search.reinforce:Reinforce",
    "actor-critic": "policy_search.actor_critic:ActorCritic",
    "ppo": "policy_search.ppo:PPO",
    "es": "policy_search.evolution_strategies:EvolutionStrategy",
    "reflex": "fitted.reflex:Reflex",
}
# A checkpoint may also hold those that only `solve` makes.
SAVED = AGENTS | {
    "optimal-policy": "tabular.solved:OptimalPolicy",
    "constrained-policy": "tabular.solved:ConstrainedPolicy",
    "solved-policy": "tabular.solved:SolvedPolicy",
}


def built_in(name: str) -> type:
    return pkgutil.resolve_name(f"rlsuite.agents.{SAVED[name]}")


def installed() -> dict[str, importlib.metadata.EntryPoint]:
    return {point.name: point for point in importlib.metadata.entry_points(group="rlsuite.agents")}


def is_plugin(name: str) -> bool:
    return ":" in name or name.lower().endswith(".py") or name in installed()


def agent_class(name: str | os.PathLike[str] | type) -> type:
    """For a built-in's or an entry point's name, "FILE.py", "FILE.py:Class" or "module:Class"."""
    if name in AGENTS:
        return built_in(str(name))
    if name in (AUTO, Auto):
        return Auto
    cls = name if isinstance(name, type) else _import(str(name))
    if not isinstance(cls, type):
        raise RlsuiteError(f"{name} is not a class; name the agent's class")
    for method in (*missing(cls, Actor), *sorted(vars(cls).get("__abstractmethods__", ()))):
        raise RlsuiteError(f"{source_of(cls)}: {cls.__name__} has no {method} method; add one")
    return cls


def _import(name: str) -> object:
    if not is_plugin(name):
        raise unknown("agent", name, [AUTO, *AGENTS, *installed()], "see `rlsuite list`")
    file, _, wanted = name.rpartition(":") if ".py:" in name.lower() else (name, "", "")
    try:
        if file.lower().endswith(".py"):
            return _class_in(file, wanted)
        if ":" not in name:
            return installed()[name].load()
        importing.allow(name)
        return pkgutil.resolve_name(name)
    except RlsuiteError:
        raise
    except (Exception, SystemExit) as error:
        place = line_in(error, str(Path(file).resolve())) or name
        raise RlsuiteError(f"{place}: cannot import the plug-in: {one_line(error)}") from error


def _module_in(path: Path) -> types.ModuleType:
    """A file is run once, and again if it has been edited."""
    name = f"_rlsuite_plugin_{hashlib.sha256(bytes(path) + path.read_bytes()).hexdigest()[:12]}"
    if name not in sys.modules:
        importing.adopt(name, path.parent)
        module = sys.modules[name] = types.ModuleType(name)
        module.__file__ = str(path)
        try:
            SourceFileLoader(name, str(path)).exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _class_in(file: str, wanted: str) -> type:
    """The class of that name or, with none, the file's one agent that no other there extends."""
    if not (path := Path(file).resolve()).is_file():
        raise RlsuiteError(f"there is no plug-in file {file}; check the path")
    module = _module_in(path)
    members = inspect.getmembers(module, inspect.isclass)
    own = {key: cls for key, cls in members if cls.__module__ == module.__name__}
    if wanted:
        if wanted not in own:
            raise RlsuiteError(f"{path}: {unknown('class', wanted, own)}")
        return own[wanted]
    agents = [cls for cls in own.values() if len(missing(cls, Actor)) < 2]
    leaves = {cls for cls in agents if not any(cls in other.__mro__[1:] for other in agents)}
    if not leaves:
        raise RlsuiteError(f"{path} defines no agent; it needs a class with act and observe")
    if len(leaves) > 1:
        names = " and ".join(sorted(cls.__name__ for cls in leaves))
        raise RlsuiteError(f"{path} defines {names}; pick one, as in {path.name}:ClassName")
    return leaves.pop()


def name_of(agent: object) -> str | None:
    """None for a plug-in, a subclass of a built-in agent included."""
    names = {f"rlsuite.agents.{home}": name for name, home in SAVED.items()}
    return names.get(f"{type(agent).__module__}:{type(agent).__qualname__}")


def refuse_vector_env(env: object) -> None:
    if isinstance(env, gym.vector.VectorEnv):
        raise RlsuiteError("this follows one stream of steps; pass one env, not a vector env")
    if not isinstance(env, gym.Env):
        raise RlsuiteError(f"{env!r:.60} is not a Gymnasium environment; see rlsuite.make_env")


class _FitsWorld(Protocol):
    @classmethod
    def settings_for(cls, env: gym.Env, settings: dict[str, Any]) -> dict[str, Any]:
        """The settings given, and the defaults that depend on the world."""


def make_agent(
    name: str | os.PathLike[str] | type, env: Any, *, seed: int | None = None, **settings: Any
) -> Any:
    """Make an agent for `env`: a built-in one by name, or a plug-in by file, class or name.

    `gamma` defaults to the world's own discount where it has one. For a vector environment, the
    agent is made for one of its sub-environments. The name "auto" chooses an agent and its
    settings, and the budget that `train` then uses unless it is given one.
    """
    env = single_env(env)
    refuse_vector_env(env)
    cls: Any = agent_class(name)
    if cls is Auto:
        choice = choose(describe(env), settings)
        agent = make_agent(choice.agent, env, seed=seed, **choice.settings | settings)
        origin_of(agent).run_defaults = {"steps": choice.steps, "masks": choice.masks}
        return agent
    if settings.get("gamma") is None:
        settings.pop("gamma", None)
        if "gamma" in setting_names(cls) and (gamma := describe(env).gamma) is not None:
            settings["gamma"] = gamma
    is_unsettled = "discretize" in _parameters(cls) and settings.get("discretize") is None
    if (
        is_unsettled
        and has_continuous_part(env.observation_space)
        and describe(env).has_few_floats()
    ):
        settings["discretize"] = EXACT
    if offers(cls, _FitsWorld):
        settings = cls.settings_for(env, settings)
    return construct(cls, env.observation_space, env.action_space, seed, settings)


def setting_names(cls: type) -> Collection[str]:
    declared = getattr(cls, "Settings", None)
    if isinstance(declared, type) and issubclass(declared, pydantic.BaseModel):
        return declared.model_fields
    return inspect.signature(cls).parameters


def is_passive(agent: object) -> bool:
    """Whether an agent, or its class, learns the values of a policy that it is given."""
    cls = agent if isinstance(agent, type) else type(agent)
    return as_followed(agent) and "policy" in setting_names(cls)


def _takes(cls: type, key: str) -> bool:
    """A constructor may keep some keywords for itself, such as `discretize`."""
    return key in setting_names(cls) or key in _parameters(cls)


def _parameters(cls: Any) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(cls.__init__).parameters


def renamed_settings(cls: type) -> dict[str, str]:
    """The names that an agent's settings had while `memory` meant three things, and today's."""
    own = setting_names(cls)
    pairs = ("memory", "buffer_size"), ("memory", "model_window"), ("history", "memory")
    return {old: new for old, new in pairs if old not in own and _takes(cls, new)}


def _check_setting(cls: type, key: str) -> None:
    """Says more than `Settings` can of one that is unknown, and speaks for a class with none."""
    parameters = _parameters(cls)
    known = [name for name in list(parameters)[3:] if name != "seed"]
    if key not in known and all(each.kind != each.VAR_KEYWORD for each in parameters.values()):
        raise RlsuiteError(f"{source_of(cls)}: {unknown('setting', key, known)}")
    if not is_ours(cls) or _takes(cls, key):
        return
    if meant := renamed_settings(cls).get(key):
        raise RlsuiteError(
            f"{cls.__name__}: unknown setting {key!r}; write {meant} (memory is the number of "
            "recent observations that make a tabular agent's state)"
        )
    if owners := [name for name in AGENTS if _takes(built_in(name), key)]:
        more = f" and {len(owners) - 6} more" * (len(owners) > 7)
        listed = ", ".join(owners[:6] if more else owners) + more
        raise RlsuiteError(
            f"{cls.__name__}: unknown setting {key!r}; it belongs to {listed}; "
            f"use such an agent, or choose from: {', '.join(setting_names(cls))}"
        )


def construct(
    cls: type,
    observations: gym.Space,
    actions: gym.Space,
    seed: int | None,
    settings: Mapping[str, object],
) -> Any:
    for key in settings:
        _check_setting(cls, key)
    with blaming(cls):
        agent = cls(observations, actions, seed=seed, **settings)
    if not isinstance(agent, HoldsOrigin):
        origin = origin_of(agent)
        origin.spaces, origin.settings = (observations, actions), dict(settings)
    return agent
