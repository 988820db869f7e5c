"""Policy iteration (Howard 1960; Sutton & Barto §4.3)."""

from collections.abc import Iterator

from rlsuite.arrays import Floats, Ints
from rlsuite.mdp.problem import Problem


def improvements(problem: Problem, policy: Ints) -> Iterator[tuple[Ints, Floats]]:
    """V ← V^π, then π ← greedy(V), until a policy comes up again."""
    seen = set()
    while (key := hash(policy.tobytes())) not in seen:
        seen.add(key)
        values = problem.evaluate(policy)
        yield policy, values
        policy, _ = problem.improve(policy, values)


def policy_iteration(problem: Problem, tol: float) -> Iterator[Floats]:
    return (values for _, values in improvements(problem, problem.first_policy()))
