"""A model that is judged by its reward per step, and the endless process that it stands for."""

import dataclasses
import weakref
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from rlsuite.arrays import Floats
from rlsuite.errors import unknown
from rlsuite.models.absorbing import as_stated
from rlsuite.models.mdp import MDP

Criterion = Literal["discounted", "average"]


class AverageRewardMDP(MDP):
    """The criterion goes with the model, as γ does, so whatever takes a model obeys it."""

    @cached_property
    def endless(self) -> MDP:
        """With one more state, the restart: termination leads to it, and it leads to the start.

        Leading straight to the start would copy its whole distribution into each such outcome.
        """
        restart, starts = self.n_states, np.flatnonzero(self.start)
        size = len(self.reward) + len(starts)
        return MDP(
            self.n_states + 1,
            self.n_actions,
            offsets=np.append(self.offsets, np.full(self.n_actions, size)),
            next_state=np.append(np.where(self.terminated, restart, self.next_state), starts),
            probability=np.append(self.probability, self.start[starts]),
            reward=np.append(self.reward, np.zeros(len(starts))),
            terminated=np.zeros(size, np.bool_),
            start=np.append(self.start, 0.0),
            gamma=1.0,
        )

    @cached_property
    def duration(self) -> Floats:
        """The steps that each state of `endless` takes. The restart takes none."""
        return np.append(np.ones(self.n_states), 0.0)


_twins: weakref.WeakKeyDictionary[MDP, AverageRewardMDP] = weakref.WeakKeyDictionary()


def judged_by(mdp: MDP, criterion: str | None) -> MDP:
    """The same twin each time, since solutions are remembered per model."""
    if criterion not in (None, *get_args(Criterion)):
        raise unknown("criterion", str(criterion), get_args(Criterion))
    if criterion != "average" or isinstance(mdp, AverageRewardMDP):
        return mdp
    if mdp not in _twins:
        stated = as_stated(mdp)
        fields = {field.name: getattr(stated, field.name) for field in dataclasses.fields(MDP)}
        fields["gamma"] = 1.0
        _twins[mdp] = AverageRewardMDP(**fields)
    return _twins[mdp]


def criterion_of(mdp: MDP) -> Criterion:
    return "average" if isinstance(mdp, AverageRewardMDP) else "discounted"
