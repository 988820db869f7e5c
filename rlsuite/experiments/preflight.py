"""Tries each agent in an environment before any run starts, and notes what is known of it."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.envs.description import describe
from rlsuite.errors import RlsuiteError
from rlsuite.evaluation.measures import known_model, learned_values
from rlsuite.evaluation.scoring import has_optimum, optimal_range
from rlsuite.experiments import planners
from rlsuite.experiments.design import EXACT, MEASURES
from rlsuite.experiments.fairness import differences
from rlsuite.experiments.task import Task
from rlsuite.models.graphs import mix_rows
from rlsuite.models.mdp import MDP
from rlsuite.models.pomdp import observes_in_part
from rlsuite.origin import origin_of
from rlsuite.planning.solving import optimum
from rlsuite.protocols import Predictor, as_followed, offers
from rlsuite.runs.limits import episode_cap
from rlsuite.runs.measures import is_tried_out
from rlsuite.terminal import counted


@dataclasses.dataclass
class Setup:
    rank_by: str = ""
    discount_free: str = ""  # what to rank by where discounts differ
    about: str = ""
    settings: list[dict[str, Any]] = dataclasses.field(default_factory=list)  # with the defaults
    optimal: dict[str, float] = dataclasses.field(default_factory=dict)  # by measure
    notes: list[str] = dataclasses.field(default_factory=list)

    def hold_for_any_world(self) -> None:
        """Forget what is true only of the first seed's world."""
        self.about = "each seed has a world of its own. A planner solves only the first."
        self.optimal = {name: self.optimal[name] for name in EXACT}


@contextlib.contextmanager
def blaming(place: object) -> Iterator[None]:
    try:
        yield
    except RlsuiteError as error:
        raise RlsuiteError(f"{place}: {error}" if place else str(error)) from error.__cause__


def try_out(tasks: list[Task], rank_by: str | None) -> Setup:
    """`tasks` has one for each agent, all in the same environment."""
    found, passive = Setup(optimal=dict.fromkeys(EXACT, 0.0) | {"optimal_action": 100}), True
    models: dict[float, MDP] = {}
    discounts: set[float] = set()  # of those that are ranked
    offered, criterion = [], tasks[0].config.criterion
    with tasks[0].make_env() as env:
        for task in tasks:
            part = task.agent
            with blaming(f"{part.label} on {task.env.label}"):
                if part.is_planner:
                    used, mdp = planners.check(part.name, env, task.settings_in(env), criterion)
                    found.settings.append(used)
                else:
                    agent = task.make_run(env).agent
                    mdp = known_model(agent, env, criterion)
                    found.settings.append(origin_of(agent).settings | part.settings)
                    offered.append(_measures_of(agent, env, mdp, rank_by, task.eval_episodes))
                    discounts |= {mdp.gamma} if mdp else set()
                    passive &= as_followed(agent) and not hasattr(agent, "q_values")
                if mdp:
                    optimum(models.setdefault(mdp.gamma, mdp))
        # A blind agent may need to act at random, which its greedy policy's loss would not show.
        pomdp = describe(env).pomdp
        blind = pomdp and pomdp.n_observations == 1
        if pomdp and any(task.agent.is_planner for task in tasks):
            found.notes.append("The planners see the hidden state, which the agents cannot.")
        is_tried = is_tried_out(env, next(iter(models.values()), None))
        if len(models) > 1:
            found.notes.append("The discounts differ, so each exact measure is at its agent's own.")
        elif models and not describe(env).changes:
            (mdp,) = models.values()
            found.optimal |= {} if observes_in_part(mdp) else _optimal_episode(mdp, env)
            aim = f"discount {mdp.gamma:g}, optimal start value"
            aim = "average reward per step, optimal gain" if criterion == "average" else aim
            low, high = (f"{bound:z.6g}" for bound in optimal_range(mdp))
            best = (
                high if low == high else f"at most {high}" if low == "nan" else f"{low} to {high}"
            )
            found.about = (
                f"{counted(mdp.n_states, 'state')}, {counted(mdp.n_actions, 'action')}, "
                f"{aim} {best}."
            )
        elif criterion == "average":
            changing = "The exact measures are of the average reward per step."
            unknown = "With no model there is no exact gain, so these are returns per episode."
            found.notes.append(changing if models else unknown)
    found.discount_free = _first_offered(["eval_return", "return"], offered)
    wishes = ["eval_return"] * is_tried + ["value_error"] * passive + ["policy_loss"] * (not blind)
    found.rank_by = rank_by or _first_offered([*wishes, "total_return"], offered)
    if len(discounts) > 1 and found.rank_by in EXACT:
        found.notes.append(unrankable(found.rank_by, found.discount_free))
        found.rank_by = found.discount_free
    elif len(models) == 1 and offered and found.rank_by == "eval_return" and not rank_by:
        found.notes.append("This world has an exact model; for less noise, rank by policy_loss.")
    if differing := differences([task.agent for task in tasks], found.settings):
        found.notes.append(differing)
    return found


def _first_offered(wishes: list[str], offered: list[list[str]]) -> str:
    return next(measure for measure in wishes if all(measure in each for each in offered))


def unrankable(measure: str, instead: str) -> str:
    cure = "; for that of the learned policies, give --eval-episodes" * (instead == "return")
    return (
        f"The {MEASURES[measure].title} at one discount cannot be ranked against that at another, "
        f"so the ranking is by undiscounted return{cure}."
    )


def _measures_of(
    agent: Any, env: gym.Env, mdp: MDP | None, needed: str | None, eval_episodes: int | None
) -> list[str]:
    has = {
        "eval_return": (eval_episodes or is_tried_out(env, mdp)) and offers(agent, Predictor),
        "policy_loss": mdp and offers(agent, Predictor) and has_optimum(agent, mdp),
        "value_error": mdp and learned_values(agent, mdp),
        "regret": mdp and not observes_in_part(mdp),
    }
    has["optimal_action"] = has["regret"]
    has["full_value_error"] = has["start_error"] = has["value_error"]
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
