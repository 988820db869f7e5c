"""Learns a POMDP from experience, by expectation maximisation from several random models."""

import math
from typing import NamedTuple

import numpy as np

from rlsuite.arrays import Floats, Ints
from rlsuite.jit import Struct, compiled, rule
from rlsuite.models.mdp import MDP
from rlsuite.models.pomdp import POMDP

# A row of experience has these columns. Its outcome is a number for its reward and its ending.
KIND, ACTION, OUTCOME, OBSERVATION = range(4)
# An episode's first row has no outcome, and a row that ends one has no observation.
FIRST, GOES_ON, ENDS = range(3)
REWARD_LEVELS = 16
_TRIAL_ROWS, _TRIAL_ITERATIONS, _ITERATIONS = 5000, 60, 100
_TOL = 1e-6  # of the log likelihood of a row
_PRIOR = 0.01  # added to every count, so that nothing is impossible


class HMMTables(NamedTuple):
    """Each sums to 1 along its last axis, or else holds expected counts."""

    start: Floats  # (S,)
    transition: Floats  # (A, S, S)
    emission: Floats  # (A, S, O), from the state that the action leads to
    outcome: Floats  # (A, S, C), from the state that the action is taken in

    def normalised(self, prior: float = 0.0) -> "HMMTables":
        """A row with no counts becomes uniform."""
        tables = (t + prior + (t.sum(axis=-1, keepdims=True) == 0) for t in self)
        return HMMTables(*(t / t.sum(axis=-1, keepdims=True) for t in tables))


class BaumWelch(Struct):
    """The forward and backward passes over `rows`, scaled so that nothing underflows."""

    def __init__(self, rows: Ints, n_states: int) -> None:
        self.rows = np.ascontiguousarray(rows, np.int64)
        self.forward, self.scale = np.zeros((len(rows), n_states)), np.zeros(len(rows))
        self.acted_in = np.zeros((len(rows), n_states))  # P(the state of a row's action | all rows)
        self.backward, self.evidence = np.zeros((2, n_states))

    def expected_counts(self, model: HMMTables) -> tuple[HMMTables, float]:
        """The E step, and the log likelihood of `model`. To normalise the counts is the M step."""
        counts = HMMTables(*map(np.zeros_like, model))
        log_likelihood = self._forward(*model)
        self._backward(*model[1:], *counts)
        return counts, log_likelihood

    def fit(self, model: HMMTables, iterations: int, tol: float) -> tuple[HMMTables, float]:
        """The last counts and likelihood. It stops early on a gain of less than `tol`."""
        counts, best = self.expected_counts(model)
        for _ in range(iterations):
            before, (counts, best) = best, self.expected_counts(counts.normalised())
            if best - before < tol:
                break
        return counts, best

    @compiled
    def _forward(
        self, start: Floats, transition: Floats, emission: Floats, outcome: Floats
    ) -> float:
        """Row t of `forward` is P(the state after row t | the rows up to t)."""
        log_likelihood = 0.0
        for t in range(len(self.rows)):
            kind, a, c, o = self._row(t)
            now, before, total = self.forward[t], self.forward[t - 1], 0.0
            for s in range(len(now)):
                now[s] = (
                    start[s] if kind == FIRST else before[s] * outcome[a, s, c] * (kind == ENDS)
                )
            if kind == GOES_ON:
                for s in range(len(now)):
                    prob, moves = before[s] * outcome[a, s, c], transition[a, s]
                    for s_next in range(len(now)):
                        now[s_next] += prob * moves[s_next]
            for s in range(len(now)):
                now[s] *= 1.0 if kind == ENDS else emission[a, s, o]
                total += now[s]
            for s in range(len(now)):
                now[s] = _flushed(now[s] / total)
            self.scale[t], log_likelihood = total, log_likelihood + math.log(total)
        return log_likelihood

    @compiled
    def _backward(
        self,
        transition: Floats,
        emission: Floats,
        outcome: Floats,
        starts: Floats,
        moves: Floats,
        emissions: Floats,
        outcomes: Floats,
    ) -> None:
        """`backward` is P(the later rows | the state after this one), scaled."""
        backward, evidence, is_last = self.backward, self.evidence, True
        for t in range(len(self.rows) - 1, -1, -1):
            kind, a, c, o = self._row(t)
            now, before, per_scale = self.forward[t], self.forward[t - 1], 1 / self.scale[t]
            for s in range(len(now)):
                later = 1.0 if is_last else backward[s]
                evidence[s] = later * per_scale * (1.0 if kind == ENDS else emission[a, s, o])
                emissions[a, s, o] += now[s] * later * (kind != ENDS)
                starts[s] += now[s] * later * (kind == FIRST)
            is_last = kind == FIRST
            if is_last:
                continue
            for s in range(len(now)):
                prob, total = before[s] * outcome[a, s, c], evidence[s] * (kind == ENDS)
                if kind == GOES_ON:
                    row, counted = transition[a, s], moves[a, s]
                    for s_next in range(len(now)):
                        onward = row[s_next] * evidence[s_next]
                        counted[s_next] += prob * onward
                        total += onward
                backward[s] = _flushed(outcome[a, s, c] * total) * (before[s] > 0)
                self.acted_in[t, s] = prob * total
                outcomes[a, s, c] += prob * total

    @rule
    def _row(self, t: int) -> tuple[int, int, int, int]:
        row = self.rows[t]
        return row[KIND], row[ACTION], row[OUTCOME], row[OBSERVATION]


