"""Searches an agent's settings with Optuna, then tries the best on seeds the search never saw."""

import contextlib
import inspect
import json
import logging
import math
import sqlite3
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from pydantic import BaseModel

from rlsuite.agents.checkpoint.migrations import renamed, renamed_in_file
from rlsuite.agents.registry import AGENTS, agent_class
from rlsuite.errors import RlsuiteError, one_line, require_extra
from rlsuite.experiments import folder
from rlsuite.experiments.api import Comparison, Progress, run_experiment
from rlsuite.experiments.design import EXACT, MEASURES, Design
from rlsuite.experiments.plan import Plan, unrankable
from rlsuite.experiments.workers import Workers, worker_pool
from rlsuite.io.files import check_format, check_output, locked, writing

if TYPE_CHECKING:
    import optuna

FORMAT = 2
STUDY, BEST = "study.db", "best.toml"

log = logging.getLogger("rlsuite")


class Range(NamedTuple):
    low: float
    high: float
    log: bool = False


Space = dict[str, Range | list]  # a list holds choices
_USUAL: Space = {"alpha": Range(0.001, 1, log=True), "epsilon": Range(0, 1)}


class Tuned(NamedTuple):
    out: Path
    settings: dict[str, object]
    measure: str
    search_score: float
    trials: int
    confirmation: Comparison


