"""Turns a design into tasks, trying each agent on each environment before any run starts."""

import contextlib
import dataclasses
import hashlib
import inspect
import pkgutil
import uuid
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym

from rlsuite import importing
from rlsuite.agents.registry import AGENTS, AUTO, agent_class, installed, is_plugin, setting_names
from rlsuite.envs.adapter import Adapter
from rlsuite.envs.description import describe, wrappers_of
from rlsuite.envs.files import file_and_class, is_program, is_world_file, read_world
from rlsuite.envs.files.functions import FunctionWorld
from rlsuite.envs.recipe import fingerprint
from rlsuite.envs.registry import names_code
from rlsuite.envs.wrapping import needing_trust
from rlsuite.errors import RlsuiteError, unknown
from rlsuite.evaluation.scoring import optimal_range
from rlsuite.experiments.design import (
    EPISODIC,
    EXACT,
    MEASURES,
    Design,
    DesignEntry,
    PlannerSettings,
)
from rlsuite.experiments.episodes import expected_episode
from rlsuite.experiments.task import EVAL_EPISODES, Participant, Task, Training, cap_of
from rlsuite.io.files import replacing
from rlsuite.io.source import Stored
from rlsuite.models.mdp import MDP
from rlsuite.models.pomdp import observes_in_part
from rlsuite.planning.planners import PLANNERS
from rlsuite.planning.solving import optimum
from rlsuite.protocols import as_followed, own_criterion
from rlsuite.terminal import counted

_MOST_VALUES, _MOST_NAMES = 4, 3


class Plan:
    """A design with its files read, and a contest for each environment."""

    def __init__(
        self,
        design: Design,
        file: Path | None = None,
        trusted: Collection[str] = (),
        envs: list[Participant] | None = None,
    ) -> None:
        """A `file` may name only `trusted` code. `envs` are given if they were read earlier."""
        with _errors_in(file):
            self.design = design = design.expanded()
            self.code = _code_in(design)
            if file and (untrusted := [name for name in self.code if name not in trusted]):
                raise RlsuiteError(
                    f"{untrusted[0]!r} names code, and a file never imports code; "
                    "if you trust it, pass that name with --trust"
                )
            self.agents = [_agent(entry) for entry in design.agents]
            self.envs = envs or [_env(entry, file, trusted) for entry in design.envs]
            # A ranking needs one criterion, so one agent that learns the average sets it for all.
            learners = (agent_class(part.name) for part in self.agents if not part.is_planner)
            if design.criterion is None and any(map(own_criterion, learners)):
                self.design = design.model_copy(update={"criterion": "average"})
            self.contests = [Contest(self, e) for e in range(len(self.envs))]
            used = (settings for contest in self.contests for settings in contest.settings)
            if design.discretize and not any(settings.get("discretize") for settings in used):
                raise RlsuiteError(
                    "discretize is for tabular agents and planners on continuous observations, "
                    "and there are none here; drop it"
                )

    def as_data(self) -> dict[str, object]:
        """A design that repeats the experiment from a folder, given `store_worlds`."""
        data = dict(self.design) | {"settings": None, "env_settings": None}
        data["agents"] = [
            _entry(part, _as_text(part.name)) | ({"digest": part.digest} if part.digest else {})
            for part in self.agents
        ]
        data["envs"] = [
            _entry(each.env, stored_name(each.env))
            | ({"digest": each.digest} if each.digest else {})
            for each in self.contests
        ]
        return {key: value for key, value in data.items() if value is not None}

    def store_worlds(self, folder: Path) -> None:
        for env in self.envs:
            if env.file:
                with replacing(folder / file_and_class(stored_name(env))[0]) as file:
                    file.write(env.content)


