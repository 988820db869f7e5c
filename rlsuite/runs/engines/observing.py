"""Parts of the compiled loop that turn a world's state into an agent's, as `act` would."""

import math
from typing import Any

import numpy as np

from rlsuite.agents.learner import NOWHERE
from rlsuite.agents.tabular.tabular_agent import TabularAgent
from rlsuite.envs.description import describe
from rlsuite.jit import Struct, rule
from rlsuite.protocols import Simulator
from rlsuite.spaces.coordinates import Coordinates
from rlsuite.spaces.numbering import Unseen


class _Observer(Struct):
    @rule
    def note(self, a: Any) -> None:
        """The action that leads to the next state to be entered."""

    @rule
    def is_full(self, agent: Any) -> bool:
        return False


class OwnNumber(_Observer):
    """For a tabular agent that is shown the state's number."""

    @rule
    def enter(self, agent: Any, world: Simulator, state: int, before: int) -> int:
        return state

    def observation(self, state: int) -> Any:
        return state


class _ByCoordinates(_Observer):
    """Keeps the latest observation's coordinates in `x`."""

    def __init__(self, space: Any) -> None:
        self._coordinates = Coordinates(space)
        self.x, self.is_single = np.zeros(self._coordinates.size), space.dtype == np.float32

    @rule
    def enter(self, agent: Any, world: Simulator, state: Any, before: int) -> int:
        """The agent's state after `before`, or NOWHERE if the observation is not finite."""
        seen, x, total = world.observe(state), self.x, 0.0
        for i in range(len(seen)):
            x[i] = np.float64(np.float32(seen[i])) if self.is_single else seen[i]
            total += x[i]
        return self.state_of(agent, x, before) if math.isfinite(total) else NOWHERE

    state_of: Any

    def observation(self, state: Any) -> Any:
        return self._coordinates.element(self.x)


class Points(_ByCoordinates):
    """For an agent on features."""

    @rule
    def state_of(self, agent: Any, x: Any, before: int) -> int:
        return agent.enter(x) if before == NOWHERE else agent.enter_next(before, x)


class Cells(_ByCoordinates):
    """For a tabular agent with `discretize`, once its cells are placed."""

    @rule
    def state_of(self, agent: Any, x: Any, before: int) -> int:
        return agent.cells.cell_of(x)


class Odometer(_ByCoordinates):
    """For a tabular agent that is shown whole numbers. It counts as a `Numbering` does."""

    def __init__(self, space: Any, is_unseen: bool) -> None:
        super().__init__(space)
        self.low = self._coordinates.low[: 0 if is_unseen else None]
        self.high = self._coordinates.high

    @rule
    def state_of(self, agent: Any, x: Any, before: int) -> int:
        index = 0.0
        for i in range(len(self.low)):
            index = index * (self.high[i] - self.low[i] + 1) + x[i] - self.low[i]
        return int(index)


class Remembering(_Observer):
    """For a tabular agent with a `memory`. `latest` gives the number of the observation alone."""

    def __init__(self, latest: OwnNumber | _ByCoordinates) -> None:
        self.latest, self.action = latest, 0

    @rule
    def note(self, a: Any) -> None:
        self.action = a

    @rule
    def enter(self, agent: Any, world: Simulator, state: Any, before: int) -> int:
        o, met = self.latest.enter(agent, world, state, before), agent.met
        if o < 0:
            return NOWHERE
        if before == NOWHERE:
            return met.meet(met.current(agent.here, o))
        return met.meet(met.extended(met.history[before], self.action, o))

    @rule
    def is_full(self, agent: Any) -> bool:
        return agent.met.is_crowded()

    def observation(self, state: Any) -> Any:
        return self.latest.observation(state)


def observing(agent: Any, env: Any) -> _Observer:
    return Remembering(_latest(agent, env)) if agent._histories else _latest(agent, env)


def _latest(agent: Any, env: Any) -> OwnNumber | _ByCoordinates:
    space = env.observation_space
    if not isinstance(agent, TabularAgent):
        return Points(space)
    if agent._cells:
        return Cells(space)
    numbering = agent._histories._observations if agent._histories else agent._states
    is_unseen, mdp = isinstance(numbering, Unseen), describe(env).own_model
    if space.shape != () or is_unseen or (mdp and mdp.observation is not None):
        return Odometer(space, is_unseen)
    return OwnNumber()
