"""One run, with all that it needs, so that any process on any machine can do it."""

import copy
import hashlib
import math
import tempfile
import time
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from rlsuite.agents.registry import agent_class, make_agent
from rlsuite.agents.tabular.tabular_agent import TabularAgent
from rlsuite.arrays import Floats, Ints
from rlsuite.envs.checking import described
from rlsuite.envs.description import describe, ignoring
from rlsuite.envs.mdp_env import MDPEnv
from rlsuite.envs.registry import make_env
from rlsuite.envs.wrapping import freeze_statistics, wrapped
from rlsuite.errors import RlsuiteError, unknown
from rlsuite.evaluation import measures
from rlsuite.evaluation.scoring import Score, acts_by_state, has_optimum, score
from rlsuite.experiments.design import TOTALS, Design, PlannerSettings
from rlsuite.experiments.episodes import MOST_WORK, Episode, expected_episode, success_probabilities
from rlsuite.jit import is_ours
from rlsuite.models.mdp import MDP, SAMPLED_STEPS, judged_by
from rlsuite.models.observed import as_shown, hidden_in
from rlsuite.models.pomdp import observes_in_part
from rlsuite.origin import origin_of
from rlsuite.planning.bellman import action_values
from rlsuite.planning.planners import PLANNERS
from rlsuite.planning.solution import Solution
from rlsuite.planning.solving import chosen_method, optimum, solve
from rlsuite.plotting.learned import action_texts, listed_states
from rlsuite.plotting.parts import Selection
from rlsuite.plotting.policy_map import PolicyMap
from rlsuite.policies.forms import policy_of
from rlsuite.protocols import Predictor, offers
from rlsuite.runs.engines.engine import episode_cap
from rlsuite.runs.estimating import estimate
from rlsuite.runs.measures import TRIAL_SEED, Evaluator
from rlsuite.runs.run import Pace, Run
from rlsuite.runs.trials import Trials
from rlsuite.spaces.coordinates import has_continuous_part

EVAL_EPISODES = 100  # at a run's last point, unless the experiment gives a number
_MOST_POINTS, _TIMINGS = 1000, 9
_STAGES = (1, 2, 3, 4, 32)  # the iterations that are drawn, besides the last
_MOST_CELLS, _MOST_ROWS, _MOST_MAPPED = 2500, 1000, 5000
# The latest of our own worlds, unused. Runs take copies, which share its model and its optimum.
_originals: dict[tuple[str, object], gym.Env] = {}


class Record(TypedDict, total=False):
    """What is stored of a run. That of a failed one holds only `error`."""

    curves: dict[str, list]
    seconds: float
    clock: list[float]  # the seconds of training at each point
    policy_value: float
    policy_return: float
    success_rate: float
    metrics: dict[str, float]
    policy: dict | None  # the report's table of it
    map: dict  # this and the next two are `PolicyMap`s
    optimal_map: dict
    stages: list[tuple[int, dict]]  # a planner's, by iteration
    no_map: str  # the reason
    warnings: list[str]
    versions: str
    error: str


def curves_in(record: Any) -> dict[str, list]:
    """With each total as a curve of one point."""
    totals = {name: [record.get(name, math.nan)] for name in TOTALS}
    return (
        record["curves"]
        | totals
        | {"iterations": record["curves"].get("iteration", [math.nan])[-1:]}
    )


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
    design: Design
    env: Participant
    agent: Participant
    seed: int
    contest: str  # unique to the runs that share its environment

    @property
    def reported_seed(self) -> int | None:
        return None if self.agent.is_planner else self.seed

    def make_env(self) -> gym.Env:
        design, settings = self.design, dict(self.env.settings)
        if design.fresh_worlds:
            settings["seed"] = self.seed
        if design.max_episode_steps:
            settings["max_episode_steps"] = design.max_episode_steps
        gym.registry.update({spec.id: spec for spec in self.env.specs})
        key = self.contest, settings.get("seed")
        env = _originals.get(key) or make_env(self.env.local_name(), **settings)
        if isinstance(env.unwrapped, MDPEnv) and is_ours(type(env.unwrapped)):
            _originals.clear()
            _originals[key], env = env, copy.deepcopy(env)
        return wrapped(ignoring(env, design.ignore), design.wrappers)

    def prepare(self, env: gym.Env) -> "Training | Planning":
        """Refuses what cannot work. The experiment's cells go to whatever needs a table."""
        agent, settings, cells = self.agent, self.agent.settings, self.design.discretize
        is_tabular = agent.is_planner or issubclass(agent_class(agent.local_name()), TabularAgent)
        if cells and is_tabular and has_continuous_part(env.observation_space):
            settings = {"discretize": cells} | settings
        return (Planning if agent.is_planner else Training)(self, env, settings)


