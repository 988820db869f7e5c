"""Gymnasium's FrozenLake, CliffWalking and Taxi, which only sample their tables."""

import functools

import numpy as np

from rlsuite.arrays import Ints
from rlsuite.envs import p_table
from rlsuite.envs.description import Layout, SpaceLabels, WorldDescription
from rlsuite.envs.table_simulator import TableSimulator
from rlsuite.models.mdp import MDP


class ToyText(WorldDescription):
    state_attributes = ("s",)
    _follow_model = ("step", "reset")

    def simulator(self, visits: Ints | None) -> TableSimulator:
        return TableSimulator(self._table, visits)

    @functools.cached_property
    def _table(self) -> MDP:
        return p_table.model_of(self.core, self.name, self.layout)


class FrozenLake(ToyText):
    @property
    def layout(self) -> Layout:
        return _layout(tuple(map("".join, self.core.desc.astype(str))), "←↓→↑")


class CliffWalking(ToyText):
    @property
    def layout(self) -> Layout:
        letters = np.where(self.core._cliff, "C", ".")
        letters[-1, -1] = "G"
        return _layout(tuple(map("".join, letters)), "↑→↓←")


class Taxi(ToyText):
    @functools.cached_property
    def _table(self) -> MDP:
        return p_table.model_of(self.core, self.name, mask_of=self.core.action_mask)

    def _labels(self) -> SpaceLabels:
        parts = "row", "column", "passenger", "destination"
        actions = "south", "north", "east", "west", "pick up", "drop off"
        return SpaceLabels(parts, actions, (0, 1), lambda s: tuple(self.core.decode(s)))

    def _why_rules_differ(self) -> str | None:
        is_fickle = getattr(self.core, "fickle_passenger", False)  # Gymnasium 1.0 has none
        return "its table leaves out the fickle passenger" if is_fickle else None


# One object for one map, so that environments with that map can share a model.
@functools.lru_cache(maxsize=2)
def _layout(rows: tuple[str, ...], arrows: str) -> Layout:
    letters = "".join(rows)
    marks = {s: letter for s, letter in enumerate(letters) if letter in "CGH"}
    return Layout(np.arange(len(letters)).reshape(len(rows), -1), arrows, marks)
