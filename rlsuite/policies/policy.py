"""The one kind of policy that every tool takes, and the form of it that asks an agent."""

import copy
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rlsuite.approx.graph import ExportError, Graph
from rlsuite.arrays import Bools, Floats, Ints
from rlsuite.errors import RlsuiteError
from rlsuite.models.labels import key_of
from rlsuite.models.mdp import MDP
from rlsuite.origin import Spaces, known_spaces, origin_of
from rlsuite.planning.controllers import StepController
from rlsuite.planning.limits import Limit
from rlsuite.policies.support import Fittable, has_own_predict, summary_of, unwrapped
from rlsuite.protocols import (
    Computable,
    Controller,
    Predictor,
    StochasticPolicy,
    Tabulated,
    as_followed,
    controller_of,
    missing,
    offers,
    own_criterion,
    own_gamma,
    own_horizon,
    takes,
)
from rlsuite.spaces.numbering import Levels, Numbering, is_continuous
from rlsuite.spaces.terms import Terms


class Policy(Fittable):
    """The probabilities of actions at a node: the latest observation, or with a memory all that
    is remembered. It takes an environment's observations, and gives its actions.

    A subclass writes `predict` and `action_probabilities`, and if it has a memory sets
    `controller`. `policy_of` makes one from anything that a user calls a policy.
    """

    name = "the policy"
    author: type = object  # whose code it runs, and so whom an exception is reported against
    spaces: Spaces | None = None
    model: MDP | None = None  # if its observations are the numbers of this model's states
    terms: Terms | None = None  # its own names for observations and actions
    # What it was made to maximise.
    gamma: float | None = None
    criterion: str | None = None
    horizon: int | None = None
    terminal: ArrayLike | None = None
    limits: tuple[Limit, ...] = ()
    is_stochastic = False  # whether it draws from `action_probabilities`, or takes `predict`
    controller: Controller | None = None  # if it has a memory
    goes_by_step = False  # whether all that it remembers is the step, up to its `horizon`
    cost = 1  # of a step, where a look in a table costs 1
    generalises = False  # whether it works out its actions from features, and can export that
    takes_masks = False
    sees_masks = False  # whether it learned under an environment's masks
    remembers_masks = False  # whether it obeys the last one shown in a state, if given none

    def first(self, obs: Any) -> Any:
        """The node in which an episode begins."""
        return self.controller.first(obs) if self.controller else obs

    def after(self, node: Any, action: Any, obs: Any) -> Any:
        return self.controller.after(node, action, obs) if self.controller else obs

    def key(self, node: Any) -> Hashable:
        """Nodes with one key act alike from then on."""
        return self.controller.key(node) if self.controller else key_of(node)

    def predict(self, node: Any, mask: Any = None) -> Any:
        """The best action, or the likeliest."""
        return self.actions.element(int(self.action_probabilities(node, mask).argmax()))

    def action_probabilities(self, node: Any, mask: Any = None) -> Floats:
        raise NotImplementedError

    @property
    def at_once(self) -> Callable[[Bools], Ints] | None:
        """`predict` for every numbered observation, given their masks, if it has a quick way."""
        return None

    def covers(self, obs: Any) -> bool:
        """Whether it has an action for this observation. A dict need not."""
        return True

    def sample(self, node: Any, mask: Any, rng: np.random.Generator) -> Any:
        """What it does when it is followed."""
        if not self.is_stochastic:
            return self.predict(node, mask)
        probabilities = self.action_probabilities(node, mask)
        return self.actions.element(int(rng.choice(len(probabilities), p=probabilities)))

    @cached_property
    def actions(self) -> Numbering:
        return Numbering(self.known_spaces()[1], "action")

    @cached_property
    def choices(self) -> Numbering | Levels | None:
        """The actions that it chooses among, unless it may take any of a continuous range."""
        return None if is_continuous(self.known_spaces()[1]) else self.actions

    def known_spaces(self) -> Spaces:
        if self.spaces is None:
            raise RlsuiteError(
                f"{self.name} does not say what it observes; pass its environment or model as env="
            )
        return self.spaces

    def masks(self, mdp: MDP) -> Bools:
        """(S, A): the masks that it is shown in this world."""
        shown = mdp.action_masks if self.sees_masks else None
        return mdp.legal if shown is None else mdp.legal & shown

    def export(self, g: Graph, x: str, mask: str) -> str:
        """Add `predict` to a graph, where a table of its choices will not do."""
        raise ExportError("it runs code of your own, and its observations are too many to list")

    def table(self, mdp: MDP) -> np.ndarray:
        """What it does in each state: (S,) actions, or (S, A) probabilities."""
        legal, see = self.masks(mdp), mdp.observation or int
        observations = [*map(see, range(mdp.n_states))]
        return self._answers(observations, legal, self.actions.index if mdp.is_observed else None)

    def tables(self, mdp: MDP) -> Sequence[np.ndarray]:
        """A `table` for each step if it `goes_by_step`, and otherwise one for all."""
        return [self.table(mdp)]

    def by_observation(self, mdp: MDP | None) -> np.ndarray:
        """The same for each element of its observation space. A model may tell it the masks."""
        states = Numbering(self.known_spaces()[0], "observation")
        anything = np.ones((states.n, self.actions.n), np.bool_)
        legal = self.masks(mdp) if mdp and not mdp.observation else anything
        found = self._answers([*map(states.element, range(states.n))], legal, self.actions.index)
        return found if self.is_stochastic else found + self.actions.start

    def _answers(
        self, observations: list[Any], legal: Bools, number: Callable[[Any], int] | None
    ) -> np.ndarray:
        """Where it has no action, it gets the first legal one."""
        masks = [None] * len(legal) if legal.all() else legal.astype(np.int8)
        rows = []
        for obs, mask, first in zip(observations, masks, legal.argmax(axis=1), strict=True):
            if not self.covers(obs):
                rows.append(np.arange(legal.shape[1]) == first if self.is_stochastic else first)
            elif self.is_stochastic:
                rows.append(self.action_probabilities(obs, mask))
            else:
                action = self.predict(obs, mask)
                rows.append(number(action) if number else action)
        return np.array(rows)

    def refuse_memory(self) -> None:
        if self.controller:
            raise RlsuiteError(
                f"{self.name} has a memory, so its action does not follow from one observation; "
                "play it in an environment, with eval or rlsuite.agents.Follower"
            )


