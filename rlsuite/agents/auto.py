"""`auto`: the agent, settings and budget that suit a world, going by its description.

The rules read its spaces, and of a known model its size, branching and largest reward. They never
read its name, and never solve it. `benchmarks/defaults.py` measures them.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rlsuite.envs.description import WorldDescription
from rlsuite.errors import RlsuiteError
from rlsuite.models.mdp import MDP
from rlsuite.models.observed import observed_in
from rlsuite.models.pomdp import hides_state
from rlsuite.settings import Gamma, Settings
from rlsuite.spaces.coordinates import Coordinates, has_continuous_part
from rlsuite.spaces.growing import EXACT
from rlsuite.spaces.numbering import is_continuous
from rlsuite.terminal import rounded

_FEWEST_STEPS = 200_000
_MOST_IN_PYTHON = 500_000
_MOST_UNMODELLED_STATES = 100_000  # more would not be visited at the speed of Python
_MOST_HISTORIES, _LONGEST_MEMORY = 500_000, 8
_MANY_ACTIONS, _MANY_OUTCOMES = 10, 60  # of one state
_FAR_SIGHTED = 0.999


class Auto:
    """Chooses an agent, its settings and a budget from the world's description.

    A finite world gets a tabular agent, with a memory if its state is hidden, and a continuous one
    gets tiles or a network. Your own settings and budget replace the chosen ones.
    """

    class Settings(Settings):
        gamma: Gamma = 0.99


class Choice(NamedTuple):
    agent: str
    settings: dict[str, Any]
    steps: int
    reason: str
    masks: bool = False


def choose(
    world: WorldDescription, asked: Mapping[str, Any], criterion: str | None = None
) -> Choice:
    """`asked` are the user's own settings."""
    given = {} if asked.get("gamma") is None else {"gamma": asked["gamma"]}
    if is_far_sighted := criterion == "average" and not given:
        given = {"gamma": _FAR_SIGHTED}
    own = {} if world.gamma is None else {"gamma": world.gamma}
    gamma = Auto.Settings.parse("auto", own | given).gamma
    if (mdp := world.model) is None and (asked.get("discretize") or asked.get("memory")):
        choice = Choice("q", {}, 3_000_000, "cells and a memory are for a table")
    elif mdp is None:
        choice = _without_model(world)
    elif hides_state(mdp):
        choice = _for_hidden_state(world, mdp)
    else:
        choice = _for_table(world, mdp, gamma, criterion)
    if is_far_sighted and choice.agent == "differential-q":  # which does not discount
        given = {}
    if mdp and has_continuous_part(world.env.observation_space):
        given["discretize"] = EXACT
    is_unlisted = "discretize" in given and not observed_in(mdp)  # so its table grows in Python
    most = _MOST_IN_PYTHON if world.why_no_simulator or is_unlisted else math.inf
    return choice._replace(
        settings=choice.settings | given,
        steps=rounded(min(max(choice.steps, _FEWEST_STEPS), most)),
        masks=bool(mdp and world.explores and mdp.action_masks is not None),
    )


def _for_table(world: WorldDescription, mdp: MDP, gamma: float, criterion: str | None) -> Choice:
    pairs, outcomes = int(mdp.legal.sum()), len(mdp.next_state)
    if world.changes:
        kappa = float(f"{1e-4 * np.abs(mdp.reward).max():.1g}")
        settings = {"alpha": 0.5, "kappa": kappa, "model_window": 1}
        steps = 2 * world.core.change_at + 1000 * pairs
        return Choice("dyna-q", settings, steps, "the world changes, so it must keep looking")
    # An agent that follows the rewards it has seen would settle for a small one nearby.
    horizon = 1 / (1 - gamma) if gamma < 1 else mdp.n_states
    optimism = {"r_plus": float(f"{2 * mdp.reward.max(initial=0) * horizon:.2g}")}
    if outcomes == pairs and not np.any(mdp.reward_std):
        reason = "each action has one outcome, so one try of each is enough"
        return Choice(
            "sweeping",
            {"n_e": 1} | optimism,
            _steps_for(pairs, (200, 1_000_000), (50, 50_000_000)),
            reason,
        )
    is_dense = mdp.n_actions > _MANY_ACTIONS or outcomes > _MANY_OUTCOMES * mdp.n_states
    if is_dense and mdp.n_states > 1:
        reason = "a state has too many outcomes to count a model quickly"
        agent = "differential-q" if criterion == "average" else "q"
        return Choice(agent, {}, _steps_for(pairs, (30_000, 3_000_000), (6000, 20_000_000)), reason)
    steps = _steps_for(pairs, (10_000, 1_000_000), (3000, 3_000_000), (100, 50_000_000))
    n_e = rounded(min(max(steps / (10 * pairs), 5), 1000))
    settings = {"n_e": n_e, "planning_steps": 5} | optimism
    return Choice("adp", settings, steps, "a state has few outcomes, so a model is quick to count")


def _steps_for(pairs: int, *rates: tuple[int, int]) -> int:
    """Each rate is the steps for a state-action pair, up to a total. Larger worlds get fewer."""
    return max(min(each * pairs, total) for each, total in rates)


def _for_hidden_state(world: WorldDescription, mdp: MDP) -> Choice:
    seen = observed_in(mdp)
    shown = len(seen.observations) if seen else Coordinates(world.env.observation_space).count
    longest = math.log(_MOST_HISTORIES, max(shown * mdp.n_actions, 2))
    memory = min(int(longest), _LONGEST_MEMORY)
    settings = {"memory": memory} if memory > 1 else {}
    steps = min(30_000 * int(mdp.legal.sum()) * max(memory, 1), 10_000_000)
    return Choice("q", settings, steps, "the state is hidden, so it needs what came before")


def _without_model(world: WorldDescription) -> Choice:
    try:
        box = Coordinates(world.env.observation_space)
    except RlsuiteError:
        box = None
    if box is None or world.has_few_floats():
        return Choice("q-explore", {}, 1_000_000, "its observations can only be listed as it goes")
    if box.count <= _MOST_UNMODELLED_STATES and not is_continuous(world.env.action_space):
        reason = "its states are few, and a model makes the most of each step"
        return Choice("adp", {"n_e": 30, "planning_steps": 20}, 300_000, reason)
    is_bounded = np.isfinite([box.low, box.high]).all()
    if box.size <= 2 and is_bounded and math.prod(world.env.action_space.shape or ()) == 1:
        settings = {"features": "tiles:10x10", "lam": 0.9, "epsilon": "1000/(10000+step)"}
        return Choice("linear-sarsa", settings, 1_000_000, "tiles can cover so small a space")
    return Choice("ppo", {}, 400_000, "the observations are too many for a table, or for tiles")
