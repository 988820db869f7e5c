"""The built-in agents' names, and `make_agent`."""

import inspect
import os
import pkgutil
from collections.abc import Collection, Mapping
from typing import Any

import gymnasium as gym
import pydantic

from rlsuite.agents import plugins
from rlsuite.envs.description import describe
from rlsuite.envs.vector import single_env
from rlsuite.errors import RlsuiteError, blaming
from rlsuite.jit import is_ours
from rlsuite.origin import HoldsOrigin, origin_of

# Each is "module:Class" in rlsuite.agents, imported only when used.
AGENTS = {
    "q": "tabular.q_learning:QLearning",
    "q-explore": "tabular.q_learning:ExploringQLearning",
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
    "td-active": "tabular.active_td:ActiveTD",
    "dyna-q": "tabular.dyna_q:DynaQ",
    "psrl": "tabular.posterior_sampling:PosteriorSampling",
    "rtdp": "tabular.adp:RTDP",
    "mcts": "tabular.monte_carlo_tree_search:MonteCarloTreeSearch",
    "latent-model": "tabular.latent_model:LatentModel",
    "due": "tabular.direct_utility_estimation:DirectUtilityEstimation",
    "adp-passive": "tabular.passive_adp:PassiveADP",
    "td": "tabular.temporal_difference:TemporalDifference",
    "linear-due": "linear.prediction:LinearDUE",
    "linear-td": "linear.temporal_difference:LinearTD",
    "linear-q": "linear.control:LinearQ",
    "linear-sarsa": "linear.control:LinearSarsa",
    "fqi": "fitted.fitted_q:FittedQ",
    "dqn": "fitted.dqn:DQN",
    "lookahead": "fitted.lookahead:Lookahead",
    "reinforce": "policy_search.reinforce:Reinforce",
    "actor-critic": "policy_search.actor_critic:ActorCritic",
    "ppo": "policy_search.ppo:PPO",
    "es": "policy_search.evolution:EvolutionStrategy",
    "reflex": "fitted.reflex:Reflex",
}
# A checkpoint may also hold those that only `solve` makes.
SAVED = AGENTS | {
    "optimal-policy": "tabular.solved:OptimalPolicy",
    "solved-policy": "tabular.solved:SolvedPolicy",
}


def built_in(name: str) -> type:
    return pkgutil.resolve_name(f"rlsuite.agents.{SAVED[name]}")


def agent_class(name: str | os.PathLike[str] | type) -> type:
    if isinstance(name, type):
        return plugins.checked(name)
    if name in AGENTS:
        return built_in(str(name))
    return plugins.find(str(name), built_in=list(AGENTS))


def name_of(agent: object) -> str | None:
    """None for a plug-in, a subclass of a built-in agent included."""
    names = {f"rlsuite.agents.{home}": name for name, home in SAVED.items()}
    return names.get(f"{type(agent).__module__}:{type(agent).__qualname__}")


def refuse_vector_env(env: object) -> None:
    if isinstance(env, gym.vector.VectorEnv):
        raise RlsuiteError("this follows one stream of steps; pass one env, not a vector env")
    if not isinstance(env, gym.Env):
        raise RlsuiteError(f"{env!r:.60} is not a Gymnasium environment; see rlsuite.make_env")


def make_agent(
    name: str | os.PathLike[str] | type, env: Any, *, seed: int | None = None, **settings: Any
) -> Any:
    """Make an agent for `env`: a built-in one by name, or a plug-in by file, class or name.

    `gamma` defaults to the world's own discount where it has one. For a vector environment, the
    agent is made for one of its sub-environments.
    """
    env = single_env(env)
    refuse_vector_env(env)
    cls = agent_class(name)
    if settings.get("gamma") is None:
        settings.pop("gamma", None)
        if describe(env).gamma is not None and "gamma" in setting_names(cls):
            settings["gamma"] = describe(env).gamma
    if hasattr(cls, "settings_for"):
        settings = cls.settings_for(env, settings)
    return construct(cls, env.observation_space, env.action_space, seed, settings)


def setting_names(cls: type) -> Collection[str]:
    declared = getattr(cls, "Settings", None)
    if isinstance(declared, type) and issubclass(declared, pydantic.BaseModel):
        return declared.model_fields
    return inspect.signature(cls).parameters


def _takes(cls: type, key: str) -> bool:
    return key in setting_names(cls) or key in inspect.signature(cls.__init__).parameters  # type: ignore[misc]


def renamed_settings(cls: type) -> dict[str, str]:
    """The names that an agent's settings had while `memory` meant three things, and today's."""
    own = setting_names(cls)
    pairs = ("memory", "buffer_size"), ("memory", "model_window"), ("history", "memory")
    return {old: new for old, new in pairs if old not in own and _takes(cls, new)}


def _refuse_settings_of_others(cls: type, settings: Collection[str]) -> None:
    """Names the setting that was meant, or the agents that have one which a built-in lacks."""
    for key in settings if is_ours(cls) else ():
        if _takes(cls, key):
            continue
        if meant := renamed_settings(cls).get(key):
            raise RlsuiteError(
                f"{cls.__name__}: unknown setting {key!r}; write {meant} (memory is the number of "
                "recent observations that make a tabular agent's state)"
            )
        if owners := [name for name in AGENTS if _takes(agent_class(name), key)]:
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
    _refuse_settings_of_others(cls, settings)
    with blaming(cls):
        plugins.check_settings(cls, settings)
        agent = cls(observations, actions, seed=seed, **settings)
    if not isinstance(agent, HoldsOrigin):
        origin = origin_of(agent)
        origin.spaces, origin.settings = (observations, actions), dict(settings)
    return agent
