"""Shows a run in a window, as one of the runner's watchers."""

import logging
from collections.abc import Sequence
from typing import Any

from rlsuite.runs.run import Pace, Run, Watcher
from rlsuite.viewer.scene import Scene
from rlsuite.viewer.sources.observer import Observer
from rlsuite.viewer.window.playback_controls import PlaybackControls
from rlsuite.viewer.window.window import Window

_FIRST_SPEED = 4
_READABLE_SPEED = 2  # up to this, updates are explained without pausing
_SKIPS = "to the end of the episode", "a tenth of the run"


def show_run(run: Run, title: str, watchers: Sequence[Watcher], played: Any = None) -> None:
    """Closing the window lets training go on at full speed, and ends a playback."""
    window = Window()

    def work() -> None:
        mode = RunMode(window, run, Observer(run, title, played))
        run.go([*watchers, mode])
        mode.controls.show_end(mode.scene)

    window.run(work)


class RunMode:
    def __init__(self, window: Window, run: Run, observer: Observer) -> None:
        self._run, self._observer = run, observer
        speed = observer.board.own_speed or _FIRST_SPEED
        self.controls = PlaybackControls(window, "step", speed, _SKIPS, accelerates=observer.learns)
        self.controls.on_skip, self.controls.on_pause = self._skip, self._pause
        self._is_unwatched = False
        self._target = Pace()  # of a skip, in steps or episodes since the run began

    def __call__(self, run: Run) -> Pace:
        controls, observer = self.controls, self._observer
        if not controls.window.is_open:
            if observer.learns and not self._is_unwatched and not run.remaining().stop:
                logging.getLogger("rlsuite").info("Training goes on unseen; Ctrl-C stops it.")
            self._is_unwatched = True
            controls.window.show(None)  # which passes Ctrl-C on
            return Pace(stop=not observer.learns)
        controls.spend(observer.catch_up())
        if run.remaining().stop:
            return Pace()
        if controls.is_skipping and min(self._left()) <= 0:
            controls.is_skipping = False
            if controls.is_paused:
                self._pause()
        steps = controls.wait(self.scene)
        if controls.is_skipping:
            return Pace(*self._left())
        # Explaining needs a copy of the agent from before the step, which a large one makes slow.
        if steps == 1 and (observer.is_small or self._explains):
            observer.prepare()
        return Pace(steps)

    @property
    def _explains(self) -> bool:
        controls = self.controls
        return controls.is_slow and (controls.is_paused or controls.speed <= _READABLE_SPEED)

    def scene(self) -> Scene:
        controls, observer = self.controls, self._observer
        hint = "Space pauses, and fills in the numbers of the last update."
        if controls.is_paused:
            hint = "→ takes one step."
        if not observer.learns:
            hint = "The agent follows its policy, and learns nothing."
        elif controls.is_over:
            hint = "Training has finished, and the run is saved."
        is_urgent = self._explains or controls.is_over
        scene = observer.scene(explains=self._explains, is_urgent=is_urgent, hint=hint)
        scene.status, scene.progress = controls.status, controls.progress
        return scene

    def _pause(self) -> None:
        """Steps taken at speed leave no record, so one more is taken to be explained."""
        if not self._observer.can_explain and self._run.history.steps:
            self.controls.steps_asked = 1

    def _skip(self, how_far: str) -> None:
        history, config = self._run.history, self._run.config
        if how_far == "short":
            self._target = Pace(episodes=history.episodes + 1)
        elif config.steps:
            self._target = Pace(steps=history.steps + max(config.steps // 10, 1))
        else:
            self._target = Pace(episodes=history.episodes + max((config.episodes or 0) // 10, 1))

    def _left(self) -> tuple[int, int]:
        history = self._run.history
        return self._target.steps - history.steps, self._target.episodes - history.episodes
