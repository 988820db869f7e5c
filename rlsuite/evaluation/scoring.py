"""`score`: how far a policy falls short of the optimum."""

import dataclasses
import math
import weakref
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from numpy.typing import ArrayLike

from rlsuite.arrays import Bools, Floats
from rlsuite.errors import RlsuiteError
from rlsuite.evaluation.risk import Returns, returns_of
from rlsuite.models.mdp import MDP, judged_by
from rlsuite.models.observed import action_space_of, observed_in
from rlsuite.models.pomdp import POMDP, observes_in_part, pomdp_of, underlying
from rlsuite.planning import bellman, policy_evaluation
from rlsuite.planning.bellman import expectation
from rlsuite.planning.controller_value import EFFORT, evaluate_controller
from rlsuite.planning.occupancy import RewardProcess
from rlsuite.planning.policy_evaluation import first_values, values_by_criterion
from rlsuite.planning.solving import optimum
from rlsuite.policies.forms import policy_of
from rlsuite.policies.policy import Policy
from rlsuite.protocols import controller_of

# What a policy earns from each state, and a way to get its values, which a gain does not need.
_Earnings = tuple[Floats, Callable[[], Floats]]
_latest: weakref.WeakKeyDictionary[MDP, tuple[np.ndarray, _Earnings]] = weakref.WeakKeyDictionary()


@dataclasses.dataclass(frozen=True)
class Score:
    """Values from the start distribution, with no time limit: discounted, or else per step.

    Where the state is hidden, the optimum lies from `optimal_value` to `upper_bound`, and the loss
    is from the first. Unless the policy's value `is_exact`, it was sampled, and `low` to `high` is
    its 95% interval. For a class with a hidden state, both are the optimum over full states.
    """

    policy_value: float
    optimal_value: float
    policy_loss: float
    upper_bound: float
    low: float
    high: float
    is_exact: bool
    model: dataclasses.InitVar[MDP]
    process: dataclasses.InitVar[RewardProcess | None] = None

    def __post_init__(self, model: MDP, process: RewardProcess | None) -> None:
        vars(self).update(model=model, process=process)

    @cached_property
    def metrics(self) -> dict[str, float]:
        """Each one's expectation, in the units of the value. NaN if the value was sampled."""
        model, process = self._scored
        return process.metrics if process else dict.fromkeys(model.metrics, math.nan)

    @cached_property
    def occupancy(self) -> Floats:
        """(S,): the discounted steps in each state, or for the average reward their share."""
        model, process = self._scored
        if not process:
            return np.full(model.n_states, math.nan)
        steps, states = process.occupancy.sum(axis=1), process.states
        return steps if states is None else np.bincount(states, steps, model.n_states).astype(float)

    @cached_property
    def returns(self) -> Returns:
        """The distribution of the return over the horizon."""
        if not (process := self._scored[1]):
            raise RlsuiteError("this policy remembers too much for an exact score; play episodes")
        return returns_of(process)

    def quantile(self, level: float) -> float:
        """The least return that is not exceeded with a probability of at least `level`."""
        return self.returns.quantile(level)

    def cvar(self, level: float) -> float:
        """The mean return of the worst episodes, which are a share `level` of all."""
        return self.returns.cvar(level)

    def plot(self, level: float = 0.05) -> Any:
        """A Matplotlib figure of the `returns`, with their mean, quantile and CVaR."""
        from rlsuite.plotting.returns import figure_of

        return figure_of(self.returns, self.policy_value, level)

    @property
    def _scored(self) -> tuple[MDP, RewardProcess | None]:
        return vars(self)["model"], vars(self)["process"]


def score(
    agent: object,
    mdp: MDP | POMDP,
    *,
    greedy: bool = True,
    criterion: str | None = None,
    horizon: int | None = None,
    terminal: object = None,
) -> Score:
    """Score a policy: an agent, a solution, an (S,) or (S, A) array, a dict or a function.

    An agent takes its best action in each state, or with `greedy=False` explores. A dict or a
    function takes one of `mdp.states` to one of `mdp.actions`. In a `POMDP`, it and an array go by
    the observation. `criterion`, `horizon` and `terminal` are as for `solve`, and by default the
    policy's own. A list has a policy for each step, and a function may take the step second.
    """
    if not isinstance(mdp, MDP | POMDP):
        raise RlsuiteError("score takes a model; get one with rlsuite.MDP.from_env(env)")
    horizon = judged_by(underlying(mdp), None, horizon).horizon
    policy = policy_of(agent, mdp, greedy=greedy, horizon=horizon)
    return score_of(policy, judged_for(policy, underlying(mdp), criterion, horizon, terminal))


def judged_for(
    policy: Policy,
    mdp: MDP,
    criterion: str | None = None,
    horizon: int | None = None,
    terminal: object = None,
) -> MDP:
    """By what is asked for, and otherwise by what the policy was made for."""
    if horizon is None:
        criterion, horizon = criterion or policy.criterion, policy.horizon
    if terminal is None and mdp.terminal is None:
        terminal = policy.terminal
    return judged_by(mdp, criterion, horizon, terminal)


