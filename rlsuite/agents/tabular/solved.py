"""Agents that follow what `solve` found."""

from typing import Annotated, Any

import gymnasium as gym
import numpy as np
from pydantic import Field

from rlsuite.agents.parts.choosing import first_best, sample
from rlsuite.agents.registry import construct
from rlsuite.agents.settings import AgentSettings, Epsilon
from rlsuite.agents.tabular.active_agent import ActiveAgent, ActiveSettings
from rlsuite.agents.tabular.belief_agent import BeliefAgent
from rlsuite.agents.tabular.q_learning import QLearning
from rlsuite.agents.tabular.tabular_agent import TabularAgent
from rlsuite.approx.graph import Graph, check_entries
from rlsuite.arrays import Bools, Floats
from rlsuite.jit import rule
from rlsuite.models.mdp import MDP, Criterion
from rlsuite.models.observed import action_space_of
from rlsuite.models.pomdp import POMDP, underlying, unrolled
from rlsuite.origin import origin_of
from rlsuite.planning.controllers import StepController
from rlsuite.planning.estimate import EstimatedMDP
from rlsuite.planning.limits import Limit, arguments_of, limits_of
from rlsuite.planning.solution import Solution
from rlsuite.spaces.encoder import Encoder
from rlsuite.spaces.growing import EXACT
from rlsuite.spaces.numbering import is_continuous, is_listable

Horizon = Annotated[int | None, Field(ge=0, description="the number of steps that it plans for")]
Terminal = Annotated[list[float] | None, Field(description="the states' values at the horizon")]


class OneHotEncoder(Encoder):
    """A row for each place that the 1 can be in."""

    def __init__(self, size: int) -> None:
        self.n = size

    def index(self, obs: object) -> int:
        return int(np.asarray(obs).argmax())

    def element(self, row: int) -> object:
        return np.eye(1, self.n, row, np.float32)[0]

    def export(self, g: Graph, x: str) -> str:
        return g("row", "ArgMax", x)

    def why_not_fused(self) -> str | None:
        return "its observations are one-hot"


class SolvedAgent(TabularAgent):
    """Only `solve` makes one, for a world with a model. Its own floats are one-hot."""

    learns_from_datasets = False

    @property
    def horizon(self) -> int | None:
        return self.settings.horizon

    @property
    def terminal_values(self) -> list[float] | None:
        return self.settings.terminal

    def _encode_observations(self) -> Encoder:
        if is_continuous(space := self.observation_space) and not self.discretize:
            return OneHotEncoder(gym.spaces.flatdim(space))
        return super()._encode_observations()


class OptimalPolicy(SolvedAgent, ActiveAgent):
    """Optimal policy: follows the solution of an MDP, and learns nothing.

    π(s) = argmax_a Q*(s,a), or with a horizon π_t(s) at step t of the episode
    """

    per_stream = ("here", "step")

    class Settings(ActiveSettings):
        epsilon: Epsilon = 0.0
        criterion: Criterion = "discounted"
        """what the policy maximises"""
        horizon: Horizon = None
        terminal: Terminal = None

    def setup(self) -> None:
        super().setup()
        self.q = np.zeros((self.n_states, self.n_actions))  # with a horizon, at the first step
        self.plan, self.step = np.zeros((self.n_states, self.horizon or 1), np.int64), 0

    @property
    def criterion(self) -> Criterion:
        return self.settings.criterion

    @property
    def q_values(self) -> Floats:
        return self.q

    @rule
    def choose(self, s: int) -> int:
        return self._best(s, self.legal[s])

    @rule
    def _best(self, s: int, legal: Bools) -> int:
        """A mask that rules out the plan's action leaves the best of the others."""
        planned = self.plan[s, self.step]
        return planned if legal[planned] else first_best(self.q[s], legal)

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        self.step = min(self.step + 1, self.plan.shape[1] - 1)

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        self.step = 0

    def _probabilities(self, s: int) -> Floats:
        return np.eye(1, self.n_actions, self._best(s, self.legal[s]))[0]

    def controller(self) -> StepController | None:
        if self.horizon is None:
            return None
        return StepController(self.plan.T, self.action_encoder, self.encoder.find)

    def export(self, g: Graph, x: str, mask: str) -> str:
        """With a horizon, its memory is the step."""
        if self.horizon is None:
            return super().export(g, x, mask)
        check_entries(self.plan.size)
        row = self.encoder.export(g, x)
        a = g.look_up("plan", self.plan.ravel(), g.by_step(row, self.plan.shape[1]))
        is_planned = g("is_planned", "Equal", g("a", "Unsqueeze", a), np.arange(self.n_actions))
        return g.best(g("scores", "Where", is_planned, np.inf, g.look_up("q", self.q, row)), mask)


