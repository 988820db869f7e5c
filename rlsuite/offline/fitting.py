"""Teaches an agent a dataset."""

import warnings
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.agents import plugins
from rlsuite.agents.fitted.base import BatchAgent
from rlsuite.agents.registry import agent_class, construct, make_agent
from rlsuite.errors import RlsuiteError
from rlsuite.offline.datasets.reading import Dataset
from rlsuite.protocols import Saveable, abandon_episode, offers
from rlsuite.training.measures import as_followed
from rlsuite.training.threads import one_thread


@one_thread()
def fit_agent(
    name: str, data: Dataset, env: gym.Env | None, seed: int, settings: dict[str, Any]
) -> Any:
    """The agent observes each row once, in order. A batch agent then fits them all together."""
    cls, n = agent_class(name), len(data.lines)
    if "seed" in settings:
        raise RlsuiteError("the seed is not a setting of the agent; use --seed")
    if not offers(cls, Saveable):
        raise RlsuiteError(f"{name} could not be saved; give it state_dict and load_state_dict")
    if not getattr(cls, "learns_from_datasets", True):
        raise RlsuiteError(f"{name} learns nothing from recorded steps; use --agent fqi")
    if issubclass(cls, BatchAgent):
        settings = {"memory": n, "warmup": n + 1} | settings
    spaces = (env.observation_space, env.action_space) if env else data.likely_spaces()
    steps = data.transitions(*spaces)
    if env:
        agent = make_agent(cls, env, seed=seed, **settings)
    else:
        agent = construct(cls, *spaces, seed, settings)
    with plugins.blaming(cls):
        for line, step in zip(data.lines, steps, strict=True):
            mask = {} if step.next_mask is None else {"next_mask": step.next_mask}
            try:
                agent.observe(*step[:6], **mask)
            except RlsuiteError as error:
                raise data.source.error(error, line) from None
        abandon_episode(agent)
    if isinstance(agent, BatchAgent):
        agent.fit()
    if as_followed(agent) and "policy" not in settings:
        cause = "the rows are taken to follow the default policy; name theirs with --set policy=…"
        warnings.warn(f"{data.source.name}: {cause}", stacklevel=2)
    elif isinstance(actions := spaces[1], gym.spaces.Discrete):
        untried = np.setdiff1d(actions.start + np.arange(actions.n), data.parts["action"])
        if len(untried):
            cause = f"no row takes action {untried[0]}, so its value is only a guess"
            warnings.warn(f"{data.source.name}: {cause}", stacklevel=2)
    return agent