class Training:
    """An agent's run. `model` is the one that scores it, and `settings` include the defaults."""

    def __init__(self, task: Task, env: gym.Env, settings: dict[str, object]) -> None:
        design = task.design
        self._design, self._env = design, env
        self.agent = agent = make_agent(task.agent.local_name(), env, seed=task.seed, **settings)
        self.settings = origin_of(agent).settings | task.agent.settings
        self._run = run = Run(agent, env, design.run_config(task.seed))
        self.model = measures.known_model(agent, run.world, design.criterion)
        self._has_policy = offers(agent, Predictor)
        self._tries = self._has_policy and bool(design.eval_episodes or not self.model)
        if self._tries or self.model:
            run.evaluator = Evaluator(run.engine, design.criterion, self._tries)
            run.evaluator.planned = design.seeds * (10 * design.points + EVAL_EPISODES)
        self._stops = design.stops[::-1]
        self._curves: dict[str, list[float]] = {}
        self._clock: list[float] = []
        self._point = {"episode": 0, "return": math.nan, "length": math.nan, "total_return": 0.0}

    def rankable(self) -> list[str]:
        """The measures that it can be ranked by."""
        agent, mdp = self.agent, self.model
        found = ["return", "length", "total_return"] + ["eval_return"] * self._tries
        if mdp and self._has_policy and has_optimum(agent, mdp):
            found.append("policy_loss")
        is_exact = mdp and self._has_policy and acts_by_state(agent, mdp)
        if mdp and is_exact and cap_of(self._env, self._design) * len(mdp.reward) <= MOST_WORK:
            found += ["policy_return"] + ["success_rate"] * bool(
                np.ndim(success_probabilities(mdp))
            )
        if mdp and measures.learned_values(agent, mdp) and not hidden_in(mdp):
            found += ["value_error", "full_value_error", "start_error"]
        if mdp and not observes_in_part(mdp) and not hidden_in(mdp):
            found += ["regret", "optimal_action"]
        return found

    def record(self) -> Record:
        seconds = self._run.go([self._watch]).seconds
        record = Record(curves=self._curves, clock=self._clock, seconds=seconds)
        if not self._has_policy:
            return record
        agent, env = self.agent, self._env
        # The world may have changed since the start.
        if mdp := measures.known_model(agent, self._run.world, self._design.criterion):
            record |= _scored(measures.exact_score(agent, mdp), cap_of(env, self._design))
            if acts_by_state(agent, mdp):
                record["policy"] = _policy_table(measures.learned_actions(agent, mdp), env, mdp)
        return record | _maps(agent, env, mdp)

    def _watch(self, run: Run) -> Pace:
        """Halts the run at each stop, and measures it there."""
        if run.done == self._stops[-1]:
            self._stops.pop()
            self._clock.append(run.history.seconds)
            for name, value in self._measure(run).items():
                self._curves.setdefault(name, []).append(value)
        return run.until(self._stops[-1]) if self._stops else Pace(stop=True)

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
        episodes = self._design.eval_episodes or EVAL_EPISODES
        return point | run.evaluator.measure_all(min(10, episodes) if self._stops else episodes)


