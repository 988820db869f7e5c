"""Each control agent's exact loss on each finite world, with its defaults: python FILE [AGENT...]

The defaults were tuned on seeds 0 to 299, and these runs use seeds from 3000.
"""

import statistics
import sys

from timing import header, row

import rlsuite
from rlsuite.agents.registry import AGENTS, agent_class
from rlsuite.envs.description import describe
from rlsuite.envs.registry import WORLDS
from rlsuite.evaluation.measures import exact_score, known_model

STEPS, SEEDS = 100_000, range(3000, 3003)
SLOW = {"mcts": 5000, "fqi": 5000, "lookahead": 2000}  # their steps, on one seed
NOT_FOR_THESE_WORLDS = "reflex", "latent-model"  # one only copies, and one needs a hidden state
GYMNASIUMS = "FrozenLake-v1", "FrozenLake8x8-v1", "CliffWalkingSlippery-v1", "Taxi-v4"


def is_a_fair_test(env):
    """Its state is seen, and some action is worse than another."""
    mdp = rlsuite.MDP.from_env(env)
    q = rlsuite.solve(mdp).q_values
    return mdp.observation is None and (q < q.max(axis=1, keepdims=True))[mdp.legal].any()


def score(name, env, seed):
    agent = rlsuite.make_agent(name, env, seed=seed)
    rlsuite.train(agent, env, steps=SLOW.get(name, STEPS), seed=seed)
    return exact_score(agent, known_model(agent, describe(env)))


def shown(value, digits=2):
    return f"{float(f'{round(value, 3):.{digits}g}'):,g}".replace("inf", "∞").replace("-", "−")


def main():
    envs = {name: rlsuite.make_env(name) for name in (*WORLDS, *GYMNASIUMS)}
    envs = {name: env for name, env in envs.items() if is_a_fair_test(env)}
    header("Agent", *envs)
    optima = (score("q", env, 0).optimal_value for env in envs.values())  # after a world's change
    row("optimal value", *(shown(value, 3) for value in optima))
    for name in sys.argv[1:] or AGENTS:
        is_passive = "policy" in agent_class(name).Settings.model_fields
        if not is_passive and name not in NOT_FOR_THESE_WORLDS:
            seeds = SEEDS[:1] if name in SLOW else SEEDS
            losses = (
                [score(name, env, seed).policy_loss for seed in seeds] for env in envs.values()
            )
            row(f"`{name}`", *(shown(statistics.median(each)) for each in losses))


if __name__ == "__main__":
    main()
