"""The steps of `rlsuite solve` on a model from samples: estimate it, solve it, try the policy."""

import dataclasses
import time
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.cli.output import progress_bar
from rlsuite.cli.policy_text import policy_text
from rlsuite.cli.reports import played
from rlsuite.envs.description import describe
from rlsuite.envs.registry import make_env
from rlsuite.envs.statistics import freeze_statistics
from rlsuite.envs.wrapping import wrapped
from rlsuite.errors import RlsuiteError
from rlsuite.models.mdp import MDP
from rlsuite.planning.estimate import EstimatedMDP
from rlsuite.planning.solution import Solution
from rlsuite.planning.solving import solve
from rlsuite.runs.config import RunConfig
from rlsuite.runs.estimating import estimate
from rlsuite.runs.folder import check_run_output, keep

_EPISODES = 100


def solve_estimate(
    config: RunConfig, gamma: float | None, method: str, tol: float, out: Path | None
) -> tuple[dict[str, Any], str]:
    """The result, as data and as text."""
    plan = partial(solve, method=method, criterion=config.criterion or "discounted", tol=tol)
    # A fault in the options shows now, and not after the sampling.
    plan(MDP.from_arrays([[[1]]], [0]))
    if out:
        check_run_output(out)
        config.check_recordable()
    env = wrapped(make_env(str(config.env), **config.env_settings), config.wrappers)
    started = time.perf_counter()
    with progress_bar(config.steps) as update:
        mdp = estimate(env, config, gamma, [lambda run: update(run.history.steps, "sampling")])
    try:
        solution = plan(mdp)
    except RlsuiteError as error:
        raise RlsuiteError(f"in the estimate, which more --steps may mend, {error}") from None
    seconds, agent = time.perf_counter() - started, mdp.agent(solution)
    if out:
        keep(agent, env, config.updated("solve", agent="q", settings={}), out)
    freeze_statistics(env)
    trials = played(agent, env, config, config.seed or 0, _EPISODES)
    is_visited = mdp.visits.any(axis=1)
    found = {
        "estimate": True,
        "coverage": mdp.coverage._asdict(),
        "start_value": solution.start_value,
        "criterion": config.criterion or "discounted",
        "iterations": solution.iterations,
        "deltas": solution.deltas,
        "seconds": seconds,
        **trials._asdict(),
        "run_dir": out,
    }
    # No bound on the solving says how far an estimate is from the real optimum.
    found |= dict.fromkeys(("error_bound", "policies", "state_names", "action_names"))
    for key in "values", "policy", "gain", "bias":
        by_state = getattr(solution, key)
        found[key] = None if by_state is None else np.where(is_visited, by_state, np.array(None))
    return found, _policy(env, mdp, solution) + _summary(mdp, found)


def _policy(env: gym.Env, mdp: EstimatedMDP, solution: Solution) -> str:
    """Only where the rows and columns are the environment's own numbers, which mean something."""
    own = gym.spaces.Discrete(mdp.n_states), gym.spaces.Discrete(mdp.n_actions)
    spaces = [(each.observation_space, each.action_space) for each in (env, env.unwrapped)]
    if spaces != [own, own] or describe(env).pomdp:
        return ""
    if table := describe(env).own_model:
        states, actions = table.state_names, table.action_names
        mdp = dataclasses.replace(mdp, state_names=states, action_names=actions)
    is_visited = mdp.visits.any(axis=1)
    policy = np.where(is_visited, solution.policy, -1)
    return policy_text(env, mdp, policy, np.where(is_visited, solution.values, np.nan)) + "\n\n"


def _summary(mdp: EstimatedMDP, found: dict[str, Any]) -> str:
    seen, is_average = mdp.coverage, found["criterion"] == "average"
    worth = "gain" if is_average else "start value"
    terms = "average reward per step" if is_average else f"gamma = {mdp.gamma:g}"
    saved = f"Saved in {found['run_dir']}"
    lines = [
        f"This model is an estimate, from {seen.steps:,} steps in {found['seconds']:.3g} s.",
        f"Coverage: {seen.states_visited:,} of {seen.states:,} states visited. Of their "
        f"{seen.pairs:,} actions, {seen.pairs_tried:,} were tried, and "
        f"{seen.pairs_tried_10_times:,} at least 10 times.",
        f"Estimated {worth} {found['start_value']:.4g} ({terms}).",
        f"In the real environment, over {_EPISODES} episodes, its policy has mean return "
        f"{found['mean_return']:.4g}, deviation {found['std_return']:.4g}.",
        saved if found["run_dir"] else "To keep the policy as an agent, add --out DIR.",
    ]
    return "\n".join(lines)