class Planning:
    """A planner's run: how its values converge, and how fast. `model` is the exact one."""

    def __init__(self, task: Task, env: gym.Env, settings: dict[str, object]) -> None:
        self._design, self._env, self._method = task.design, env, task.agent.name
        self._given = given = PlannerSettings.parse(self._method, settings)
        self._stages: dict[int, Floats] = {}  # the values after each of `_STAGES`
        self.model: MDP | None = None
        if given.discretize or given.samples:
            sampler = make_agent("adp", env, gamma=given.gamma, discretize=given.discretize)
            self.settings = {"gamma": sampler.gamma, "samples": SAMPLED_STEPS}
        elif has_continuous_part(env.observation_space) and describe(env).why_no_model:
            raise RlsuiteError("a planner needs a model; to estimate one, add --discretize grid:6")
        else:
            self.model = judged_by(MDP.from_env(env, given.gamma), task.design.criterion)
            self.settings = {"gamma": self.model.gamma}
            self._first_policy(self.model)
        self.settings |= given.model_dump(exclude_none=True)
        any_model = self.model or judged_by(MDP.from_arrays([[[1]]], [0]), task.design.criterion)
        chosen_method(any_model, self._method)

    def _first_policy(self, mdp: MDP) -> Ints | None:
        """Where the action is not allowed, the first that is."""
        if self._given.first_policy is None:
            return None
        names = [mdp.name_of_action(a) for a in range(mdp.n_actions)]
        if (name := str(self._given.first_policy)) not in names:
            raise unknown("action for first_policy", name, names)
        a = names.index(name)
        return np.where(mdp.legal[:, a], a, mdp.legal.argmax(axis=1))

    def record(self) -> Record:
        return self._on_exact(self.model) if self.model else self._on_estimate()

    def _on_exact(self, mdp: MDP) -> Record:
        solution, record = self._solve(mdp)
        exact, env = score(solution.policy, mdp), self._env
        _end_with(record, "policy_loss", exact.policy_loss)
        record |= _scored(exact, cap_of(env, self._design))
        record["policy"] = _policy_table(solution.followed[0], env, mdp)
        if mdp.n_states > _MOST_MAPPED:
            return record
        stages, final = [], PolicyMap.of_solution(solution, mdp, env).as_data()
        for k, values in self._stages.items():
            if k < solution.iterations and solution.gain is None:
                q = action_values(mdp, values)
                # Policy iteration's values are those of a policy, and the others' lead to one.
                q = -np.abs(q - values[:, None]) if self._method == "pi" else q
                stages.append((k, PolicyMap.of_model(q.argmax(axis=1), values, mdp, env).as_data()))
        return record | Record(map=final, stages=[*stages, (solution.iterations, final)])

    def _on_estimate(self) -> Record:
        """Its values are those of the estimate, so only the real world can judge it."""
        env, design, given = self._env, self._design, self._given
        cells, steps = {"discretize": given.discretize, "levels": 3}, given.samples or SAMPLED_STEPS
        sampling = design.run_config(design.seed).updated("estimate", steps=steps, settings=cells)
        sampled = estimate(env, sampling, given.gamma)
        solution, record = self._solve(judged_by(sampled, design.criterion))
        agent, episodes = sampled.agent(solution), design.eval_episodes or EVAL_EPISODES
        freeze_statistics(env)
        rules = design.max_episode_steps, design.masks, design.engine != "gym"
        trials = Trials(agent, env, TRIAL_SEED + design.seed, *rules)
        record["curves"]["step"] = [sampled.coverage.steps] * len(record["curves"]["iteration"])
        _end_with(record, "eval_return", trials.mean(episodes))
        true_model = measures.known_model(agent, describe(env), design.criterion)
        if true_model:
            exact = measures.exact_score(agent, true_model)
            _end_with(record, "policy_loss", exact.policy_loss)
            record |= _scored(exact, cap_of(env, design))
        return record | _maps(agent, env, true_model)

    def _solve(self, mdp: MDP) -> tuple[Solution, Record]:
        first = self._first_policy(mdp)
        plan = partial(solve, mdp, self._method, tol=self._given.tol, first_policy=first)
        truth = optimum(mdp).values
        finite, errors = np.isfinite(truth), []

        def note(values: Floats) -> None:
            errors.append(measures.rms_error(mdp, values[finite], truth[finite]))
            if len(errors) in _STAGES and mdp.n_states <= _MOST_MAPPED:
                self._stages[len(errors)] = values.copy()

        plan(callback=note)
        # Timed apart, with nothing left to compile and nobody watching.
        times: list[float] = []
        while len(times) < _TIMINGS and sum(times) < 0.5:
            started = time.perf_counter()
            solution = plan()
            times.append(time.perf_counter() - started)

        kept = np.linspace(1, len(errors), min(len(errors), _MOST_POINTS)).round().astype(int)
        curves = {
            "iteration": kept.tolist(),
            "value_error": np.take(errors, kept - 1).tolist(),
            "delta": solution.deltas[kept - 1].tolist(),
        }
        return solution, Record(curves=curves, seconds=float(np.median(times)))


