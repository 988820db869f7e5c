"""The contract that every agent keeps, as checks that name what an agent does wrong."""

import copy
import itertools
import random
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rlsuite import protocols
from rlsuite.agents.checkpoint import archive, saving
from rlsuite.agents.registry import agent_class, make_agent
from rlsuite.envs.description import describe
from rlsuite.envs.registry import make_env
from rlsuite.errors import RlsuiteError, blaming
from rlsuite.runs.api import train
from rlsuite.runs.engines.compiled import why_not_compiled
from rlsuite.runs.learning_check import COSTLY_LAST_STATE, DELAYED_COST, TinyWorld
from rlsuite.runs.run import passes_masks

_STEPS = 1500
_CAP = 50


class Finding(NamedTuple):
    name: str
    status: str  # "ok", "failed", "warning" or "skipped"
    detail: str = ""


class _Skip(RlsuiteError):
    pass


class _Warning(RlsuiteError):
    """A slow learner may be no mistake."""


def _require(condition: Any, mistake: str) -> None:
    if not condition:
        raise RlsuiteError(mistake)


class _Trial:
    """An agent, in the loop that a user would write."""

    def __init__(self, cls: type, env: str, settings: dict[str, Any]) -> None:
        self.cls, self.settings = cls, settings
        self.twin = partial(_Trial, cls, env, settings)  # makes another, as this one began
        self.env = make_env(env)
        self.agent = make_agent(cls, self.env, seed=1, **settings)
        self.obs, self.info = self.env.reset(seed=1)
        self.length = 0

    def mask(self, key: str = "mask") -> dict[str, Any]:
        passed = passes_masks(self.env, False) and "action_mask" in self.info
        return {key: self.info["action_mask"]} if passed else {}

    def step(self, action: Any = None) -> Any:
        action = self.agent.act(self.obs, **self.mask()) if action is None else action
        obs = self.obs
        self.obs, reward, terminated, truncated, self.info = self.env.step(action)
        self.length += 1
        truncated = truncated or self.length == _CAP
        outcome = reward, self.obs, terminated, truncated
        self.agent.observe(obs, action, *outcome, **self.mask("next_mask"))
        if terminated or truncated:
            self.restart()
        return np.asarray(action).tolist()

    def restart(self) -> None:
        (self.obs, self.info), self.length = self.env.reset(), 0

    def actions(self, steps: int = _STEPS) -> list[Any]:
        return [self.step() for _ in range(steps)]

    def needs(self, interface: type) -> None:
        if methods := protocols.missing(self.agent, interface):
            raise _Skip(f"it has no {' or '.join(methods)}")

    def train(self, engine: str) -> Any:
        return train(
            self.agent, self.env, steps=_STEPS, seed=1, engine=engine, max_episode_steps=_CAP
        )


def acts_legally(trial: _Trial) -> None:
    trial.train("gym")


def repeats_with_the_same_seed(trial: _Trial) -> None:
    def shared_generators() -> Any:
        legacy: Any = np.random.get_state()  # noqa: NPY002
        return random.getstate(), legacy[1].tobytes(), legacy[2]

    before = shared_generators()
    first, second = trial.actions(), trial.twin().actions()
    fix = "draw from np.random.default_rng(seed), kept on self"
    _require(shared_generators() == before, f"it uses a global generator; {fix}")
    _require(first == second, f"two agents with one seed acted differently; {fix}")


