"""Starts and resumes runs: from objects for `train` and `resume`, and from names for a command."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
from gymnasium.vector import VectorEnv

from rlsuite.agents.registry import AGENTS, agent_class, make_agent
from rlsuite.envs.wrapping import vouched, wrapped
from rlsuite.errors import RlsuiteError
from rlsuite.evaluation.measures import known_model
from rlsuite.planning.solving import optimum
from rlsuite.runs.config import RunConfig
from rlsuite.runs.folder import CONFIG, SavedRun, check_run_output, fresh
from rlsuite.runs.history import History
from rlsuite.runs.run import Pace, Run, Watcher


class EpisodeReport(NamedTuple):
    """What a callback is shown after each episode."""

    agent: Any
    episode: int
    episode_return: float
    length: int
    steps: int


Callback = Callable[[EpisodeReport], object]

_DEFAULTS = {"agent": "q", "env": "grid4x3", "seed": 0}
_MAY_CHANGE_ON_RESUME = ("episodes", "steps", "engine")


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
    """Train for a number of `episodes` (10,000 by default) or of `steps`.

    env: an environment, or a vector of them, whose steps and episodes are counted together.
    seed: seeds the environment's first reset; the agent has a seed of its own.
    engine: "compiled", "gym", or "auto" to compile wherever the result is the same.
    out: a new folder to keep the run in, for `resume` and `load`.
    callback: called after each episode; returning False stops the run.
    eval_every: measure the agent after every so many episodes, into `History.evaluations`.
    max_episode_steps: cut episodes short; by default the environment's limit, or else 10,000.
    masks: pass `info["action_mask"]` to the agent, as is always done for rlsuite's worlds.
    criterion: what the run is scored by, "discounted" or "average"; by default the agent's own.
    """
    config = RunConfig().updated(
        "train",
        episodes=episodes,
        steps=steps,
        seed=seed,
        engine=engine,
        eval_every=eval_every,
        max_episode_steps=max_episode_steps,
        masks=masks,
        criterion=criterion,
    )
    run = Run(agent, env, config)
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
    saved = SavedRun(Path(folder))
    config = saved.config.updated("resume", episodes=episodes, steps=steps, engine=engine)
    run = Run(saved.agent(agent, **supplied), env or saved.env_to_resume(), config)
    run.continue_from(saved, vouched_for=env is not None)
    return run.go(_watchers(run, callback))


def start_with_flags(
    flags: dict[str, Any], file: Path | None, out: Path | None, draws: bool
) -> Run:
    """A new run from a config `file`, and the `flags` that override its keys."""
    check_run_output(out)
    config = _merged(flags, file)
    config.check_recordable()
    if file and not flags["agent"] and config.agent not in AGENTS:
        raise RlsuiteError(
            f"{file}: {config.agent!r} is not a built-in agent, and a file never imports code; "
            "if it is a plug-in that you trust, pass it with --agent"
        )
    cls = agent_class(str(config.agent))
    beside = file.parent if file and not flags["env"] else None
    env = wrapped(config.make_env(beside, draws), config.wrappers)
    if "seed" in config.settings:
        raise RlsuiteError("the seed is not a setting of the agent; use --seed")
    run = Run(make_agent(cls, env, seed=config.seed, **config.settings), env, config)
    if mdp := known_model(run.agent, env, config.criterion):
        optimum(mdp)  # so that unbounded values are refused before the training, not after
    run.begin(out or fresh(str(config.agent), str(config.env)))
    return run


def _merged(flags: dict[str, Any], file: Path | None) -> RunConfig:
    given = RunConfig.read(file, flags["agent"] or "q") if file else RunConfig()
    is_of_a_run = file and file.name == CONFIG and "format" in given.model_fields_set
    if is_of_a_run and not (given.env or flags["env"]):
        raise RlsuiteError(
            f"{file} records no environment, as when its run was fitted to a log; name one with "
            "--env, or give the fit command again"
        )
    tables = {
        "settings": given.settings | flags["settings"],
        "env_settings": given.env_settings | flags["env_settings"],
        "wrappers": vouched(file, given.wrappers, flags["wrappers"]),
    }
    unset = {key: _DEFAULTS[key] for key, value in given if key in _DEFAULTS and not value}
    return given.updated("train", **unset).updated("train", **flags | tables)


def resume_with_flags(path: Path, flags: dict[str, Any], draws: bool) -> Run:
    """`flags` may repeat what the run was set up with, which is how a user vouches for its code."""
    saved = SavedRun(path)
    recorded = saved.config.updated("train", criterion=saved.config.criterion or "discounted")
    for key, value in flags.items():
        if value in (None, {}) or key in (*_MAY_CHANGE_ON_RESUME, "agent", "env", "wrappers"):
            continue
        then = dict(recorded).get(key)
        if then != (then | value if isinstance(then, dict) else value):
            raise RlsuiteError(
                f"--resume continues a run as it was set up, so its {key.replace('_', ' ')} cannot "
                "change; give only a new --episodes or --steps, or start a new run"
            )
    config = saved.config.updated("train", **{key: flags[key] for key in _MAY_CHANGE_ON_RESUME})
    env = saved.wrap(saved.env(flags["env"], draws), flags["wrappers"])
    run = Run(saved.agent(flags["agent"]), env, config)
    run.continue_from(saved, vouched_for=flags["env"] is not None)
    return run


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