class Tuner:
    """`design` has one agent and one environment. Its seeds are those of every trial."""

    def __init__(self, design: Design, space: Space) -> None:
        self._optuna = require_extra("optuna", "tune")
        self._plan = Plan(design)
        self._agent, setup = self._plan.agents[0], self._plan.setups[0]
        if self._agent.is_planner:
            raise RlsuiteError(f"{self._agent.name} is a planner; tune an agent that learns")
        self._measure = setup.rank_by
        if "gamma" in space and self._measure in EXACT:
            log.info(unrankable(self._measure, setup.discount_free))
            self._measure = setup.discount_free
        self._types = _setting_types(agent_class(self._agent.name))
        # A built-in agent says which settings it uses: ε is idle under softmax, for one.
        used = setup.settings[0] if self._agent.name in AGENTS else self._types
        free = used.keys() - self._agent.settings.keys()
        self._space = space or {key: usual for key, usual in _USUAL.items() if key in free}
        if not self._space:
            raise RlsuiteError("name the settings to search, as in --search gamma=0.9..0.999")
        self._distributions = {key: self._distribution(key) for key in self._space}

    @property
    def _sign(self) -> int:
        return MEASURES[self._measure].sign

    def _distribution(self, key: str) -> "optuna.distributions.BaseDistribution":
        """The ends of a range are tried out now, and so is every choice."""
        given, kinds = self._space[key], self._optuna.distributions
        if not isinstance(given, Range):
            for choice in given:
                self._plan_for({key: choice})
            # By number, since Optuna stores only the simplest values.
            return kinds.CategoricalDistribution(range(len(given)))
        if not -math.inf < given.low < given.high < math.inf or (given.log and given.low <= 0):
            raise RlsuiteError(f"{key}: a range runs from low to high, and above 0 if it is log")
        whole = self._types.get(key) is int
        ends = [int(end) if whole and end == int(end) else end for end in given[:2]]
        for end in ends:
            self._plan_for({key: end})
        return (kinds.IntDistribution if whole else kinds.FloatDistribution)(*ends, log=given.log)

    def _plan_for(self, *settings: dict[str, object], **changes: object) -> Plan:
        """A plan with one agent for each of `settings`: the tuned, then the untuned."""
        agents = [
            {"name": self._agent.name, "label": label, "settings": self._agent.settings | each}
            for label, each in zip(("tuned", "untuned"), settings, strict=False)
        ]
        design = Design.of("tune", dict(self._plan.design) | {"agents": agents} | changes)
        return Plan(design, read=self._plan.envs)

    def _settings(self, params: dict[str, Any]) -> dict[str, object]:
        return {
            key: params[name] if isinstance(given, Range) else given[params[name]]
            for name, (key, given) in zip(self._distributions, self._space.items(), strict=True)
        }

    def tune(
        self,
        out: Path | None,
        trials: int,
        confirm_seeds: int,
        workers: int,
        scheduler: str | None,
        progress: Progress,
    ) -> Tuned:
        self._plan_for({}, {}, seeds=confirm_seeds)
        asked = folder.as_data(self._plan) | {
            "search": {key: repr(value) for key, value in self._space.items()},
            "measure": self._measure,
        }
        out = out or folder.default_path("tune", asked)
        with worker_pool(workers, scheduler) as pool, locked(out), self._study(out, asked) as study:
            complete = [self._optuna.trial.TrialState.COMPLETE]
            while (done := len(finished := study.get_trials(False, complete))) < trials:
                progress(done / trials, f"trial {done + 1:,} of {trials:,}")
                self._try_one(study, pool, done)
        best = max(finished, key=lambda trial: self._sign * trial.values[0])
        if not math.isfinite(best.values[0]):
            raise RlsuiteError(
                f"no trial had a finite {self._measure} on every seed; "
                "train for longer, search other ranges, or give another --rank-by"
            )
        settings = self._settings(best.params)
        self._write_best(out, settings)
        design = self._plan.design
        unseen = {"seed": design.seed + design.seeds, "seeds": confirm_seeds, "points": 50}
        plan = self._plan_for(settings, {}, title="Tuned and untuned, on new seeds", **unseen)
        place = out / f"confirmation-{folder.digest(folder.as_data(plan))}"
        confirmation = run_experiment(plan, place, workers, scheduler, progress=progress)
        return Tuned(out, settings, self._measure, best.values[0], done, confirmation)

    @contextlib.contextmanager
    def _study(self, out: Path, asked: dict[str, object]) -> Iterator["optuna.Study"]:
        optuna, path = self._optuna, out / STUDY
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        with writing(out):
            if not path.is_file():
                check_output(out)
        try:
            # A path does not survive being written into a URL, so the connection is made here.
            connect = {"creator": lambda: sqlite3.connect(path)}
            storage = optuna.storages.RDBStorage(f"sqlite:///{STUDY}", engine_kwargs=connect)
        except Exception as error:
            raise RlsuiteError(
                f"cannot open {path} ({one_line(error):.100}); use a new folder"
            ) from error
        try:
            direction = "maximize" if self._sign > 0 else "minimize"
            study = optuna.create_study(
                storage=storage, study_name="rlsuite", direction=direction, load_if_exists=True
            )
            self._claim(study, path, folder.identity(asked))
            for stopped in study.get_trials(states=[optuna.trial.TrialState.RUNNING]):
                study.tell(stopped.number, state=optuna.trial.TrialState.FAIL)
            yield study
        finally:
            storage.remove_session()
            storage.engine.dispose()

    def _claim(self, study: "optuna.Study", path: Path, identity: dict[str, str]) -> None:
        """Refuses a study of anything but this same search."""
        if "rlsuite" not in study.user_attrs:
            study.set_user_attr("rlsuite", {"format": FORMAT, "search": identity})
        about = study.user_attrs["rlsuite"]
        check_format(path, about["format"], FORMAT)
        stored = folder.upgraded(about["search"], about["format"])
        searched = json.loads(stored["search"])
        names = renamed_in_file(self._agent.name, searched, about["format"])
        stored |= folder.identity({"search": renamed(searched, names)})
        # Format 1 searched on Blackjack by this measure, unless another was asked for.
        if (
            about["format"] == 1
            and stored["measure"] == '"eval_return"'
            and not self._plan.design.rank_by
        ):
            self._measure, identity = "eval_return", identity | {"measure": stored["measure"]}
            self._plan.evaluate_in(0)
        folder.refuse_another(path.parent, "search", stored, identity)
        # Its trials keep the names that they were begun with.
        self._distributions = renamed(self._distributions, {names.get(k, k): k for k in searched})

    def _try_one(self, study: "optuna.Study", pool: Workers, number: int) -> None:
        # A sampler for each trial makes a resumed search the same as an undisturbed one.
        seed = np.random.SeedSequence([self._plan.design.seed, number]).generate_state(1)[0]
        study.sampler = self._optuna.samplers.TPESampler(seed=int(seed))
        trial = study.ask(self._distributions)
        agent = self._agent._replace(settings=self._agent.settings | self._settings(trial.params))
        records = dict(pool(task._replace(agent=agent) for task in self._plan.tasks(0, 0)))
        scores = []
        for _, record in sorted(records.items()):
            if "error" in record:
                log.info("Trial %d counts as the worst: %s", number + 1, record["error"])
                scores = [math.nan]
                break
            scores.append(record["curves"][self._measure][-1])
        # The mean, so that settings which fail on one seed in five do not look good.
        score = sum(scores) / len(scores)
        study.tell(trial, -self._sign * math.inf if math.isnan(score) else score)

    def _write_best(self, out: Path, settings: dict[str, object]) -> None:
        env, design = self._plan.envs[0], self._plan.design
        folder.store_worlds(self._plan, out)
        design.run_config(design.seed).updated(
            "tune",
            agent=self._agent.name,
            env=folder.stored_name(env),
            settings=self._agent.settings | settings,
            env_settings=env.settings,
        ).write(out / BEST)


def _setting_types(cls: type) -> dict[str, object]:
    """As declared, less any None; for a plain plug-in, the types of the defaults."""
    declared = getattr(cls, "Settings", None)
    if isinstance(declared, type) and issubclass(declared, BaseModel):
        return {"memory": int} | {
            key: int if set(typing.get_args(f.annotation)) == {int, type(None)} else f.annotation
            for key, f in declared.model_fields.items()
        }
    return {key: type(each.default) for key, each in inspect.signature(cls).parameters.items()}
