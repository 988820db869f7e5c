"""Shows a run in a window or records it, as one of the runner's watchers."""

import contextlib
import logging
from collections.abc import Iterator, Sequence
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
from rlsuite.viewer.gif import GifWriter
from rlsuite.viewer.observer import Observer
from rlsuite.viewer.scene import Scene
from rlsuite.viewer.window import Window

_FIRST_SPEED = 4
_READABLE_SPEED = 2  # up to this, updates are explained without pausing
_LAPSE_FRAMES, _LAPSE_SECONDS = 48, 0.15
_SLOW_FRAMES, _PLAYBACK_FRAMES = 48, 200
_STEPS_BEFORE_READING, _READING_SECONDS = 6, 2.0
_STEP_SECONDS, _FRAMES_A_STEP = 0.18, 3


def show_run(
    run: Run,
    title: str,
    watchers: Sequence[Watcher],
    record: Path | None,
    render: bool,
    played: Predictor | None = None,
) -> None:
    """Into a recording, in a window, or both. Closing the window ends only a playback."""
    with contextlib.ExitStack() as stack:
        if record:
            gif = stack.enter_context(contextlib.closing(GifWriter(record)))
            watchers = [*watchers, Recorder(Observer(run, title, played), gif)]
        if render:
            window = Window()
            window.run(lambda: RunMode(window, Observer(run, title, played)).follow(watchers))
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
    show_run(run, title, [], record, not record, agent)
    return run.history


class RunMode(Playback):
    unit, skips = "step", ("to the end of the episode", "a tenth of the run")

    def __init__(self, window: Window, observer: Observer) -> None:
        super().__init__(window, observer.board.own_speed or _FIRST_SPEED, observer.learns)
        self._run, self._observer = observer.run, observer
        self._is_unwatched = False
        self._target = Pace()  # of a skip, in steps or episodes since the run began

    def follow(self, watchers: Sequence[Watcher]) -> None:
        self._run.go([*watchers, self._watch])
        self.show_end()

    def _watch(self, run: Run) -> Pace:
        observer = self._observer
        if not self.window.is_open:
            if observer.learns and not self._is_unwatched and not run.is_finished:
                logging.getLogger("rlsuite").info("Training goes on unseen; Ctrl-C stops it.")
            self._is_unwatched = True
            self.window.show(None)  # which passes Ctrl-C on
            return Pace(stop=not observer.learns)
        self.spend(observer.catch_up())
        if run.is_finished:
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


class Recorder:
    """Films a run by a script: a generator that adds frames, and yields how far to go on."""

    def __init__(self, observer: Observer, gif: GifWriter) -> None:
        self._run, self._observer, self._gif = observer.run, observer, gif
        self._speed = observer.board.own_speed
        self._frames_a_step = 1 if self._speed else _FRAMES_A_STEP
        self._script = self._time_lapse() if observer.learns else self._every_step()

    def __call__(self, run: Run) -> Pace:
        self._observer.catch_up()
        pace = next(self._script, Pace(stop=not self._observer.learns))
        if self._observer.learns and run.is_finished:
            self._add("finished", 0)
        return pace

    def _every_step(self) -> Iterator[Pace]:
        while len(self._gif) < _PLAYBACK_FRAMES:
            yield from self._one_step("", explains=False)

    def _time_lapse(self) -> Iterator[Pace]:
        """It starts slowly, and follows the first, a middle and the last episode step by step."""
        run = self._run
        first, total = run.done, run.config.budget
        left = max(total - first, 1)
        # In Python's integers, since a budget may be too large for a float to hold.
        shares = np.linspace(0, 1, _LAPSE_FRAMES).tolist()
        last = max(total - (_SLOW_FRAMES // _FRAMES_A_STEP if run.config.steps else 1), first)
        slow = {first, min(first + int(left**0.6), last), last}
        for stop in sorted(slow | {first + min(round(left**share), left) for share in shares}):
            while (ahead := stop - run.done) > 0:
                yield run.until(stop)
                if run.done >= stop and not run.is_finished:
                    self._add("fast forward", _LAPSE_SECONDS)
            if stop in slow and ahead == 0:
                yield from self._slow_episode(is_first=stop == first)

    def _slow_episode(self, is_first: bool) -> Iterator[Pace]:
        """In the first there is little to see, and no update worth stopping to read."""
        explains = not self._speed and self._observer.is_small
        for step in range(1, 1 + _SLOW_FRAMES // self._frames_a_step // (2 if is_first else 1)):
            self._observer.prepare()
            yield from self._one_step("step by step", explains)
            has_ended = self._run.engine.episode is None
            is_read = step == _STEPS_BEFORE_READING or (has_ended and step < _STEPS_BEFORE_READING)
            if is_read and not is_first:
                self._add("one update", _READING_SECONDS, explains=True)
            if has_ended:
                return

    def _one_step(self, status: str, explains: bool) -> Iterator[Pace]:
        yield Pace(steps=1)
        count, seconds = self._frames_a_step, 1 / self._speed if self._speed else _STEP_SECONDS
        for k in range(count):
            self._add(status, seconds / count, (k + 1) / count, explains)

    def _add(self, status: str, seconds: float, way: float = 1, explains: bool = False) -> None:
        """The agent is drawn that share of the `way` through its move."""
        is_urgent = self._observer.is_small or status == "finished"
        scene = self._observer.scene(explains=explains, is_urgent=is_urgent)
        scene.status, scene.progress = status, way
        self._gif.add(scene, seconds)
