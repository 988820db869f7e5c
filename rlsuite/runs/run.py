"""The one runner: drives an engine in short bursts, and between them logs, measures and saves."""

import logging
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym
from gymnasium.vector import VectorEnv

from rlsuite.agents import plugins
from rlsuite.agents.checkpoint import archive, saving
from rlsuite.agents.registry import refuse_vector_env
from rlsuite.agents.streams import abandon_episodes
from rlsuite.envs.checking import is_environments
from rlsuite.envs.description import describe
from rlsuite.envs.mdp_env import MDPEnv, suit_criterion
from rlsuite.envs.recipe import fingerprint
from rlsuite.errors import RlsuiteError, blaming
from rlsuite.io.files import FileInUse, locked
from rlsuite.origin import origin_of
from rlsuite.protocols import Actor, Saveable, offers, own_criterion
from rlsuite.runs import folder
from rlsuite.runs.config import DEFAULT_EPISODES, RunConfig
from rlsuite.runs.engines.compiled import CompiledEngine, why_not_compiled
from rlsuite.runs.engines.engine import Engine, GymEngine
from rlsuite.runs.engines.vector import VectorEngine, stand_in
from rlsuite.runs.history import EpisodeLog, History, size_of
from rlsuite.runs.interrupts import DeferredInterrupt
from rlsuite.runs.limits import DEFAULT_CAP, episode_cap
from rlsuite.runs.measures import Evaluator
from rlsuite.runs.threads import one_thread
from rlsuite.terminal import command_line

log = logging.getLogger("rlsuite")

_BURST_SECONDS = 0.05
_CHECKPOINT_SECONDS = 5.0


class Pace(NamedTuple):
    """A watcher's answer: the most that may happen before it is next called."""

    steps: int = sys.maxsize
    episodes: int = sys.maxsize
    stop: bool = False


Watcher = Callable[["Run"], Pace | None]


def passes_masks(env: gym.Env, asked: bool) -> bool:
    return asked or isinstance(env.unwrapped, MDPEnv)


