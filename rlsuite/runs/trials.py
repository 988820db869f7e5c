"""Plays an agent's learned policy, and teaches it nothing. Both engines give the same returns."""

from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.agents.approximate import ApproximateAgent, GreedyAgent
from rlsuite.agents.learner import NOWHERE, Learner
from rlsuite.agents.parts.choosing import first_best
from rlsuite.agents.policy_search.policy_agent import PolicyAgent
from rlsuite.agents.tabular.tabular_agent import TabularAgent
from rlsuite.arrays import Floats
from rlsuite.envs.description import describe
from rlsuite.jit import Struct, is_ours, rule
from rlsuite.policies.follower import Follower
from rlsuite.runs.engines.compiled import CompiledEngine
from rlsuite.runs.engines.engine import GymEngine, episode_cap
from rlsuite.runs.history import History
from rlsuite.spaces.encoder import Encoder
from rlsuite.spaces.features import SPARE

WORTH_COMPILING = 30_000  # steps, which take the gym engine about a second
_BURST = 100_000


class Trials:
    """`planned` is about how many episodes will be asked for, here and in trials like these."""

    def __init__(
        self,
        agent: Any,
        env: gym.Env,
        seed: int,
        cap: int | None = None,
        masks: bool = False,
        may_compile: bool = True,
        planned: int = 0,
    ) -> None:
        self._agent, self._may_compile, self._planned = agent, may_compile, planned
        self._rules = describe(env), History(agent), seed, episode_cap(env, cap), masks
        self.engine = GymEngine(Follower(agent), *self._rules)

    def returns(self, episodes: int) -> Iterator[float]:
        """Each call starts from the seed, with the policy as it then is."""
        history = self.engine.history
        if isinstance(player := self.engine.agent, Player):
            player.refresh()
        else:
            self.engine.agent = Follower(self._agent)
        self.engine.was_reset, last = False, history.episodes + episodes
        while (done := history.episodes) < last:
            expected = history.steps / max(done, 1) * max(last, self._planned)
            if self._may_compile and expected >= WORTH_COMPILING:
                self._compile()
            is_compiled = isinstance(self.engine, CompiledEngine)
            self.engine.advance(*(_BURST, last - done) if is_compiled else (self.engine.cap, 1))
            yield from history._returns[done:]

    def mean(self, episodes: int) -> float:
        return float(np.mean([*self.returns(episodes)]))

    def _compile(self) -> None:
        """Between episodes, so that the environment's generator is all that carries over."""
        was = self.engine
        if isinstance(self._agent, Learner) and self._agent.encoder.warmup:
            return
        self._may_compile = False
        if player := _player_for(self._agent, was):
            self.engine = CompiledEngine(player, *self._rules)
            self.engine.was_reset = was.was_reset


def _player_for(agent: Any, engine: GymEngine) -> "Player | None":
    """None unless compiled code can do just what `predict` does, in just the same world."""
    world, policy = engine.world, Follower(agent).policy
    if not isinstance(agent, Learner) or policy.is_stochastic or policy.controller:
        return None
    if agent._replaces("predict") or agent.encoder.why_not_fused():
        return None
    if world.explores or world.why_no_simulator:
        return None
    if isinstance(agent, TabularAgent):
        masks = world.masks if engine.masks else None
        if masks is None or masks.all():
            return TablePlayer(agent, None)
        is_by_state = agent.encoder.reads_numbers() and not world.require_model().observation
        return TablePlayer(agent, masks) if is_by_state else None
    if agent.log_support or agent.why_not_fused() or not is_ours(type(agent)):
        return None
    if isinstance(agent, PolicyAgent):
        return NetworkPlayer(agent)
    return ValuePlayer(agent) if isinstance(agent, GreedyAgent) else None


class Player(Struct):
    """Takes an agent's place in the compiled loop. It holds only what `predict` reads, so agents
    whose policies have one form share their machine code.
    """

    def __init__(self, agent: Any, rows: int = 1) -> None:
        self._agent, self._follower = agent, Follower(agent)
        self.act, self.observe = self._follower.act, self._follower.observe
        self.action_encoder, self.n_actions = agent.action_encoder, agent.n_actions
        self.here, self.legal = NOWHERE, np.ones((rows, agent.n_actions), np.bool_)
        self.refresh()

    def refresh(self) -> None:
        """Catch up with what the agent has learned."""

    def make_room(self) -> None:
        pass

    @rule
    def experience(self, s: int, a: Any, r: float, s_next: int, ends: bool, cut: bool) -> bool:
        return False


class TablePlayer(Player):
    def __init__(self, agent: TabularAgent, masks: np.ndarray | None) -> None:
        self._masks, self.encoder = masks, agent.encoder
        super().__init__(agent, agent.n_states)

    def refresh(self) -> None:
        legal = self._agent.legal if self._masks is None else self._masks
        self.actions = self._agent.greedy_actions(legal)

    @rule
    def choose(self, s: int) -> int:
        return self.actions[s]


class _Asking(Encoder):
    """Puts an observation's features in the agent's spare row, as `predict` does."""

    def __init__(self, agent: ApproximateAgent) -> None:
        self.features, self.phi = agent.features, agent.phi

    @rule
    def read(self, x: Floats) -> int:
        self.features.encode(x, self.phi, SPARE)
        return 0


class ValuePlayer(Player):
    def __init__(self, agent: GreedyAgent) -> None:
        self.agent, self.encoder = agent, _Asking(agent)
        super().__init__(agent)

    @rule
    def choose(self, s: int) -> int:
        return first_best(self.agent.action_values(SPARE), self.legal[s])


class NetworkPlayer(Player):
    def __init__(self, agent: PolicyAgent) -> None:
        self.network, self.distribution = agent.policy, agent.distribution
        self.encoder = _Asking(agent)
        super().__init__(agent)

    @rule
    def choose(self, s: int) -> Any:
        return self.distribution.mode(self.network.output(self.encoder.phi, SPARE), self.legal[s])
