"""Agents that follow what `solve` found."""

import gymnasium as gym
import numpy as np

from rlsuite.agents.registry import construct
from rlsuite.agents.tabular.control.q_learning import QLearning
from rlsuite.agents.tabular.model_based.belief_agent import BeliefAgent
from rlsuite.agents.tabular.tabular_agent import TabularAgent
from rlsuite.errors import RlsuiteError
from rlsuite.jit import rule
from rlsuite.models.beliefs import unrolled
from rlsuite.models.pomdp import POMDP
from rlsuite.origin import origin_of
from rlsuite.planning.estimate import EstimatedMDP
from rlsuite.planning.solution import Solution


class SolvedPolicy(BeliefAgent):
    """Solved policy: follows the solution of a POMDP, and learns nothing.

    π(b) = the action of argmax_α α · b
    """

    learns_from_datasets = False

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        self.track(s, a, s_next)

    def _may_begin(self, o: int) -> bool:
        return o == self.n_states - 1


def agent_for(solution: Solution) -> TabularAgent:
    if isinstance(solution.model, POMDP):
        return _tracking_beliefs(solution, unrolled(solution.model))
    if isinstance(solution.model, EstimatedMDP):
        return _in_the_real_world(solution, solution.model)
    raise RlsuiteError("this solution needs no agent; call its predict")


def _tracking_beliefs(solution: Solution, pomdp: POMDP) -> SolvedPolicy:
    spaces = pomdp.observation_space, gym.spaces.Discrete(pomdp.n_actions)
    if isinstance(spaces[0], gym.spaces.Box):
        raise RlsuiteError(
            "a solved policy reads observations as numbers; drop observation=one-hot"
        )
    agent = SolvedPolicy(*spaces, seed=0, gamma=pomdp.gamma)
    agent.adopt(pomdp, solution.alpha_vectors, solution.actions, pomdp.start[None])
    return agent


def _in_the_real_world(solution: Solution, estimate: EstimatedMDP) -> QLearning:
    explorer = estimate.explorer
    settings = {"gamma": estimate.gamma, "levels": explorer.settings.levels}
    spaces = explorer.observation_space, explorer.action_space
    agent = construct(QLearning, *spaces, 0, settings | {"discretize": explorer.discretize})
    seen, q = explorer.state_dict(), np.zeros(explorer.visits.shape)
    q[: estimate.n_states] = _ranked(solution, estimate.visits > 0)
    shared = "encoder", "n_states", "legal", "visits", "state_visits"
    agent.load_state_dict(agent.state_dict() | {key: seen[key] for key in shared} | {"q": q})
    origin_of(agent).sees_masks = origin_of(explorer).sees_masks
    return agent


def _ranked(solution: Solution, tried: np.ndarray) -> np.ndarray:
    """Finite action values that put the policy's action first, and any untried one last."""
    known = tried & np.isfinite(solution.q_values)
    worst = solution.q_values.min(axis=1, where=known, initial=0.0, keepdims=True)
    q = np.where(known, solution.q_values, worst - 1e-6 * (1 + np.abs(worst)))
    # At γ = 1 some of the actions that tie would never end the episode.
    rows = np.flatnonzero(tried.any(axis=1) & (q.argmax(axis=1) != solution.policy))
    q[rows, solution.policy[rows]] = np.nextafter(q[rows].max(axis=1), np.inf)
    return q