class Contest:
    """The runs in one environment, and what is known of them before any starts.

    `tasks` and `settings` have an item for each agent, and `measures` are those that all the
    learners have. With `evaluates`, `eval_return` is measured and preferred, even given a model.
    """

    def __init__(self, plan: Plan, e: int, evaluates: bool = False) -> None:
        design, self.env, self._id = plan.design, plan.envs[e], uuid.uuid4().hex
        evaluates |= design.rank_by == "eval_return"
        episodes = design.eval_episodes or (EVAL_EPISODES if evaluates else None)
        # It is sent with each task, which needs no entry but its own.
        self.design = design.model_copy(
            update={"agents": [], "envs": [], "eval_episodes": episodes}
        )
        self.tasks = [self._tasks(e, a, agent) for a, agent in enumerate(plan.agents)]
        self.settings: list[dict[str, object]] = []
        self.measures, self.about, self.notes = [*MEASURES, *EPISODIC], "", list[str]()
        self.optimal = dict.fromkeys(EXACT, 0.0) | {"optimal_action": 100}
        with self.tasks[0][0].make_env() as env:
            models, discounts, is_passive = self._try_out(env)
            if (pomdp := describe(env).pomdp) and any(each.is_planner for each in plan.agents):
                self.notes.append("The planners see the hidden state, which the agents cannot.")
            self._describe(models, env)
            self.digest = _digest_of_class(env)
        preferred = {
            "eval_return": evaluates or not models,
            "value_error": is_passive,
            # A blind agent may need to act at random, which its greedy policy's loss would hide.
            "policy_loss": not (pomdp and pomdp.n_observations == 1),
            "total_return": True,
        }
        usable = (name for name in preferred if preferred[name] and name in self.measures)
        self.rank_by = design.rank_by or next(usable)
        if design.target_loss is not None and "policy_loss" not in self.measures:
            cure = "that needs a known model, and agents with a policy; drop it"
            raise RlsuiteError(f"{self.env.label}: target_loss is a policy loss, and {cure}")
        if len(discounts) > 1:
            self.notes += self.rank_across_discounts()
        if differing := _differences(plan.agents, self.settings):
            self.notes.append(f"Settings differ, as well as methods: {'; '.join(differing)}.")

    def _tasks(self, e: int, a: int, agent: Participant) -> list[Task]:
        """A planner has nothing random, so it runs once."""
        design, name = self.design, f"env{e + 1}-agent{a + 1}"
        seeds = range(design.seed, design.seed + (1 if agent.is_planner else design.seeds))
        return [Task(f"{name}-seed{n}", design, self.env, agent, n, self._id) for n in seeds]

    def _try_out(self, env: gym.Env) -> tuple[list[MDP], set[float], bool]:
        """Returns a model for each discount, the learners' discounts, and if all are passive."""
        models: dict[float, MDP] = {}
        discounts, is_passive, wanted = set(), True, self.design.rank_by
        for task, *_ in self.tasks:
            with _errors_in(f"{task.agent.label} on {task.env.label}"):
                run = task.prepare(env)
                self.settings.append(run.settings)
                if isinstance(run, Training):
                    own = run.rankable()
                    if wanted and wanted not in own:
                        cure = f"choose from: {', '.join(own)}"
                        raise RlsuiteError(f"there is no {wanted} to rank by; {cure}")
                    self.measures = [each for each in self.measures if each in own]
                    discounts |= {run.model.gamma} if run.model else set()
                    is_passive &= as_followed(run.agent) and not hasattr(run.agent, "q_values")
                if run.model:
                    optimum(models.setdefault(run.model.gamma, run.model))
        return [*models.values()], discounts, is_passive

    def _describe(self, models: list[MDP], env: gym.Env) -> None:
        is_average = self.design.criterion == "average"
        if len(models) > 1:
            self.notes.append("The discounts differ, so each exact measure is at its agent's own.")
        elif models and not describe(env).changes:
            (mdp,) = models
            self.about = _about(mdp)
            if not (observes_in_part(mdp) or self.design.fresh_worlds):
                best = expected_episode(mdp, optimum(mdp).policy, cap_of(env, self.design))
                self.optimal |= {"return": best.policy_return, "length": best.length}
        elif is_average:
            changing = "The exact measures are of the average reward per step."
            no_model = "With no model there is no exact gain, so these are returns per episode."
            self.notes.append(changing if models else no_model)
        if self.design.fresh_worlds:
            self.about = "each seed has a world of its own. A planner solves only the first."

    def rank_across_discounts(self) -> list[str]:
        """Replaces a measure that depends on the discount with the policy's return, and says so."""
        if self.rank_by not in EXACT:
            return []
        title, is_exact = MEASURES[self.rank_by].title, "policy_return" in self.measures
        if not is_exact and not self.design.eval_episodes:  # the policies must be played
            self.design = self.design.model_copy(update={"eval_episodes": EVAL_EPISODES})
            self.tasks = [[t._replace(design=self.design) for t in each] for each in self.tasks]
            self.measures.append("eval_return")
        self.rank_by = "eval_return" if "eval_return" in self.measures else "policy_return"
        return [
            f"The {title} at one discount cannot be ranked against that at another, "
            "so the ranking is by an undiscounted return."
        ]


def swept(agents: list[dict[str, Any]], grid: dict[str, list]) -> list[dict[str, Any]]:
    """Gives each agent the part of `grid` that it has settings for, and any that none has."""
    known = [_setting_names(each["name"]) for each in agents]
    stray = [key for key in grid if not any(key in names for names in known)]
    return [
        each | {"grid": {k: v for k, v in grid.items() if not names or k in [*names, *stray]}}
        for each, names in zip(agents, known, strict=True)
    ]


def _setting_names(name: str) -> Collection[str]:
    """There are none for what is not built in."""
    if name in PLANNERS:
        return PlannerSettings.model_fields
    return setting_names(agent_class(name)) if name in (AUTO, *AGENTS) else ()


def _digest_of_class(env: gym.Env) -> str:
    """What a class imports or reads may have changed, though its own file has not."""
    if not any(type(wrapper) is Adapter for wrapper in wrappers_of(env)):
        return ""
    made_of = fingerprint(world := describe(env)) or importing.sources(), world.episode_limit
    return hashlib.sha256(repr(made_of).encode()).hexdigest()[:16]


def stored_name(env: Participant) -> str:
    copy = f"worlds/{env.digest}{Path(env.file).suffix.lower()}"
    return copy + env.name.removeprefix(env.file) if env.file else env.name


