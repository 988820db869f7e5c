"""Records a run, as one of the runner's watchers. The number of frames does not grow with it."""

from pathlib import Path

import numpy as np

from rlsuite.runs.run import Pace, Run
from rlsuite.viewer.export.gif import GifWriter
from rlsuite.viewer.sources.observer import Observer

_LAPSE_FRAMES, _LAPSE_SECONDS = 48, 0.15
_SLOW_FRAMES = 48
_STEPS_BEFORE_READING = 6
_PLAYBACK_FRAMES = 200
_READING_SECONDS = 2.0
_STEP_SECONDS, _FRAMES_A_STEP = 0.18, 3


class _Recorder:
    def __init__(self, observer: Observer, path: Path) -> None:
        self._observer, self._gif, speed = observer, GifWriter(path), observer.board.own_speed
        self._glides, self._step_seconds = not speed, 1 / speed if speed else _STEP_SECONDS

    def _add(self, status: str, seconds: float, progress: float = 1.0, told: bool = False) -> None:
        observer = self._observer
        scene = observer.scene(explains=told, is_urgent=observer.is_small or status == "finished")
        scene.status, scene.progress = status, progress
        self._gif.add(scene, seconds)

    def _add_step(self, status: str, told: bool = False) -> None:
        count = _FRAMES_A_STEP if self._glides else 1
        for k in range(count):
            self._add(status, self._step_seconds / count, (k + 1) / count, told)

    def close(self) -> None:
        self._gif.save()


class TrainingRecorder(_Recorder):
    """A time lapse that starts slowly, and follows the first, a middle and the last episode."""

    def __init__(self, run: Run, observer: Observer, path: Path) -> None:
        super().__init__(observer, path)
        self._by_steps = bool(run.config.steps)
        done, total = self._done(run), run.config.steps or run.config.episodes or 0
        left = max(total - done, 1)
        # In Python's integers, since a budget may be too large for a float to hold.
        shares = np.linspace(0, 1, _LAPSE_FRAMES).tolist()
        self._lapses = sorted({done + min(round(left**share), left) for share in shares})
        last = total - (_SLOW_FRAMES // _FRAMES_A_STEP if self._by_steps else 1)
        middle = done + int(left**0.6)
        self._slow_starts = sorted({done, min(middle, max(last, done)), max(last, done)})
        self._reads_in = 0  # steps
        self._slow_ends = 0  # the count of frames at which the present one does

    def _done(self, run: Run) -> int:
        return run.history.steps if self._by_steps else run.history.episodes

    def __call__(self, run: Run) -> Pace:
        observer, gif, done = self._observer, self._gif, self._done(run)
        has_moved, is_over = observer.catch_up(), run.remaining().stop
        if has_moved and self._slow_ends:
            self._follow(run)
        elif self._lapses and done >= self._lapses[0] and not is_over:
            self._add("fast forward", _LAPSE_SECONDS)
        if is_over:
            self._add("finished", 0)
            return Pace()
        if self._slow_starts and done >= self._slow_starts[0] and not self._slow_ends:
            is_first = not len(gif)  # when there is little to see, and nothing yet to explain
            self._slow_ends = len(gif) + _SLOW_FRAMES // (2 if is_first else 1)
            self._reads_in = 0 if is_first else _STEPS_BEFORE_READING
        self._lapses = [at for at in self._lapses if at > done]
        self._slow_starts = [at for at in self._slow_starts if at > done]
        if self._slow_ends:
            observer.prepare()
            return Pace(steps=1)
        left = min(self._lapses + self._slow_starts) - done
        return Pace(steps=left) if self._by_steps else Pace(episodes=left)

    def _follow(self, run: Run) -> None:
        self._add_step("step by step", told=self._glides and self._observer.is_small)
        self._reads_in -= 1
        if len(self._gif) >= self._slow_ends or run.engine.episode is None:
            self._slow_ends, self._reads_in = 0, min(self._reads_in, 0)
        if self._reads_in == 0:
            self._add("one update", _READING_SECONDS, told=True)


class PlaybackRecorder(_Recorder):
    """Every step, until the gif is full."""

    def __call__(self, run: Run) -> Pace:
        if self._observer.catch_up():
            self._add_step("")
        return Pace(steps=1, stop=len(self._gif) >= _PLAYBACK_FRAMES)
