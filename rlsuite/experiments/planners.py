"""A planner as an entry in an experiment: how its values converge, and how long it takes."""

import time
from typing import Any

import gymnasium as gym
import numpy as np
from pydantic import Field

from rlsuite.arrays import Floats
from rlsuite.experiments.policies import describe
from rlsuite.mdp.average.model import judged_by
from rlsuite.mdp.model import MDP
from rlsuite.mdp.scoring import optimum, score
from rlsuite.mdp.solving import solve
from rlsuite.settings import Gamma, Settings
from rlsuite.training.measures import rms_error

_MOST_POINTS, _TIMINGS = 1000, 9


class PlannerSettings(Settings):
    gamma: Gamma | None = None
    tol: float = Field(1e-6, gt=0)


def record(
    method: str, env: gym.Env, given: dict[str, Any], criterion: str | None
) -> dict[str, Any]:
    settings = PlannerSettings.parse(method, given)
    mdp = judged_by(MDP.from_env(env, settings.gamma), criterion)
    truth = optimum(mdp).values
    finite, errors = np.isfinite(truth), []

    def note(values: Floats) -> None:
        errors.append(rms_error(mdp, values[finite], truth[finite]))

    solve(mdp, method, tol=settings.tol, callback=note)
    # Timed apart, with nothing left to compile and nobody watching.
    times: list[float] = []
    while len(times) < _TIMINGS and sum(times) < 0.5:
        started = time.perf_counter()
        solution = solve(mdp, method, tol=settings.tol)
        times.append(time.perf_counter() - started)

    kept = np.linspace(1, len(errors), min(len(errors), _MOST_POINTS)).round().astype(int).tolist()
    found = score(solution.policy, mdp)
    curves = {
        "iteration": kept,
        "value_error": [errors[i - 1] for i in kept],
        "policy_loss": [np.nan] * (len(kept) - 1) + [found.policy_loss],
    }
    return {
        "curves": curves,
        "seconds": float(np.median(times)),
        "policy_value": found.policy_value,
        "policy": describe(solution.policy, env, mdp),
    }
