"""The contract that every agent keeps, as checks that name what an agent does wrong."""

import copy
import random
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rlsuite import protocols
from rlsuite.agents.checkpoint import archive, saving
from rlsuite.agents.registry import AUTO, agent_class, make_agent
from rlsuite.envs.description import describe
from rlsuite.envs.mdp_env import MDPEnv
from rlsuite.errors import RlsuiteError, blaming
from rlsuite.evaluation.measures import known_model, learned_values
from rlsuite.evaluation.scoring import values_of
from rlsuite.models.mdp import MDP
from rlsuite.planning.solving import optimum
from rlsuite.policies.forms import policy_of
from rlsuite.runs.api import train
from rlsuite.runs.engines.compiled import why_not_compiled
from rlsuite.runs.engines.engine import Episode, GymEngine, alike
from rlsuite.runs.history import History

_STEPS = 1500
_CAP = 50
_LEARNING_STEPS = 3000
_RIGHT = 2  # in a tiny world; not the first action, which an agent that learns nothing would take
_SLACK = 1.0  # in a learned value
Maker = Callable[[], gym.Env]


class Finding(NamedTuple):
    name: str
    status: str  # "ok", "failed", "warning" or "skipped"
    detail: str = ""


class _Skip(RlsuiteError):
    pass


def _require(condition: Any, mistake: str) -> None:
    if not condition:
        raise RlsuiteError(mistake)


class _Trial:
    """An agent in an environment, which a check takes through it a step at a time."""

    def __init__(self, cls: type, env: Maker, settings: dict[str, Any]) -> None:
        self.cls, self.settings = cls, settings
        self.twin = partial(_Trial, cls, env, settings)  # makes another, as this one began
        # In a derived table both engines draw alike, and only the agent can use a global generator.
        world = describe(env())
        self.env = world.simulated(False).env if world.explores and world.model else world.env
        self.agent = agent = make_agent(cls, self.env, seed=1, **settings)
        self.engine = GymEngine(agent, describe(self.env), History(agent), 1, _CAP, masks=False)

    @property
    def episode(self) -> Episode:
        self.engine.episode = self.engine.episode or self.engine.start_episode()
        return self.engine.episode

    def ask(self, method: Callable[..., Any]) -> Any:
        obs, mask = self.episode.obs, self.episode.mask
        return method(obs) if mask is None else method(obs, mask=mask)

    def step(self) -> object:
        self.engine.advance(1, 1)
        return self.engine.last and np.asarray(self.engine.last.action).tolist()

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
        trial.episode.pending = space.sample(trial.episode.mask)
        trial.step()
    trial.actions(10)


