"""How good an agent is: exactly where the model is known, and by trying it elsewhere."""

import contextlib
import copy
import math
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.agents.approximate import ValueAgent
from rlsuite.agents.registry import origin_of
from rlsuite.agents.tabular.base import TabularAgent
from rlsuite.arrays import Bools, Floats, Ints
from rlsuite.envs.recipe import recipe_of
from rlsuite.envs.statistics import freeze_statistics
from rlsuite.errors import RlsuiteError
from rlsuite.mdp.average.model import criterion_of, judged_by
from rlsuite.mdp.model import MDP
from rlsuite.mdp.scoring import (
    Score,
    masks_for,
    optimum,
    own_criterion,
    policy_of,
    score,
    values_of,
)
from rlsuite.mdp.tables import is_blackjack, traits_of, why_no_model
from rlsuite.protocols import Policy, ValueFunction, offers
from rlsuite.training.engines.base import Engine
from rlsuite.training.engines.gym import GymEngine
from rlsuite.training.engines.vector import VectorEngine

_TRIAL_EPISODES = 10
_TRIAL_SEED = 1 << 40  # far from any seed a person would train with


def known_model(agent: Any, env: gym.Env, criterion: str | None = None) -> MDP | None:
    """The environment's current model, if it can be trusted, as the agent is to be judged."""
    if why_no_model(env):
        return None
    if (criterion or own_criterion(agent)) == "average":
        return judged_by(MDP.from_env(env), "average")
    gamma = agent.gamma if hasattr(agent, "gamma") else origin_of(agent, env)[2].get("gamma")
    return MDP.from_env(env, gamma)


def is_tried_out(env: gym.Env, mdp: MDP | None) -> bool:
    """Whether `eval_return` is measured. Programs and stored results on Blackjack rely on it."""
    return mdp is None or is_blackjack(env.unwrapped)


def as_followed(agent: Any) -> bool:
    """Whether the agent is judged by the policy it follows, as a passive one is."""
    return getattr(agent, "scored_as_followed", False)


class Follower:
    """An agent that follows the policy that `leader` has learned, and teaches it nothing."""

    per_stream = ()

    def __init__(self, leader: Any) -> None:
        if not offers(leader, Policy):
            name = type(leader).__name__
            raise RlsuiteError(f"{name} has no policy to follow; give it a predict method")
        # Acting draws from an agent's generator, so a copy does it.
        self._choose = copy.deepcopy(leader).act if as_followed(leader) else leader.predict

    def act(self, obs: Any, **mask: Any) -> Any:
        return self._choose(obs, **mask)

    def observe(self, *step: Any, **mask: Any) -> None:
        pass


def learned_actions(agent: Any, mdp: MDP) -> Ints:
    """The learned policy's action in each state, or −1 where it is a matter of chance."""
    policy = policy_of(agent, mdp, greedy=not as_followed(agent))
    if policy.ndim == 1:
        return policy
    return np.where(policy.max(axis=1) == 1, policy.argmax(axis=1), -1)


def rows_by_state(agent: TabularAgent, mdp: MDP) -> list[int] | slice:
    """Picks from one of the agent's tables the row for each true state."""
    if mdp.observation is None and agent.n_states == mdp.n_states:
        return slice(None)
    see = mdp.observation or int
    return [agent._states.index(see(s)) for s in range(mdp.n_states)]


def exact_score(agent: Any, mdp: MDP) -> Score:
    if not offers(agent, Policy):
        return Score(math.nan, optimum(mdp).start_value, math.nan)
    return score(agent, mdp, greedy=not as_followed(agent), criterion=criterion_of(mdp))


def learned_values(agent: Any, mdp: MDP) -> tuple[Floats, Bools] | None:
    """The agent's value for each true state, and which of them it has visited."""
    if isinstance(agent, TabularAgent) and hasattr(agent, "values"):
        rows = rows_by_state(agent, mdp)
        return agent.values[rows], agent.state_visits[rows] > 0
    if offers(agent, ValueFunction):
        see = mdp.observation or int
        # An action that is never allowed keeps the value that it started with.
        masks = (
            {"mask": mask} if isinstance(agent, ValueAgent) else {}
            for mask in masks_for(agent, mdp)
        )
        values = np.array([agent.value(see(s), **mask) for s, mask in enumerate(masks)], np.float64)
        return values, (mdp.ending < 1).any(axis=1) | mdp.expected_reward.any(axis=1)
    return None


