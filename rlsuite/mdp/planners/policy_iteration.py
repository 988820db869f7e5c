"""Policy iteration (Howard 1960; Sutton & Barto §4.3)."""

from collections.abc import Generator, Iterator

from rlsuite.arrays import Floats, Ints
from rlsuite.mdp.problem import Evaluation, Problem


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
