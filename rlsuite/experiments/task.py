"""One run, with all that it needs, so that any process on any machine can do it."""

import hashlib
import math
import tempfile
import time
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, TypedDict, cast

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from pydantic import Field

from rlsuite.agents.registry import agent_class, make_agent
from rlsuite.agents.tabular.tabular_agent import TabularAgent
from rlsuite.arrays import Floats, Ints
from rlsuite.envs.description import describe
from rlsuite.envs.registry import make_env
from rlsuite.envs.wrapping import freeze_statistics, wrapped
from rlsuite.errors import RlsuiteError, unknown
from rlsuite.evaluation.measures import (
    exact_score,
    known_model,
    learned_actions,
    learned_values,
    rms_error,
)
from rlsuite.evaluation.scoring import acts_by_state, has_optimum, score
from rlsuite.experiments.policies import can_map, maps_of, policy_entry
from rlsuite.models.mdp import MDP, SAMPLED_STEPS, judged_by
from rlsuite.models.pomdp import observes_in_part
from rlsuite.origin import origin_of
from rlsuite.planning.bellman import action_values
from rlsuite.planning.planners import PLANNERS
from rlsuite.planning.solution import Solution
from rlsuite.planning.solving import chosen_method, optimum, solve
from rlsuite.plotting.policy_map import PolicyMap
from rlsuite.protocols import Predictor, offers
from rlsuite.runs.config import Count, RunConfig
from rlsuite.runs.estimating import estimate
from rlsuite.runs.measures import TRIAL_SEED, Evaluator, trial_returns
from rlsuite.runs.run import Pace, Run
from rlsuite.settings import Gamma, Settings
from rlsuite.spaces.coordinates import is_continuous

EVAL_EPISODES = 100  # at a run's last point, unless the experiment gives a number
_MOST_POINTS, _TIMINGS = 1000, 9
_STAGES = (1, 2, 3, 4, 32)  # the iterations that are drawn, besides the last


class Record(TypedDict, total=False):
    """What is stored of a run. That of a failed one holds only `error`."""

    curves: dict[str, list]
    seconds: float
    policy_value: float
    policy: dict | None  # the report's table of it
    map: dict  # this and the next two are `PolicyMap`s
    optimal_map: dict
    stages: list[tuple[int, dict]]  # a planner's, by iteration
    no_map: str  # the reason
    warnings: list[str]
    versions: str
    error: str


class Participant(NamedTuple):
    """An agent, a planner or an environment."""

    name: Any
    label: str
    settings: dict[str, object]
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


@cache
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

    def prepare(self, env: gym.Env) -> "Training | Planning":
        """Refuses what cannot work. The experiment's cells go to whatever needs a table."""
        agent, settings = self.agent, self.agent.settings
        needs_cells = self.discretize and is_continuous(env.observation_space)
        if needs_cells and (
            agent.is_planner or issubclass(agent_class(agent.local_name()), TabularAgent)
        ):
            settings = {"discretize": self.discretize} | settings
        return (Planning if agent.is_planner else Training)(self, env, settings)


class Training:
    """An agent's run. `model` is the one that scores it, and `settings` include the defaults."""

    def __init__(self, task: Task, env: gym.Env, settings: dict[str, object]) -> None:
        self._task, self._env, self._stops = task, env, task.stops[::-1]
        self.agent = agent = make_agent(task.agent.local_name(), env, seed=task.seed, **settings)
        self.settings = origin_of(agent).settings | task.agent.settings
        self._run, self._has_policy = Run(agent, env, task.config), offers(agent, Predictor)
        self.model = known_model(agent, env, task.config.criterion)
        if self._has_policy or self.model:
            always = self._has_policy and bool(task.eval_episodes)
            self._run.evaluator = Evaluator(self._run.engine, task.config.criterion, always)
        self._curves: dict[str, list[float]] = {}
        self._point = {
            "episode": 0,
            "step": 0,
            "return": math.nan,
            "length": math.nan,
            "total_return": 0.0,
        }

    def measures(self) -> list[str]:
        """Those that it can be ranked by."""
        agent, mdp, found = self.agent, self.model, ["return", "length", "total_return"]
        if self._has_policy and (self._task.eval_episodes or not mdp):
            found.append("eval_return")
        if mdp and self._has_policy and has_optimum(agent, mdp):
            found.append("policy_loss")
        if mdp and learned_values(agent, mdp):
            found += ["value_error", "full_value_error", "start_error"]
        if mdp and not observes_in_part(mdp):
            found += ["regret", "optimal_action"]
        return found

    def record(self) -> Record:
        seconds, agent, env = self._run.go([self._watch]).seconds, self.agent, self._env
        record = Record(curves=self._curves, seconds=seconds)
        if not self._has_policy:
            return record
        if mdp := known_model(
            agent, env, self._task.config.criterion
        ):  # the world may have changed
            record["policy_value"] = exact_score(agent, mdp).policy_value
            if acts_by_state(agent, mdp):
                record["policy"] = policy_entry(learned_actions(agent, mdp), env, mdp)
        return record | cast(Record, maps_of(agent, env, mdp))

    def _watch(self, run: Run) -> Pace:
        """Halts the run at each stop, and measures it there."""
        by_steps = bool(run.config.steps)
        done = run.history.steps if by_steps else run.history.episodes
        if done == self._stops[-1]:
            self._stops.pop()
            for name, value in self._measure(run).items():
                self._curves.setdefault(name, []).append(value)
        if not self._stops:
            return Pace(stop=True)
        return (
            Pace(steps=self._stops[-1] - done)
            if by_steps
            else Pace(episodes=self._stops[-1] - done)
        )

    def _measure(self, run: Run) -> dict[str, float]:
        history, point = run.history, self._point
        since = int(point["episode"])
        returns, lengths = history._returns[since:], history._lengths[since:]
        gained = float(np.sum(returns))
        point |= {"episode": history.episodes, "step": history.steps}
        point["total_return"] += gained
        if count := len(returns):  # where no episode has ended since, the last means stand
            point |= {"return": gained / count, "length": int(np.sum(lengths)) / count}
        if run.evaluator is None:
            return point
        # The last point decides the ranking, so it has the most episodes.
        episodes = self._task.eval_episodes or EVAL_EPISODES
        return point | run.evaluator.measure_all(min(10, episodes) if self._stops else episodes)


