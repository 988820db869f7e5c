"""Tries each agent in an environment before any run starts, and notes what is known of it."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.agents.explaining.formulas import counted
from rlsuite.agents.registry import origin_of
from rlsuite.errors import RlsuiteError
from rlsuite.experiments.measures import EXACT
from rlsuite.experiments.planners import PlannerSettings
from rlsuite.experiments.task import Task
from rlsuite.mdp.average.model import judged_by
from rlsuite.mdp.graphs import mix_rows
from rlsuite.mdp.model import MDP
from rlsuite.mdp.scoring import optimum
from rlsuite.mdp.solving import chosen_method
from rlsuite.mdp.tables import traits_of
from rlsuite.protocols import Policy, offers
from rlsuite.training.limits import episode_cap
from rlsuite.training.measures import as_followed, is_tried_out, known_model, learned_values


@dataclasses.dataclass
class Preflight:
    rank_by: str = ""
    criterion: str | None = None
    about: str = ""
    settings: list[dict[str, Any]] = dataclasses.field(default_factory=list)  # with the defaults
    optimal: dict[str, float] = dataclasses.field(default_factory=dict)  # by measure
    notes: list[str] = dataclasses.field(default_factory=list)


@contextlib.contextmanager
def blaming(place: object) -> Iterator[None]:
    try:
        yield
    except RlsuiteError as error:
        raise RlsuiteError(f"{place}: {error}" if place else str(error)) from error.__cause__


def try_out(tasks: list[Task], rank_by: str | None) -> Preflight:
    """`tasks` has one for each agent, all in the same environment."""
    found, passive = Preflight(optimal=dict.fromkeys(EXACT, 0.0)), True
    models: dict[float, MDP] = {}
    offered, criterion = [], tasks[0].config.criterion
    with tasks[0].make_env() as env:
        for task in tasks:
            part = task.agent
            with blaming(f"{part.label} on {task.env.label}"):
                if part.is_planner:
                    given = PlannerSettings.parse(part.name, part.settings)
                    model = judged_by(MDP.from_env(env, given.gamma), criterion)
                    chosen_method(model, part.name)
                    found.settings.append(dict(given) | {"gamma": model.gamma})
                    mdp: MDP | None = model
                else:
                    agent = task.make_run(env).agent
                    mdp = known_model(agent, env, criterion)
                    found.settings.append(origin_of(agent, env)[2] | part.settings)
                    offered.append(_measures_of(agent, env, mdp, rank_by))
                    passive &= as_followed(agent) and not hasattr(agent, "q_values")
                if mdp:
                    optimum(models.setdefault(mdp.gamma, mdp))
        # A blind agent may need to act at random, which its greedy policy's loss would not show.
        blind = traits_of(env).aliased
        if len(models) > 1:
            found.notes.append("The discounts differ, so each exact measure is at its agent's own.")
        elif models and not traits_of(env).changes:
            (mdp,) = models.values()
            found.optimal |= _optimal_episode(mdp, env)
            aim = f"discount {mdp.gamma:g}, optimal start value"
            aim = "average reward per step, optimal gain" if criterion == "average" else aim
            found.about = (
                f"{counted(mdp.n_states, 'state')}, {counted(mdp.n_actions, 'action')}, "
                f"{aim} {optimum(mdp).start_value:z.6g}."
            )
        elif criterion == "average":
            changing = "The exact measures are of the average reward per step."
            unknown = "With no model there is no exact gain, so these are returns per episode."
            found.notes.append(changing if models else unknown)
    wishes = ["eval_return"] + ["value_error"] * passive + ["policy_loss"] * (not blind)
    found.criterion = criterion
    wishes += ["total_return"]
    found.rank_by = rank_by or next(m for m in wishes if all(m in each for each in offered))
    if models and found.rank_by == "eval_return" and not rank_by:
        found.notes.append("This world has an exact model; for less noise, rank by policy_loss.")
    return found


def _measures_of(agent: Any, env: gym.Env, mdp: MDP | None, needed: str | None) -> list[str]:
    has = {
        "eval_return": is_tried_out(env, mdp) and offers(agent, Policy),
        "policy_loss": mdp and offers(agent, Policy),
        "value_error": mdp and learned_values(agent, mdp),
        "regret": mdp,
    }
    measures = ["return", "length", "total_return", *filter(has.get, has)]
    if needed and needed not in measures:
        raise RlsuiteError(f"there is no {needed} to rank by; choose from: {', '.join(measures)}")
    return measures


def _optimal_episode(mdp: MDP, env: gym.Env) -> dict[str, float]:
    """The optimal policy's expected return and length as they are logged: undiscounted, capped."""
    chosen = np.zeros(mdp.legal.shape)
    states, policy = np.arange(mdp.n_states), optimum(mdp).policy
    chosen[states, policy] = 1
    onward, reward = mix_rows(mdp.transitions, chosen).T, mdp.expected_reward[states, policy]
    alive, total, length = mdp.start, 0.0, 0.0
    for _ in range(episode_cap(env, None)):
        total += float(alive @ reward)
        length += float(alive.sum())
        alive = onward @ alive
        if alive.sum() < 1e-12:
            break
    return {"return": total, "length": length}
