"""Plays a saved agent through the one runner."""

import contextlib
from pathlib import Path
from typing import Any

import gymnasium as gym

from rlsuite.agents.follower import Follower
from rlsuite.models.tables import traits_of
from rlsuite.runs.config import RunConfig
from rlsuite.runs.history import History
from rlsuite.runs.run import Run
from rlsuite.viewer.modes.record import PlaybackRecorder
from rlsuite.viewer.modes.run import show_run
from rlsuite.viewer.sources.observer import Observer


def play_back(
    agent: Any, env: gym.Env, config: RunConfig, title: str, record: Path | None
) -> History:
    """In a window, or else into a recording."""
    run = Run(Follower(agent), env, config)
    # The runner's own seeded reset would put a changing world back to how it began.
    if traits_of(env).changes:
        clock = env.get_wrapper_attr("clock")
        run.engine.start_episode()
        env.set_wrapper_attr("clock", clock)
    if record is None:
        show_run(run, title, [], played=agent)
    else:
        recorder = PlaybackRecorder(Observer(run, title, agent), record)
        with contextlib.closing(recorder):
            run.go([recorder])
    return run.history
