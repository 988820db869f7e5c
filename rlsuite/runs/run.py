"""The one runner: drives an engine in short bursts, and between them logs, measures and saves."""

import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv

from rlsuite.agents.checkpoint import archive, saving
from rlsuite.agents.registry import agent_class, refuse_vector_env
from rlsuite.agents.streams import abandon_episodes
from rlsuite.agents.tabular.tabular_agent import TabularAgent
from rlsuite.envs.adapter import adapted
from rlsuite.envs.checking import is_environments
from rlsuite.envs.derived_env import DerivedEnv
from rlsuite.envs.description import describe
from rlsuite.envs.mdp_env import suit_criterion
from rlsuite.envs.recipe import fingerprint
from rlsuite.errors import RlsuiteError, blaming
from rlsuite.io.files import FileInUse, locked
from rlsuite.models.mdp import MDP
from rlsuite.models.pomdp import hides_state
from rlsuite.origin import origin_of
from rlsuite.protocols import Actor, Saveable, offers, own_criterion
from rlsuite.runs import folder, model_file
from rlsuite.runs.changes import Changes
from rlsuite.runs.config import DEFAULT_EPISODES, RunConfig
from rlsuite.runs.engines.compiled import CompiledEngine, why_not_compiled
from rlsuite.runs.engines.engine import Engine, GymEngine, episode_cap
from rlsuite.runs.engines.vector import VectorEngine, stand_in
from rlsuite.runs.history import EpisodeLog, History, checksum
from rlsuite.runs.interrupts import DeferredInterrupt
from rlsuite.runs.measures import Evaluator
from rlsuite.terminal import rounded
from rlsuite.threads import one_thread

_BURST_SECONDS = 0.05
_CHECKPOINT_SECONDS = 5.0
_MOST_EPISODES = 1_000_000  # in a default budget, since each is a row of the log
_IN_DISTRIBUTION = (
    "which samples the environment's derived table in place of calling its step, with the same "
    "probabilities but other random numbers"
)


class Pace(NamedTuple):
    """A watcher's answer: the most that may happen before it is next called."""

    steps: int = sys.maxsize
    episodes: int = sys.maxsize
    stop: bool = False


Watcher = Callable[["Run"], Pace | None]


