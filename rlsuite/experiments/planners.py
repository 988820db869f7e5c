"""A planner as an entry in an experiment: how its values converge, and how long it takes."""

import time
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from pydantic import Field

from rlsuite.agents.registry import make_agent
from rlsuite.arrays import Floats, Ints
from rlsuite.envs.description import describe
from rlsuite.envs.wrapping import freeze_statistics
from rlsuite.errors import RlsuiteError, unknown
from rlsuite.evaluation.measures import known_model, rms_error
from rlsuite.evaluation.scoring import score
from rlsuite.experiments.measures import EVAL_EPISODES
from rlsuite.experiments.policies import can_map, maps_of, policy_entry
from rlsuite.models.mdp import MDP, SAMPLED_STEPS, judged_by
from rlsuite.planning.bellman import action_values
from rlsuite.planning.estimate import EstimatedMDP
from rlsuite.planning.solution import Solution
from rlsuite.planning.solving import chosen_method, optimum, solve
from rlsuite.plotting.policy_map import PolicyMap
from rlsuite.runs.config import Count, RunConfig
from rlsuite.runs.estimating import estimate
from rlsuite.runs.limits import episode_cap
from rlsuite.runs.measures import TRIAL_SEED, trial_returns
from rlsuite.runs.run import passes_masks
from rlsuite.settings import Gamma, Settings
from rlsuite.spaces.coordinates import is_continuous

_MOST_POINTS, _TIMINGS = 1000, 9
_STAGES = (1, 2, 3, 4, 32)  # the iterations that are drawn, besides the last


class PlannerSettings(Settings):
    gamma: Gamma | None = None
    tol: float = Field(1e-6, gt=0)
    # With either of these two, it plans on a model that is estimated from samples.
    discretize: str | None = None
    samples: Count | None = None
    first_policy: str | int | None = None  # for pi: the action that it starts with everywhere

    @property
    def estimates(self) -> bool:
        return bool(self.discretize or self.samples)


def check(
    method: str, env: gym.Env, given: dict[str, Any], criterion: str | None
) -> tuple[dict[str, Any], MDP | None]:
    """Refuses what cannot work. Returns the settings in use, and the exact model if it is used."""
    settings = PlannerSettings.parse(method, given)
    used = settings.model_dump(exclude_none=True)
    if settings.estimates:
        # The agent that will take the samples.
        gamma = make_agent("adp", env, gamma=settings.gamma, discretize=settings.discretize).gamma
        chosen_method(judged_by(MDP.from_arrays([[[1]]], [0]), criterion), method)
        return {"gamma": gamma, "samples": SAMPLED_STEPS} | used, None
    if is_continuous(env.observation_space) and describe(env).why_no_model:
        raise RlsuiteError("a planner needs a model; to estimate one, add --discretize grid:6")
    mdp = judged_by(MDP.from_env(env, settings.gamma), criterion)
    chosen_method(mdp, method)
    _first_policy(mdp, settings)
    return {"gamma": mdp.gamma} | used, mdp


def _first_policy(mdp: MDP, settings: PlannerSettings) -> Ints | None:
    """Where the action is not allowed, the first that is."""
    if settings.first_policy is None:
        return None
    names, name = [*map(mdp.name_of_action, range(mdp.n_actions))], str(settings.first_policy)
    if name not in names:
        raise unknown("action for first_policy", name, names)
    a = names.index(name)
    return np.where(mdp.legal[:, a], a, mdp.legal.argmax(axis=1))


def _estimate(env: gym.Env, settings: PlannerSettings, config: RunConfig) -> EstimatedMDP:
    cells = {"discretize": settings.discretize, "levels": 3}
    steps = settings.samples or SAMPLED_STEPS
    return estimate(env, config.updated("estimate", steps=steps, settings=cells), settings.gamma)


def record(
    method: str, env: gym.Env, given: dict[str, Any], config: RunConfig, eval_episodes: int | None
) -> dict[str, Any]:
    settings = PlannerSettings.parse(method, given)
    sampled = _estimate(env, settings, config) if settings.estimates else None
    mdp = judged_by(sampled or MDP.from_env(env, settings.gamma), config.criterion)
    plan = partial(solve, mdp, method, tol=settings.tol, first_policy=_first_policy(mdp, settings))
    truth = optimum(mdp).values
    finite, errors = np.isfinite(truth), []

    stages: dict[int, Floats] = {}

    def note(values: Floats) -> None:
        errors.append(rms_error(mdp, values[finite], truth[finite]))
        if len(errors) in _STAGES and can_map(mdp):
            stages[len(errors)] = values.copy()

    plan(callback=note)
    # Timed apart, with nothing left to compile and nobody watching.
    times: list[float] = []
    while len(times) < _TIMINGS and sum(times) < 0.5:
        started = time.perf_counter()
        solution = plan()
        times.append(time.perf_counter() - started)

    kept = np.linspace(1, len(errors), min(len(errors), _MOST_POINTS)).round().astype(int).tolist()
    curves: dict[str, list[float]] = {
        "iteration": kept,
        "value_error": [errors[i - 1] for i in kept],
        "delta": [float(solution.deltas[i - 1]) for i in kept],
    }
    found: dict[str, Any] = {"curves": curves, "seconds": float(np.median(times))}
    if sampled:
        # Its values are those of the estimate, so only real episodes can judge it.
        agent, episodes = sampled.agent(solution), eval_episodes or EVAL_EPISODES
        freeze_statistics(env)
        cap, masks = episode_cap(env, config.max_episode_steps), passes_masks(env, config.masks)
        returns = trial_returns(agent, env, TRIAL_SEED + (config.seed or 0), cap, masks)
        final = {"eval_return": np.fromiter(returns, float, episodes).mean()}
        curves["step"] = [sampled.coverage.steps] * len(kept)
        found |= maps_of(agent, env, known_model(agent, env, config.criterion))
    else:
        exact = score(solution.policy, mdp)
        final = {"policy_loss": exact.policy_loss}
        found |= {
            "policy_value": exact.policy_value,
            "policy": policy_entry(solution.policy, env, mdp),
        }
        found |= _maps(method, stages, solution, mdp, env) if can_map(mdp) else {}
    curves |= {name: [np.nan] * (len(kept) - 1) + [value] for name, value in final.items()}
    return found


def _maps(
    method: str, stages: dict[int, Floats], solution: Solution, mdp: MDP, env: gym.Env
) -> dict[str, Any]:
    final, early = PolicyMap.of_solution(solution, mdp, env).as_data(), []
    for k, values in stages.items():
        if k < solution.iterations and solution.gain is None:
            q = action_values(mdp, values)
            # Policy iteration's values are those of a policy, and the others' lead to one.
            policy = (-np.abs(q - values[:, None]) if method == "pi" else q).argmax(axis=1)
            early.append((k, PolicyMap.of_model(policy, values, mdp, env).as_data()))
    return {"map": final, "stages": [*early, (solution.iterations, final)]}