class HoldsPolicy:
    """An agent that only plays a policy, and stands for it."""

    policy: Policy


def own_limits(agent: object) -> tuple[Limit, ...]:
    """Those that a solved policy keeps."""
    return getattr(agent, "metric_limits", ())


class AgentPolicy(Policy):
    """An agent's greedy policy, or the one that it explores with. A passive agent has only one."""

    def __init__(self, agent: Any, spaces: Spaces | None = None, greedy: bool = True) -> None:
        """`spaces` serve a plug-in that does not know its own."""
        self.agent, self.author = agent, type(unwrapped(agent))
        self.name = self.author.__name__
        self.is_stochastic = not greedy or as_followed(agent)
        for method in missing(agent, Predictor if greedy else StochasticPolicy):
            raise RlsuiteError(f"{self.name} has no policy to follow; give it a {method} method")
        self.spaces, self.log_summary = known_spaces(agent) or spaces, summary_of(agent)
        self.terms = self.log_summary.terms if self.log_summary else None
        self.gamma, self.criterion = own_gamma(agent), own_criterion(agent)
        self.horizon, self.sees_masks = own_horizon(agent), origin_of(agent).sees_masks
        self.controller, self.remembers_masks = controller_of(agent), offers(agent, Tabulated)
        is_computed = offers(agent, Computable) and not has_own_predict(unwrapped(agent))
        self.generalises = is_computed and not (self.remembers_masks or self.is_stochastic)
        self._asked = self.controller or agent
        self.limits = own_limits(agent)
        self.terminal = getattr(agent, "terminal_values", None) if self.horizon else None
        self.goes_by_step = isinstance(self.controller, StepController)
        self._tells_probabilities = offers(self._asked, StochasticPolicy)

    @cached_property
    def choices(self) -> Numbering | Levels | None:
        own = self.agent.action_encoder if offers(self.agent, Computable) else None
        return own if isinstance(own, Levels) else super().choices

    @cached_property
    def takes_masks(self) -> bool:  # type: ignore[override]
        return takes(self.agent.predict, "mask")

    def predict(self, node: Any, mask: Any = None) -> Any:
        ask = self._asked.predict
        return ask(node) if mask is None else ask(node, mask=mask)

    def action_probabilities(self, node: Any, mask: Any = None) -> Floats:
        if not self.is_stochastic:
            return 1.0 * (np.arange(self.actions.n) == self.actions.index(self.predict(node, mask)))
        if not self._tells_probabilities:
            raise RlsuiteError(f"{self.name} cannot be scored; give it action_probabilities")
        ask = self._asked.action_probabilities
        return ask(node) if mask is None else ask(node, mask=mask)

    def sample(self, node: Any, mask: Any, rng: np.random.Generator) -> Any:
        if not self.is_stochastic:
            return self.predict(node, mask)
        if self.controller:
            return super().sample(node, mask, self._twin.rng)
        return self._twin.act(node) if mask is None else self._twin.act(node, mask=mask)

    @cached_property
    def _twin(self) -> Any:
        """Acting draws from an agent's generator, so a copy does it."""
        return copy.deepcopy(self.agent)

    @property
    def at_once(self) -> Callable[[Bools], Ints] | None:
        # A wrapper's own `predict` must be asked.
        is_tabulated = self.remembers_masks and self.agent is unwrapped(self.agent)
        return self.agent.greedy_actions if is_tabulated and not self.is_stochastic else None

    def table(self, mdp: MDP) -> np.ndarray:
        if self.at_once and mdp.observation is None:
            return self.at_once(self.masks(mdp))
        return super().table(mdp)

    def tables(self, mdp: MDP) -> Sequence[np.ndarray]:
        if not isinstance(plan := self.controller, StepController):
            return super().tables(mdp)
        rows = [plan.index((mdp.observation or int)(s)) for s in range(mdp.n_states)]
        return [*plan.policies[:, rows]]

    def export(self, g: Graph, x: str, mask: str) -> str:
        if self.is_stochastic:
            raise ExportError("it follows a policy that it was given, and learns none")
        if not offers(self.agent, Computable) or has_own_predict(unwrapped(self.agent)):
            return super().export(g, x, mask)
        return self.agent.export(g, x, mask)
