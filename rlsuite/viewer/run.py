"""Shows a run in a window or records it, as one of the runner's watchers."""

import contextlib
import logging
from collections.abc import Sequence
from pathlib import Path

import gymnasium as gym
import numpy as np

from rlsuite.policies.follower import Follower
from rlsuite.protocols import Predictor
from rlsuite.runs.config import RunConfig
from rlsuite.runs.engines.engine import GymEngine
from rlsuite.runs.history import History
from rlsuite.runs.run import Pace, Run, Watcher
from rlsuite.viewer.controls import Playback
from rlsuite.viewer.export import GifWriter
from rlsuite.viewer.observer import Observer
from rlsuite.viewer.scene import Scene
from rlsuite.viewer.window import Window

_FIRST_SPEED = 4
_READABLE_SPEED = 2  # up to this, updates are explained without pausing
_LAPSE_FRAMES, _LAPSE_SECONDS = 48, 0.15
_SLOW_FRAMES, _PLAYBACK_FRAMES = 48, 200
_STEPS_BEFORE_READING, _READING_SECONDS = 6, 2.0
_STEP_SECONDS, _FRAMES_A_STEP = 0.18, 3


def show_training(
    run: Run, title: str, watchers: Sequence[Watcher], record: Path | None, render: bool
) -> None:
    """Train into a recording, in a window, or both."""
    with contextlib.ExitStack() as stack:
        if record:
            recorder = TrainingRecorder(run, Observer(run, title), record)
            watchers = [*watchers, stack.enter_context(contextlib.closing(recorder))]
        if render:
            _in_window(run, title, watchers)
        else:
            run.go(watchers)


def play_back(
    agent: Predictor, env: gym.Env, config: RunConfig, title: str, record: Path | None
) -> History:
    """Play a saved agent in a window, or else into a recording."""
    run = Run(Follower(agent), env, config)
    # The runner's own seeded reset would put a changing world back to how it began.
    if (world := run.engine.world).changes and isinstance(run.engine, GymEngine):
        clock = world.core.clock
        run.engine.start_episode()
        world.core.clock = clock
    if record:
        with contextlib.closing(PlaybackRecorder(Observer(run, title, agent), record)) as recorder:
            run.go([recorder])
    else:
        _in_window(run, title, [], agent)
    return run.history


def _in_window(
    run: Run, title: str, watchers: Sequence[Watcher], played: Predictor | None = None
) -> None:
    """Closing the window lets training go on at full speed, and ends a playback."""
    window = Window()

    def work() -> None:
        mode = RunMode(window, run, Observer(run, title, played))
        run.go([*watchers, mode])
        mode.show_end()

    window.run(work)


class RunMode(Playback):
    unit, skips = "step", ("to the end of the episode", "a tenth of the run")

    def __init__(self, window: Window, run: Run, observer: Observer) -> None:
        super().__init__(window, observer.board.own_speed or _FIRST_SPEED, observer.learns)
        self._run, self._observer = run, observer
        self._is_unwatched = False
        self._target = Pace()  # of a skip, in steps or episodes since the run began

    def __call__(self, run: Run) -> Pace:
        observer = self._observer
        if not self.window.is_open:
            if observer.learns and not self._is_unwatched and not run.remaining().stop:
                logging.getLogger("rlsuite").info("Training goes on unseen; Ctrl-C stops it.")
            self._is_unwatched = True
            self.window.show(None)  # which passes Ctrl-C on
            return Pace(stop=not observer.learns)
        self.spend(observer.catch_up())
        if run.remaining().stop:
            return Pace()
        if self.is_skipping and min(self._left()) <= 0:
            self.is_skipping = False
            if self.is_paused:
                self.pause()
        steps = self.wait()
        if self.is_skipping:
            return Pace(*self._left())
        # Explaining needs a copy of the agent from before the step, which a large one makes slow.
        if steps == 1 and (observer.is_small or self._explains):
            observer.prepare()
        return Pace(steps)

    @property
    def _explains(self) -> bool:
        return self.is_slow and (self.is_paused or self.speed <= _READABLE_SPEED)

    def scene(self) -> Scene:
        hint = "Space pauses, and fills in the numbers of the last update."
        if not self._observer.learns:
            hint = "The agent follows its policy, and learns nothing."
        elif self.is_over:
            hint = "Training has finished, and the run is saved."
        elif self.is_paused:
            hint = "→ takes one step."
        is_urgent = self._explains or self.is_over
        scene = self._observer.scene(explains=self._explains, is_urgent=is_urgent, hint=hint)
        scene.status, scene.progress = self.status, self.progress
        return scene

    def pause(self) -> None:
        """Steps taken at speed leave no record, so one more is taken to be explained."""
        super().pause()
        if not self._observer.can_explain and self._run.history.steps:
            self.steps_asked = 1

    def skip(self, is_long: bool) -> None:
        history, config = self._run.history, self._run.config
        if is_long and config.steps:
            self._target = Pace(steps=history.steps + max(config.steps // 10, 1))
        else:
            episodes = (config.episodes or 0) // 10 if is_long else 1
            self._target = Pace(episodes=history.episodes + max(episodes, 1))

    def _left(self) -> tuple[int, int]:
        history = self._run.history
        return self._target.steps - history.steps, self._target.episodes - history.episodes


class _GifRecorder:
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


class TrainingRecorder(_GifRecorder):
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


class PlaybackRecorder(_GifRecorder):
    """Every step, until the gif is full."""

    def __call__(self, run: Run) -> Pace:
        if self._observer.catch_up():
            self._add_step("")
        return Pace(steps=1, stop=len(self._gif) >= _PLAYBACK_FRAMES)
