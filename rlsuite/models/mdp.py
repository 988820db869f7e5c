"""A finite Markov decision process, stored as a sparse list of outcomes."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Protocol, Self, get_args, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from rlsuite.arrays import Bools, Floats, Ints, row_blocks, running_sums
from rlsuite.errors import RlsuiteError, one_line, unknown
from rlsuite.models import labels, validation
from rlsuite.snapshots import snapshot
from rlsuite.terminal import counted

if TYPE_CHECKING:
    import gymnasium as gym
    from scipy import sparse

SAMPLED_STEPS = 300_000
Criterion = Literal["discounted", "average"]


@runtime_checkable
class Geometry(Hashable, Protocol):
    """A map on which a model's states lie."""

    @property
    def positions(self) -> Ints:
        """(S, 2): each state's row and column."""


class ObservationFunction(Protocol):
    """What an agent is shown for a number, such as a state's coordinates."""

    @property
    def space(self) -> gym.Space: ...

    def __call__(self, s: int, /) -> Any: ...


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class MDP:
    """An immutable, validated model. Build one with any of the `from_` methods.

    The outcomes of action `a` in state `s` are entries `offsets[row]:offsets[row + 1]` of the
    per-outcome arrays, where `row = s * n_actions + a`. An action with no outcomes is illegal.
    """

    n_states: int
    n_actions: int
    offsets: Ints
    next_state: Ints
    probability: Floats
    reward: Floats  # or float32, in a large model where that is exact
    terminated: Bools
    start: Floats
    gamma: float
    reward_std: Floats | None = None
    state_names: Sequence[str] | None = None
    action_names: Sequence[str] | None = None
    observation: ObservationFunction | None = None  # None means the state's number
    action_masks: Bools | None = None  # (S, A): what the environment says, though all are legal
    geometry: Geometry | Floats | None = None  # for pictures: a map, or each state's x and y
    is_observed: bool = False  # whether users know its states by an environment's observations
    own_values: tuple[Sequence[Any], Sequence[Any]] | None = None  # a user's states and actions
    cut_mass: float = 0.0  # the most probability that any step has lost to the tails of its draws
    state_parts: Sequence[str] = ()  # what each part of a state is
    stated_terminated: Bools | None = None  # `terminated`, before absorbing states were ends
    # (S, A) for each name: the mean amount in a step, of something that is counted beside rewards.
    metrics: Mapping[str, Floats] = dataclasses.field(default_factory=dict)
    # What it is judged by goes with the model, as γ does, so whatever takes a model obeys it.
    criterion: Criterion = "discounted"
    horizon: int | None = None
    terminal: Floats | None = None  # (S,): the value of a state that is reached at the horizon

    def __post_init__(self) -> None:
        object.__setattr__(self, "gamma", validation.check_gamma(self.gamma))
        # Solutions are remembered per model, so a model must never change.
        for value in *vars(self).values(), *self.metrics.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    @classmethod
    def from_outcomes(
        cls,
        n_states: int,
        n_actions: int,
        *,
        state: ArrayLike,
        action: ArrayLike,
        next_state: ArrayLike,
        probability: ArrayLike,
        reward: ArrayLike,
        terminated: ArrayLike = False,
        reward_std: ArrayLike = 0.0,
        start: ArrayLike | None = None,
        gamma: float = 0.99,
        state_names: Sequence[str] | None = None,
        action_names: Sequence[str] | None = None,
    ) -> MDP:
        """Build a model from columns with one entry an outcome; a single value fills a column.

        An action that a state does not list is illegal there, and a state that lists none is
        terminal. `start` is a state or a distribution, and uniform by default.
        """
        given = state, action, next_state, probability, reward, terminated, reward_std
        columns = validation.check_outcomes(n_states, n_actions, state_names, action_names, *given)
        return cls(
            n_states,
            n_actions,
            **columns,
            start=validation.check_start(start, n_states),
            gamma=gamma,
            state_names=state_names,
            action_names=action_names,
        )

    @classmethod
    def from_arrays(
        cls, P: Any, R: Any, gamma: float = 0.99, *, start: ArrayLike | None = None
    ) -> MDP:
        """`P` is (A, S, S) or a list of A sparse matrices; `R` is (S,), (S, A) or (A, S, S)."""
        from rlsuite.models.matrices import model_of_matrices

        return model_of_matrices(P, R, gamma, start)

    @classmethod
    def from_function(
        cls,
        step: Callable[[Any, Any, Any], tuple],
        start: Hashable,
        actions: Iterable[Hashable] | Callable[[Any], Iterable[Hashable]],
        gamma: float = 0.99,
        *,
        tail: float = 1e-12,
        max_states: int | None = None,
    ) -> MDP:
        """The exact model of `step(state, action, rng)`, over the states that `start` leads to.

        `step` returns the next state, the reward, whether the episode has ended, and perhaps a dict
        of metrics. `start` is a state or a function of `rng`, and `actions` a sequence or a
        function of the state. An unbounded draw loses at most `tail` of its mass. The model may
        fill half the free memory, or all of it once `max_states` says how many states to allow.
        """
        from rlsuite.models.functions import model_of_function

        return model_of_function(step, start, actions, gamma, tail, max_states)

    @classmethod
    def from_env(
        cls, env: gym.Env, gamma: float | None = None, *, ignore: Iterable[str] | None = None
    ) -> MDP:
        """The exact model of a finite environment: its table, or one derived from its `step`.

        `gamma` defaults to the world's own discount where it has one, and otherwise to 0.99.
        `ignore` names attributes that affect nothing, where that is not found out unaided.
        """
        from rlsuite.envs.description import model_of_env

        return model_of_env(env, gamma, ignore)

    @staticmethod
    def estimate(
        env: gym.Env,
        *,
        steps: int = SAMPLED_STEPS,
        discretize: str | None = None,
        levels: int = 3,
        gamma: float | None = None,
        seed: int | None = None,
        masks: bool = False,
    ) -> Any:
        """An estimate of any environment's model, counted from `steps` steps of exploring it.

        `discretize` cuts continuous observations into cells, and `levels` continuous actions.
        The result also has `coverage`, `visits`, and `agent()` to act on its solution.
        """
        from rlsuite.runs.estimating import RunConfig, estimate

        if steps is None:
            raise RlsuiteError("steps is None; give the number of steps to sample")
        settings = {"discretize": discretize, "levels": levels}
        rules = {"settings": settings, "steps": steps, "seed": seed, "masks": masks}
        return estimate(env, RunConfig().updated("estimate", **rules), gamma)

    def with_gamma(self, gamma: float) -> Self:
        """The same world at another discount."""
        return self._variant(validation.check_gamma(gamma), self.criterion, self.horizon)

    def with_metrics(self, metrics: Mapping[str, ArrayLike]) -> Self:
        """With more metrics: each is an (S,) or (S, A) array of its mean amount in a step."""
        added = validation.check_metrics(metrics, self.legal)
        return dataclasses.replace(stated := self.as_stated(), metrics={**stated.metrics, **added})

    def paying(self, reward: Floats) -> Self:
        """With that (S, A) reward for every outcome of an action."""
        return dataclasses.replace(self, reward=np.repeat(reward.ravel(), np.diff(self.offsets)))

    def _variant(self, gamma: float, criterion: Criterion, horizon: int | None) -> Self:
        """Each criterion's latest is kept, since an optimum is remembered only with its model."""
        for known in self, *self._variants.values():
            if (known.gamma, known.criterion, known.horizon) == (gamma, criterion, horizon):
                return known
        found = dataclasses.replace(self, gamma=gamma, criterion=criterion, horizon=horizon)
        self._variants[criterion] = found.as_stated() if criterion == "average" else found
        return self._variants[criterion]

    def as_stated(self) -> Self:
        """Without the endings added at absorbing states. A restart there would change the gain."""
        if self.stated_terminated is None:
            return self
        return dataclasses.replace(self, terminated=self.stated_terminated, stated_terminated=None)

    @cached_property
    def _variants(self) -> dict[Criterion, Self]:
        return {}

    @property
    def states(self) -> Sequence[Any]:
        """By number: a function's own values, or else the names, or else just the numbers."""
        return self.own_values[0] if self.own_values else self.state_names or range(self.n_states)

    @property
    def actions(self) -> Sequence[Any]:
        """By number, as for `states`."""
        return self.own_values[1] if self.own_values else self.action_names or range(self.n_actions)

    def index_of_state(self, state: object) -> int:
        """The number of a state, from its own value or name, or from what its environment shows."""
        key = self._key_of(state)
        if self.is_observed and (s := self._by_observation.get(key)) is not None:
            return s
        s = self._own_states.get(key, labels.as_index(key, self.states))
        if s is None and (s := self._by_observation.get(key)) is None:
            raise labels.not_among("state", state, self.states)
        return s

    def index_of_action(self, action: object) -> int:
        """The number of an action, from its own value or name, or from that number."""
        if (a := self._own_actions.get(key := labels.key_of(action))) is None:
            a = labels.as_index(key, self.actions)
        if a is None:
            raise labels.not_among("action", action, self.actions)
        return a

    def action_for(self, state: object, a: int) -> Any:
        """Action `a` in the terms of `state`: its own value, or for an observation its number."""
        key, see = self._key_of(state), self.observation
        if self.is_observed and see:
            return snapshot(self.actions[a])
        is_own = key in self._own_states
        if is_own and see and (s := self._by_observation.get(key)) is not None:
            # Coordinates come as an array, where the state itself is a tuple.
            is_own = isinstance(see(s), np.ndarray) and not isinstance(state, np.ndarray)
        return self.actions[a] if is_own else a

    def _key_of(self, state: object) -> Hashable:
        """A world's file that is also imported has each class twice, so those go by their names."""
        key = labels.key_of(state)
        if self.own_values and labels.has_class(state) and key not in self._own_states:
            s = self._by_name.get(labels.name_of(state))
            return key if s is None else labels.key_of(self.states[s])
        return key

    @cached_property
    def _by_name(self) -> labels.Places:
        return labels.numbers_of(self.state_names or ())

    @cached_property
    def _own_states(self) -> labels.Places:
        return labels.numbers_of(self.states)

    @cached_property
    def _own_actions(self) -> labels.Places:
        return labels.numbers_of(self.actions)

    @cached_property
    def _by_observation(self) -> labels.Places:
        """Of states that look alike, the first."""
        see = self.observation
        with contextlib.suppress(RlsuiteError):  # a hidden state has no observation of its own
            return labels.numbers_of(map(see, range(self.n_states)) if see else ())
        return {}

    def variables(self) -> dict[str, Sequence[object]]:
        """The states as the columns of a table."""
        return labels.variables_of(self.states, self.state_parts)

    @cached_property
    def legal(self) -> Bools:
        """(S, A): which actions each state allows."""
        return (np.diff(self.offsets) > 0).reshape(self.n_states, self.n_actions)

    @cached_property
    def expected_reward(self) -> Floats:
        """(S, A): r(s, a)."""
        reward = self._expectation(self.reward)
        if self.reward.min() < 0 < self.reward.max():
            # A fair bet must come to exactly 0, or at γ = 1 repeating it would seem to gain.
            reward[np.abs(reward) <= 1e-14 * self._expectation(self.reward, np.abs)] = 0.0
        return reward

    @cached_property
    def ending(self) -> Floats:
        """(S, A): the probability that the episode terminates."""
        if not self.terminated.any():
            return np.zeros(self.legal.shape)
        return self._expectation(self.terminated)

    @cached_property
    def is_live(self) -> Bools:
        """(S,): the states that are not terminal."""
        return (self.legal & (self.ending < 1)).any(axis=1) | self.expected_reward.any(axis=1)

    @cached_property
    def transitions(self) -> sparse.csr_array:
        """(S·A, S): the probability of going on to s'. Terminating outcomes are left out."""
        from rlsuite.models.matrices import transitions_of

        return transitions_of(self)

    @cached_property
    def cumulative(self) -> Floats:
        """Each action's running sum of probabilities, rounded just as Gymnasium's sampler does."""
        return running_sums(self.probability, self.offsets)

    @cached_property
    def start_table(self) -> tuple[Ints, Floats]:
        """The possible first states, and the running sum of their probabilities."""
        states = np.flatnonzero(self.start)
        return states, np.cumsum(self.start[states])

    def _expectation(self, per_outcome: Floats | Bools, function: Callable = np.asarray) -> Floats:
        """(S, A): the mean of `function` of a number that each outcome has."""
        result, legal = np.zeros(self.legal.size), self.legal.ravel()
        for rows, entries in row_blocks(self.offsets):
            terms = self.probability[entries] * function(per_outcome[entries])
            firsts = self.offsets[rows][legal[rows]] - entries.start
            result[rows][legal[rows]] = np.add.reduceat(terms, firsts)
        return result.reshape(self.legal.shape)

    @property
    def last_values(self) -> Floats:
        """(S,): what a state is worth with no steps to go."""
        return np.zeros(self.n_states) if self.terminal is None else self.terminal

    def name_of_state(self, s: int) -> str:
        return str(s) if self.state_names is None else self.state_names[s]

    def name_of_action(self, a: int) -> str:
        return str(a) if self.action_names is None else self.action_names[a]

    def __deepcopy__(self, memo: object) -> Self:
        """It never changes, so copies of an environment share it, and its optimum."""
        return self

    def __repr__(self) -> str:
        sizes = f"{counted(self.n_states, 'state')}, {counted(self.n_actions, 'action')}"
        return f"MDP({sizes}, gamma={self.gamma:g})"


