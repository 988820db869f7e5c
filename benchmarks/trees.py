"""`simplify` against scikit-learn's tree, fitted to the optimal actions over the same variables.

An illegal action of either tree is replaced in the same way. scikit-learn breaks ties at random,
so it gets the best of ten seeds, both with and without the terminal states.
"""

import sys
import time
import warnings

import numpy as np
from sklearn.tree import DecisionTreeClassifier

import rlsuite
from rlsuite.envs.registry import WORLDS
from rlsuite.models.pomdp import pomdp_of

DEPTH = 3


def imitation_loss(tree, solution, mdp):
    rows = tree.rows
    x = np.column_stack([each.values for each in rows.variables if not each.terms])
    losses = []
    for seed in range(10):
        for kept in rows.all, rows.live:
            fitted = DecisionTreeClassifier(max_depth=DEPTH, random_state=seed)
            wanted = fitted.fit(x[kept], solution.policy[kept]).predict(x)
            losses.append(rlsuite.score(rows.stand_in[rows.all, wanted], mdp).policy_loss)
    return min(losses)


def main():
    warnings.filterwarnings("ignore", "The number of unique classes")
    print(f"{'world':16}{'optimum':>10}{'our loss':>10}{'theirs':>10}{'depth':>7}{'seconds':>9}")
    verdicts = []
    for name in sys.argv[1:] or WORLDS:
        mdp = rlsuite.MDP.from_env(rlsuite.make_env(name))
        if pomdp_of(mdp):
            continue
        solution, started = rlsuite.solve(mdp), time.perf_counter()
        tree = rlsuite.simplify(solution, mdp, DEPTH)
        seconds, theirs = time.perf_counter() - started, imitation_loss(tree, solution, mdp)
        ours = tree.policy_loss
        verdicts.append(0 if np.isclose(ours, theirs, 1e-9, 1e-9) else np.sign(theirs - ours))
        figures = "".join(f"{x:10.4g}" for x in (solution.start_value, ours, theirs))
        print(f"{name:16}{figures}{tree.depth:7}{seconds:9.1f}", flush=True)
    print("better on {}, equal on {}, worse on {}".format(*map(verdicts.count, (1, 0, -1))))


if __name__ == "__main__":
    main()
