"""The columns of a transition table that are none of the usual ones, as metrics."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rlsuite.arrays import Floats, Ints
from rlsuite.errors import unknown
from rlsuite.io import names
from rlsuite.io.headings import COLUMNS, is_for_people, plain_name
from rlsuite.io.numbers import decimal_mark, is_truth, parse_number, parse_truth
from rlsuite.io.sheet import Sheet

_ADVICE = (
    f"a table has {', '.join(COLUMNS)}; use those headings, make it a metric with "
    "--env-set metrics=HEADING"
)


class OtherColumns(NamedTuple):
    sheet: Sheet
    usual: dict[str, int]  # the place of each column that is read anyway
    pairs: Ints  # each row's s·A + a
    probability: list[float]

    @property
    def _all(self) -> list[int]:
        headings = enumerate(self.sheet.headings)
        return [p for p, h in headings if not is_for_people(h, p) and p not in self.usual.values()]

    def places(self, texts: list[str], split: Callable[[str], list[str]]) -> list[int]:
        """Of the columns with these headings, which may all be in one text."""
        headings = {place: self.sheet.headings[place] for place in self._all}
        place_of = {plain_name(heading): place for place, heading in headings.items()}
        is_joined = len(texts) == 1 and texts[0].casefold() not in map(
            str.casefold, headings.values()
        )
        for name in (listed := split(texts[0]) if is_joined else texts):
            if plain_name(name) not in place_of:
                raise unknown("column for a metric", name.strip(), headings.values())
        return [place_of[plain_name(name)] for name in listed]

    def means(self, places: list[int], shape: tuple[int, ...]) -> dict[str, Floats]:
        """(S, A) for each of those columns. It warns of the rest."""
        self.sheet.name_unread([place for place in self._all if place not in places], _ADVICE)
        size, found = shape[0] * shape[1], {}
        for place in places:
            weights = np.multiply(self.probability, self._amounts(place)), self.probability
            sums, totals = (np.bincount(self.pairs, each, size).reshape(shape) for each in weights)
            found[names.as_read(self.sheet.headings[place])] = sums / np.where(totals, totals, 1)
        return found

    def _amounts(self, place: int) -> list[float]:
        """A blank or a no is 0, and a yes is 1."""
        sheet, numeric = self.sheet, (place, self.usual["probability"], self.usual["reward"])
        point = decimal_mark({text for p in numeric for text in sheet.columns[p]}, sheet.separator)
        return sheet.parse(
            place, lambda text: parse_truth(text) if is_truth(text) else parse_number(text, point)
        )