def judged_by(
    mdp: MDP, criterion: str | None, horizon: int | None = None, terminal: object = None
) -> MDP:
    """The same world, judged by its average reward or over a horizon if either is asked for."""
    if terminal is not None:
        # An absorbing state has its terminal value too, so an episode must not end there.
        if (found := judged_by(mdp, criterion, horizon).as_stated()).horizon is None:
            raise RlsuiteError("terminal values are paid at a horizon; give one, as in horizon=12")
        return dataclasses.replace(found, terminal=_terminal_values(found, terminal))
    if criterion not in (None, *get_args(Criterion)):
        raise unknown("criterion", str(criterion), get_args(Criterion))
    if not isinstance(horizon, int | np.integer | None) or (horizon or 0) < 0:
        raise RlsuiteError(f"horizon is {horizon}; it must be a whole number from 0, such as 12")
    horizon = mdp.horizon if horizon is None else int(horizon)
    if "average" not in (criterion, mdp.criterion):
        return mdp._variant(mdp.gamma, "discounted", horizon)
    if horizon is not None:
        raise RlsuiteError("the average reward is over an endless run; give it no horizon")
    return mdp._variant(1.0, "average", None)


def _terminal_values(mdp: MDP, given: Any) -> Floats:
    """From a function of the state, a dict that leaves out the zeros, an array or one number."""
    values: Any = given
    if isinstance(given, Mapping):
        values = [0.0] * mdp.n_states
        for state, value in given.items():
            values[mdp.index_of_state(state)] = value
        if mdp.is_observed and (see := mdp.observation):
            values = [values[mdp.index_of_state(see(s))] for s in range(mdp.n_states)]
    elif callable(given):
        values, goes_on = [0.0] * mdp.n_states, mdp.start > 0
        goes_on[mdp.next_state[~mdp.terminated]] = True
        for s in np.flatnonzero(goes_on).tolist():
            state = (mdp.observation or int)(s) if mdp.is_observed else mdp.states[s]
            try:
                values[s] = float(given(state))
            except Exception as error:
                cause = f"terminal failed on {state!r:.60}: {one_line(error)}"
                raise RlsuiteError(cause) from error
    with contextlib.suppress(TypeError, ValueError):
        if np.isfinite(values := np.broadcast_to(np.array(values, float), mdp.n_states)).all():
            return values
    raise RlsuiteError(
        f"terminal must be a function of the state, a dict, or {mdp.n_states:,} finite numbers"
    )
