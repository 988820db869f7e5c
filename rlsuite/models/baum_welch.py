"""Expectation maximisation for a hidden Markov model whose steps depend on an action."""

import math
from typing import NamedTuple

import numpy as np

from rlsuite.arrays import Floats, Ints
from rlsuite.jit import Struct, compiled, rule

# A row of experience has these columns. Its outcome is a number for its reward and its ending.
KIND, ACTION, OUTCOME, OBSERVATION = range(4)
# An episode's first row has no outcome, and a row that ends one has no observation.
FIRST, GOES_ON, ENDS = range(3)


class Tables(NamedTuple):
    """Each sums to 1 along its last axis, or else holds expected counts."""

    start: Floats  # (S,)
    transition: Floats  # (A, S, S)
    emission: Floats  # (A, S, O), from the state that the action leads to
    outcome: Floats  # (A, S, C), from the state that the action is taken in

    def normalised(self, prior: float = 0.0) -> "Tables":
        """A row with no counts becomes uniform."""
        tables = (t + prior + (t.sum(axis=-1, keepdims=True) == 0) for t in self)
        return Tables(*(t / t.sum(axis=-1, keepdims=True) for t in tables))


class BaumWelch(Struct):
    """The forward and backward passes over `rows`, scaled so that nothing underflows."""

    def __init__(self, rows: Ints, n_states: int) -> None:
        self.rows = np.ascontiguousarray(rows, np.int64)
        self.forward, self.scale = np.zeros((len(rows), n_states)), np.zeros(len(rows))
        self.acted_in = np.zeros((len(rows), n_states))  # P(the state of a row's action | all rows)
        self.backward, self.evidence = np.zeros((2, n_states))

    def expected_counts(self, model: Tables) -> tuple[Tables, float]:
        """The E step, and the log likelihood of `model`. To normalise the counts is the M step."""
        counts = Tables(*map(np.zeros_like, model))
        log_likelihood = self._forward(*model)
        self._backward(*model[1:], *counts)
        return counts, log_likelihood

    def fit(self, model: Tables, iterations: int, tol: float) -> tuple[Tables, float]:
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
                    chance, moves = before[s] * outcome[a, s, c], transition[a, s]
                    for s_next in range(len(now)):
                        now[s_next] += chance * moves[s_next]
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
                chance, total = before[s] * outcome[a, s, c], evidence[s] * (kind == ENDS)
                if kind == GOES_ON:
                    row, counted = transition[a, s], moves[a, s]
                    for s_next in range(len(now)):
                        onward = row[s_next] * evidence[s_next]
                        counted[s_next] += chance * onward
                        total += onward
                backward[s] = _flushed(outcome[a, s, c] * total) * (before[s] > 0)
                self.acted_in[t, s] = chance * total
                outcomes[a, s, c] += chance * total

    @rule
    def _row(self, t: int) -> tuple[int, int, int, int]:
        row = self.rows[t]
        return row[KIND], row[ACTION], row[OUTCOME], row[OBSERVATION]


@rule
def _flushed(chance: float) -> float:
    """Arithmetic on numbers near the least that a float can hold is a hundred times slower."""
    return chance if chance > 1e-100 else 0.0
