"""The interfaces between agents, worlds and the code that drives them.

A plug-in need only be an `Agent`. Each further interface that it `offers` lets rlsuite do more.
`mask` and `next_mask` are passed only where there is one.
"""

import inspect
from abc import abstractmethod
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from rlsuite.origin import origin_of

if TYPE_CHECKING:
    from rlsuite.approx.graph import Graph
    from rlsuite.arrays import Bools, Ints

State = TypeVar("State")


class Actor(Protocol):
    """Follows one stream of steps. Whatever plays a policy is one too, so it may have a memory."""

    @abstractmethod
    def act(self, obs: Any, *, mask: Any = None) -> Any:
        """Choose an action, exploring. `mask` marks the legal ones."""

    @abstractmethod
    def observe(
        self,
        obs: Any,
        action: Any,
        reward: float,
        next_obs: Any,
        terminated: bool,
        truncated: bool,
        *,
        next_mask: Any = None,
    ) -> None:
        """Learn from one step, whoever chose the action."""


class Episodic(Protocol):
    @abstractmethod
    def end_episode(self) -> None:
        """Close an episode that was abandoned. Does nothing between episodes."""


class Predictor(Protocol):
    @abstractmethod
    def predict(self, obs: Any, *, mask: Any = None) -> Any:
        """The best action known, and the first of any that tie. Changes nothing."""


class StochasticPolicy(Protocol):
    @abstractmethod
    def action_probabilities(self, obs: Any, *, mask: Any = None) -> Any:
        """The probability that `act` would choose each action."""


class ValueFunction(Protocol):
    def value(self, obs: Any) -> float:
        """The return expected from here."""


class Controller(Protocol):
    """A policy with a memory. It is handed what it remembers as a node, and never changes one."""

    cost: int  # of a step, where a look in a table costs 1

    def first(self, obs: Any) -> Any:
        """The node in which an episode begins."""

    def after(self, node: Any, action: Any, obs: Any) -> Any: ...

    def key(self, node: Any) -> Hashable:
        """Nodes with one key act alike from then on."""

    def predict(self, node: Any, *, mask: Any = None) -> Any: ...

    def action_probabilities(self, node: Any, *, mask: Any = None) -> Any: ...


class Tabulated(Protocol):
    def greedy_actions(self, legal: "Bools") -> "Ints":
        """`predict` for every state at once."""


class Growing(Protocol):
    def observations_met(self) -> list[Any]:
        """Those that its tables have grown to hold."""


class Computable(Protocol):
    def export(self, g: "Graph", x: str, mask: str) -> str:
        """Add `predict` to a graph. The result is an action's number, or a continuous action."""

    def predict_in(self, s: int, mask: object) -> object: ...


class Saveable(Protocol):
    def state_dict(self) -> dict[str, Any]:
        """A copy of all that the agent has learned, and of its generator."""

    def load_state_dict(self, saved: dict[str, Any]) -> None: ...


class Simulator(Protocol[State]):
    """A world made of rules, for the compiled engine.

    The caller holds the state, which need not be a number, so one simulator serves many streams.
    """

    def start(self, rng: Any) -> State:
        """The first state of an episode. All draws come from `rng`, a NumPy generator."""

    def transition(self, s: State, a: Any, rng: Any) -> tuple[State, float, bool]:
        """The next state, the reward, and whether the episode has terminated."""

    def observe(self, s: State) -> Any:
        """The coordinates of what an agent sees, as a tuple or an array of floats."""


def missing(thing: Any, interface: type) -> list[str]:
    """The methods of `interface` that an object or a class lacks."""
    names = [name for name in vars(interface) if not name.startswith("_")]
    return [name for name in names if not callable(getattr(thing, name, None))]


def offers(thing: Any, interface: type) -> bool:
    return not missing(thing, interface)


def as_followed(agent: Any) -> bool:
    """Whether the agent is judged by the policy it follows, as a passive one is."""
    return getattr(agent, "scored_as_followed", False)


def own_criterion(agent: object) -> str | None:
    """That of an agent or its class. None is the usual one, discounted."""
    # In a plug-in the name may well be taken, by a loss function.
    return "average" if str(getattr(agent, "criterion", "")) == "average" else None


def own_gamma(agent: object) -> float | None:
    return getattr(agent, "gamma", origin_of(agent).settings.get("gamma"))


def own_horizon(agent: object) -> int | None:
    """The number of steps that a solved policy is for."""
    controller = controller_of(agent)
    return getattr(agent, "horizon", None) if controller else None


def controller_of(agent: Any) -> Controller | None:
    """None unless it is one of our agents, or derives from one, and has a memory."""
    return agent.controller() if callable(getattr(agent, "probabilities_in", None)) else None


def abandon_episode(agent: Any) -> None:
    if offers(agent, Episodic):
        agent.end_episode()


def takes(method: Callable[..., object], keyword: str) -> bool:
    parameters = inspect.signature(method).parameters
    return keyword in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())
