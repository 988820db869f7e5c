"""One run, with all that it needs, so that any process on any machine can do it."""

import contextlib
import functools
import hashlib
import importlib.metadata
import math
import platform
import sys
import tempfile
import threading
import warnings
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from rlsuite.agents.registry import agent_class, make_agent
from rlsuite.agents.tabular.tabular_agent import TabularAgent
from rlsuite.envs.checking import described
from rlsuite.envs.registry import make_env
from rlsuite.envs.wrapping import wrapped
from rlsuite.evaluation.measures import exact_score, known_model, learned_actions
from rlsuite.evaluation.scoring import acts_by_state
from rlsuite.experiments import planners
from rlsuite.experiments.measures import EVAL_EPISODES
from rlsuite.experiments.policies import maps_of, policy_entry
from rlsuite.planning.planners import PLANNERS
from rlsuite.protocols import Predictor, offers
from rlsuite.runs.config import RunConfig
from rlsuite.runs.measures import Evaluator
from rlsuite.runs.run import Pace, Run
from rlsuite.runs.threads import one_thread
from rlsuite.spaces.coordinates import is_continuous

Record = dict[str, Any]


class Failure(TypedDict):
    env: str
    agent: str
    seed: int | None
    error: str


# Compiling and redirecting output are for one thread at a time, and a Dask worker has several.
_ONE_AT_A_TIME = threading.Lock()


class Participant(NamedTuple):
    """An agent, a planner or an environment."""

    name: Any
    label: str
    settings: dict[str, Any]
    file: str = ""  # a world's or a plug-in's, which `name` starts with
    content: bytes = b""
    specs: tuple[EnvSpec, ...] = ()  # how an environment's id is registered

    @property
    def is_planner(self) -> bool:
        return self.name in PLANNERS

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()[:16] if self.content else ""

    def local_name(self) -> Any:
        """The name to use here: that of a copy, where the file is missing or has changed."""
        path = Path(self.file).expanduser()
        if not self.file or (path.is_file() and path.read_bytes() == self.content):
            return self.name
        copy = Path(_scratch().name, self.digest, path.name)
        copy.parent.mkdir(exist_ok=True)
        copy.write_bytes(self.content)
        return f"{copy}{self.name.removeprefix(self.file)}"


@functools.cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="rlsuite-")


class Task(NamedTuple):
    key: str
    env: Participant
    agent: Participant
    config: RunConfig
    stops: list[int]
    discretize: str | None = None
    eval_episodes: int | None = None

    @property
    def seed(self) -> int | None:
        return None if self.agent.is_planner else self.config.seed

    def make_env(self) -> gym.Env:
        cap = self.config.max_episode_steps
        limit = {"max_episode_steps": cap} if cap else {}
        gym.registry.update({spec.id: spec for spec in self.env.specs})
        env = make_env(self.env.local_name(), **self.env.settings | limit)
        return wrapped(env, self.config.wrappers)

    def settings_in(self, env: gym.Env) -> dict[str, Any]:
        """The agent's own, and the experiment's cells if it needs a table of a continuous space."""
        part = self.agent
        if not (self.discretize and is_continuous(env.observation_space)):
            return part.settings
        is_tabular = part.is_planner or issubclass(agent_class(part.local_name()), TabularAgent)
        return {"discretize": self.discretize} | part.settings if is_tabular else part.settings

    def make_run(self, env: gym.Env) -> Run:
        agent = make_agent(self.agent.local_name(), env, seed=self.seed, **self.settings_in(env))
        run, can_try = Run(agent, env, self.config), offers(agent, Predictor)
        if can_try or known_model(agent, env):
            always = can_try and bool(self.eval_episodes)
            run.evaluator = Evaluator(run.engine, self.config.criterion, always)
        return run


def execute(task: Task) -> Record:
    """The run's record, as plain data. That of a failed run holds only `error`."""
    with (
        _ONE_AT_A_TIME,
        one_thread(only=None),
        contextlib.redirect_stdout(sys.stderr),
        warnings.catch_warnings(record=True) as caught,
    ):
        try:
            with task.make_env() as env:
                if task.agent.is_planner:
                    record = planners.record(
                        task.agent.name, env, task.settings_in(env), task.config, task.eval_episodes
                    )
                else:
                    record = _train(task, env)
        except (Exception, SystemExit) as error:
            return {"error": described(error)}
    said = sorted({str(warning.message) for warning in caught})
    return record | {"warnings": said, "versions": _versions()}


def _train(task: Task, env: gym.Env) -> Record:
    run, curves = task.make_run(env), _Curves(task.stops, task.eval_episodes or EVAL_EPISODES)
    history = run.go([curves])
    record = {"curves": curves.columns, "seconds": history.seconds}
    if not offers(run.agent, Predictor):
        return record
    if mdp := known_model(run.agent, env, run.config.criterion):
        record["policy_value"] = exact_score(run.agent, mdp).policy_value
        if acts_by_state(run.agent, mdp):
            record["policy"] = policy_entry(learned_actions(run.agent, mdp), env, mdp)
    return record | maps_of(run.agent, env, mdp)


class _Curves:
    """A watcher that halts the run at each of `stops`, and measures it there."""

    def __init__(self, stops: list[int], eval_episodes: int) -> None:
        self._stops, self._eval_episodes = stops[::-1], eval_episodes
        self._episodes, self._total = 0, 0.0
        self._means = {"return": math.nan, "length": math.nan}
        self.columns: dict[str, list[float]] = {}

    def __call__(self, run: Run) -> Pace:
        unit = "steps" if run.config.steps else "episodes"
        done = getattr(run.history, unit)
        if done == self._stops[-1]:
            self._stops.pop()
            for name, value in self._measure(run).items():
                self.columns.setdefault(name, []).append(value)
        return Pace(**{unit: self._stops[-1] - done}) if self._stops else Pace(stop=True)

    def _measure(self, run: Run) -> dict[str, float]:
        history = run.history
        returns, lengths = history._returns[self._episodes :], history._lengths[self._episodes :]
        self._episodes, gained = history.episodes, float(np.sum(returns))
        self._total += gained
        if count := len(returns):  # where no episode has ended since, the last means stand
            self._means = {"return": gained / count, "length": int(np.sum(lengths)) / count}
        found = {
            "episode": history.episodes,
            "step": history.steps,
            **self._means,
            "total_return": self._total,
        }
        if run.evaluator is None:
            return found
        # The last point decides the ranking, so a policy that must be tried out is tried longer.
        episodes = min(10, self._eval_episodes) if self._stops else self._eval_episodes
        return found | run.evaluator.measure_all(episodes)


@functools.cache
def _versions() -> str:
    names = {"rlsuite", "gymnasium", "numba", "numpy", "scipy"}
    found = [
        f"{name} {package.version}"
        for name in sorted(names)
        for package in list(importlib.metadata.distributions(name=name))[:1]
    ]
    machine = f"{platform.system()} {platform.machine()}"
    return ", ".join([*found, f"Python {platform.python_version()} on {machine}"])
