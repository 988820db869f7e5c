"""The measures along a learning curve: exact where the model is known, and else by playing."""

import contextlib
import copy
import math
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.envs.description import describe
from rlsuite.envs.recipe import recipe_of
from rlsuite.envs.wrapping import freeze_statistics
from rlsuite.errors import RlsuiteError
from rlsuite.evaluation.measures import exact_score, known_model, value_errors
from rlsuite.models.mdp import MDP
from rlsuite.models.pomdp import observes_in_part
from rlsuite.planning.solving import optimum
from rlsuite.policies.follower import Follower
from rlsuite.runs.engines.engine import Engine, GymEngine
from rlsuite.runs.engines.vector import VectorEngine

_TRIAL_EPISODES = 10
_TIED = 1e-7  # action values this close differ only by rounding
TRIAL_SEED = 1 << 40  # far from any seed a person would train with


def is_tried_out(env: gym.Env, mdp: MDP | None) -> bool:
    """Whether `eval_return` is measured. Programs and stored results on Blackjack rely on it."""
    return mdp is None or "s" not in describe(env).state_attributes


def trial_returns(agent: Any, env: gym.Env, seed: int, cap: int, masks: bool) -> Iterator[float]:
    """The returns of endless episodes that follow the learned policy, and teach it nothing."""
    engine = GymEngine(Follower(agent), describe(env), seed, cap, masks, agent)
    while True:
        yield float(engine.advance(cap, 1).check().returns[0])


def _vector_trials(engine: VectorEngine, seed: int, episodes: int) -> list[float]:
    """The streams have equal shares, since the first episodes to end would be the shortest."""
    with contextlib.closing(engine.spare()) as spare:
        agent, cap, masks = engine.agent, engine.cap, engine.masks
        trial = VectorEngine(Follower(agent), spare, engine.world, seed, cap, masks, agent)
        owed = np.bincount(np.arange(episodes) % spare.num_envs, minlength=spare.num_envs)
        returns: list[float] = []
        while len(returns) < episodes:
            total = trial.advance(sys.maxsize, 1).check().returns[0]
            owed[trial.streams.current] -= 1
            if owed[trial.streams.current] >= 0:
                returns.append(total)
        return returns


class Evaluator:
    """Takes the measures that `eval_every` logs, without touching the agent or its environment."""

    def __init__(self, engine: Engine, criterion: str | None, always_tries: bool = False) -> None:
        """With `always_tries`, the policy is played even where it can be scored exactly."""
        self._engine, self._criterion = engine, criterion
        self._mdp = known_model(engine.agent, engine.env, criterion)
        self.regret = 0.0
        self._tries = always_tries or is_tried_out(engine.env, self._mdp)
        if self._tries and isinstance(engine, VectorEngine):
            self._mdp = None  # Blackjack's has no state's number to count visits by
            with _copying():
                engine.spare().close()
        elif self._tries:
            self._spare = _spare_env(engine)
        if self._mdp:
            optimum(self._mdp)  # an unbounded model is refused before any training
        # Regret holds each action against the best for its state, which must then be known.
        if self._mdp and not observes_in_part(self._mdp):
            engine.visits = np.zeros(self._mdp.legal.shape, np.int64)

    @property
    def columns(self) -> tuple[str, ...]:
        exact = ("policy_loss", "value_error", "regret") * (self._engine.visits is not None)
        is_hidden = self._mdp and observes_in_part(self._mdp)
        return ("eval_return",) * self._tries + (("policy_loss",) if is_hidden else exact)

    def measure(self) -> dict[str, float]:
        found = self.measure_all(_TRIAL_EPISODES)
        return {name: found[name] for name in self.columns}

    def measure_all(self, trial_episodes: int) -> dict[str, float]:
        """Also the measures that only an experiment keeps."""
        engine, agent, found = self._engine, self._engine.agent, {}
        if engine.world.changes:
            self._mdp = known_model(agent, engine.env, self._criterion)
        if self._tries:
            returns = self._trials(trial_episodes)
            found["eval_return"] = float(np.fromiter(returns, float, trial_episodes).mean())
        if self._mdp is None:
            return found
        is_hurried = trial_episodes == _TRIAL_EPISODES
        found["policy_loss"] = exact_score(agent, self._mdp, is_hurried).policy_loss
        if engine.visits is None:
            return found
        # Regret is Σ V*(s) − Q*(s,a) over the steps taken: the cost of each choice, without luck.
        q = optimum(self._mdp).q_values
        taken = np.nonzero(engine.visits * np.isfinite(q).any(axis=1, keepdims=True))
        best = q.max(axis=1)[taken[0]]
        counts, costs = engine.visits[taken], best - q[taken]
        self.regret += float(counts @ costs)
        is_best = costs <= _TIED * np.maximum(1, np.abs(best))
        found["optimal_action"] = (
            100 * float(counts @ is_best / counts.sum()) if len(counts) else math.nan
        )
        engine.visits[:] = 0
        return found | value_errors(agent, self._mdp) | {"regret": self.regret}

    def _trials(self, episodes: int) -> Iterable[float]:
        engine, seed = self._engine, TRIAL_SEED + (self._engine.seed or 0)
        if isinstance(engine, VectorEngine):
            return _vector_trials(engine, seed, episodes)
        spare = self._refreshed(self._spare)
        return trial_returns(engine.agent, spare, seed, engine.cap, engine.masks)

    def _refreshed(self, old: gym.Env) -> gym.Env:
        """Wrappers may have learned since, so they are copied anew around the spare core."""
        env = self._engine.env
        if recipe_of(env):
            return old
        spare = copy.deepcopy(env, {id(env.unwrapped): old.unwrapped})
        freeze_statistics(spare)
        return spare


def _spare_env(engine: Engine) -> gym.Env:
    """A copy keeps any change made by hand, but would share a window."""
    recipe = recipe_of(engine.env)
    if not recipe:
        with _copying():
            return copy.deepcopy(engine.env)
    if not engine.env.render_mode:
        with contextlib.suppress(TypeError):
            return copy.deepcopy(engine.env)
    return recipe.make(Path(), max_episode_steps=engine.cap)


@contextlib.contextmanager
def _copying() -> Iterator[None]:
    try:
        yield
    except TypeError as error:
        raise RlsuiteError(
            f"eval_every needs a copy of the environment, which failed ({error}); "
            "evaluate in a callback instead"
        ) from error