def cap_of(env: gym.Env, design: Design) -> int:
    cap = episode_cap(env, design.max_episode_steps)
    return min(cap, describe(env).episode_limit or cap)


def _scored(found: Score, cap: int) -> Record:
    (model, process), episode = found._scored, Episode()
    if process and len(process.tables) == 1:
        episode = expected_episode(process.mdp, process.tables[0], cap)
    # A model of a policy's memory keeps the mean reward of a step, and not that of each ending.
    success = episode.success_rate if process and process.mdp is model else math.nan
    episodic = Record(policy_return=episode.policy_return, success_rate=success)
    return episodic | Record(policy_value=found.policy_value, metrics=found.metrics)


def _end_with(record: Record, measure: str, value: float) -> None:
    """A planner's policy is measured only at its last iteration."""
    record["curves"][measure] = [np.nan] * (len(record["curves"]["iteration"]) - 1) + [value]


def _maps(agent: object, env: gym.Env, mdp: MDP | None) -> Record:
    """The agent's heat map and the optimal one, or else why there is none."""
    too_many = Record(no_map=f"it has over {_MOST_MAPPED:,} states")
    if mdp and mdp.n_states > _MOST_MAPPED:
        return too_many
    try:
        learned = PolicyMap.of_policy(policy_of(agent, env), mdp, env, Selection())
        found = Record(map=learned.as_data())
        if mdp:
            found["optimal_map"] = PolicyMap.of_solution(optimum(mdp), mdp, env).as_data()
    except Exception as error:  # it is asked about observations that may never occur
        return Record(no_map=described(error))
    return found if len(found["map"]["actions"]) <= _MOST_MAPPED else too_many


def _policy_table(policy: Ints, env: gym.Env, mdp: MDP) -> dict[str, list] | None:
    """Each state's action as text, if there is room. `policy` is −1 where it is random."""
    layout, (shown, rows) = describe(env).layout, as_shown(mdp)
    states = np.arange(mdp.n_states) if layout else listed_states(shown, _MOST_ROWS)
    if layout.state_at.size > _MOST_CELLS if layout else len(states) > _MOST_ROWS:
        return None
    best, listed = optimum(mdp), rows[states]
    learned, optimal = (
        action_texts(p[rows], states, shown, layout) for p in (policy, best.followed[0])
    )
    q, taken = best.q_values[listed], policy[listed]
    # Where the state is hidden, no one action is the best for an observation.
    worse = (taken >= 0) & (q[range(len(q)), taken] < q.max(axis=1) - 1e-7) & (not hidden_in(mdp))
    where = {"map": layout.state_at.tolist()} if layout else {}
    return (where or {"states": [*map(shown.name_of_state, states.tolist())]}) | {
        "learned": learned,
        "optimal": optimal,
        "worse": [s for s in np.flatnonzero(worse).tolist() if learned[s] != optimal[s]],
    }
