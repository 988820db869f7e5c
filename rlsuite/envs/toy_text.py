"""Gymnasium's FrozenLake, CliffWalking and Taxi, which only sample their tables."""

import functools

import numpy as np
from gymnasium.spaces import Discrete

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

    def _layout(self, letters: np.ndarray, arrows: str) -> Layout | None:
        """None if a subclass has added states or actions to those of the map."""
        spaces = self.core.observation_space, self.core.action_space
        if spaces != (Discrete(letters.size), Discrete(len(arrows))):
            return None
        return _shared_layout(tuple(map("".join, letters)), arrows)


class FrozenLake(ToyText):
    @property
    def layout(self) -> Layout | None:
        return self._layout(self.core.desc.astype(str), "←↓→↑")


class CliffWalking(ToyText):
    @property
    def layout(self) -> Layout | None:
        letters = np.where(self.core._cliff, "C", ".")
        letters[-1, -1] = "G"
        return self._layout(letters, "↑→↓←")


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
def _shared_layout(rows: tuple[str, ...], arrows: str) -> Layout:
    letters = "".join(rows)
    marks = {s: letter for s, letter in enumerate(letters) if letter in "CGH"}
    return Layout(np.arange(len(letters)).reshape(len(rows), -1), arrows, marks)
