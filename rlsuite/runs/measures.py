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
from rlsuite.agents.follower import Follower
from rlsuite.agents.tabular.tabular_agent import TabularAgent
from rlsuite.arrays import Bools, Floats, Ints
from rlsuite.envs.description import describe
from rlsuite.envs.recipe import recipe_of
from rlsuite.envs.wrapping import freeze_statistics
from rlsuite.errors import RlsuiteError
from rlsuite.evaluation.hidden_state import acts_by_state, optimal_range, score
from rlsuite.evaluation.scoring import Score, masks_for, own_criterion, policy_of, values_of
from rlsuite.models.mdp import MDP, judged_by
from rlsuite.models.pomdp import observes_in_part
from rlsuite.origin import origin_of
from rlsuite.planning.controller_value import EFFORT
from rlsuite.planning.solving import optimum
from rlsuite.protocols import Policy, ValueFunction, as_followed, offers
from rlsuite.runs.engines.engine import Engine
from rlsuite.runs.engines.gym import GymEngine
from rlsuite.runs.engines.vector import VectorEngine

_TRIAL_EPISODES = 10
_TIED = 1e-7  # action values this close differ only by rounding
TRIAL_SEED = 1 << 40  # far from any seed a person would train with


def known_model(agent: Any, env: gym.Env, criterion: str | None = None) -> MDP | None:
    """The environment's current model, if it can be trusted, as the agent is to be judged."""
    if describe(env).why_no_model:
        return None
    if (criterion or own_criterion(agent)) == "average":
        return judged_by(MDP.from_env(env), "average")
    gamma = agent.gamma if hasattr(agent, "gamma") else origin_of(agent).settings.get("gamma")
    return MDP.from_env(env, gamma)


def is_tried_out(env: gym.Env, mdp: MDP | None) -> bool:
    """Whether `eval_return` is measured. Programs and stored results on Blackjack rely on it."""
    return mdp is None or "s" not in describe(env).state_attributes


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
    return [agent.encoder.index(see(s)) for s in range(mdp.n_states)]


def exact_score(agent: Any, mdp: MDP, is_hurried: bool = False) -> Score:
    """A policy with a memory may have to be sampled, and in a hurry is sampled less."""
    if not offers(agent, Policy):
        return Score(math.nan, optimal_range(mdp)[0], math.nan)
    effort = EFFORT // 10 if is_hurried else EFFORT
    return score(agent, mdp, not as_followed(agent), mdp.criterion, effort)


def learned_values(agent: Any, mdp: MDP) -> tuple[Floats, Bools] | None:
    """The agent's value for each true state, and which of them it has visited."""
    if not acts_by_state(agent, mdp):
        return None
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
        return values, _is_live(mdp)
    return None


def value_error(agent: Any, mdp: MDP) -> float:
    """RMS error over the visited states: from V^π for a passive agent, and otherwise from V*."""
    return value_errors(agent, mdp)["value_error"]


def value_errors(agent: Any, mdp: MDP) -> dict[str, float]:
    """`value_error`, the same over all states, and the squared error of the start."""
    names = "value_error", "full_value_error", "start_error"
    learned = learned_values(agent, mdp)
    if learned is None or not learned[1].any():
        return dict.fromkeys(names, math.nan)
    values, visited = learned
    if as_followed(agent):
        truth = values_of(mdp, policy_of(agent, mdp, greedy=False))
    else:
        truth = optimum(mdp).values
    every, starts = visited | _is_live(mdp), mdp.start > 0
    with np.errstate(invalid="ignore"):
        off = values[starts] - truth[starts] - offset(mdp, values[visited], truth[visited])
        errors = [rms_error(mdp, values[each], truth[each]) for each in (visited, every)]
        return dict(zip(names, [*errors, float(mdp.start[starts] @ off**2)], strict=True))


def _is_live(mdp: MDP) -> Bools:
    """(S,): the states that are not terminal."""
    return (mdp.ending < 1).any(axis=1) | mdp.expected_reward.any(axis=1)


def rms_error(mdp: MDP, values: Floats, truth: Floats) -> float:
    return float(np.sqrt(np.mean((values - truth - offset(mdp, values, truth)) ** 2)))


def offset(mdp: MDP, values: Floats, truth: Floats) -> float:
    """Under the average criterion only differences of values count, so a constant is no error."""
    return float(np.mean(values - truth)) if mdp.criterion == "average" else 0.0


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
