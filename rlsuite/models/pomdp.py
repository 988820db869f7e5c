"""A partially observable Markov decision process: an MDP whose states emit observations."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from rlsuite.arrays import Bools, Floats, Ints, rows_of_entries, running_sums
from rlsuite.errors import RlsuiteError, unknown
from rlsuite.models import labels, validation
from rlsuite.models.mdp import MDP, ObservationFunction
from rlsuite.models.observed import hidden_in
from rlsuite.terminal import counted

if TYPE_CHECKING:
    from scipy import sparse

MAX_HORIZON = 1000
MAX_ENTRIES = 2_000_000  # in the transitions and emissions of an unrolled model


@dataclasses.dataclass(frozen=True, eq=False)
class ObservationModel:
    """The `observation` of an MDP whose state is hidden, so every variant of it stays hidden."""

    emissions: sparse.csr_array  # (A·S, O)
    names: Sequence[str] | None = None
    # Where rewards depend on what is observed: for each outcome in turn, what each of its
    # possible observations pays. The MDP's `reward` is then their mean.
    rewards: Floats | None = None
    encoding: ObservationFunction | None = None  # None means the observation's number

    @property
    def blank(self) -> int:
        """What `reset` returns: one more observation, unless the world has only one."""
        return self.emissions.shape[1] if self.emissions.shape[1] > 1 else 0

    @property
    def space(self) -> gym.Space:
        return self.encoding.space if self.encoding else gym.spaces.Discrete(self.blank + 1)

    def shown(self, o: int) -> Any:
        """Observation number `o` as an agent is given it."""
        return o if self.encoding is None else self.encoding(o)

    def __call__(self, s: int) -> Any:
        if self.blank:
            raise RlsuiteError(
                "this needs a world that shows its state, and this one hides it; "
                "in Python, work with rlsuite.POMDP.from_env(env)"
            )
        return self.shown(0)


class POMDP:
    """An `mdp` whose state is hidden. Build one with `from_env` or `from_mdp`.

    Row `a * n_states + s'` of `emissions` holds O(o | a, s'), the probability of observing o when
    action a has led to s'. Nothing is observed before the first action, so `reset` returns `blank`.
    """

    def __init__(self, mdp: MDP) -> None:
        if not (isinstance(mdp, MDP) and isinstance(mdp.observation, ObservationModel)):
            raise RlsuiteError("build an MDP first, and then call POMDP.from_mdp(mdp, emissions)")
        self.mdp = mdp  # its optimum is that of an agent that could see the state
        self.n_states, self.n_actions = mdp.n_states, mdp.n_actions
        self.states, self.actions = mdp.states, mdp.actions
        self.name_of_state, self.name_of_action = mdp.name_of_state, mdp.name_of_action
        self.gamma, self.start, self.cut_mass = mdp.gamma, mdp.start, mdp.cut_mass
        seen = self.observation_model = mdp.observation
        self.emissions, self.observation_names = seen.emissions, seen.names
        self.n_observations: int = seen.emissions.shape[1]
        self.blank, self.shown, self.observation_space = seen.blank, seen.shown, seen.space

    @classmethod
    def from_mdp(
        cls,
        mdp: MDP | POMDP,
        emissions: ArrayLike | sparse.sparray,
        *,
        observation_names: Sequence[str] | None = None,
    ) -> POMDP:
        """Hide a model's state. `emissions` is (S, O), or (A, S, O) if the action matters too."""
        mdp = underlying(mdp)
        if not mdp.legal.all():
            raise RlsuiteError(
                "a POMDP needs every action to be legal in every state, since the agent cannot "
                "tell which state it is in; give the illegal ones an outcome, such as staying put"
            )
        matrix = _checked_emissions(emissions, mdp, observation_names)
        hidden = ObservationModel(matrix, observation_names)
        return cls(dataclasses.replace(mdp, observation=hidden))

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
        """The same world at another discount."""
        return self if gamma == self.gamma else POMDP(self.mdp.with_gamma(gamma))

    @property
    def legal(self) -> Bools:
        return self.mdp.legal

    @property
    def expected_reward(self) -> Floats:
        return self.mdp.expected_reward

    @property
    def ending(self) -> Floats:
        return self.mdp.ending

    @property
    def transitions(self) -> sparse.csr_array:
        return self.mdp.transitions

    def name_of_observation(self, o: int) -> str:
        if o == self.n_observations:
            return "nothing yet"
        return str(o) if self.observation_names is None else self.observation_names[o]

    def index_of_observation(self, obs: object) -> int:
        """The number of an observation as an agent is given it."""
        if (o := self._observations.get(labels.key_of(obs))) is None:
            raise labels.not_among("observation", obs, [*map(self.shown, range(self.blank + 1))])
        return o

    @cached_property
    def _observations(self) -> labels.Places:
        return labels.numbers_of(map(self.shown, range(self.blank + 1)))

    def update(self, belief: ArrayLike, action: Hashable, observation: int | str) -> Floats:
        """The belief after a step: b'(s') ∝ O(o | a, s') Σ T(s' | s, a) b(s).

        The episode is taken to have gone on, unless only its ending explains the observation.
        """
        mdp, b = self.mdp, checked_belief(belief, self.n_states)
        a = self._action_number(action)
        o = _number("observation", observation, self.n_observations, self.observation_names)
        rows = slice(a * self.n_states, (a + 1) * self.n_states)
        likelihood = self.emissions[rows, [o]].toarray()[:, 0]
        posterior = likelihood * (b @ self.transitions[a :: self.n_actions])
        if not posterior.any():
            s, taken = np.divmod(self.row_of_outcome, self.n_actions)
            weight = b[s] * mdp.probability * (taken == a)
            posterior = likelihood * np.bincount(mdp.next_state, weight, self.n_states)
        if not posterior.any():
            raise RlsuiteError(
                f"observation {self.name_of_observation(o)} cannot follow action "
                f"{self.name_of_action(a)} from this belief; begin each episode at pomdp.start"
            )
        return posterior / posterior.sum()

    def _action_number(self, action: Hashable) -> int:
        """From its number, its name or its own value, as `solution.predict` gives it."""
        own = labels.numbers_of(self.actions).get(labels.key_of(action))
        if own is None:
            return _number("action", action, self.n_actions, self.mdp.action_names)
        if isinstance(action, int | np.integer) and action != own and 0 <= action < self.n_actions:
            raise RlsuiteError(
                f"action {action} is one action's value and another's number; give its name as "
                "text, such as pomdp.name_of_action(solution.action(belief))"
            )
        return own

    @cached_property
    def row_of_outcome(self) -> Ints:
        return rows_of_entries(self.mdp.offsets)

    @cached_property
    def emission_row(self) -> Ints:
        """For each outcome, its row of `emissions`."""
        return self.row_of_outcome % self.n_actions * self.n_states + self.mdp.next_state

    @cached_property
    def emission_cumulative(self) -> Floats:
        return running_sums(self.emissions.data, self.emissions.indptr)

    @cached_property
    def joint_offsets(self) -> Ints:
        """Where each outcome's observations begin, in a list of all such pairs."""
        return np.append(0, np.diff(self.emissions.indptr)[self.emission_row].cumsum())

    def joint(self) -> sparse.coo_array:
        """(outcomes, O): the probability of each observation after each outcome."""
        validation.check_outcome_count(self.joint_offsets[-1])
        return self.emissions[self.emission_row].tocoo()

    def __repr__(self) -> str:
        sizes = {
            "state": self.n_states,
            "action": self.n_actions,
            "observation": self.n_observations,
        }
        return f"POMDP({', '.join(map(counted, sizes.values(), sizes))}, gamma={self.gamma:g})"


def underlying(model: MDP | POMDP) -> MDP:
    if not isinstance(model, MDP | POMDP):
        raise RlsuiteError(
            f"this takes a model, and was given {type(model).__name__}; get one with "
            "rlsuite.MDP.from_env(env) or MDP.from_arrays(P, R)"
        )
    return model.mdp if isinstance(model, POMDP) else model


def pomdp_of(mdp: MDP) -> POMDP | None:
    """The POMDP that this model underlies."""
    return POMDP(mdp) if isinstance(mdp.observation, ObservationModel) else None


def hides_state(mdp: MDP) -> bool:
    """Whether it underlies a POMDP, or a class whose observation does not determine its state."""
    return bool(pomdp_of(mdp) or hidden_in(mdp))


def observes_in_part(mdp: MDP) -> bool:
    """Whether it underlies a POMDP whose observations differ, and so may follow from its past."""
    return isinstance(mdp.observation, ObservationModel) and mdp.observation.blank > 0


def unrolled(pomdp: POMDP) -> POMDP:
    """With no horizon: state t·S + s is state s at step t, and the last step ends the episode."""
    S, A, horizon = pomdp.n_states, pomdp.n_actions, pomdp.mdp.horizon
    if horizon is None:
        return pomdp
    longest = int(
        np.clip(MAX_ENTRIES // (len(pomdp.mdp.reward) + pomdp.emissions.nnz), 1, MAX_HORIZON)
    )
    if not 0 <= horizon <= longest:
        raise RlsuiteError(
            f"horizon is {horizon}; for a POMDP of this size it must be a whole number from 0 to "
            f"{longest:,}, so shorten it, or drop it and use a gamma below 1"
        )
    steps = max(int(horizon), 1)  # no steps are worth what one is that pays the terminal value
    t, (s, a) = np.arange(steps)[:, None], np.divmod(pomdp.row_of_outcome, A)
    last, goes_on = pomdp.mdp.last_values, (t == steps - 1) & ~pomdp.mdp.terminated
    reward = pomdp.mdp.reward + goes_on * pomdp.gamma * last[pomdp.mdp.next_state]
    mdp = MDP.from_outcomes(
        steps * S,
        A,
        state=t * S + s,
        action=a,
        next_state=np.minimum(t + 1, steps - 1) * S + pomdp.mdp.next_state,
        probability=pomdp.mdp.probability,
        reward=reward if horizon else last[s],
        terminated=pomdp.mdp.terminated | (t == steps - 1),
        start=np.pad(pomdp.start, (0, (steps - 1) * S)),
        gamma=pomdp.gamma,
        action_names=pomdp.mdp.action_names,
    )
    rows = np.tile(np.arange(A * S).reshape(A, S), steps).ravel()
    hidden = dataclasses.replace(
        pomdp.observation_model, emissions=pomdp.emissions[rows], rewards=None
    )
    return POMDP(dataclasses.replace(mdp, observation=hidden))


def checked_belief(belief: ArrayLike, n_states: int) -> Floats:
    b = np.asarray(belief)
    if b.shape != (n_states,) or b.dtype.kind not in "biuf":
        raise RlsuiteError(f"a belief is {n_states} probabilities, which sum to 1")
    validation.check_totals(b[None], lambda _: "the belief's probabilities")
    return b.astype(np.float64)


def _number(kind: str, given: Any, count: int, names: Sequence[str] | None) -> int:
    if isinstance(given, str):
        if given not in (names or ()):
            raise unknown(kind, given, names or ())
        return list(names or ()).index(given)
    if isinstance(given, int | np.integer) and 0 <= given < count:
        return int(given)
    is_blank = kind == "observation" and np.array_equal(given, count)
    hint = "; reset's observation tells nothing, so the belief there is pomdp.start" * is_blank
    raise RlsuiteError(f"the {kind} is {given!r:.40}; it must be from 0 to {count - 1}{hint}")


def _checked_emissions(
    given: ArrayLike | sparse.sparray, mdp: MDP, names: Sequence[str] | None
) -> sparse.csr_array:
    """(A·S, O), from an array of (S, O) or (A, S, O), or a sparse matrix of (S, O) or (A·S, O)."""
    from scipy import sparse

    S, A = mdp.n_states, mdp.n_actions
    problem = f"emissions must be numbers of shape ({S}, O) or ({A}, {S}, O)"
    try:
        if not sparse.issparse(given):
            given = np.asarray(given, np.float64)
            given = given.reshape(A * S, -1) if given.shape[:-1] == (A, S) else given
        matrix = sparse.csr_array(given, dtype=np.float64, copy=True)
    except (TypeError, ValueError):
        raise RlsuiteError(problem) from None
    if matrix.ndim != 2 or matrix.shape[0] not in (S, A * S):
        raise RlsuiteError(f"{problem}; got {matrix.shape}")
    if names is not None and len(names) != matrix.shape[1]:
        raise RlsuiteError(f"{len(names)} names are given for {matrix.shape[1]} observations")
    matrix = matrix[np.arange(A * S) % matrix.shape[0]]
    matrix.sum_duplicates()
    matrix.eliminate_zeros()

    def name_of_row(row: int) -> str:
        action, state = mdp.name_of_action(row // S), mdp.name_of_state(row % S)
        return f"the emissions of action {action} into state {state}"

    totals = validation.check_totals(matrix, name_of_row)
    divisors = np.where(abs(totals - 1) > validation.ROUNDING, totals, 1)
    matrix.data /= np.repeat(divisors, np.diff(matrix.indptr))
    return matrix