class Run:
    """For a vector environment, `env` and `world` are of the one that stands for them all."""

    def __init__(self, agent: Actor, env: gym.Env | VectorEnv, config: RunConfig) -> None:
        self.vector = env if isinstance(env, VectorEnv) else None
        env = stand_in(env) if isinstance(env, VectorEnv) else env
        refuse_vector_env(env)
        if isinstance(agent, str | type):
            raise RlsuiteError("train takes an agent; make one with rlsuite.make_agent(name, env)")
        plugins.checked(type(agent))
        saving.check_world("the agent", agent, env)
        self.agent, self.env, self.world = agent, env, describe(env)
        self.config = config.updated(
            "train",
            max_episode_steps=episode_cap(self.vector or env, config.max_episode_steps),
            episodes=None if config.steps else config.episodes or DEFAULT_EPISODES,
            criterion=config.criterion or own_criterion(agent),
        )
        suit_criterion(env, self.vector, "average" in (config.criterion, own_criterion(agent)))
        origin_of(agent).sees_masks = config.masks
        self.engine = self._choose_engine()
        self.evaluator = Evaluator(self.engine, config.criterion) if config.eval_every else None
        self.history = History(agent, self.engine.name)
        self._log: EpisodeLog | None = None
        self._lock = ExitStack()

    def _choose_engine(self) -> Engine:
        agent, world, config = self.agent, self.world, self.config
        reason = "it is a vector environment" if self.vector else why_not_compiled(agent, world)
        if reason and config.engine == "compiled":
            raise RlsuiteError(f"the compiled engine cannot run this: {reason}; use engine gym")
        cls = GymEngine if reason or config.engine == "gym" else CompiledEngine
        self.engine_note = f"{cls.name} engine" + (f" ({reason})" if reason else "")
        cap, masks = config.max_episode_steps or DEFAULT_CAP, passes_masks(self.env, config.masks)
        if self.vector:
            return VectorEngine(agent, self.vector, world, config.seed, cap, masks)
        return cls(agent, world, config.seed, cap, masks)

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
            self._restore(saved, vouched_for)
            self._keep_in(saved.path)
            self._lock = lock.pop_all()

    def resume_command(self) -> str:
        named = self.config.trusting_flags(str(self.config.agent), str(self.config.env))
        return command_line("rlsuite", "train", "--resume", self.history.run_dir, *named)

    def _restore(self, saved: folder.SavedRun, vouched_for: bool) -> None:
        self.engine.keeps_trail = True
        try:
            progress = saved.progress(self.config)
            saved.check_streams(self.vector.num_envs if self.vector else None)
            if not vouched_for:
                saved.check_table(self.env)
            if progress["visits"] is None:
                self.engine.visits = None  # it was begun with no model, and its log has no regret
            episodes, size = progress["episodes"], progress.get("size_of_returns")
            self._episode_log(saved.path).read_into(self.history, episodes, size)
            self.history.steps, self.history.seconds = progress["steps"], progress["seconds"]
            self.engine.restore(progress["position"])
            if self.evaluator and self.engine.visits is not None:
                self.evaluator.regret = progress["regret"]
                self.engine.visits[:] = progress["visits"]
        except RlsuiteError:
            raise
        except archive.MALFORMED as error:
            raise archive.damaged(saved.file, error) from error

    def _episode_log(self, path: Path) -> EpisodeLog:
        return EpisodeLog(path / folder.EPISODES, self.evaluator.columns if self.evaluator else ())

    def _keep_in(self, path: Path) -> None:
        self.history.run_dir, self._fingerprint = path, fingerprint(self.env)
        self.engine.keeps_trail = True
        self.config.write(path / folder.CONFIG)
        self._log = self._episode_log(path)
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
            "size_of_returns": size_of(history),
            "steps": history.steps,
            "seconds": history.seconds,
            "world": self._fingerprint,
            "position": self.engine.position(),
            "visits": self.engine.visits,
            "regret": self.evaluator.regret if self.evaluator else None,
        }
        agent = saving.describe(self.agent, self.env) if offers(self.agent, Saveable) else None
        archive.write(history.run_dir / saving.FILE_NAME, {"agent": agent, "run": run})

    def remaining(self) -> Pace:
        """What is left of the budget."""
        steps = (self.config.steps or sys.maxsize) - self.history.steps
        episodes = (self.config.episodes or sys.maxsize) - self.history.episodes
        return Pace(steps, episodes, stop=steps <= 0 or episodes <= 0)

    def go(self, watchers: Sequence[Watcher] = ()) -> History:
        """Train to the end of the budget. Ctrl-C saves the run, then raises KeyboardInterrupt."""
        burst, save_at = 1, time.monotonic() + _CHECKPOINT_SECONDS
        with (
            DeferredInterrupt() as interrupt,
            blaming(type(self.agent)),
            one_thread(),
            self._lock,
        ):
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
                    save_at = time.monotonic() + max(
                        _CHECKPOINT_SECONDS, 20 * (time.monotonic() - now)
                    )
            self.save()
        return self.history

    def _ask(self, watchers: Sequence[Watcher]) -> Pace:
        try:
            paces = [self.remaining(), *(watch(self) or Pace() for watch in watchers)]
        except BaseException:
            self.save()  # between bursts nothing is half done
            raise
        steps, episodes, stops = zip(*paces, strict=True)
        return Pace(min(steps), min(episodes), any(stops))

    def _advance(self, max_steps: int, max_episodes: int, timed: bool) -> None:
        history, every = self.history, self.config.eval_every or sys.maxsize
        started = time.perf_counter()
        progress = self.engine.advance(
            max_steps, min(max_episodes, every - history.episodes % every)
        )
        history.seconds += (time.perf_counter() - started) * timed
        history.steps += progress.steps
        history._returns += progress.returns
        history._lengths += progress.lengths
        try:
            if self.evaluator and len(progress.returns) and history.episodes % every == 0:
                history._evaluations[history.episodes] = self.evaluator.measure()
            progress.check()
        except BaseException as error:
            if is_environments(error) and history.run_dir:
                self.save()  # the agent is between steps
                error.add_note(f"The run is saved in {history.run_dir}, and can be resumed.")
            raise
        if self._log:
            self._log.append(history)