def _entry(part: Participant, name: str) -> dict[str, object]:
    return {"name": name, "label": part.label, "settings": part.settings}


def _as_text(name: str | type) -> str:
    return name if isinstance(name, str) else f"{name.__module__}:{name.__qualname__}"


def _code_in(design: Design) -> list[str]:
    """The names that import something."""
    agents = [_as_text(entry.name) for entry in design.agents if entry.name not in AGENTS]
    envs = [_as_text(entry.name) for entry in design.envs]
    code = [*filter(is_plugin, agents), *filter(names_code, envs)]
    return list(dict.fromkeys(code)) + needing_trust(design.wrappers)


def _agent(entry: DesignEntry) -> Participant:
    name, part = entry.name, Participant(entry.name, entry.label, entry.settings)
    if "seed" in entry.settings:
        raise RlsuiteError(f"{entry.label}: the seed is not a setting of the agent; remove it")
    if name in (AUTO, *AGENTS, *PLANNERS):
        return part
    if isinstance(name, str) and not is_plugin(name):
        known = [AUTO, *AGENTS, *PLANNERS, *installed()]
        raise unknown("agent", name, known, "see `rlsuite list`")
    cls = agent_class(name)
    if isinstance(name, str) and cls.__module__.startswith("_rlsuite_plugin_"):
        file = name if name.lower().endswith(".py") else name.rpartition(":")[0]
        part = part._replace(file=file, content=Path(file).read_bytes())
    else:
        with contextlib.suppress(OSError, TypeError):  # a class typed at a prompt has no source
            part = part._replace(content=inspect.getsource(cls).encode())
    if entry.digest not in ("", part.digest):
        raise RlsuiteError(
            f"{name} has changed since this file was written; restore it, or "
            "delete its digest from the file to run the new code"
        )
    return part


def _env(entry: DesignEntry, file: Path | None, trusted: Collection[str]) -> Participant:
    name = entry.name
    if not isinstance(name, str):
        raise RlsuiteError(f"{entry.label} is a class; register it with Gymnasium, and give its id")
    if not is_world_file(name):
        # Another process knows nothing of an id registered in this one, nor of its `__main__`.
        specs = tuple(
            dataclasses.replace(spec, entry_point=pkgutil.resolve_name(str(spec.entry_point)))
            if str(spec.entry_point).startswith("__main__:")
            else spec
            for id, spec in gym.registry.items()
            if name in (id, id.rpartition("-v")[0])
        )
        return Participant(name, entry.label, entry.settings, specs=specs)
    if file and (file.parent / file_and_class(name)[0]).is_file():
        name = str(file.parent / name)
    paths = [Path(file_and_class(each)[0]).resolve() for each in (name, *trusted)]
    is_trusted = paths[0] in paths[1:]
    if file and is_program(name) and not is_trusted:
        raise RlsuiteError(
            f"{name} is code, and a file never runs code; "
            "if you trust it, pass that path with --trust"
        )
    source: Stored
    kind, source = read_world(Path(name))
    if isinstance(kind, FunctionWorld):  # the workers get its table, not its code
        name = (source := kind.table(entry.settings)).name
    return Participant(name, entry.label, entry.settings, file_and_class(name)[0], source.content)


@contextlib.contextmanager
def _errors_in(place: object) -> Iterator[None]:
    try:
        yield
    except RlsuiteError as error:
        raise RlsuiteError(f"{place}: {error}" if place else str(error)) from error.__cause__


def _about(mdp: MDP) -> str:
    aim = f"discount {mdp.gamma:g}, optimal start value"
    aim = "average reward per step, optimal gain" if mdp.criterion == "average" else aim
    low, high = (f"{bound:z.6g}" for bound in optimal_range(mdp))
    best = high if low == high else f"at most {high}" if low == "nan" else f"{low} to {high}"
    return f"{counted(mdp.n_states, 'state')}, {counted(mdp.n_actions, 'action')}, {aim} {best}."


def _differences(agents: list[Participant], settings: list[dict[str, object]]) -> list[str]:
    """A clause on each setting whose values differ, unless the labels already show them."""
    holders: dict[str, dict[str, list[str]]] = {}  # by setting, and then by value
    for agent, used in zip(agents, settings, strict=True):
        for key, value in used.items():
            text = f"{value:.12g}" if isinstance(value, float) else " ".join(str(value).split())
            holders.setdefault(key, {}).setdefault(text, []).append(agent.label)
    clauses = []
    for key, values in holders.items():
        if len(values) > 1 and any(f"{key}=" not in one for of in values.values() for one in of):
            told = [f"{text:.40} for {_names(of)}" for text, of in values.items()]
            more = ", and so on" * (len(told) > _MOST_VALUES)
            clauses.append(f"{key} is {', '.join(told[:_MOST_VALUES])}{more}")
    return clauses


def _names(labels: list[str]) -> str:
    if len(labels) > _MOST_NAMES:
        labels = [*labels[: _MOST_NAMES - 1], f"{len(labels) - _MOST_NAMES + 1} others"]
    return " and ".join(labels)
