"""Learns a POMDP from experience: EM from several random models, and then on from the best."""

from typing import NamedTuple

import numpy as np

from rlsuite.arrays import Floats, Ints
from rlsuite.models.baum_welch import ACTION, ENDS, FIRST, KIND, OUTCOME, BaumWelch, Tables
from rlsuite.models.mdp import MDP
from rlsuite.models.pomdp import POMDP

REWARD_LEVELS = 16
_TRIAL_ROWS, _TRIAL_ITERATIONS, _ITERATIONS = 5000, 60, 100
_TOL = 1e-6  # of the log likelihood of a row
_PRIOR = 0.01  # added to every count, so that nothing is impossible


class Learned(NamedTuple):
    """In `counts`, an episode's first observation comes from one more action, the last."""

    counts: Tables
    reward: Floats  # (S, A)

    def first_beliefs(self) -> tuple[Floats, Floats]:
        """(O, S): the belief after each observation alone. (O,): its chance of being the first."""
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
        emissions = (
            emissions[..., : -1 if is_blank and self.counts.emission[A, :, -1].any() else None]
            + _PRIOR
        )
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
    last: Tables | None,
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
) -> Tables:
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
    return Tables(1 + rng.random(S), transition, emission, outcome).normalised()
