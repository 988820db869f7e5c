"""Writes a run's curves as files that TensorBoard reads."""

import contextlib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import takewhile
from pathlib import Path

from rlsuite.errors import require_extra
from rlsuite.io.files import writing
from rlsuite.runs.history import History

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


@contextlib.contextmanager
def live_curves(folder: Path, history: History) -> Iterator[Callable[[object], None]]:
    """A watcher that writes scalars by episode as the run goes."""
    module, written = require_extra("tensorboardX", "tensorboard"), history.episodes

    def watch(run: object) -> None:
        """Writing is far slower than learning, so a fast run's episodes are averaged in groups."""
        nonlocal written
        new, written = range(written, history.episodes), history.episodes
        group = max(1, math.ceil(len(new) / _POINTS_PER_WRITE))
        for first in new[::group]:
            last = min(first + group, written)
            for tag, column in ("return", history._returns), ("length", history._lengths):
                writer.add_scalar(tag, sum(column[first:last]) / (last - first), last)
        for episode in sorted(takewhile(new.start.__lt__, reversed(history._evaluations))):
            for tag, value in history._evaluations[episode].items():
                if math.isfinite(value):
                    writer.add_scalar(tag, value, episode)

    # A resumed run replaces what was logged after its checkpoint.
    with module.SummaryWriter(str(folder), purge_step=written + 1) as writer:
        yield watch
