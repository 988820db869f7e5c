"""Searches an agent's settings with Optuna, then tries the best on seeds the search never saw."""

import contextlib
import json
import logging
import math
import sqlite3
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
from pydantic.fields import FieldInfo

from rlsuite.agents.checkpoint.migrations import renamed, renamed_in_file, settings_in_file
from rlsuite.agents.registry import AGENTS, agent_class, setting_names
from rlsuite.errors import RlsuiteError, one_line, require_extra
from rlsuite.experiments import api
from rlsuite.experiments.design import ALL_MEASURES, Design
from rlsuite.experiments.plan import Contest, Plan, stored_name
from rlsuite.experiments.task import curves_in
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
    confirmation: api.Comparison


class Tuner:
    """`design` has one agent and one environment. Its seeds are those of every trial."""

    def __init__(self, design: Design, space: Space) -> None:
        self._optuna = require_extra("optuna", "tune")
        self._plan = Plan(design)
        self._agent, self._contest = self._plan.agents[0], self._plan.contests[0]
        if self._agent.is_planner:
            raise RlsuiteError(f"{self._agent.name} is a planner; tune an agent that learns")
        for note in self._contest.rank_across_discounts() if "gamma" in space else ():
            log.info(note)
        self._declared = cast(Mapping, setting_names(agent_class(self._agent.name)))
        # A built-in agent says which settings it uses: ε is idle under softmax, for one.
        used = self._contest.settings[0] if self._agent.name in AGENTS else self._declared
        free = used.keys() - self._agent.settings.keys()
        self._space = space or {key: usual for key, usual in _USUAL.items() if key in free}
        if not self._space:
            raise RlsuiteError("name the settings to search, as in --search gamma=0.9..0.999")
        self._distributions = {key: self._distribution(key) for key in self._space}

    @property
    def _sign(self) -> int:
        return ALL_MEASURES[self._contest.rank_by].sign

    def _is_whole(self, key: str) -> bool:
        """As a setting is declared, or for a plain plug-in, as its default is."""
        declared = self._declared.get(key)
        if isinstance(declared, FieldInfo):
            return declared.annotation in (int, int | None)
        return type(declared.default) is int if declared else key == "memory"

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
        whole = self._is_whole(key)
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
        return Plan(design, envs=self._plan.envs)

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
        progress: api.Progress,
    ) -> Tuned:
        self._plan_for({}, {}, seeds=confirm_seeds)
        search = {key: repr(value) for key, value in self._space.items()}
        asked = self._plan.as_data() | {"search": search, "measure": self._contest.rank_by}
        out = out or Path("runs", api.folder_name("tune", asked))
        with worker_pool(workers, scheduler) as pool, locked(out), self._study(out, asked) as study:
            complete = [self._optuna.trial.TrialState.COMPLETE]
            while (done := len(finished := study.get_trials(False, complete))) < trials:
                progress(done / trials, f"trial {done + 1:,} of {trials:,}")
                self._try_one(study, pool, done)
        best = max(finished, key=lambda trial: self._sign * trial.values[0])
        design, measure = self._plan.design, self._contest.rank_by
        if not math.isfinite(best.values[0]):
            raise RlsuiteError(
                f"no trial had a finite {measure} on every seed; "
                "train for longer, search other ranges, or give another --rank-by"
            )
        settings = self._settings(best.params)
        self._write_best(out, settings)
        unseen = {"seed": design.seed + design.seeds, "seeds": confirm_seeds, "points": 50}
        plan = self._plan_for(settings, {}, title="Tuned and untuned, on new seeds", **unseen)
        place = out / api.folder_name("confirmation", plan.as_data())
        confirmation = api.run_experiment(plan, place, workers, scheduler, progress=progress)
        return Tuned(out, settings, measure, best.values[0], done, confirmation)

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
            self._claim(study, path, api.identity(asked))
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
        stored = api.upgraded(about["search"], about["format"])
        searched = json.loads(stored["search"])
        names = renamed_in_file(self._agent.name, searched, about["format"])
        today = settings_in_file(self._agent.name, searched, about["format"])
        stored |= api.identity({"search": today})
        # Format 1 went by this measure in some worlds that have a model, unless told otherwise.
        was_tried = about["format"] == 1 and stored["measure"] == '"eval_return"'
        if was_tried and not self._plan.design.rank_by:
            self._contest = Contest(self._plan, 0, evaluates=True)
            identity = identity | {"measure": stored["measure"]}
        if stored["measure"] == '"return"' and not self._plan.design.rank_by:  # a search over γ
            self._contest.rank_by, identity = "return", identity | {"measure": stored["measure"]}
        api.refuse_another(path.parent, "search", stored, identity)
        # Its trials keep the names that they were begun with.
        self._distributions = renamed(self._distributions, {names.get(k, k): k for k in searched})

    def _try_one(self, study: "optuna.Study", pool: Workers, number: int) -> None:
        # A sampler for each trial makes a resumed search the same as an undisturbed one.
        seed = np.random.SeedSequence([self._plan.design.seed, number]).generate_state(1)[0]
        study.sampler = self._optuna.samplers.TPESampler(seed=int(seed))
        trial = study.ask(self._distributions)
        agent = self._agent._replace(settings=self._agent.settings | self._settings(trial.params))
        results = pool(task._replace(agent=agent) for task in self._contest.tasks[0])
        records = [record for _, record in sorted(results)]
        if errors := [record["error"] for record in records if "error" in record]:
            log.info("Trial %d counts as the worst: %s", number + 1, errors[0])
        measure = self._contest.rank_by
        scores = [math.nan] if errors else [curves_in(record)[measure][-1] for record in records]
        # The mean, so that settings which fail on one seed in five do not look good.
        score = sum(scores) / len(scores)
        study.tell(trial, -self._sign * math.inf if math.isnan(score) else score)

    def _write_best(self, out: Path, settings: dict[str, object]) -> None:
        env, design = self._plan.envs[0], self._plan.design
        self._plan.store_worlds(out)
        design.run_config(design.seed).updated(
            "tune",
            agent=self._agent.name,
            env=stored_name(env),
            settings=self._agent.settings | settings,
            env_settings=env.settings,
        ).write(out / BEST)
