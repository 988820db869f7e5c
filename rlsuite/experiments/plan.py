"""Turns a design into tasks, trying each agent on each environment before any run starts."""

import contextlib
import dataclasses
import inspect
import itertools
import pkgutil
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from rlsuite.agents import plugins
from rlsuite.agents.checkpoint.migrations import renamed_in_file
from rlsuite.agents.registry import AGENTS, agent_class, setting_names
from rlsuite.envs.description import describe
from rlsuite.envs.files import is_program, is_world_file, read_world
from rlsuite.envs.registry import names_code
from rlsuite.envs.wrapping import needing_trust
from rlsuite.errors import RlsuiteError, unknown
from rlsuite.evaluation.scoring import optimal_range
from rlsuite.experiments.design import EXACT, FORMAT, MEASURES, Design, DesignEntry
from rlsuite.experiments.task import EVAL_EPISODES, Participant, PlannerSettings, Task, Training
from rlsuite.models.graphs import mix_rows
from rlsuite.models.mdp import MDP
from rlsuite.models.pomdp import observes_in_part
from rlsuite.planning.planners import PLANNERS
from rlsuite.planning.solving import optimum
from rlsuite.protocols import as_followed, own_criterion
from rlsuite.runs.engines.engine import episode_cap
from rlsuite.terminal import counted

_MOST_VALUES, _MOST_NAMES = 4, 3


@dataclasses.dataclass
class Setup:
    """What is known of the runs in one environment before any of them starts."""

    settings: list[dict[str, object]]  # each agent's, with the defaults
    measures: list[str]  # those that all the learners have
    rank_by: str = ""
    about: str = ""
    optimal: dict[str, float] = dataclasses.field(default_factory=dict)  # by measure
    notes: list[str] = dataclasses.field(default_factory=list)

    @property
    def discount_free(self) -> str:
        """What to rank by where discounts differ."""
        return "eval_return" if "eval_return" in self.measures else "return"


class Plan:
    def __init__(
        self,
        design: Design,
        file: Path | None = None,
        trusted: Collection[str] = (),
        read: list[Participant] | None = None,
    ) -> None:
        """A design from a `file` may name only the code in `trusted`.

        `read` is its environments, where their files were read earlier and may have changed since.
        """
        with _errors_in(file):
            agents = _expanded(design.agents, design.settings)
            against = design.against
            for entry in agents:
                names = renamed_in_file(entry.name, entry.settings, design.format)
                against = names.get(str(design.against), against)
            agents = [entry.upgraded(design.format) for entry in agents]
            self.design = design = design.model_copy(update={"format": FORMAT, "against": against})
            envs = _expanded(design.envs, design.env_settings)
            self.code = _code_in(agents, envs) + needing_trust(design.wrappers)
            for name in self.code if file else ():
                if name not in trusted:
                    raise RlsuiteError(
                        f"{name!r} names code, and a file never imports code; "
                        "if you trust it, pass that name with --trust"
                    )
            self.agents = [_agent(entry) for entry in agents]
            for entry, part in zip(agents, self.agents, strict=True):
                if entry.digest not in ("", part.digest):
                    raise RlsuiteError(
                        f"{entry.name} has changed since this file was written; restore it, or "
                        "delete its digest from the file to run the new code"
                    )
            self.envs = read or [_env(entry, file, trusted) for entry in envs]
            # A ranking needs one criterion, so one agent that learns the average sets it for all.
            learners = (agent_class(part.name) for part in self.agents if not part.is_planner)
            if design.criterion is None and any(map(own_criterion, learners)):
                self.design = design.model_copy(update={"criterion": "average"})
            self._evaluated = set(range(len(envs)) if design.rank_by == "eval_return" else ())
            self.setups = [self._set_up(e) for e in range(len(envs))]
            used = (each for found in self.setups for each in found.settings)
            if design.discretize and not any(each.get("discretize") for each in used):
                raise RlsuiteError(
                    "discretize is for tabular agents and planners on continuous observations, "
                    "and there are none here; drop it"
                )

    def tasks(self, e: int, a: int) -> Iterator[Task]:
        """Those of one environment and one agent. A planner has nothing random, so it runs once."""
        design, env, agent = self.design, self.envs[e], self.agents[a]
        stops, episodes = design.stops, design.eval_episodes
        episodes = episodes or (EVAL_EPISODES if e in self._evaluated else None)
        for seed in range(design.seed, design.seed + (1 if agent.is_planner else design.seeds)):
            key, config = f"env{e + 1}-agent{a + 1}-seed{seed}", design.run_config(seed)
            if design.fresh_worlds:
                env = env._replace(settings=env.settings | {"seed": seed})
            yield Task(key, env, agent, config, stops, design.discretize, episodes)

    def all_tasks(self) -> Iterator[Task]:
        for e, a in itertools.product(range(len(self.envs)), range(len(self.agents))):
            yield from self.tasks(e, a)

    def evaluate_in(self, e: int) -> None:
        """Measure `eval_return` there though it has a model, and rank by that by default."""
        self._evaluated.add(e)
        self.setups[e] = self._set_up(e)

    def _set_up(self, e: int) -> Setup:
        """Builds every agent in one environment, and chooses the measure to rank them by."""
        design, tasks = self.design, [next(self.tasks(e, a)) for a in range(len(self.agents))]
        setup, is_passive = Setup([], [*MEASURES]), True
        models: dict[float, MDP] = {}
        discounts: set[float] = set()  # of those that are ranked
        with tasks[0].make_env() as env:
            for task in tasks:
                with _errors_in(f"{task.agent.label} on {task.env.label}"):
                    run = task.prepare(env)
                    setup.settings.append(run.settings)
                    if isinstance(run, Training):
                        measures = run.measures()
                        if design.rank_by and design.rank_by not in measures:
                            cure = f"choose from: {', '.join(measures)}"
                            raise RlsuiteError(f"there is no {design.rank_by} to rank by; {cure}")
                        setup.measures = [each for each in setup.measures if each in measures]
                        discounts |= {run.model.gamma} if run.model else set()
                        is_passive &= as_followed(run.agent) and not hasattr(run.agent, "q_values")
                    if run.model:
                        optimum(models.setdefault(run.model.gamma, run.model))
            if (pomdp := describe(env).pomdp) and any(each.is_planner for each in self.agents):
                setup.notes.append("The planners see the hidden state, which the agents cannot.")
            _describe_models(setup, [*models.values()], env, design.criterion)
        if design.fresh_worlds:
            setup.about = "each seed has a world of its own. A planner solves only the first."
            setup.optimal = {}
        setup.optimal |= dict.fromkeys(EXACT, 0.0) | {"optimal_action": 100}
        # A blind agent may need to act at random, which its greedy policy's loss would not show.
        is_blind = pomdp and pomdp.n_observations == 1
        preferred = {
            "eval_return": not models or e in self._evaluated,
            "value_error": is_passive,
            "policy_loss": not is_blind,
            "total_return": True,
        }
        usable = (name for name in preferred if preferred[name] and name in setup.measures)
        setup.rank_by = design.rank_by or next(usable)
        if len(discounts) > 1 and setup.rank_by in EXACT:
            setup.notes.append(unrankable(setup.rank_by, setup.discount_free))
            setup.rank_by = setup.discount_free
        if differing := _differences(self.agents, setup.settings):
            setup.notes.append(differing)
        return setup


