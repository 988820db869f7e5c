"""The measures along a learning curve: exact where the model is known, and else by playing."""

import contextlib
import copy
import dataclasses
import math
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import gymnasium as gym
import numpy as np

from rlsuite.envs.adapter import global_generators_kept
from rlsuite.envs.recipe import recipe_of
from rlsuite.envs.wrapping import freeze_statistics
from rlsuite.errors import RlsuiteError
from rlsuite.evaluation.measures import exact_score, known_model, value_errors
from rlsuite.models.observed import hidden_in
from rlsuite.models.pomdp import observes_in_part
from rlsuite.planning.solving import optimum
from rlsuite.policies.follower import Follower
from rlsuite.runs.engines.engine import Engine
from rlsuite.runs.engines.vector import VectorEngine
from rlsuite.runs.history import History
from rlsuite.runs.trials import Trials

_TRIAL_EPISODES = 10
_TIED = 1e-7  # action values this close differ only by rounding
TRIAL_SEED = 1 << 40  # far from any seed a person would train with


def _vector_trials(engine: VectorEngine, seed: int, episodes: int) -> Iterator[float]:
    """The streams have equal shares, since the first episodes to end would be the shortest."""
    history, follower = History(engine.agent), Follower(engine.agent)
    with contextlib.closing(engine.spare()) as spare:
        trial = dataclasses.replace(
            engine, agent=follower, history=history, seed=seed, vector=spare
        )
        owed = np.bincount(np.arange(episodes) % spare.num_envs, minlength=spare.num_envs)
        while owed.any():
            trial.advance(sys.maxsize, 1)
            if owed[trial.streams.current]:
                owed[trial.streams.current] -= 1
                yield history._returns[-1]


class Evaluator:
    """Takes the measures that `eval_every` logs, without touching the agent or its environment."""

    planned = 0  # about how many episodes will be played, if that is known
    _trials: Trials | None = None

    def __init__(self, engine: Engine, criterion: str | None, always_tries: bool = False) -> None:
        """With `always_tries`, the policy is played even where it can be scored exactly."""
        self._engine, self._criterion, self.regret = engine, criterion, 0.0
        self._mdp = mdp = known_model(engine.agent, engine.world, criterion)
        self._tries = always_tries or mdp is None
        self.columns = ["eval_return"] if self._tries else []
        if self._tries:
            self._make_spare()
        if mdp:
            optimum(mdp)  # an unbounded model is refused before any training
            self.columns.append("policy_loss")
        # Regret holds each action against the best for its state, which must then be known.
        is_unnumbered = (
            isinstance(engine, VectorEngine) and "s" not in engine.world.state_attributes
        )
        if mdp and not (observes_in_part(mdp) or hidden_in(mdp) or is_unnumbered):
            engine.visits = np.zeros(mdp.legal.shape, np.int64)
            self.columns += ["value_error", "regret"]

    def measure(self) -> dict[str, float]:
        found = self.measure_all(_TRIAL_EPISODES)
        return {name: found[name] for name in self.columns}

    def measure_all(self, trial_episodes: int) -> dict[str, float]:
        """Also the measures that only an experiment keeps."""
        engine, agent, found = self._engine, self._engine.agent, {}
        if engine.world.changes:
            self._mdp = known_model(agent, engine.world, self._criterion)
        if self._tries:
            with global_generators_kept():  # which a class may be drawing from as it trains
                found["eval_return"] = float(np.mean([*self._returns(trial_episodes)]))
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

    def _returns(self, episodes: int) -> Iterable[float]:
        engine, seed = self._engine, TRIAL_SEED + (self._engine.seed or 0)
        if isinstance(engine, VectorEngine):
            return _vector_trials(engine, seed, episodes)
        # On the gym engine, wrappers may have learned since, so they are copied anew.
        if not ((is_compiled := engine.name == "compiled") and self._trials):
            spare = copy.deepcopy(engine.env, {id(engine.world.core): self._spare.unwrapped})
            freeze_statistics(spare)
            rules = spare, seed, engine.cap, engine.masks, is_compiled, self.planned
            self._trials = Trials(engine.agent, *rules)
        return self._trials.returns(episodes)

    def _make_spare(self) -> None:
        try:
            if isinstance(self._engine, VectorEngine):
                self._engine.spare().close()
            else:
                self._spare = _spare_env(self._engine.env)
        except TypeError as error:
            raise RlsuiteError(
                f"eval_every needs a copy of the environment, which failed ({error}); "
                "evaluate in a callback instead"
            ) from error


def _spare_env(env: gym.Env) -> gym.Env:
    """A copy keeps any change made by hand, but would share a window."""
    if not (recipe := recipe_of(env)):
        return copy.deepcopy(env)
    if not env.render_mode:
        with contextlib.suppress(TypeError):
            return copy.deepcopy(env)
    return recipe.make(Path())
