"""`train` and `resume`."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
from gymnasium.vector import VectorEnv

from rlsuite.runs.config import RunConfig
from rlsuite.runs.folder import SavedRun
from rlsuite.runs.history import History
from rlsuite.runs.run import Pace, Run, Watcher

_WATCHED = "a callback may read or change the environment"


class EpisodeReport(NamedTuple):
    """What a callback is shown after each episode."""

    agent: Any
    episode: int
    episode_return: float
    length: int
    steps: int


Callback = Callable[[EpisodeReport], object]


def train(
    agent: Any,
    env: gym.Env | VectorEnv,
    *,
    episodes: int | None = None,
    steps: int | None = None,
    seed: int | None = None,
    engine: str = "auto",
    out: str | os.PathLike[str] | None = None,
    callback: Callback | None = None,
    eval_every: int | None = None,
    max_episode_steps: int | None = None,
    masks: bool = False,
    criterion: str | None = None,
) -> History:
    """Train for a number of `episodes` or of `steps`.

    The default is the budget that `auto` chose, or else 10,000 episodes. Where those give `q` and
    its kin too few steps for the states that they have met, and steps are cheap, it is raised.

    env: an environment, or a vector of them, whose steps and episodes are counted together.
    seed: seeds the environment's first reset; the agent has a seed of its own.
    engine: "compiled", "gym", or "auto" to compile wherever the result is the same, or for a
        class whose model can be derived, the same in distribution.
    out: a new folder to keep the run in, for `resume` and `load`.
    callback: called after each episode; returning False stops the run.
    eval_every: measure the agent after every so many episodes, into `History.evaluations`.
    max_episode_steps: cut episodes short; by default the environment's limit, or else 10,000.
    masks: pass `info["action_mask"]` to the agent, as is always done for rlsuite's worlds.
    criterion: what the run is scored by, "discounted" or "average"; by default the agent's own.
    """
    budget = {"episodes": episodes, "steps": steps, "eval_every": eval_every}
    rules = {"max_episode_steps": max_episode_steps, "masks": masks, "criterion": criterion}
    config = RunConfig().updated("train", seed=seed, engine=engine, **budget, **rules)
    run = Run(agent, env, config, _WATCHED if callback else None)
    run.begin(None if out is None else Path(out))
    return run.go(_watchers(run, callback))


def resume(
    folder: str | os.PathLike[str],
    *,
    episodes: int | None = None,
    steps: int | None = None,
    engine: str | None = None,
    callback: Callback | None = None,
    env: gym.Env | VectorEnv | None = None,
    agent: type | str | None = None,
    **supplied: Any,
) -> History:
    """Continue a run to its total budget, or to a new total of `episodes` or `steps`.

    The result covers the whole run, and its `agent` is the trained agent. Code is never stored, so
    pass again a wrapped or edited `env`, a plug-in `agent`, and any setting that was a function.
    """
    saved = SavedRun(Path(folder), agent)
    config = saved.config.updated("resume", episodes=episodes, steps=steps, engine=engine)
    why_real = _WATCHED if callback else saved.why_real
    run = Run(saved.agent(**supplied), env or saved.env_to_resume(), config, why_real)
    run.continue_from(saved, vouched_for=env is not None)
    return run.go(_watchers(run, callback))


def _watchers(run: Run, callback: Callback | None) -> list[Watcher]:
    if callback is None:
        return []
    history, reported = run.history, run.history.episodes

    def call_back(run: Run) -> Pace:
        nonlocal reported
        if history.episodes == reported:
            return Pace(episodes=1)
        reported = history.episodes
        last = history._returns[-1], history._lengths[-1]
        answer = callback(EpisodeReport(run.agent, reported, *last, history.steps))
        return Pace(episodes=1, stop=answer is not None and not answer)

    return [call_back]
