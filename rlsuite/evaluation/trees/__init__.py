"""`simplify`: the best policy that fits on a card."""

from collections.abc import Mapping, Sequence

from rlsuite.errors import RlsuiteError
from rlsuite.evaluation.scoring import check_spaces, judged_for, score_of
from rlsuite.evaluation.trees.judging import Judge
from rlsuite.evaluation.trees.search import TreeSearch
from rlsuite.models.mdp import MDP
from rlsuite.models.pomdp import pomdp_of, underlying
from rlsuite.planning.limits import arguments_of
from rlsuite.planning.solution import Solution
from rlsuite.planning.solving import optimum, solve
from rlsuite.policies.forms import policy_of
from rlsuite.policies.steps import StepPolicy
from rlsuite.policies.trees.nodes import Node, Rows
from rlsuite.policies.trees.tree import Tree
from rlsuite.threads import one_thread

MAX_DEPTH, _MOST_ENTRIES = 8, 50_000_000


def check_depth(depth: object) -> None:
    if type(depth) is not int or not 0 <= depth <= MAX_DEPTH:
        raise RlsuiteError(
            f"depth is {depth!r:.40}; it must be a whole number from 0 to {MAX_DEPTH}"
        )


@one_thread()
def simplify(
    policy: object,
    mdp: MDP,
    depth: int = 3,
    *,
    variables: Mapping[str, Sequence[object]] | None = None,
) -> Tree:
    """A decision tree that asks at most `depth` questions of the state, and earns all it can.

    `policy` is in any form. The search starts from it, and takes its criterion, horizon and limits.
    `variables` has a value in each state for each name, where the states are only numbers.
    """
    check_depth(depth)
    if pomdp_of(underlying(mdp)):
        raise RlsuiteError("a tree asks about the state, and this world hides it; use the policy")
    given = policy_of(policy, mdp, horizon=mdp.horizon)
    if not given.goes_by_step:
        given.refuse_memory()
    check_spaces(given, mdp)
    judged = judged_for(given, mdp, horizon=mdp.horizon)
    if judged.horizon == 0 or (judged.horizon or 1) * mdp.legal.size > _MOST_ENTRIES:
        raise RlsuiteError(
            f"a tree needs from 1 to {_MOST_ENTRIES:,} triples of a step, a state and an action; "
            "change the horizon, or make the model smaller"
        )
    if given.limits and judged.horizon:
        raise RlsuiteError(
            "a tree keeps this policy's limits, which are not for a horizon; drop it"
        )
    if isinstance(policy, Solution) and policy.model is judged:
        best, teachers = policy, []
    else:
        best = solve(judged, **arguments_of(given.limits)) if given.limits else optimum(judged)
        teachers = [given.tables(judged)]
    teachers.insert(0, [*best.policy_by_step] if best.mixed is None else [best.mixed])
    rows = Rows(judged, variables, best.policy)
    search = TreeSearch(rows, Judge(best, judged), teachers)
    trees = [_scored(root, rows, best) for root in dict.fromkeys(search.finalists(depth))]
    least = min((_shortfall(tree), tree.policy_loss) for tree in trees)
    tied = [x for x in trees if (_shortfall(x), x.policy_loss * (1 - 1e-11)) <= least]
    return min(tied, key=lambda tree: search.complexity(tree.root))


def _scored(root: Node, rows: Rows, best: Solution) -> Tree:
    mdp, tables = rows.mdp, rows.tables(root)
    steps = [policy_of(table, mdp) for table in tables]
    policy = StepPolicy(steps) if (tables != tables[0]).any() else steps[0]
    policy.name, policy.gamma, policy.criterion = "the tree", mdp.gamma, mdp.criterion
    policy.horizon, policy.terminal = mdp.horizon, mdp.terminal
    policy.limits = best.limits
    found = score_of(policy, mdp)
    value, top, loss = found.policy_value, found.optimal_value, found.policy_loss
    if best.limits:
        top = best.start_value
        loss = top - value if top - value > 1e-9 * abs(top) else 0.0
    broken = tuple(each for each in best.limits if each.shortfall(found.metrics[each.metric]))
    return Tree(rows, root, policy, value, top, loss, found.metrics, broken)


def _shortfall(tree: Tree) -> float:
    return sum(x.relative_shortfall(tree.metrics[x.metric]) for x in tree.broken)
