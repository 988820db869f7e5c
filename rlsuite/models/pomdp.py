"""A partially observable Markov decision process: an MDP whose states emit observations."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from rlsuite.arrays import Floats, Ints, rows_of_entries, running_sums
from rlsuite.errors import RlsuiteError, unknown
from rlsuite.models import validation
from rlsuite.models.emissions import checked_emissions
from rlsuite.models.mdp import MDP

if TYPE_CHECKING:
    from scipy import sparse


def _fields(mdp: MDP, **changed: Any) -> dict[str, Any]:
    return {field.name: getattr(mdp, field.name) for field in dataclasses.fields(MDP)} | changed


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class POMDP(MDP):
    """An MDP whose state is hidden. Build one with `from_env` or `from_mdp`.

    Row `a * n_states + s'` of `emissions` holds O(o | a, s'), the chance of observing o when action
    a has led to s'. Nothing is observed before the first action, so `reset` returns `blank`.
    """

    emissions: Any = None  # sparse, (A·S, O)
    observation_names: Sequence[str] | None = None
    # Where rewards depend on what is observed: for each outcome in turn, what each of its
    # possible observations pays. `reward` is then their mean.
    _observed_rewards: Floats | None = None

    def __post_init__(self) -> None:
        if self.emissions is None:
            raise RlsuiteError("build an MDP first, and then call POMDP.from_mdp(mdp, emissions)")
        super().__post_init__()

    @classmethod
    def from_mdp(
        cls, mdp: MDP, emissions: Any, *, observation_names: Sequence[str] | None = None
    ) -> POMDP:
        """Hide a model's state. `emissions` is (S, O), or (A, S, O) if the action matters too."""
        if not mdp.legal.all():
            raise RlsuiteError(
                "a POMDP needs every action to be legal in every state, since the agent cannot "
                "tell which state it is in; give the illegal ones an outcome, such as staying put"
            )
        matrix = checked_emissions(emissions, mdp, observation_names)
        fields = _fields(mdp, observation=None)
        return cls(**fields, emissions=matrix, observation_names=observation_names)

    @classmethod
    def from_env(cls, env: gym.Env, gamma: float | None = None) -> POMDP:
        """The model of a world that hides its state, by default at the world's own discount."""
        pomdp = pomdp_of(MDP.from_env(env, gamma))
        if pomdp is None:
            raise RlsuiteError(
                "this world shows its whole state; use MDP.from_env, or hide the state with "
                "POMDP.from_mdp(mdp, emissions)"
            )
        return pomdp

    def with_gamma(self, gamma: float) -> POMDP:
        if gamma == self.gamma:
            return self
        if validation.check_gamma(gamma) not in self._twins:
            self._twins[gamma] = dataclasses.replace(self, gamma=gamma)
        return self._twins[gamma]

    @cached_property
    def _twins(self) -> dict[float, POMDP]:
        """Kept, because a solution is remembered for as long as its model."""
        return {}

    @cached_property
    def mdp(self) -> MDP:
        """The underlying MDP, whose optimum is that of an agent that could see the state."""
        return MDP(**_fields(self, observation=Hidden(self)))

    @property
    def n_observations(self) -> int:
        return self.emissions.shape[1]

    @property
    def blank(self) -> int:
        """What `reset` returns: one more observation, unless the world has only one."""
        return self.n_observations if self.n_observations > 1 else 0

    @property
    def observation_space(self) -> gym.Space:
        return getattr(self.observation, "space", None) or gym.spaces.Discrete(self.blank + 1)

    def shown(self, o: int) -> Any:
        """Observation number `o` as an agent is given it."""
        return o if self.observation is None else self.observation(o)

    def name_of_observation(self, o: int) -> str:
        if o == self.n_observations:
            return "nothing yet"
        return str(o) if self.observation_names is None else self.observation_names[o]

    def update(self, belief: ArrayLike, action: int | str, observation: int | str) -> Floats:
        """The belief after a step: b'(s') ∝ O(o | a, s') Σ T(s' | s, a) b(s).

        The episode is taken to have gone on, unless only its ending explains the observation.
        """
        b = checked_belief(belief, self.n_states)
        a = _number("action", action, self.n_actions, self.action_names)
        o = _number("observation", observation, self.n_observations, self.observation_names)
        rows = slice(a * self.n_states, (a + 1) * self.n_states)
        likelihood = self.emissions[rows, [o]].toarray()[:, 0]
        posterior = likelihood * (b @ self.transitions[a :: self.n_actions])
        if not posterior.any():
            s, taken = np.divmod(self.row_of_outcome, self.n_actions)
            weight = b[s] * self.probability * (taken == a)
            posterior = likelihood * np.bincount(self.next_state, weight, self.n_states)
        if not posterior.any():
            raise RlsuiteError(
                f"observation {self.name_of_observation(o)} cannot follow action "
                f"{self.name_of_action(a)} from this belief; begin each episode at pomdp.start"
            )
        return posterior / posterior.sum()

    @cached_property
    def row_of_outcome(self) -> Ints:
        return rows_of_entries(self.offsets)

    @cached_property
    def emission_row(self) -> Ints:
        """For each outcome, its row of `emissions`."""
        return self.row_of_outcome % self.n_actions * self.n_states + self.next_state

    @cached_property
    def emission_cumulative(self) -> Floats:
        return running_sums(self.emissions.data, self.emissions.indptr)

    @cached_property
    def joint_offsets(self) -> Ints:
        """Where each outcome's observations begin, in a list of all such pairs."""
        return np.append(0, np.diff(self.emissions.indptr)[self.emission_row].cumsum())

    def joint(self) -> sparse.coo_array:
        """(outcomes, O): the chance of each observation after each outcome."""
        validation.check_outcome_count(self.joint_offsets[-1])
        return self.emissions[self.emission_row].tocoo()

    def __repr__(self) -> str:
        return (
            f"POMDP({self.n_states:,} states, {self.n_actions:,} actions, "
            f"{self.n_observations:,} observations, gamma={self.gamma:g})"
        )


class Hidden:
    """The `observation` of a POMDP's underlying MDP, which leads back to the POMDP."""

    def __init__(self, pomdp: POMDP) -> None:
        self.pomdp, self.space = pomdp, pomdp.observation_space

    def __call__(self, s: int) -> Any:
        if self.pomdp.n_observations > 1:
            raise RlsuiteError(
                "this needs a world that shows its state, and this one hides it; "
                "in Python, work with rlsuite.POMDP.from_env(env)"
            )
        return self.pomdp.shown(0)


def pomdp_of(mdp: MDP) -> POMDP | None:
    """The POMDP that this model is, or underlies."""
    if isinstance(mdp.observation, Hidden):
        return mdp.observation.pomdp.with_gamma(mdp.gamma)
    return mdp if isinstance(mdp, POMDP) else None


def observes_in_part(mdp: MDP) -> bool:
    """Whether it underlies a POMDP whose observations differ, and so may follow from its past."""
    return isinstance(mdp.observation, Hidden) and mdp.observation.pomdp.n_observations > 1


def checked_belief(belief: ArrayLike, n_states: int) -> Floats:
    b = np.asarray(belief)
    is_vector = b.shape == (n_states,) and b.dtype.kind in "biuf"
    if is_vector and (b >= 0).all() and abs(b.sum() - 1) <= validation.SUM_TOLERANCE:
        return b.astype(np.float64)
    raise RlsuiteError(f"a belief is {n_states} probabilities, which sum to 1")


def _number(kind: str, given: Any, count: int, names: Sequence[str] | None) -> int:
    if isinstance(given, str):
        if given not in (names or ()):
            raise unknown(kind, given, names or ())
        return list(names or ()).index(given)
    if not (isinstance(given, int | np.integer) and 0 <= given < count):
        is_blank = kind == "observation" and np.ndim(given) == 0 and given == count
        hint = "; reset's observation tells nothing, so the belief there is pomdp.start" * is_blank
        raise RlsuiteError(f"the {kind} is {given!r:.40}; it must be from 0 to {count - 1}{hint}")
    return int(given)
