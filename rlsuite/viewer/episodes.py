"""Shows a run in a window: one episode at watching speed, then a stretch at full speed."""

import time

import numpy as np

from rlsuite.errors import RlsuiteError, one_line
from rlsuite.training.run import Pace, Run
from rlsuite.viewer.window import Window

_STEP_SECONDS = 0.08
_MOST_STEPS_SHOWN = 60
_GROWTH = 4


class EpisodeShow:
    """A watcher that shows episodes 1, 4, 16, ... and the last. Closing it lets the run go on."""

    def __init__(self) -> None:
        self._window = Window()
        self._episode = 1  # the next to show, or the one being shown
        self._drawn_at = 0.0

    def __call__(self, run: Run) -> Pace | None:
        if not self._window.answer():
            return None
        current, open_episode = run.history.episodes + 1, run.engine.episode
        step = open_episode.length if open_episode else 0
        if current > self._episode or (current == self._episode and step > _MOST_STEPS_SHOWN):
            self._episode = max(
                current + (step > 0), min(self._episode * _GROWTH, run.config.episodes or 2**62)
            )
        if current < self._episode:
            if time.monotonic() > self._drawn_at + 1 and step:
                self._draw(run, f"training, episode {current:,}", 0.0)
            return Pace(episodes=self._episode - current)
        if step:
            self._draw(run, f"episode {current:,}, step {step}", _STEP_SECONDS)
        return Pace(steps=1)

    def _draw(self, run: Run, title: str, seconds: float) -> None:
        try:
            frame = run.env.render()
        except Exception as error:
            raise RlsuiteError(f"cannot draw: {one_line(error)}; drop --render") from error
        if not isinstance(frame, np.ndarray):
            raise RlsuiteError("this environment draws no pictures; drop --render")
        self._window.show(frame, f"rlsuite: {title}", seconds)
        self._drawn_at = time.monotonic()

    def close(self) -> None:
        self._window.close()
