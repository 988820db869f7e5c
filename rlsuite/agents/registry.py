"""The built-in agents' names, and `make_agent`."""

import inspect
import os
import pkgutil
from typing import Any

import gymnasium as gym

from rlsuite.agents import plugins
from rlsuite.errors import RlsuiteError
from rlsuite.mdp.tables import own_gamma
from rlsuite.mdp.vector import single_env

# Each is "module:Class" in rlsuite.agents, imported only when used.
AGENTS = {
    "q": "tabular.control.q_learning:QLearning",
    "q-explore": "tabular.control.q_learning:ExploringQLearning",
    "sarsa": "tabular.control.sarsa:Sarsa",
    "expected-sarsa": "tabular.control.expected_sarsa:ExpectedSarsa",
    "double-q": "tabular.control.double_q_learning:DoubleQLearning",
    "mc": "tabular.control.monte_carlo:MonteCarloControl",
    "differential-q": "tabular.control.differential_q_learning:DifferentialQLearning",
    "differential-sarsa": "tabular.control.differential_sarsa:DifferentialSarsa",
    "random": "tabular.control.random_agent:RandomAgent",
    "adp": "tabular.model_based.adp:ADP",
    "adp-greedy": "tabular.model_based.adp:GreedyADP",
    "adp-glie": "tabular.model_based.adp:GlieADP",
    "sweeping": "tabular.model_based.prioritized_sweeping:PrioritizedSweeping",
    "td-active": "tabular.model_based.active_td:ActiveTD",
    "dyna-q": "tabular.model_based.dyna_q:DynaQ",
    "psrl": "tabular.model_based.posterior_sampling:PosteriorSampling",
    "due": "tabular.prediction.direct_utility:DirectUtilityEstimation",
    "adp-passive": "tabular.prediction.passive_adp:PassiveADP",
    "td": "tabular.prediction.temporal_difference:TemporalDifference",
    "linear-due": "linear.direct_utility:LinearDUE",
    "linear-td": "linear.temporal_difference:LinearTD",
    "linear-q": "linear.q_learning:LinearQ",
    "linear-sarsa": "linear.sarsa:LinearSarsa",
    "fqi": "fitted.fitted_q:FittedQ",
    "dqn": "fitted.dqn:DQN",
    "lookahead": "fitted.lookahead:Lookahead",
    "reinforce": "policy_search.reinforce:Reinforce",
    "actor-critic": "policy_search.actor_critic:ActorCritic",
    "ppo": "policy_search.ppo:PPO",
    "es": "policy_search.evolution:EvolutionStrategy",
    "reflex": "fitted.reflex:Reflex",
}


def agent_class(name: str | os.PathLike[str] | type) -> type:
    if isinstance(name, type):
        return plugins.checked(name)
    if name in AGENTS:
        return pkgutil.resolve_name(f"rlsuite.agents.{AGENTS[str(name)]}")
    return plugins.find(str(name), built_in=list(AGENTS))


def name_of(agent: Any) -> str | None:
    """None for a plug-in, a subclass of a built-in agent included."""
    home = f"{type(agent).__module__}:{type(agent).__qualname__}"
    return next((name for name, at in AGENTS.items() if home == f"rlsuite.agents.{at}"), None)


def refuse_vector_env(env: Any) -> None:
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
        if own_gamma(env) is not None and "gamma" in _setting_names(cls):
            settings["gamma"] = own_gamma(env)
    if hasattr(cls, "settings_for"):
        settings = cls.settings_for(env, settings)
    return construct(cls, env.observation_space, env.action_space, seed, settings)


def _setting_names(cls: type) -> Any:
    declared = getattr(getattr(cls, "Settings", None), "model_fields", None)
    return declared or inspect.signature(cls).parameters


def construct(
    cls: type, observations: gym.Space, actions: gym.Space, seed: int | None, settings: Any
) -> Any:
    with plugins.blaming(cls):
        plugins.check_settings(cls, settings)
        agent = cls(observations, actions, seed=seed, **settings)
    if hasattr(agent, "__dict__"):
        # A plain plug-in need not remember how it was made, but its checkpoint must.
        vars(agent)["_made_from"] = (observations, actions, settings)
    return agent


def origin_of(agent: Any, env: gym.Env | None = None) -> tuple[Any, Any, dict[str, Any]]:
    """The spaces and settings that an agent was made from, as far as they are known."""
    if hasattr(getattr(agent, "settings", None), "in_use"):
        cells = {"discretize": agent.discretize} if getattr(agent, "discretize", None) else {}
        return agent.observation_space, agent.action_space, agent.settings.in_use() | cells
    if hasattr(agent, "_made_from"):
        return agent._made_from
    owner = agent if env is None else env
    return owner.observation_space, owner.action_space, {}