def swept(agents: list[dict[str, Any]], grid: dict[str, list]) -> list[dict[str, Any]]:
    """Gives each agent the part of `grid` that it has settings for, and any that none has."""
    known = [_setting_names(each["name"]) for each in agents]
    stray = [key for key in grid if not any(names and key in names for names in known)]
    return [
        each | {"grid": {k: v for k, v in grid.items() if not names or k in [*names, *stray]}}
        for each, names in zip(agents, known, strict=True)
    ]


def _setting_names(name: str) -> Collection[str] | None:
    """None for what is not built in."""
    if name in PLANNERS:
        return PlannerSettings.model_fields
    return setting_names(agent_class(name)) if name in AGENTS else None


def _expanded(entries: list[DesignEntry], shared: dict[str, object]) -> list[DesignEntry]:
    for_planners = {key: shared[key] for key in shared.keys() & PlannerSettings.model_fields.keys()}
    if all(entry.name in PLANNERS for entry in entries):
        for_planners = shared  # so that a misspelt one is refused
    labelled: dict[str, DesignEntry] = {}
    for entry in entries:
        for each in entry.expanded(for_planners if entry.name in PLANNERS else shared):
            if labelled.setdefault(each.label, each) is not each:
                raise RlsuiteError(f"{each.label!r} is listed twice; drop one, or give it a label")
    return list(labelled.values())


def _code_in(agents: list[DesignEntry], envs: list[DesignEntry]) -> list[str]:
    """The names that import something."""
    code = [e.text for e in agents if e.name not in AGENTS and plugins.is_plugin(e.text)]
    code += [e.text for e in envs if names_code(e.text)]
    return list(dict.fromkeys(code))