class PlannerSettings(Settings):
    gamma: Gamma | None = None
    tol: float = Field(1e-6, gt=0)
    # With either of these two, it plans on a model that is estimated from samples.
    discretize: str | None = None
    samples: Count | None = None
    first_policy: str | int | None = None  # for pi: the action that it starts with everywhere


class Planning:
    """A planner's run: how its values converge, and how fast. `model` is the exact one."""

    def __init__(self, task: Task, env: gym.Env, settings: dict[str, object]) -> None:
        self._task, self._env, self._method = task, env, task.agent.name
        self._given = given = PlannerSettings.parse(self._method, settings)
        self.model: MDP | None = None
        if given.discretize or given.samples:
            sampler = make_agent("adp", env, gamma=given.gamma, discretize=given.discretize)
            self.settings = {"gamma": sampler.gamma, "samples": SAMPLED_STEPS}
        elif is_continuous(env.observation_space) and describe(env).why_no_model:
            raise RlsuiteError("a planner needs a model; to estimate one, add --discretize grid:6")
        else:
            self.model = judged_by(MDP.from_env(env, given.gamma), task.config.criterion)
            self.settings = {"gamma": self.model.gamma}
        self.settings |= given.model_dump(exclude_none=True)
        any_model = self.model or judged_by(MDP.from_arrays([[[1]]], [0]), task.config.criterion)
        chosen_method(any_model, self._method)
        if self.model:
            self._first_policy(self.model)

    def _first_policy(self, mdp: MDP) -> Ints | None:
        """Where the action is not allowed, the first that is."""
        if self._given.first_policy is None:
            return None
        names, name = (
            [*map(mdp.name_of_action, range(mdp.n_actions))],
            str(self._given.first_policy),
        )
        if name not in names:
            raise unknown("action for first_policy", name, names)
        a = names.index(name)
        return np.where(mdp.legal[:, a], a, mdp.legal.argmax(axis=1))

    def record(self) -> Record:
        return self._on_exact(self.model) if self.model else self._on_estimate()

    def _on_exact(self, mdp: MDP) -> Record:
        solution, stages, record = self._solve(mdp)
        exact, env = score(solution.policy, mdp), self._env
        _end_with(record, "policy_loss", exact.policy_loss)
        record["policy_value"] = exact.policy_value
        record["policy"] = policy_entry(solution.policy, env, mdp)
        if can_map(mdp):
            record["map"], record["stages"] = (
                PolicyMap.of_solution(solution, mdp, env).as_data(),
                [],
            )
            for k, values in stages.items():
                if k < solution.iterations and solution.gain is None:
                    q = action_values(mdp, values)
                    # Policy iteration's values are those of a policy, and the others' lead to one.
                    q = -np.abs(q - values[:, None]) if self._method == "pi" else q
                    early = PolicyMap.of_model(q.argmax(axis=1), values, mdp, env)
                    record["stages"].append((k, early.as_data()))
            record["stages"].append((solution.iterations, record["map"]))
        return record

    def _on_estimate(self) -> Record:
        """Its values are those of the estimate, so only real episodes can judge it."""
        env, config, given = self._env, self._task.config, self._given
        cells = {"discretize": given.discretize, "levels": 3}
        sampling = config.updated("estimate", steps=given.samples or SAMPLED_STEPS, settings=cells)
        sampled = estimate(env, sampling, given.gamma)
        solution, _, record = self._solve(judged_by(sampled, config.criterion))
        agent, episodes = sampled.agent(solution), self._task.eval_episodes or EVAL_EPISODES
        freeze_statistics(env)
        cap, masks = config.max_episode_steps, config.masks
        returns = trial_returns(agent, env, TRIAL_SEED + (config.seed or 0), cap, masks)
        record["curves"]["step"] = [sampled.coverage.steps] * len(record["curves"]["iteration"])
        _end_with(record, "eval_return", np.fromiter(returns, float, episodes).mean())
        return record | cast(Record, maps_of(agent, env, known_model(agent, env, config.criterion)))

    def _solve(self, mdp: MDP) -> tuple[Solution, dict[int, Floats], Record]:
        """With its values after each of `_STAGES`."""
        first = self._first_policy(mdp)
        plan = partial(solve, mdp, self._method, tol=self._given.tol, first_policy=first)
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

        kept = (
            np.linspace(1, len(errors), min(len(errors), _MOST_POINTS)).round().astype(int).tolist()
        )
        curves: dict[str, list[float]] = {
            "iteration": kept,
            "value_error": [errors[i - 1] for i in kept],
            "delta": [float(solution.deltas[i - 1]) for i in kept],
        }
        return solution, stages, Record(curves=curves, seconds=float(np.median(times)))


def _end_with(record: Record, measure: str, value: float) -> None:
    """A planner's policy is measured only at its last iteration."""
    record["curves"][measure] = [np.nan] * (len(record["curves"]["iteration"]) - 1) + [value]
