"""`episodes.csv`: a row for each episode, appended as the run goes."""

import csv
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from rlsuite.errors import RlsuiteError, one_line
from rlsuite.files import replacing, writing
from rlsuite.training.history import History


class EpisodeLog:
    """Rows beyond those that the checkpoint counts are dropped on resuming, and earned again."""

    def __init__(self, path: Path, measures: tuple[str, ...]) -> None:
        self._path, self._measures = path, measures
        self._columns = ["episode", "return", "length", *measures]
        self._written = 0

    def rewrite(self, history: History) -> None:
        self._written = 0
        with replacing(self._path) as file:
            file.write((",".join(self._columns) + "\n").encode())
            file.writelines(self._new_rows(history))

    def append(self, history: History, sync: bool = False) -> None:
        if sync or self._written < history.episodes:
            with writing(self._path), self._path.open("ab") as file:
                file.write(b"".join(self._new_rows(history)))
                if sync:
                    file.flush()
                    os.fsync(file.fileno())

    def _new_rows(self, history: History) -> Iterator[bytes]:
        first, self._written = self._written, history.episodes
        blank = "," * len(self._measures)
        rows = zip(itertools.count(first + 1), history._returns[first:], history._lengths[first:])
        for episode, total, length in rows:
            measured = history._evaluations.get(episode)
            tail = "".join(f",{value!r}" for value in measured.values()) if measured else blank
            yield f"{episode},{total!r},{length}{tail}\n".encode()

    def read_into(self, history: History, episodes: int) -> None:
        try:
            with self._path.open(encoding="utf-8-sig", newline="") as file:
                rows = filter(None, csv.reader(file))
                if next(rows, None) != self._columns:
                    raise ValueError(f"its columns are not {','.join(self._columns)}")
                for number, (episode, total, length, *measured) in zip(
                    range(1, episodes + 1), itertools.islice(rows, episodes), strict=True
                ):
                    if int(episode) != number:
                        raise ValueError(f"episode {number} is missing or out of order")
                    history._returns.append(float(total))
                    history._lengths.append(int(length))
                    if any(measured):
                        values = map(float, measured)
                        history._evaluations[number] = dict(
                            zip(self._measures, values, strict=True)
                        )
        except (OSError, ValueError, OverflowError, csv.Error) as error:
            raise RlsuiteError(
                f"{self._path} does not hold the run's {episodes:,} episodes as they were written "
                f"({one_line(error):.100}); restore it from a copy"
            ) from None