class ConstrainedPolicy(OptimalPolicy):
    """Constrained policy: follows the solution of an MDP under limits, and learns nothing.

    π(a|s) = x(s,a) / Σ x(s,·), where x is the best occupancy within the limits
    """

    scored_as_followed = True

    class Settings(OptimalPolicy.Settings):
        at_most: dict[str, float] = Field({}, description="the limits that it was solved under")
        at_least: dict[str, float] = Field({}, description="likewise")

    @property
    def metric_limits(self) -> tuple[Limit, ...]:
        at_most, at_least = self.settings.at_most, self.settings.at_least
        return limits_of(at_most | at_least, at_most, at_least)

    def setup(self) -> None:
        super().setup()
        self.pi = np.full((self.n_states, self.n_actions), 1 / self.n_actions)
        self.v = np.zeros(self.n_states)

    @property
    def values(self) -> Floats:
        return self.v

    @rule
    def choose(self, s: int) -> int:
        a = sample(self.pi[s], self.rng)
        return a if self.legal[s, a] else self._best(s, self.legal[s])

    def _probabilities(self, s: int) -> Floats:
        allowed = self.pi[s] * self.legal[s]
        return allowed + (self.pi[s] - allowed).sum() * super()._probabilities(s)


class SolvedPolicy(SolvedAgent, BeliefAgent):
    """Solved policy: follows the solution of a POMDP, and learns nothing.

    π(b) = the action of argmax_α α · b
    """

    class Settings(AgentSettings):
        horizon: Horizon = None
        terminal: Terminal = None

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
    return _in_its_world(solution, solution.model)


def _span_of(mdp: MDP) -> dict[str, Any]:
    terminal = {} if mdp.terminal is None else {"terminal": mdp.terminal.tolist()}
    return {"horizon": mdp.horizon, **terminal}


def _in_its_world(solution: Solution, mdp: MDP) -> OptimalPolicy:
    space = mdp.observation.space if mdp.observation else gym.spaces.Discrete(mdp.n_states)
    goal = {"gamma": mdp.gamma, "criterion": mdp.criterion, **_span_of(mdp)}
    cells = {"discretize": EXACT} if mdp.is_observed and not is_listable(space) else {}
    kind = OptimalPolicy if solution.mixed is None else ConstrainedPolicy
    agent = construct(
        kind, space, action_space_of(mdp), 0, goal | cells | arguments_of(solution.limits)
    )
    rows = states = solution.typical_states
    if see := mdp.observation:
        rows = np.array([agent.encoder.enter(see(s), agent) for s in states.tolist()])
    agent.q[rows], legal = _ranked(solution, mdp.legal)[states], mdp.legal[states]
    agent.plan[rows] = solution.followed.T[states]
    if solution.mixed is not None:
        agent.pi[rows], agent.v[rows] = solution.mixed[states], solution.values[states]
    # Pictures and reports show the values of states that have visits.
    agent.legal[rows], agent.visits[rows], agent.state_visits[rows] = legal, legal, 1
    return agent


def _tracking_beliefs(solution: Solution, pomdp: POMDP) -> SolvedPolicy:
    spaces = pomdp.observation_space, gym.spaces.Discrete(pomdp.n_actions)
    agent = SolvedPolicy(*spaces, seed=0, gamma=pomdp.gamma, **_span_of(underlying(solution.model)))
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
    policy = solution.followed[0]
    rows = np.flatnonzero(tried.any(axis=1) & (q.argmax(axis=1) != policy))
    q[rows, policy[rows]] = np.nextafter(q[rows].max(axis=1), np.inf)
    return q
