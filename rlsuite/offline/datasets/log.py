"""A log while it is being read: its cells, its columns' roles, and where its episodes end."""

import dataclasses
from typing import Any

import numpy as np

from rlsuite.arrays import Bools, Ints
from rlsuite.io.sheet import Sheet
from rlsuite.offline.datasets import cells
from rlsuite.offline.datasets.roles import Roles


@dataclasses.dataclass
class Log:
    sheet: Sheet
    roles: Roles
    terminated: Bools
    truncated: Bools
    episode: Ints  # the same for rows under one id, which may still hold several episodes
    time: np.ndarray  # rises with time, or is 0 if the log has none
    has_ids: bool = False  # from an episode column, or a step number that starts again
    assumed: list[str] = dataclasses.field(default_factory=list)

    def __len__(self) -> int:
        return len(self.episode)

    def keep(self, rows: Ints | Bools) -> None:
        """Only these rows, in this order."""
        rows = np.arange(len(self))[rows]
        if np.array_equal(rows, np.arange(len(self))):
            return
        self.terminated, self.truncated = self.terminated[rows], self.truncated[rows]
        self.episode, self.time = self.episode[rows], self.time[rows]
        sheet, places = self.sheet, rows.tolist()
        sheet.lines = [sheet.lines[row] for row in places]
        for place, column in enumerate(sheet.columns):
            is_text = cells.is_text(sheet, place)
            kept: Any = [column[row] for row in places] if is_text else np.take(column, rows, 0)
            sheet.columns[place] = kept

    @property
    def ended(self) -> Bools:
        return self.terminated | self.truncated

    @property
    def firsts(self) -> Bools:
        """Whether each row begins an id, or follows a flag for the end."""
        return np.append(True, (np.diff(self.episode) != 0) | self.ended[:-1])

    @property
    def lasts(self) -> Bools:
        return np.roll(self.firsts, -1)

    def table(self, places: list[int]) -> np.ndarray:
        """(rows, n) numbers that are equal where the cells are, whatever those hold."""
        tables = [cells.comparable(self.sheet, [place])[0] for place in places]
        return np.hstack([np.zeros((len(self), 1)), *tables])

    def states(self, before: list[int], after: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """Two tables that can be compared with each other. Without `after`, they are equal."""
        pairs = [cells.comparable(self.sheet, [*each]) for each in zip(before, after, strict=False)]
        start, end = zip(np.zeros((2, len(self), 1)), *pairs, strict=True)
        return np.hstack(start), np.hstack(end)

    def chains(self, before: list[int], after: list[int]) -> Bools:
        """For each row that its episode goes on from, whether the next starts where it led."""
        start, end = self.states(before, after)
        return (end[:-1] == start[1:]).all(axis=1)[~self.firsts[1:]]
