"""Limits and trees: python FILE [limit|trees|sepsis ...]

`sepsis` needs the package icu-sepsis, and reads only its arrays.
"""

import collections
import importlib.util
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from scipy import stats
from sklearn.tree import DecisionTreeClassifier
from timing import header, race, row, spread
from worlds import perishable

import rlsuite
from rlsuite.envs.registry import WORLDS
from rlsuite.models.pomdp import pomdp_of

DEPTH = 3


def limit():
    """The limit on lost sales is a share of what the optimum loses."""
    mdp = rlsuite.MDP.from_function(
        perishable.step, perishable.start, perishable.actions, perishable.gamma
    )
    stock, demand = np.sum([*mdp.variables().values()], axis=0), np.arange(60)
    mdp = mdp.with_metrics(
        {"lost": np.maximum(demand - stock[:, None], 0) @ stats.poisson.pmf(demand, 4)}
    )
    header("Criterion", "Limit", "Plain, s", "With the limit, s", "Ratio")
    for criterion, share in (
        ("discounted", 0.5),
        ("discounted", 0.25),
        ("average", 0.5),
        ("average", 0.1),
    ):
        plain = partial(rlsuite.solve, mdp, criterion=criterion)
        limited = partial(plain, at_most={"lost": share * plain().metrics["lost"]})
        (alone, within), _ = race(plain, limited, repeats=3)
        row(criterion, f"{share:.0%}", *map(spread, (alone, within, np.divide(within, alone))))


def imitation_losses(tree, solution, mdp):
    """Of scikit-learn's tree with ten seeds, fitted to all states and then to the live ones."""
    rows = tree.rows
    x = np.column_stack([each.values for each in rows.variables if not each.terms])
    for kept in rows.all, rows.live:
        for seed in range(10):
            fitted = DecisionTreeClassifier(max_depth=DEPTH, random_state=seed)
            wanted = fitted.fit(x[kept], solution.policy[kept]).predict(x)
            yield rlsuite.score(rows.stand_in[rows.all, wanted], mdp).policy_loss


def compared(name, mdp, variables=None):
    solution, started = rlsuite.solve(mdp), time.perf_counter()
    tree = rlsuite.simplify(solution, mdp, DEPTH, variables=variables)
    seconds, theirs = time.perf_counter() - started, [*imitation_losses(tree, solution, mdp)]
    losses = tree.policy_loss, theirs[0], min(theirs)
    row(name, *(f"{x:.4g}" for x in (solution.start_value, *losses)), f"{seconds:.1f}")
    return losses


def trees():
    header("World", "Optimum", "Our loss", "scikit-learn's", "Its least of 20", "Seconds")
    models = {name: rlsuite.MDP.from_env(rlsuite.make_env(name)) for name in WORLDS}
    found = [compared(name, mdp) for name, mdp in models.items() if not pomdp_of(mdp)]
    ours, *others = np.transpose(found)
    for theirs in others:
        verdicts = np.select(
            [np.isclose(ours, theirs, 1e-9, 1e-9), ours < theirs], ["equal", "better"], "worse"
        )
        print(dict(collections.Counter(verdicts.tolist())))


def sepsis():
    folder = Path(importlib.util.find_spec("icu_sepsis").origin).parent
    data = np.load(folder / "envs/assets/dynamics.npz")
    mdp = rlsuite.MDP.from_arrays(data["tx_mat"], data["r_mat"], gamma=1, start=data["d_0"])
    uniform = np.full(mdp.legal.shape, 1 / mdp.n_actions)
    clinicians = np.where(
        data["expert_policy"].any(axis=1, keepdims=True), data["expert_policy"], uniform
    )
    print(
        "clinicians, random:",
        *(f"{rlsuite.score(x, mdp).policy_value:.4f}" for x in (clinicians, uniform)),
    )
    features = {f"feature_{k}": x for k, x in enumerate(data["state_cluster_centers"].T)}
    compared("ICU-Sepsis", mdp, features | {"sofa": data["sofa_scores"]})


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The number of unique classes")
    for job in sys.argv[1:] or ["limit", "trees"]:
        {"limit": limit, "trees": trees, "sepsis": sepsis}[job]()
