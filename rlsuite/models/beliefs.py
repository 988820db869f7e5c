"""The belief update as rules. A sparse belief lists states, and their probabilities."""

import numpy as np

from rlsuite.approx.graph import Graph, check_entries
from rlsuite.arrays import Floats, Ints, rows_of_entries
from rlsuite.jit import Struct, compiled, rule
from rlsuite.models.pomdp import POMDP


class Dynamics(Struct):
    """A POMDP's tables. The probability that the episode ends is left out of the transitions."""

    growing = (
        *("reward", "first_move", "move_to", "move_prob"),
        *("first_emission", "emitted", "emission_prob", "reached", "predicted"),
        *("states", "probs"),
    )

    def __init__(self, pomdp: POMDP) -> None:
        moves, emissions = pomdp.transitions, pomdp.emissions
        self.n_states, self.n_actions, self.gamma = pomdp.n_states, pomdp.n_actions, pomdp.gamma
        self.n_observations, self.reward = pomdp.n_observations, pomdp.expected_reward.copy()
        self.first_move, self.move_prob = moves.indptr.astype(np.int64), moves.data.copy()
        self.move_to = moves.indices.astype(np.uint32)
        self.first_emission = emissions.indptr.astype(np.int64)
        self.emitted, self.emission_prob = emissions.indices.astype(np.uint32), +emissions.data
        # What `predict` leaves: the states that may come next, and the probability of every state.
        self.reached, self.predicted = np.zeros(self.n_states, np.uint32), np.zeros(self.n_states)
        self.n_reached = 0
        self.states, self.probs = self.reached.copy(), self.predicted.copy()

    @rule
    def predict(self, states: Ints, probs: Floats, a: int) -> None:
        """Σ T(s' | s, a) b(s), for each s'."""
        predicted, reached, n = self.predicted, self.reached, 0
        for s_next in reached[: self.n_reached]:
            predicted[s_next] = 0.0
        for i in range(len(states)):
            row = states[i] * self.n_actions + a
            for j in range(self.first_move[row], self.first_move[row + 1]):
                s_next, prob = self.move_to[j], probs[i] * self.move_prob[j]
                if predicted[s_next] == 0 and prob > 0:
                    reached[n] = s_next
                    n += 1
                predicted[s_next] += prob
        self.n_reached = n

    @compiled
    def update(self, belief: Floats, a: int, o: int) -> None:
        """b'(s') ∝ O(o | a, s') Σ T(s' | s, a) b(s), in place. The impossible changes nothing."""
        n, total = 0, 0.0
        for s in range(len(belief)):
            if belief[s] > 0:
                self.states[n], self.probs[n] = s, belief[s]
                n += 1
        self.predict(self.states[:n], self.probs[:n], a)
        for s_next in self.reached[: self.n_reached]:
            self.predicted[s_next] *= self.likelihood(a, s_next, o)
            total += self.predicted[s_next]
        if total > 0:
            for s in range(len(belief)):
                belief[s] = self.predicted[s] / total

    def export_update(self, g: Graph, belief: str, a: str, o: str, n_observations: int) -> str:
        """Add `update` to a graph. Each state sums over a list of the moves that lead to it."""
        n, moves = self.n_states, np.argsort(self.move_to, kind="stable")
        s, action = np.divmod(rows_of_entries(self.first_move)[moves], self.n_actions)
        s_next = self.move_to[moves].astype(np.int64)
        place = np.arange(len(moves)) - np.searchsorted(s_next, s_next)
        longest = int(place.max(initial=0)) + 1
        check_entries(n * max(longest, self.n_actions * n_observations))
        lists = np.zeros((3, longest, n))
        lists[:, place, s_next] = s, action, self.move_prob[moves]
        likelihood = np.zeros((self.n_actions, n_observations, n))
        after, emitter = np.divmod(rows_of_entries(self.first_emission), n)
        likelihood[after, self.emitted, emitter] = self.emission_prob

        taken = g("taken", "Unsqueeze", g.as_column("taken", a))
        flow = g("flow", "Mul", g("flow", "Columns", belief, lists[0].astype(np.int64)), lists[2])
        flow = g("flow", "Where", g("is_taken", "Equal", taken, lists[1]), flow, 0.0)
        row = g("row", "Add", g("row", "Mul", a, n_observations), o)
        seen = g.look_up("likelihood", likelihood.reshape(-1, n), row)
        joint = g("joint", "Mul", g("predicted", "Total", flow), seen)
        total = g("total", "ReduceSum", joint)
        posterior = g("posterior", "Div", joint, g("total", "Max", total, 1e-300))
        return g("posterior", "Where", g("is_possible", "Greater", total, 0.0), posterior, belief)

    @compiled
    def update_each(self, beliefs: Floats, actions: Ints, observations: Ints) -> None:
        for i in range(len(beliefs)):
            self.update(beliefs[i], actions[i], observations[i])

    @rule
    def emissions_of(self, a: int, s_next: int) -> range:
        row = a * self.n_states + s_next
        return range(self.first_emission[row], self.first_emission[row + 1])

    @rule
    def likelihood(self, a: int, s_next: int, o: int) -> float:
        """O(o | a, s')."""
        row = a * self.n_states + s_next
        first, last = self.first_emission[row], self.first_emission[row + 1] - 1
        while first < last:
            middle = (first + last) >> 1
            first, last = (middle + 1, last) if self.emitted[middle] < o else (first, middle)
        return self.emission_prob[first] if self.emitted[first] == o else 0.0


class Successors(Struct):
    """The beliefs that one action may lead to, one for each observation that has a probability."""

    def __init__(self, model: Dynamics) -> None:
        self.model, self.count = model, 0
        self.observation = np.zeros(model.n_observations, np.int64)
        self.prob = np.zeros(model.n_observations)
        # Each observation has room for every state that can emit it.
        room = np.minimum(np.bincount(model.emitted, minlength=len(self.prob)), model.n_states)
        self.first = room.cumsum() - room
        self.end = self.first.copy()
        self.states, self.probs = np.zeros(room.sum(), np.uint32), np.zeros(room.sum())

    @rule
    def compute(self, states: Ints, probs: Floats, a: int) -> None:
        """b'(s') = O(o | a, s') Σ T(s' | s, a) b(s) / P(o | b, a), for each o."""
        model, end, count = self.model, self.end, 0
        for o in self.observation[: self.count]:
            end[o], self.prob[o] = self.first[o], 0.0
        model.predict(states, probs, a)
        for s_next in model.reached[: model.n_reached]:
            for j in model.emissions_of(a, s_next):
                o, joint = model.emitted[j], model.predicted[s_next] * model.emission_prob[j]
                if joint > 0:
                    if self.prob[o] == 0:
                        self.observation[count] = o
                        count += 1
                    self.states[end[o]], self.probs[end[o]] = s_next, joint
                    self.prob[o] += joint
                    end[o] += 1
        self.count = count
        for o in self.observation[:count]:
            for i in range(self.first[o], end[o]):
                self.probs[i] /= self.prob[o]

    @rule
    def belief(self, o: int) -> tuple[Ints, Floats]:
        return self.states[self.first[o] : self.end[o]], self.probs[self.first[o] : self.end[o]]