class Run:
    """For a vector environment, `env` and `world` are of the one that stands for them all.

    `why_real` is a reason to step the environment itself, and not a table derived from it.
    """

    def __init__(
        self, agent: Actor, env: gym.Env | VectorEnv, config: RunConfig, why_real: str | None = None
    ) -> None:
        self.vector = env if isinstance(env, VectorEnv) else None
        env = stand_in(env) if isinstance(env, VectorEnv) else adapted(env)
        refuse_vector_env(env)
        if isinstance(agent, str | type):
            raise RlsuiteError("train takes an agent; make one with rlsuite.make_agent(name, env)")
        agent_class(type(agent))
        saving.check_world("the agent", agent, env)
        self.agent, self.env, self.world = agent, env, describe(env)
        config = config.with_defaults(**origin_of(agent).run_defaults)
        cap = episode_cap(self.vector or env, config.max_episode_steps)
        self.config = config.updated(
            "train",
            max_episode_steps=cap,
            episodes=None if config.steps else config.budget,
            criterion=config.criterion or own_criterion(agent),
        )
        suit_criterion(env, self.vector, "average" in (config.criterion, own_criterion(agent)))
        origin_of(agent).sees_masks = config.masks
        self.engine = self._choose_engine(cap, why_real)
        self.history = self.engine.history
        # The default budget may be raised where steps are cheap, and alike on both engines.
        self._may_raise_budget = not (config.steps or config.episodes or why_real) and (
            isinstance(self.engine, CompiledEngine)
            or not (self.vector or self.world.explores or why_not_compiled(agent, self.world))
        )
        self.evaluator = Evaluator(self.engine, config.criterion) if config.eval_every else None
        self._log: EpisodeLog | None = None
        self._changes = Changes()
        self._lock = ExitStack()

    def _choose_engine(self, cap: int, why_real: str | None) -> Engine:
        agent, world, config, reason = self.agent, self.world, self.config, None
        if self.vector:
            reason = "it is a vector environment"
        elif config.engine == "compiled":
            world.insist()
        elif world.explores:
            reason = why_real
        if not reason and config.engine != "gym":
            reason = why_not_compiled(agent, world)
        if reason and config.engine == "compiled":
            cure = "; use engine gym" * ("--masks" not in reason)  # which would need them too
            raise RlsuiteError(f"the compiled engine cannot run this: {reason}{cure}")
        cls = GymEngine if reason or config.engine == "gym" else CompiledEngine
        self.engine_note = f"{cls.name} engine" + (f" ({reason})" if reason else "")
        if cls is CompiledEngine:
            world = world.simulated(config.masks)
            cap = min(cap, world.time_limit or cap)
        if isinstance(world.core, DerivedEnv):
            self.engine_note += f", {_IN_DISTRIBUTION}"
        given = agent, world, History(agent, cls.name), config.seed, cap, config.masks
        return VectorEngine(*given, self.vector) if self.vector else cls(*given)

    def count_visits(self, mdp: MDP) -> None:
        """Of each true state and action, for an agent that has no such table of its own."""
        is_seen = not hides_state(mdp)
        if is_seen and self.engine.visits is None and not isinstance(self.agent, TabularAgent):
            self.engine.visits = np.zeros(mdp.legal.shape, np.int64)

    def begin(self, out: Path | None) -> None:
        """Start afresh, keeping the run in `out` if it is given."""
        abandon_episodes(self.agent)
        if out is None:
            return
        if offers(self.agent, Saveable):
            archive.check(saving.describe(self.agent, self.env))
        with folder.claimed(out) as lock:
            self.config = folder.recorded(self.config, self.agent, self.env, out)
            self._keep_in(out)
            self._lock = lock.pop_all()

    def continue_from(self, saved: folder.SavedRun, vouched_for: bool) -> None:
        """`vouched_for` says that the user supplied the environment, whatever it has become."""
        with ExitStack() as lock:
            lock.enter_context(locked(saved.path))
            try:
                saved.check_resumable(self.config, self.vector, None if vouched_for else self.env)
                self._restore(saved.data["run"], saved.path / folder.EPISODES)
            except RlsuiteError:
                raise
            except archive.MALFORMED as error:
                raise archive.damaged(saved.file, error) from error
            self._keep_in(saved.path)
            self._lock = lock.pop_all()

    def _restore(self, progress: dict[str, Any], file: Path) -> None:
        engine, history = self.engine, self.history
        # An edit to a class numbers its states anew.
        is_alike = not self.world.explores or progress.get("world") == fingerprint(self.world)
        if self.evaluator:  # its columns stay, even if the world has since gained a model
            had = EpisodeLog(file).stored_columns()
            self.evaluator = now = Evaluator(engine, self.config.criterion, "eval_return" in had)
            now.columns = [name for name in now.columns if name in had] or now.columns
            if engine.visits is not None and progress["visits"] is not None and is_alike:
                now.regret, engine.visits[:] = progress["regret"], progress["visits"]
        log = EpisodeLog(file, self._columns)
        log.read_into(history, progress["episodes"], progress.get("size_of_returns"))
        history.steps, history.seconds = progress["steps"], progress["seconds"]
        self._changes = Changes(**progress.get("changes", {}))
        is_default = self.config.episodes == DEFAULT_EPISODES
        self._may_raise_budget = is_default and progress.get("may_raise_budget", False)
        if progress.get("is_in_table", False) == self._is_in_table and (
            is_alike or not self._is_in_table
        ):
            engine.restore(progress["position"])
        else:  # neither can go on with the other's episode
            abandon_episodes(self.agent)
            engine.seed = (engine.seed or 0) + history.steps

    @property
    def _is_in_table(self) -> bool:
        return isinstance(self.engine.world.core, DerivedEnv)

    @property
    def _columns(self) -> list[str]:
        return self.evaluator.columns if self.evaluator else []

    def _keep_in(self, path: Path) -> None:
        self.history.run_dir, self._fingerprint = path, fingerprint(self.world)
        model_file.write(self.world, path)
        self.engine.keeps_trail = True
        self.config.write(path / folder.CONFIG)
        self._log = EpisodeLog(path / folder.EPISODES, self._columns)
        self._log.rewrite(self.history)
        self.save()

    def save(self) -> None:
        """The log goes first, so a checkpoint never counts rows that are not on disk."""
        history = self.history
        if self._log is None or history.run_dir is None:
            return
        self._log.append(history, sync=True)
        run = {
            "config": self.config.as_data(),
            "episodes": history.episodes,
            "size_of_returns": checksum(history),
            "steps": history.steps,
            "seconds": history.seconds,
            "world": self._fingerprint,
            "is_in_table": self._is_in_table,
            "may_raise_budget": self._may_raise_budget,
            "position": self.engine.position(),
            "visits": self.engine.visits,
            "changes": self._changes.as_data(),
            "regret": self.evaluator.regret if self.evaluator else None,
        }
        agent = saving.describe(self.agent, self.env) if offers(self.agent, Saveable) else None
        archive.write(history.run_dir / saving.FILE_NAME, {"agent": agent, "run": run})

    @property
    def done(self) -> int:
        """The steps or the episodes so far, whichever the budget counts."""
        return self.history.steps if self.config.steps else self.history.episodes

    @property
    def is_finished(self) -> bool:
        return self.done >= self.config.budget

    def _raise_budget(self) -> None:
        """Short episodes give too few steps. The agent says how many it wants."""
        history, self._may_raise_budget = self.history, False
        agent: Any = self.agent
        steps = min(agent.steps_wanted(), _MOST_EPISODES * history.steps // history.episodes)
        if steps > 2 * history.steps:
            self.config = self.config.updated("train", steps=rounded(steps))
            if history.run_dir:
                self.config.write(history.run_dir / folder.CONFIG)

    def until(self, done: int) -> Pace:
        """The pace that halts it once so much of the budget is `done`."""
        left = done - self.done
        return Pace(steps=left) if self.config.steps else Pace(episodes=left)

    def go(self, watchers: Sequence[Watcher] = ()) -> History:
        """Train to the end of the budget. Ctrl-C saves the run, then raises KeyboardInterrupt."""
        burst, save_at = 1, time.monotonic() + _CHECKPOINT_SECONDS
        with DeferredInterrupt() as interrupt, blaming(type(self.agent)), one_thread(), self._lock:
            while not interrupt.requested and not (pace := self._ask(watchers)).stop:
                started, before = time.monotonic(), self.history.steps
                self._advance(min(burst, pace.steps), pace.episodes, timed=burst > 1)
                # The first step may compile, which can be interrupted safely and is not timed.
                interrupt.arm()
                now = time.monotonic()
                speed = (self.history.steps - before) / max(now - started, 1e-9)
                burst = max(2, min(8 * burst, int(speed * _BURST_SECONDS)))
                if now > save_at:
                    with suppress(FileInUse):  # the next checkpoint will do
                        self.save()
                    # A huge table is saved less often, to keep saving a small share of the time.
                    took = time.monotonic() - now
                    save_at = now + took + max(_CHECKPOINT_SECONDS, 20 * took)
            self.save()
        return self.history

    def _ask(self, watchers: Sequence[Watcher]) -> Pace:
        try:
            paces = [watch(self) or Pace() for watch in watchers]
        except BaseException:
            self.save()  # between bursts nothing is half done
            raise
        if self._log:
            paces.append(
                self.until(self._changes.note(self.history, self.done, self.config.budget))
            )
        steps, episodes, stops = zip(self.until(self.config.budget), *paces, strict=True)
        return Pace(min(steps), min(episodes), self.is_finished or any(stops))

    def _advance(self, max_steps: int, max_episodes: int, timed: bool) -> None:
        history, every = self.history, self.config.eval_every or sys.maxsize
        started, before = time.perf_counter(), history.episodes
        try:
            self.engine.advance(max_steps, min(max_episodes, every - before % every))
            history.seconds += (time.perf_counter() - started) * timed
            if self.evaluator and history.episodes > before and history.episodes % every == 0:
                history._evaluations[history.episodes] = self.evaluator.measure()
        except BaseException as error:
            if is_environments(error) and history.run_dir:
                self.save()  # the agent is between steps
                error.add_note(f"The run is saved in {history.run_dir}, and can be resumed.")
            raise
        if self._may_raise_budget and self.is_finished:
            self._raise_budget()
        if self._log:
            self._log.append(history)