def learns_from_actions_it_did_not_choose(trial: _Trial) -> None:
    space = copy.deepcopy(trial.env.action_space)
    space.seed(1)
    for _ in range(_STEPS // 10):
        trial.step(space.sample(**trial.mask()))
    trial.actions(10)


def predict_changes_nothing(trial: _Trial) -> None:
    trial.needs(protocols.Predictor)
    taken = []
    for _ in range(_STEPS // 5):
        first, second = (trial.agent.predict(trial.obs, **trial.mask()) for _ in range(2))
        _require(trial.env.action_space.contains(first), f"predict gave the illegal {first!r}")
        _require(np.array_equal(first, second), "predict varies; break ties the same way each time")
        taken.append(trial.step())
    undisturbed = trial.twin().actions(len(taken))
    _require(taken == undisturbed, "calling predict changed later actions; it must only read")


def probabilities_sum_to_one(trial: _Trial) -> None:
    trial.needs(protocols.StochasticPolicy)
    if not isinstance(space := trial.env.action_space, gym.spaces.Discrete):
        raise _Skip("the actions are not discrete")
    for _ in range(_STEPS // 10):
        p = np.asarray(trial.agent.action_probabilities(trial.obs, **trial.mask()))
        is_valid = p.shape == (space.n,) and (p >= 0).all() and np.isclose(p.sum(), 1)
        _require(is_valid, f"action_probabilities gave {p}; give one an action, summing to 1")
        trial.step()


def survives_an_abandoned_episode(trial: _Trial) -> None:
    trial.needs(protocols.Episodic)
    for steps in (0, 1, 2, 3, 20):
        trial.actions(steps)
        trial.agent.end_episode()
        trial.restart()


def continues_from_a_checkpoint(trial: _Trial) -> None:
    trial.needs(protocols.Saveable)
    twin = trial.twin()
    for each in trial, twin:
        each.actions(_STEPS // 2)
        each.actions(1 if each.length == 0 else 0)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "agent.npz")
        archive.write(file, {"agent": saving.describe(twin.agent, twin.env)})
        code = {key: value for key, value in trial.settings.items() if callable(value)}
        twin.agent = saving.load(file, trial.cls, **code)
    mistake = "a loaded agent acted differently; state_dict must hold everything, the generator too"
    _require(trial.actions() == twin.actions(), mistake)


def engines_agree(trial: _Trial) -> None:
    if reason := why_not_compiled(trial.agent, describe(trial.env)):
        raise _Skip(f"it runs on the gym engine only: {reason}")
    twin = trial.twin()
    first, second = trial.train("compiled"), twin.train("gym")
    tables = zip(_leaves(trial.agent.state_dict()), _leaves(twin.agent.state_dict()), strict=True)
    same = all(itertools.starmap(np.array_equal, [(first.returns, second.returns), *tables]))
    _require(same, "the compiled and gym engines gave different results")


def _leaves(state: Any) -> Iterator[Any]:
    for value in state.values() if isinstance(state, dict) else state:
        yield from _leaves(value) if isinstance(value, dict | list) else [value]


def _learns(trial: _Trial, world: TinyWorld) -> None:
    trial.needs(protocols.Predictor)
    try:
        agent = make_agent(trial.cls, world.env(), seed=1, **trial.settings)
    except RlsuiteError as error:
        raise _Skip(f"it cannot be made for a world of 3 states and 4 actions: {error}") from None
    try:
        with blaming(trial.cls), np.errstate(all="ignore"):
            mistake = world.mistake(agent)
    except RlsuiteError as error:
        mistake = f"it failed in a world where {world.about}: {error}"
    if mistake:
        raise _Warning(mistake)


def learns_a_delayed_cost(trial: _Trial) -> None:
    _learns(trial, DELAYED_COST)


def looks_no_further_than_the_end(trial: _Trial) -> None:
    _learns(trial, COSTLY_LAST_STATE)


_CHECKS = (
    acts_legally,
    repeats_with_the_same_seed,
    learns_from_actions_it_did_not_choose,
    predict_changes_nothing,
    probabilities_sum_to_one,
    survives_an_abandoned_episode,
    continues_from_a_checkpoint,
    engines_agree,
    learns_a_delayed_cost,
    looks_no_further_than_the_end,
)
# Every later check would fail for the same cause.
_FOUNDATIONS = (acts_legally, repeats_with_the_same_seed)


def check_agent(agent: str | type, env: str, settings: dict[str, Any]) -> list[Finding]:
    cls = agent_class(agent)
    findings, broken = [], False
    for check in _CHECKS:
        name, trial = check.__name__.replace("_", " "), _Trial(cls, env, settings)
        try:
            if broken:
                raise _Skip("fix the failure above first")
            with blaming(cls):
                check(trial)
            findings.append(Finding(name, "ok"))
        except _Skip as reason:
            findings.append(Finding(name, "skipped", str(reason)))
        except _Warning as mistake:
            findings.append(Finding(name, "warning", str(mistake)))
        except RlsuiteError as mistake:
            findings.append(Finding(name, "failed", str(mistake)))
            broken = check in _FOUNDATIONS
    return findings