def value_error(agent: Any, mdp: MDP) -> float:
    """RMS error over the visited states: from V^π for a passive agent, and otherwise from V*."""
    learned = learned_values(agent, mdp)
    if learned is None or not learned[1].any():
        return math.nan
    values, visited = learned
    if as_followed(agent):
        truth = values_of(mdp, policy_of(agent, mdp, greedy=False))
    else:
        truth = optimum(mdp).values
    return rms_error(mdp, values[visited], truth[visited])


def rms_error(mdp: MDP, values: Floats, truth: Floats) -> float:
    return float(np.sqrt(np.mean((values - truth - offset(mdp, values, truth)) ** 2)))


def offset(mdp: MDP, values: Floats, truth: Floats) -> float:
    """Under the average criterion only differences of values count, so a constant is no error."""
    return float(np.mean(values - truth)) if criterion_of(mdp) == "average" else 0.0


def trial_returns(agent: Any, env: gym.Env, seed: int, cap: int, masks: bool) -> Iterator[float]:
    """The returns of endless episodes that follow the learned policy, and teach it nothing."""
    engine = GymEngine(Follower(agent), env, seed=seed, cap=cap, masks=masks, author=agent)
    while True:
        yield float(engine.advance(cap, 1).check().returns[0])


def _vector_trials(engine: VectorEngine, seed: int, episodes: int) -> list[float]:
    """The streams have equal shares, since the first episodes to end would be the shortest."""
    with contextlib.closing(engine.spare()) as spare:
        options = {"seed": seed, "cap": engine.cap, "masks": engine.masks, "author": engine.agent}
        trial = VectorEngine(Follower(engine.agent), spare, engine.env, **options)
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

    def __init__(self, engine: Engine, criterion: str | None) -> None:
        self._engine, self._criterion = engine, criterion
        self._mdp = known_model(engine.agent, engine.env, criterion)
        self.regret = 0.0
        self._tries = is_tried_out(engine.env, self._mdp)
        if self._tries and isinstance(engine, VectorEngine):
            self._mdp = None  # Blackjack's has no state's number to count visits by
            with _copying():
                engine.spare().close()
        elif self._tries:
            self._spare = _spare_env(engine)
        if self._mdp:
            optimum(self._mdp)  # an unbounded model is refused before any training
            engine.visits = np.zeros(self._mdp.legal.shape, np.int64)

    @property
    def columns(self) -> tuple[str, ...]:
        exact = ("policy_loss", "value_error", "regret") * (self._engine.visits is not None)
        return ("eval_return",) * self._tries + exact

    def measure(self, trial_episodes: int = _TRIAL_EPISODES) -> dict[str, float]:
        engine, agent, found = self._engine, self._engine.agent, {}
        if traits_of(engine.env).changes:
            self._mdp = known_model(agent, engine.env, self._criterion)
        if self._tries:
            returns = self._trials(trial_episodes)
            found["eval_return"] = float(np.fromiter(returns, float, trial_episodes).mean())
        if self._mdp is None or engine.visits is None:
            return found
        # Regret is Σ V*(s) − Q*(s,a) over the steps taken: the cost of each choice, without luck.
        q = optimum(self._mdp).q_values
        taken = np.nonzero(engine.visits * np.isfinite(q).any(axis=1, keepdims=True))
        self.regret += float(engine.visits[taken] @ (q.max(axis=1)[taken[0]] - q[taken]))
        engine.visits[:] = 0
        loss, error = exact_score(agent, self._mdp).policy_loss, value_error(agent, self._mdp)
        return found | {"policy_loss": loss, "value_error": error, "regret": self.regret}

    def _trials(self, episodes: int) -> Iterable[float]:
        engine, seed = self._engine, _TRIAL_SEED + (self._engine.seed or 0)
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
