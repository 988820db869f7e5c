"""Notices when a value that is taken to be constant changes."""

import itertools
import operator
from collections.abc import Callable, Collection, Iterable


class Watch:
    """Tells whether some values have changed, with a few calls however many they are."""

    def __init__(self, parts: Iterable["Watch"] = ()) -> None:
        parts = list(parts)
        self.getters: list[Callable[[], object]] = [x for part in parts for x in part.getters]
        self.views: list[Collection] = [x for part in parts for x in part.views]
        self.dumps: list[Callable[[], object]] = [x for part in parts for x in part.dumps]
        self.size, self.is_inert = 0, True

    def read(self) -> tuple[list[object], list[object]]:
        """What must stay the very same, and what must stay equal."""
        same = [*map(operator.call, self.getters), *itertools.chain(*self.views)]
        return same, [*map(len, self.views), *map(operator.call, self.dumps)]

    def start(self) -> "Watch":
        self._same, self._equal = self.read()
        return self

    def has_changed(self) -> bool:
        same = itertools.chain(map(operator.call, self.getters), *self.views)
        if not all(map(operator.is_, same, self._same)):
            return True
        return [*map(len, self.views), *map(operator.call, self.dumps)] != self._equal