@rule
def _flushed(prob: float) -> float:
    """Arithmetic on numbers near the least that a float can hold is a hundred times slower."""
    return prob if prob > 1e-100 else 0.0


class Learned(NamedTuple):
    """In `counts`, an episode's first observation comes from one more action, the last."""

    counts: HMMTables
    reward: Floats  # (S, A)

    def first_beliefs(self) -> tuple[Floats, Floats]:
        """(O, S): the belief after each observation alone. (O,): how often it comes first."""
        emitted = self.counts.emission
        starts = emitted[-1].sum(axis=0)
        joint = np.where(starts > 0, emitted[-1], emitted.sum(axis=0)).T + _PRIOR
        return joint / joint.sum(axis=1, keepdims=True), starts / starts.sum()

    def pomdp(self, gamma: float) -> POMDP:
        model, (S, A) = self.counts.normalised(_PRIOR), self.reward.shape
        going_on, ending = (self.counts.outcome[:A, :, ends::2].sum(axis=2) for ends in (0, 1))
        ending = (ending / (going_on + ending + _PRIOR))[..., None]
        emissions = self.counts.emission[:A]
        # A last observation that only ever begins episodes is the one that `reset` adds.
        is_blank = emissions.shape[2] > 2 and not emissions[..., -1].any()
        is_blank = is_blank and self.counts.emission[A, :, -1].any()
        emissions = emissions[..., : -1 if is_blank else None] + _PRIOR
        a, s, column = np.indices((A, S, S + 1))
        mdp = MDP.from_outcomes(
            S,
            A,
            state=s,
            action=a,
            next_state=np.where(column < S, column, s),
            probability=np.dstack([(1 - ending) * model.transition[:A], ending]),
            reward=self.reward[s, a],
            terminated=column == S,
            start=model.start,
            gamma=gamma,
        )
        return POMDP.from_mdp(mdp, emissions / emissions.sum(axis=2, keepdims=True))


def learn(
    rows: Ints,
    rewards: Floats,
    shape: tuple[int, int, int],
    restarts: int,
    rng: np.random.Generator,
    last: HMMTables | None,
) -> Learned:
    """`shape` is the number of actions, states and observations. `last` competes as a start."""
    A, S, _ = shape
    rows, is_step = rows.copy(), rows[:, KIND] != FIRST
    rows[~is_step, ACTION] = A
    rows[is_step, OUTCOME] = 2 * _levels(rewards[is_step]) + (rows[is_step, KIND] == ENDS)
    some = rows[-_TRIAL_ROWS:].copy()
    some[0, KIND] = FIRST
    trial, whole = BaumWelch(some, S), BaumWelch(rows, S)
    guesses = (_guess(rows, shape, rng, by_observation=bool(i % 2)) for i in range(restarts))
    fits = [trial.fit(guess, _TRIAL_ITERATIONS, _TOL * len(some)) for guess in guesses]
    rivals = [max(fits, key=lambda fit: fit[1])[0], *([last] if last else [])]
    # The last model has seen more rows, so the new one has a few passes over them to catch up.
    counts, _ = max(
        (whole.fit(each.normalised(_PRIOR), 10, 0) for each in rivals), key=lambda fit: fit[1]
    )
    counts, _ = whole.fit(counts.normalised(), _ITERATIONS, _TOL * len(rows))
    paid = np.zeros((A + 1, S))
    np.add.at(paid, rows[:, ACTION], whole.acted_in * rewards[:, None])
    # An action that was hardly ever taken in a state is assumed to pay the least that any has.
    reward = (paid + _PRIOR * rewards[is_step].min()) / (counts.outcome.sum(axis=2) + _PRIOR)
    return Learned(counts, reward[:A].T.copy())


def _levels(rewards: Floats) -> Ints:
    """A reward is evidence of the state too. If there are many, near ones count as one."""
    edges = np.unique(rewards)[1:]
    if len(edges) >= REWARD_LEVELS:
        edges = np.quantile(rewards, np.arange(1, REWARD_LEVELS) / REWARD_LEVELS)
    return edges.searchsorted(rewards, side="right")


def _guess(
    rows: Ints, shape: tuple[int, int, int], rng: np.random.Generator, by_observation: bool
) -> HMMTables:
    """A random model in which states tend to persist, or else each has its own observation."""
    A, S, n_observations = shape
    transition, emission = rng.random((A + 1, S, S)), rng.random((A + 1, S, n_observations))
    if by_observation:
        seen = rng.permutation(np.unique(rows[rows[:, KIND] != ENDS, -1]))
        for i in range(max(S, len(seen))):
            emission[:, i % S, seen[i % len(seen)]] += 20 * n_observations
    else:
        transition += S * np.eye(S)
    outcome = 1 + rng.random((A + 1, S, 2 * REWARD_LEVELS))
    return HMMTables(1 + rng.random(S), transition, emission, outcome).normalised()
