"""Shows a run in a window, as one of the runner's watchers."""

import logging
from collections.abc import Sequence
from typing import Any

from rlsuite.training.run import Pace, Run, Watcher
from rlsuite.viewer.frame_board import FrameBoard
from rlsuite.viewer.observing import Observer
from rlsuite.viewer.scene import Scene
from rlsuite.viewer.stage import Stage
from rlsuite.viewer.transport import Transport

_FIRST_SPEED = 4
_READABLE_SPEED = 2  # up to this, updates are explained without pausing
_SKIPS = "to the end of the episode", "a tenth of the run"


def natural_speed(run: Run, observer: Observer) -> float:
    """Steps a second. An environment that draws itself says how fast it should go."""
    if isinstance(observer.board, FrameBoard):
        return min(max(run.env.metadata.get("render_fps") or _FIRST_SPEED, 1), 60)
    return _FIRST_SPEED


def show_run(run: Run, title: str, watchers: Sequence[Watcher], played: Any = None) -> None:
    """Closing the window lets training go on at full speed, and ends a playback."""
    stage = Stage()

    def work() -> None:
        show = LiveRun(stage, run, Observer(run, title, played))
        run.go([*watchers, show])
        show.finish()

    stage.perform(work)


class LiveRun:
    def __init__(self, stage: Stage, run: Run, observer: Observer) -> None:
        self._run, self._observer = run, observer
        speed = natural_speed(run, observer)
        self.transport = Transport(stage, "step", speed, _SKIPS, accelerates=observer.learns)
        self.transport.on_skip, self.transport.on_pause = self._skip, self._pause
        self._is_unwatched = False
        self._target = Pace()  # of a skip, in steps or episodes since the run began

    def __call__(self, run: Run) -> Pace:
        transport, observer = self.transport, self._observer
        if not transport.stage.is_open:
            if observer.learns and not self._is_unwatched and not run.remaining().stop:
                logging.getLogger("rlsuite").info("Training goes on unseen; Ctrl-C stops it.")
            self._is_unwatched = True
            transport.stage.show(None)  # which passes Ctrl-C on
            return Pace(stop=not observer.learns)
        transport.spend(observer.catch_up())
        if run.remaining().stop:
            return Pace()
        if transport.is_skipping and min(self._left()) <= 0:
            transport.is_skipping = False
            if transport.is_paused:
                self._pause()
        steps = transport.wait(self._scene)
        if transport.is_skipping:
            return Pace(*self._left())
        # Explaining needs a copy of the agent from before the step, which a large one makes slow.
        if steps == 1 and (observer.is_small or self._explains):
            observer.prepare()
        return Pace(steps)

    def finish(self) -> None:
        self.transport.linger(self._scene)

    @property
    def _explains(self) -> bool:
        transport = self.transport
        return transport.is_slow and (transport.is_paused or transport.speed <= _READABLE_SPEED)

    def _scene(self) -> Scene:
        transport, observer = self.transport, self._observer
        hint = "Space pauses, and fills in the numbers of the last update."
        if transport.is_paused:
            hint = "→ takes one step."
        if not observer.learns:
            hint = "The agent follows its policy, and learns nothing."
        elif transport.is_over:
            hint = "Training has finished, and the run is saved."
        is_urgent = self._explains or transport.is_over
        scene = observer.scene(explains=self._explains, is_urgent=is_urgent, hint=hint)
        scene.status, scene.progress = transport.status, transport.progress
        return scene

    def _pause(self) -> None:
        """Steps taken at speed leave no record, so one more is taken to be explained."""
        if not self._observer.can_explain and self._run.history.steps:
            self.transport.owed = 1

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