def predict_changes_nothing(trial: _Trial) -> None:
    trial.needs(protocols.Predictor)
    taken = []
    for _ in range(_STEPS // 5):
        first, second = (trial.ask(trial.agent.predict) for _ in range(2))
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
        p = np.asarray(trial.ask(trial.agent.action_probabilities))
        is_valid = p.shape == (space.n,) and (p >= 0).all() and np.isclose(p.sum(), 1)
        _require(is_valid, f"action_probabilities gave {p}; give one an action, summing to 1")
        trial.step()


def survives_an_abandoned_episode(trial: _Trial) -> None:
    trial.needs(protocols.Episodic)
    for steps in (0, 1, 2, 3, 20):
        trial.actions(steps)
        trial.agent.end_episode()
        trial.engine.episode = None


def continues_from_a_checkpoint(trial: _Trial) -> None:
    trial.needs(protocols.Saveable)
    twin = trial.twin()
    for each in trial, twin:
        each.actions(_STEPS // 2)
        each.actions(0 if each.engine.episode else 1)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "agent.npz")
        archive.write(file, {"agent": saving.describe(twin.agent, twin.env)})
        code = {key: value for key, value in trial.settings.items() if callable(value)}
        twin.engine.agent = saving.load(file, trial.cls, **code)
    mistake = "a loaded agent acted differently; state_dict must hold everything, the generator too"
    _require(trial.actions() == twin.actions(), mistake)


def engines_agree(trial: _Trial) -> None:
    if reason := why_not_compiled(trial.agent, describe(trial.env)):
        raise _Skip(f"it runs on the gym engine only: {reason}")
    twin = trial.twin()
    first, second = trial.train("compiled"), twin.train("gym")
    same = alike(trial.agent.state_dict(), twin.agent.state_dict())
    _require(same and alike(first.returns, second.returns), "the engines gave different results")


def learns_a_delayed_cost(trial: _Trial) -> None:
    _learns(
        trial,
        "a free step leads to a larger cost",
        right=[(2, -2.0, True), (2, -5.0, True)],
        wrong=[(1, 0.0, False), (2, -8.0, True)],
        advice="check the update's signs, and that it adds the next state's value",
    )


def looks_no_further_than_the_end(trial: _Trial) -> None:
    _learns(
        trial,
        "an episode can terminate in a costly state",
        right=[(1, -1.0, True), (2, -5.0, True)],
        wrong=[(2, -3.0, True), (2, -8.0, True)],
        advice="when terminated is true, the next state must count for 0",
    )


def _learns(trial: _Trial, about: str, right: list[tuple], wrong: list[tuple], advice: str) -> None:
    """Train in a world where episodes start in state 0 or 1, and state 2 is a dead end.

    `right` has the next state, reward and termination of the right action in each, and `wrong`
    those of the three others. Rewards are costs, so that even a greedy agent tries every action.
    """
    trial.needs(protocols.Predictor)
    right, wrong = ([*outcomes, (2, 0.0, True)] for outcomes in (right, wrong))
    rows = [(s, a, *(right if a == _RIGHT else wrong)[s], 1.0) for s, a in np.ndindex(3, 4)]
    names = "state", "action", "next_state", "reward", "terminated", "probability"
    columns: Any = dict(zip(names, zip(*rows, strict=True), strict=True))
    env = MDPEnv(MDP.from_outcomes(3, 4, **columns, start=[0.5, 0.5, 0], gamma=0.9))
    try:
        agent = make_agent(trial.cls, env, seed=1, **trial.settings)
    except RlsuiteError as error:
        raise _Skip(f"it cannot be made for a world of 3 states and 4 actions: {error}") from None
    try:
        with blaming(trial.cls), np.errstate(all="ignore"):
            train(agent, env, steps=_LEARNING_STEPS, seed=1)
            mistake = next(_mistakes(agent, known_model(agent, describe(env)) or env.mdp), None)
    except RlsuiteError as error:
        raise RlsuiteError(f"it failed in a world where {about}: {error}") from None
    where = f"after {_LEARNING_STEPS:,} steps in a world where {about}"
    _require(not mistake, f"{where}, it {mistake}; {advice}")


def _mistakes(agent: object, mdp: MDP) -> Iterator[str]:
    if not protocols.as_followed(agent):
        q = optimum(mdp).q_values
        for s, a in enumerate(policy_of(agent).table(mdp)[:2]):
            if q[s, a] < (best := q[s].max()):
                worths = f"{q[s, a]:.3g} in state {s}, where one is worth {best:.3g}"
                yield f"takes an action worth {worths}"
    elif learned := learned_values(agent, mdp):
        truth = values_of(mdp, policy_of(agent, greedy=False).table(mdp))
        for s, value in enumerate(learned[0][:2]):
            if not abs(value - truth[s]) <= _SLACK:
                yield f"values state {s} at {value:.3g}, not {truth[s]:.3g}"


# If one of these fails, every later check would, for the same cause.
_FOUNDATIONS = (acts_legally, repeats_with_the_same_seed)
_INTERFACE = (
    learns_from_actions_it_did_not_choose,
    predict_changes_nothing,
    probabilities_sum_to_one,
    survives_an_abandoned_episode,
    continues_from_a_checkpoint,
    engines_agree,
)
# These only warn, since a slow learner may be no mistake.
_LEARNING = (learns_a_delayed_cost, looks_no_further_than_the_end)


def check_agent(agent: str | type, env: Maker, settings: dict[str, Any]) -> list[Finding]:
    if agent == AUTO:
        raise RlsuiteError("auto only chooses an agent; check the one that train says it chose")
    cls = agent_class(agent)
    findings, broken = [], False
    for check in (*_FOUNDATIONS, *_INTERFACE, *_LEARNING):
        name, trial = check.__name__.replace("_", " "), _Trial(cls, env, settings)
        try:
            if broken:
                raise _Skip("fix the failure above first")
            with blaming(cls):
                check(trial)
            findings.append(Finding(name, "ok"))
        except _Skip as reason:
            findings.append(Finding(name, "skipped", str(reason)))
        except RlsuiteError as mistake:
            findings.append(
                Finding(name, "warning" if check in _LEARNING else "failed", str(mistake))
            )
            broken = check in _FOUNDATIONS
    return findings