def _agent(entry: DesignEntry) -> Participant:
    name, part = entry.name, Participant(entry.name, entry.label, entry.settings)
    if "seed" in entry.settings:
        raise RlsuiteError(f"{entry.label}: the seed is not a setting of the agent; remove it")
    if name in AGENTS or name in PLANNERS:
        return part
    if isinstance(name, str) and not plugins.is_plugin(name):
        raise unknown(
            "agent", name, [*AGENTS, *PLANNERS, *plugins.installed()], "see `rlsuite list`"
        )
    cls = agent_class(name)
    if isinstance(name, str) and cls.__module__.startswith("_rlsuite_plugin_"):
        file = name if name.lower().endswith(".py") else name.rpartition(":")[0]
        return part._replace(file=file, content=Path(file).read_bytes())
    with contextlib.suppress(OSError, TypeError):  # a class typed at a prompt has no source
        part = part._replace(content=inspect.getsource(cls).encode())
    return part


def _env(entry: DesignEntry, file: Path | None, trusted: Collection[str]) -> Participant:
    name = entry.name
    if not isinstance(name, str):
        raise RlsuiteError(f"{entry.label} is a class; register it with Gymnasium, and give its id")
    if not is_world_file(name):
        return Participant(name, entry.label, entry.settings, specs=_specs_of(name))
    if file and (file.parent / name).is_file():
        name = str(file.parent / name)
    if (
        file
        and is_program(name)
        and Path(name).resolve() not in {Path(t).resolve() for t in trusted}
    ):
        raise RlsuiteError(
            f"{name} is code, and a file never runs code; "
            "if you trust it, pass that path with --trust"
        )
    source = read_world(Path(name))[1]
    name = source.name if is_program(name) else name  # the workers get its table, not its code
    return Participant(name, entry.label, entry.settings, name, source.content)


def _specs_of(name: str) -> tuple[EnvSpec, ...]:
    """Another process knows nothing of an id registered in this one, nor of its `__main__`."""
    specs = [spec for id, spec in gym.registry.items() if name in (id, id.rpartition("-v")[0])]
    return tuple(
        dataclasses.replace(spec, entry_point=pkgutil.resolve_name(str(spec.entry_point)))
        if str(spec.entry_point).startswith("__main__:")
        else spec
        for spec in specs
    )


@contextlib.contextmanager
def _errors_in(place: object) -> Iterator[None]:
    try:
        yield
    except RlsuiteError as error:
        raise RlsuiteError(f"{place}: {error}" if place else str(error)) from error.__cause__


def _describe_models(setup: Setup, models: list[MDP], env: gym.Env, criterion: str | None) -> None:
    """`models` has one for each discount."""
    if len(models) > 1:
        setup.notes.append("The discounts differ, so each exact measure is at its agent's own.")
    elif models and not describe(env).changes:
        (mdp,) = models
        setup.optimal |= {} if observes_in_part(mdp) else _optimal_episode(mdp, env)
        aim = f"discount {mdp.gamma:g}, optimal start value"
        aim = "average reward per step, optimal gain" if criterion == "average" else aim
        low, high = (f"{bound:z.6g}" for bound in optimal_range(mdp))
        best = high if low == high else f"at most {high}" if low == "nan" else f"{low} to {high}"
        sizes = f"{counted(mdp.n_states, 'state')}, {counted(mdp.n_actions, 'action')}"
        setup.about = f"{sizes}, {aim} {best}."
    elif criterion == "average":
        changing = "The exact measures are of the average reward per step."
        no_model = "With no model there is no exact gain, so these are returns per episode."
        setup.notes.append(changing if models else no_model)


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


def unrankable(measure: str, instead: str) -> str:
    cure = "; for that of the learned policies, give --eval-episodes" * (instead == "return")
    return (
        f"The {MEASURES[measure].title} at one discount cannot be ranked against that at another, "
        f"so the ranking is by undiscounted return{cure}."
    )


def _differences(agents: list[Participant], settings: list[dict[str, object]]) -> str:
    """A sentence on the settings whose values differ, unless the labels already show them."""
    holders: dict[str, dict[str, list[str]]] = {}  # by setting, and then by value
    unlabelled = set()
    for agent, used in zip(agents, settings, strict=True):
        for key, value in used.items():
            text = f"{value:.12g}" if isinstance(value, float) else " ".join(str(value).split())
            holders.setdefault(key, {}).setdefault(text, []).append(agent.label)
            if f"{key}=" not in agent.label:
                unlabelled.add(key)
    clauses = [
        f"{key} is {_listed([f'{text:.40} for {_names(of)}' for text, of in values.items()])}"
        for key, values in holders.items()
        if len(values) > 1 and key in unlabelled
    ]
    return f"Settings differ, as well as methods: {'; '.join(clauses)}." if clauses else ""


def _names(labels: list[str]) -> str:
    if len(labels) > _MOST_NAMES:
        labels = [*labels[: _MOST_NAMES - 1], f"{len(labels) - _MOST_NAMES + 1} others"]
    return " and ".join(labels)


def _listed(values: list[str]) -> str:
    return ", ".join(values[:_MOST_VALUES] + ["and so on"] * (len(values) > _MOST_VALUES))
