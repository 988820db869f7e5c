"""Writes a run's curves as files that TensorBoard reads."""

import math
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path

from rlsuite.errors import require_extra
from rlsuite.io.files import writing
from rlsuite.runs.run import Run

_POINTS_PER_WRITE = 500


def write_curves(folder: Path, x: Sequence[int], curves: Mapping[str, Sequence[float]]) -> None:
    """Write a finished run's curves, in place of any that were written before."""
    module = require_extra("tensorboardX", "tensorboard")
    with writing(folder):
        for old in folder.glob("events.out.tfevents.*"):
            old.unlink()
        with module.SummaryWriter(str(folder)) as writer:
            for tag, values in curves.items():
                for step, value in zip(x, values, strict=True):
                    if math.isfinite(value):
                        writer.add_scalar(tag, value, step)


class TensorBoardLog:
    """Scalars by episode. As a watcher, it writes as the run goes."""

    def __init__(self, folder: Path, first_episode: int = 0) -> None:
        module = require_extra("tensorboardX", "tensorboard")
        # A resumed run replaces what was logged after its checkpoint.
        self._writer = module.SummaryWriter(str(folder), purge_step=first_episode + 1)
        self._written = first_episode

    def __call__(self, run: Run) -> None:
        """Writing is far slower than learning, so a fast run's episodes are averaged in groups."""
        history = run.history
        new = range(self._written, history.episodes)
        self._written = history.episodes
        group = max(1, math.ceil(len(new) / _POINTS_PER_WRITE))
        for first in new[::group]:
            last = min(first + group, history.episodes)
            for tag, column in ("return", history._returns), ("length", history._lengths):
                self._writer.add_scalar(tag, sum(column[first:last]) / (last - first), last)
        for episode in sorted(takewhile(new.start.__lt__, reversed(history._evaluations))):
            for tag, value in history._evaluations[episode].items():
                if math.isfinite(value):
                    self._writer.add_scalar(tag, value, episode)

    def close(self) -> None:
        self._writer.close()