def score_of(policy: Policy, mdp: MDP, effort: int = EFFORT) -> Score:
    """By the model's own criterion. `effort` limits the work on a policy with a memory."""
    check_spaces(policy, mdp)
    # Seeing the state earns more than any agent can, unless no solver gives another optimum.
    is_seen = not pomdp_of(mdp) or (mdp.criterion == "average" and not observes_in_part(mdp))
    has_tables = not policy.controller or (policy.goes_by_step and mdp.horizon is not None)
    process: RewardProcess | None
    if has_tables and (policy.model or is_seen):
        best, process = optimum(mdp), RewardProcess(mdp, policy.tables(mdp))
        if policy.controller:
            values = first_values(mdp, process.steps)
        else:
            values = _earnings(mdp, process.tables[0])[0]
        low = high = value = float(expectation(mdp.start, values))
        lower, upper, noise = best.start_value, best.start_value, best.error_bound
    else:
        (lower, upper), noise = optimal_range(mdp), math.inf
        played = policy.controller or policy, mdp, not policy.is_stochastic, policy.masks(mdp)
        value, low, high, process = evaluate_controller(*played, effort)
        if process and value > lower:
            lower, upper = value, max(upper, value)
    # The bound is for every state, and one with a huge value must not hide a real loss.
    loss = 0.0 if lower - value <= min(noise, 1e-8 * max(1.0, abs(lower))) else lower - value
    return Score(value, lower, loss, upper, low, high, bool(process), mdp, process)


def evaluate_policy(mdp: MDP, policy: object) -> Floats:
    """V^π, for a policy in any form that has no memory.

    At γ = 1, a state from which the policy may loop for ever is worth ±∞ if the loop gains or
    loses on average, and NaN if its total never settles. A loop that pays nothing is worth 0.
    """
    return policy_evaluation.evaluate_policy(underlying(mdp), _table_of(policy, underlying(mdp)))


def policy_operator(mdp: MDP, policy: object, values: ArrayLike) -> Floats:
    """(T^π V)(s) = Σ π(a|s) Q(s,a), or (T^π Q)(s,a) = r(s,a) + γ E[Q(s',a')] with a' from π."""
    return bellman.policy_operator(underlying(mdp), _table_of(policy, underlying(mdp)), values)


def _table_of(given: object, mdp: MDP) -> np.ndarray:
    policy = policy_of(given, mdp)
    policy.refuse_memory()
    check_spaces(policy, mdp)
    return policy.table(mdp)


def optimal_range(mdp: MDP) -> tuple[float, float]:
    """Bounds on what the best agent earns, seeing only what the world shows."""
    pomdp = pomdp_of(mdp)
    if pomdp and mdp.criterion != "average":
        return optimum(pomdp).start_value, optimum(pomdp).upper_bound
    seeing = optimum(mdp).start_value
    return math.nan if pomdp else seeing, seeing


def random_value(mdp: MDP, masks: Bools | None = None) -> float:
    """From the start, of the policy that takes each allowed action equally often."""
    allowed = mdp.legal if masks is None else masks
    table = allowed / allowed.sum(axis=1, keepdims=True)
    if mdp.horizon is not None:
        return float(expectation(mdp.start, first_values(mdp, [table] * mdp.horizon)))
    return float(expectation(mdp.start, values_by_criterion(mdp, table)[0]))


def acts_by_state(agent: object, mdp: MDP) -> bool:
    """Whether the world's state alone decides what the agent is shown, and so what it does."""
    return controller_of(agent) is None and not observes_in_part(mdp)


def has_optimum(agent: object, mdp: MDP) -> bool:
    """Whether there is a loss to measure. No solver bounds the best gain of a POMDP."""
    return not (pomdp_of(mdp) and mdp.criterion == "average") or acts_by_state(agent, mdp)


def values_of(mdp: MDP, table: np.ndarray) -> Floats:
    """V^π, or under the average criterion the bias."""
    return _earnings(mdp, table)[1]()


def _earnings(mdp: MDP, table: np.ndarray) -> _Earnings:
    """Kept for the latest policy: along a learning curve it is often the same again."""
    latest = _latest.get(mdp)
    if not latest or latest[0].dtype != table.dtype or not np.array_equal(latest[0], table):
        latest = _latest[mdp] = table.copy(), values_by_criterion(mdp, table)
    return latest[1]


def check_spaces(policy: Policy, mdp: MDP) -> None:
    pomdp = pomdp_of(mdp)
    shown = pomdp.observation_space if pomdp else not mdp.observation and Discrete(mdp.n_states)
    if policy.model or policy.spaces is None:
        return
    wanted = seen.space if (seen := observed_in(mdp)) else shown, action_space_of(mdp)
    for role, its, worlds in zip(("observation", "action"), policy.spaces, wanted, strict=True):
        if isinstance(worlds, Discrete) and its != worlds:
            raise RlsuiteError(
                f"the agent's {role}_space is {its}, but this world's is {worlds}; "
                "score it on the world it was made for"
            )
