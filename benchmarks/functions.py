"""Building a model from a step function, then scoring and training on it. Needs no peer library."""

import dataclasses
import functools
import time
import tracemalloc

import numpy as np
from timing import header, race, rates, row, spread

import rlsuite
from rlsuite import MDP

STEPS = 10_000_000


def inventory(stock, order, rng):
    sold = min(stock + order, rng.poisson(4))
    return stock + order - sold, 5 * sold - 2 * order, False


def forest(age, action, rng, oldest=2):
    if action == "cut":
        return 0, 2 if age == oldest else min(age, 1), False
    return 0 if rng.random() < 0.1 else min(age + 1, oldest), 4 * (age == oldest), False


def dice(place, _, rng, sides=6):
    """Two dice, of which only the evenness of the sum matters."""
    return (place + (rng.integers(sides) + rng.integers(sides)) % 2) % 2000, -1, False


def building(name, step, actions):
    calls = []
    mdp = MDP.from_function(lambda *given: calls.append(0) or step(*given), 0, actions)
    branches = len(calls) - 10_000  # less those that are run again, as a check

    def sampling():
        rng, action = np.random.default_rng(0), mdp.actions[0]
        for _ in range(branches):
            step(0, action, rng)

    (ours, sampled), _ = race(lambda: MDP.from_function(step, 0, actions), sampling, repeats=3)
    tracemalloc.start()
    MDP.from_function(step, 0, actions)
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    paces = (spread([branches / t / 1e3 for t in times]) for times in (ours, sampled))
    row(name, f"{branches:,}", f"{len(mdp.reward):,}", *paces, f"{megabytes:.1f}")


def perishable(stock, order, rng):
    """Stock keeps for four days, and the oldest sells first: 14,641 states."""
    demand, left = rng.poisson(4), []
    for units in stock:
        left.append(max(units - demand, 0))
        demand = max(demand - units, 0)
    return (*left[1:], order), -3.0 * order - 5 * demand - 7 * left[0] - sum(left[1:]), False


def scoring(name, policy, mdp):
    """In CPU seconds. Each twin of the model has to find its own optimum."""
    (solving, first, evaluating, later, _), _ = race(
        lambda: rlsuite.solve(dataclasses.replace(mdp)),
        lambda: rlsuite.score(policy, dataclasses.replace(mdp)),
        lambda: rlsuite.evaluate_policy(mdp, policy),
        lambda: rlsuite.score(policy, mdp),
        lambda: rlsuite.score(np.zeros(mdp.n_states), mdp),  # since the latest is remembered
        repeats=5,
        clock=time.process_time,
    )
    ratios = [a / b for a, b in zip(later, evaluating, strict=True)]
    row(name, *(spread(each, 2) for each in (solving, first, evaluating, later, ratios)))


def training(env):
    rlsuite.train(rlsuite.make_agent("q", env, seed=0), env, steps=STEPS, max_episode_steps=100)


if __name__ == "__main__":
    header("Step", "Branches", "Outcomes", "Thousand a second", "On a real generator", "Peak MB")
    building("Inventory of 200", inventory, lambda stock: range(201 - stock))
    building("Forest of 50,000 ages", functools.partial(forest, oldest=49_999), ["wait", "cut"])
    building("Two dice of 4 sides", functools.partial(dice, sides=4), [0])
    building("Two dice of 20 sides", functools.partial(dice, sides=20), [0])

    stock = MDP.from_function(perishable, (0, 0, 0, 0), range(11))
    header("Policy", "`solve`", "First `score`", "`evaluate_policy`", "Later `score`", "Ratio")
    scoring("Optimal", rlsuite.solve(stock), stock)
    scoring("Random", np.full(stock.legal.shape, 1 / stock.n_actions), stock)
    scoring("Order up to 9", lambda units: max(9 - sum(units), 0), stock)
    scoring("Order as many as are about to expire", lambda units: units[0], stock)  # mixes slowly

    own = rlsuite.MDPEnv(MDP.from_function(forest, 0, ["wait", "cut"], 0.9))
    built_in = rlsuite.make_env("forest")
    (ours, theirs), _ = race(lambda: training(own), lambda: training(built_in))
    header("Work", "Function, M steps/s", "Built in, M steps/s", "Ratio", "")
    rates("`q` on the forest", ours, theirs, steps=(STEPS, STEPS))
