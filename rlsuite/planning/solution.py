"""What `solve` returns, for a model of any kind."""

from __future__ import annotations

import dataclasses
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rlsuite.arrays import Floats, Ints
from rlsuite.errors import RlsuiteError
from rlsuite.models.mdp import MDP, Criterion
from rlsuite.models.observed import as_shown, hidden_in, observed_in
from rlsuite.models.pomdp import POMDP, checked_belief, underlying, unrolled
from rlsuite.planning.controllers import BeliefController, BeliefPolicy
from rlsuite.planning.limits import Limit
from rlsuite.planning.observing import by_observation
from rlsuite.planning.occupancy import RewardProcess
from rlsuite.planning.policy_evaluation import values_by_step

if TYPE_CHECKING:
    import pandas as pd


class StateTables(NamedTuple):
    values: Floats
    q_values: Floats
    policy: Ints


class AlphaVectors(NamedTuple):
    vectors: Floats  # (n, S); with a horizon, entry t·S + s is for state s at step t
    actions: Ints


@dataclasses.dataclass(frozen=True, eq=False)
class Solution:
    """A policy for `model`, and how near the optimum it is.

    For an MDP, both V* and the values of `policy` are within `error_bound` of `values`. Under the
    average criterion that holds for `gain`, and `values` are the `bias`.

    Under `limits` the policy may be random, and `policy` is its likeliest action. The values are
    its own, and no policy within the limits earns more than `upper_bound` from the start.

    For a POMDP, the policy takes the action of the alpha vector that is worth most at a belief.
    It earns at least `start_value`, and none earns more than `upper_bound`.
    """

    model: MDP | POMDP
    tables: StateTables | AlphaVectors = dataclasses.field(repr=False)
    start_value: float
    upper_bound: float
    error_bound: float
    iterations: int
    stopped_by: str = "tol"  # or "seconds", "memory", "interrupt", or "method" if it can do no more
    policies: Ints | None = dataclasses.field(default=None, repr=False)  # (H, S); row t for step t
    gain: Floats | None = dataclasses.field(default=None, repr=False)  # (S,): the reward per step
    # The largest change of any value in each iteration. The first is measured from zero.
    deltas: Floats = dataclasses.field(default_factory=lambda: np.zeros(0), repr=False)
    limits: tuple[Limit, ...] = ()
    prices: dict[str, float] = dataclasses.field(default_factory=dict)  # by metric
    mixed: Floats | None = dataclasses.field(default=None, repr=False)  # (S, A), under limits

    @property
    def criterion(self) -> Criterion:
        return underlying(self.model).criterion

    @property
    def horizon(self) -> int | None:
        return underlying(self.model).horizon

    @property
    def values(self) -> Floats:
        return self._by_state().values

    @property
    def q_values(self) -> Floats:
        return self._by_state().q_values

    @property
    def policy(self) -> Ints:
        return self._by_state().policy

    @property
    def probabilities(self) -> Floats:
        """(S, A): π(a|s), which only a limit makes random."""
        if self.mixed is not None:
            return self.mixed
        return 1.0 * (self.policy[:, None] == np.arange(self.model.n_actions))

    @cached_property
    def metrics(self) -> dict[str, float]:
        """Each one's expectation under the policy, in the units of `start_value`."""
        tables = [*self.followed] if self.mixed is None else [self.mixed]
        return RewardProcess(underlying(self.model), tables).metrics

    @property
    def bias(self) -> Floats | None:
        """(S,): the total reward in excess of the gain, under `policy`."""
        return None if self.gain is None else self.values

    @property
    def alpha_vectors(self) -> Floats:
        return self._by_belief().vectors

    @property
    def actions(self) -> Ints:
        """The first action of each alpha vector's plan."""
        return self._by_belief().actions

    def predict(self, state: object, step: int = 0) -> Any:
        """The action to take in a state, or for a POMDP at a belief, `step` steps into an episode.

        One of `model.states`, or a belief, gets one of `model.actions`. An observation gets the
        action that the environment's `step` takes. Where the policy is random, it is the likeliest.
        """
        a = self.action(state, step)
        model = self.model
        return model.actions[a] if isinstance(model, POMDP) else model.action_for(state, a)

    def action(self, belief: Any, step: int = 0) -> int:
        """The number of the action at a belief, or for an MDP in a state."""
        if isinstance(self.model, MDP):
            return int(self.followed[self._checked(step), self.model.index_of_state(belief)])
        values = self._plan_values(belief, step)
        return int(self.actions[(values >= values.max() - 1e-14 * abs(values.max())).argmax()])

    def value(self, belief: Any, step: int = 0) -> float:
        """The value of a belief, or for an MDP of a state."""
        if isinstance(self.model, MDP):
            return float(self._values[self._checked(step), self.model.index_of_state(belief)])
        return float(self._plan_values(belief, step).max())

    def to_frame(self) -> pd.DataFrame:
        """A row for each state, or alpha vector of a POMDP; with a horizon, at each step."""
        try:
            import pandas as pd
        except ImportError:
            raise RlsuiteError("to_frame needs pandas; run: pip install pandas") from None
        model, steps = self.model, self.horizon or 1
        if isinstance(model, POMDP):
            names = [model.name_of_state(s) for s in range(model.n_states)]
            frame = pd.DataFrame(np.vstack(np.hsplit(self.alpha_vectors, steps)), columns=names)
            actions = [model.actions[a] for a in self.actions] * steps
            frame.insert(0, "action", actions, allow_duplicates=True)
        else:
            seen, rows = observed_in(model), self.typical_states
            columns = {name: [*each] * steps for name, each in (seen or model).variables().items()}
            columns["action"] = [model.actions[a] for a in self.followed[:, rows].ravel().tolist()]
            frame = pd.DataFrame(columns)
            if self.mixed is not None:  # a random state has a row for each of its actions
                places, taken = np.nonzero(self.mixed[rows])
                frame, rows = frame.iloc[places].reset_index(drop=True), rows[places]
                frame["action"] = [model.actions[a] for a in taken.tolist()]
                frame["probability"] = self.mixed[rows, taken]
            if not hidden_in(model):
                frame = frame.assign(value=self._values[:, rows].ravel())
                frame = frame if self.gain is None else frame.assign(gain=self.gain[rows])
        if self.horizon is not None:
            frame.insert(0, "step", frame.index // (len(frame) // steps), allow_duplicates=True)
        return frame

    def controller(self) -> BeliefController:
        """A POMDP's policy as a function of the belief, which it updates."""
        plans, pomdp = self._by_belief(), unrolled(POMDP(underlying(self.model)))
        policy = BeliefPolicy(pomdp, *plans)
        return BeliefController(policy, pomdp.start[None], pomdp.index_of_observation)

    def agent(self) -> Any:
        """An agent that follows this policy, and keeps track of the belief or the step."""
        from rlsuite.agents.tabular.solved import agent_for

        return agent_for(self)

    def _repr_png_(self) -> bytes | None:
        """How a notebook displays it."""
        if isinstance(self.model, POMDP):
            from rlsuite.plotting.beliefs import picture_of

            return picture_of(self)
        from rlsuite.viewer.pictures import solution_picture

        return solution_picture(self, self.model)

    def _by_state(self) -> StateTables:
        if isinstance(self.tables, StateTables):
            return self.tables
        raise RlsuiteError(
            "a POMDP's values and actions belong to beliefs; use value(belief) and "
            "predict(belief), or solve pomdp.mdp for an agent that sees the state"
        )

    def _by_belief(self) -> AlphaVectors:
        if isinstance(self.tables, AlphaVectors):
            return self.tables
        raise RlsuiteError("only a POMDP's solution has alpha vectors; use values and policy")

    @property
    def policy_by_step(self) -> Ints:
        """A row for each step, or one for all."""
        return self.policy[None] if self.policies is None or not self.horizon else self.policies

    @property
    def followed(self) -> Ints:
        """`policy_by_step` as an agent can follow it, which is alike in states that look alike."""
        return self._by_observation[0]

    @property
    def table(self) -> np.ndarray:
        """What it does at the first step, as `followed` has it: (S,), or (S, A) under limits."""
        if self.mixed is None:
            return self.followed[0]
        seen = observed_in(underlying(self.model))
        return self.mixed[self.typical_states[seen.shown]] if seen else self.mixed

    @property
    def typical_states(self) -> Ints:
        """For each observation, the state in which the policy most often meets it."""
        return self._by_observation[1]

    @cached_property
    def _by_observation(self) -> tuple[Ints, Ints]:
        mdp = underlying(self.model)
        if (seen := observed_in(mdp)) and len(seen.observations) < mdp.n_states:
            if self.mixed is not None:  # nothing is hidden, so the others are endings
                rows = as_shown(mdp)[1]
                return self.policy_by_step[:, rows[seen.shown]], rows
            return by_observation(mdp, seen.shown, self.policy_by_step, self.q_values)
        return self.policy_by_step, np.arange(mdp.n_states)

    @cached_property
    def _values(self) -> Floats:
        """A row for each of `policy_by_step`. Few callers want more than the first."""
        if not self.horizon:
            return self.values[None]
        return np.array([*values_by_step(underlying(self.model), self.policy_by_step)][::-1])

    def _plan_values(self, belief: ArrayLike, step: int) -> Floats:
        vectors = np.hsplit(self.alpha_vectors, self.horizon or 1)[self._checked(step)]
        return vectors @ checked_belief(belief, vectors.shape[1])

    def _checked(self, step: int) -> int:
        """With no horizon, all steps are alike."""
        if self.horizon is not None and step not in range(steps := self.horizon or 1):
            raise RlsuiteError(f"step is {step}; it must be from 0 to {steps - 1}")
        return 0 if self.horizon is None else int(step)
