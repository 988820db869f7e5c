"""The record of a run, and `episodes.csv`, which keeps it on disk."""

import array
import contextlib
import dataclasses
import itertools
import logging
import math
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rlsuite.arrays import Floats, Ints
from rlsuite.io.files import FileInUse, replacing, writing
from rlsuite.io.source import Source
from rlsuite.terminal import counted

_RECENT = 100


@dataclasses.dataclass(eq=False, repr=False)
class History:
    """`returns` and `lengths` have one entry for each finished episode."""

    agent: Any
    engine: str = "gym"
    steps: int = 0
    seconds: float = 0.0
    run_dir: Path | None = None

    def __post_init__(self) -> None:
        self._returns = array.array("d")
        self._lengths = array.array("q")
        self._evaluations: dict[int, dict[str, float]] = {}

    @property
    def episodes(self) -> int:
        return len(self._returns)

    @property
    def returns(self) -> Floats:
        """Undiscounted."""
        return np.array(self._returns)

    @property
    def lengths(self) -> Ints:
        return np.array(self._lengths)

    @property
    def mean_return(self) -> float:
        """Over the last 100 episodes, and NaN before the first has finished."""
        return float(np.mean(self._returns[-_RECENT:])) if self._returns else np.nan

    @property
    def evaluations(self) -> dict[str, np.ndarray]:
        """With `eval_every`: an array for "episode", and one for each measure."""
        rows = [{"episode": episode} | row for episode, row in self._evaluations.items()]
        return {name: np.array([row[name] for row in rows]) for name in (rows[0] if rows else ())}

    def _repr_png_(self) -> bytes:
        """How a notebook displays it."""
        from rlsuite.viewer.pictures import history_picture

        return history_picture(self._returns, self._lengths)

    def __repr__(self) -> str:
        return (
            f"<History of {counted(self.episodes, 'episode')} and {counted(self.steps, 'step')}, "
            f"mean return {self.mean_return:.4g}>"
        )


_CUT_SHORT = re.compile(r"[\d,.+\-einfa\0]*")  # what a crash may leave of the last row


class EpisodeLog:
    """Rows beyond those that the checkpoint counts are dropped on resuming, and earned again.

    While another program holds the file open, the whole log is kept in a spare one.
    """

    def __init__(self, path: Path, measures: Sequence[str] = ()) -> None:
        self._home, self._spare = path, path.with_suffix(".pending.csv")
        self._path = self._spare if self._spare.exists() else path
        self._measures, self._header = measures, ",".join(["episode,return,length", *measures])
        self._written = 0

    def rewrite(self, history: History) -> None:
        self._written = 0
        with self._or_spare(history), replacing(self._path) as file:
            file.write(f"{self._header}\n".encode())
            file.writelines(self._new_rows(history))

    def append(self, history: History, sync: bool = False) -> None:
        if sync or self._written < history.episodes:
            with self._or_spare(history), writing(self._path), self._path.open("ab") as file:
                file.write(b"".join(self._new_rows(history)))
                if sync:
                    file.flush()
                    os.fsync(file.fileno())
        if sync and self._path == self._spare:
            with contextlib.suppress(PermissionError):
                self._path = self._spare.replace(self._home)

    @contextlib.contextmanager
    def _or_spare(self, history: History) -> Iterator[None]:
        try:
            yield
        except FileInUse:
            if self._path == self._spare:
                raise
            note = "%s is open in another program; until it is closed, the log is kept in %s."
            logging.getLogger("rlsuite").warning(note, self._home, self._spare.name)
            self._path = self._spare
            self.rewrite(history)

    def _new_rows(self, history: History) -> Iterator[bytes]:
        first, self._written = self._written, history.episodes
        blank = "," * len(self._measures)
        rows = zip(itertools.count(first + 1), history._returns[first:], history._lengths[first:])
        for episode, total, length in rows:
            measured = history._evaluations.get(episode)
            tail = "".join(f",{value!r}" for value in measured.values()) if measured else blank
            yield f"{episode},{total!r},{length}{tail}\n".encode()

    def stored_columns(self) -> list[str]:
        return _lines(Source.read(self._path))[0].split(",")

    def read_into(self, history: History, episodes: int, recorded: float | None) -> None:
        """`recorded` is the `checksum` in the checkpoint, if that has one."""
        source = Source.read(self._path)

        def edited(cause: str, line: int | None = None) -> Exception:
            return source.error(
                f"{cause}, and a run resumes only from the file as it wrote it; restore that, or "
                "start again with train --config (the saved agent still loads)",
                line,
            )

        header, *rows = _lines(source)
        if header != self._header:
            raise edited(f"its columns are not {self._header}", 1)
        if len(rows) > episodes and _CUT_SHORT.fullmatch(rows[-1]):
            rows.pop()
        returns, lengths = history._returns, history._lengths
        for episode, row in enumerate(rows, 1):
            try:
                number, total, length, *measured = row.split(",")
                if int(number) != episode or len(measured) != len(self._measures):
                    raise ValueError
                returns.append(float(total))
                lengths.append(int(length))
                if any(measured) and episode <= episodes:
                    values = zip(self._measures, map(float, measured), strict=True)
                    history._evaluations[episode] = dict(values)
            except (ValueError, OverflowError):
                raise edited(f"this is not the row of episode {episode}", episode + 1) from None
        if len(rows) < episodes:
            raise edited(f"episode {len(rows) + 1} is missing")
        del returns[episodes:], lengths[episodes:]
        if recorded is not None and not math.isclose(checksum(history), recorded, rel_tol=1e-12):
            raise edited("its returns were rounded or changed")


def _lines(source: Source) -> list[str]:
    return source.content.decode("utf-8-sig", "replace").splitlines() or [""]


def checksum(history: History) -> float:
    """One number for a checkpoint to keep, which shows whether the returns have changed."""
    return float(np.abs(history.returns).sum())
