"""Policy iteration (Howard 1960; Sutton & Barto §4.3)."""

from collections.abc import Generator, Iterator

import numpy as np
from numpy.typing import ArrayLike

from rlsuite.arrays import Floats, Ints
from rlsuite.errors import RlsuiteError
from rlsuite.models.policy_arrays import legal_probabilities
from rlsuite.planning.problem import STOP, Evaluation, Problem, toward_the_end


def improvements(problem: Problem, policy: Ints) -> Generator[Floats, None, Evaluation]:
    """V ← V^π, then π ← greedy(V), until a policy comes up again."""
    seen = set()
    while True:
        seen.add(hash(policy.tobytes()))
        found = problem.evaluate(policy)
        yield found.values
        policy = problem.improve(found)
        if hash(policy.tobytes()) in seen:
            return found
        del found  # its factors are as large as the next one's


def best_from(problem: Problem, policy: Ints) -> Evaluation:
    steps = improvements(problem, policy)
    try:
        while True:
            next(steps)
    except StopIteration as last:
        return last.value


def policy_iteration(problem: Problem, tol: float) -> Iterator[Floats]:
    return improvements(problem, problem.first_policy())


def policy_iteration_from(problem: Problem, given: ArrayLike) -> Iterator[Floats]:
    """From a user's own first policy, as an exercise may ask."""
    mdp, table = problem.mdp, legal_probabilities(problem.mdp, given)
    if (table.max(axis=1) < 1).any():
        raise RlsuiteError("first_policy is stochastic; give one action for each state")
    policy = np.where(problem.doomed, STOP, table.argmax(axis=1))
    if mdp.gamma == 1:
        _, ends = toward_the_end(mdp, (table > 0) & np.isfinite(problem.reward), problem.may_stop)
        if not ends.all():
            raise RlsuiteError(
                f"from state {mdp.name_of_state(int(ends.argmin()))} the first policy may never "
                "end the episode, so it has no value at gamma = 1; change it, or lower gamma"
            )
        _, ends = toward_the_end(mdp, table > 0, problem.doomed)
        policy[~ends & problem.may_stop] = STOP
    return improvements(problem, policy)
