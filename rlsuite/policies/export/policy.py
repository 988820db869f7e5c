"""What an agent's `predict` does, as a table of its choices or as a graph."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.agents.learner import Learner
from rlsuite.agents.policy_search.policy_agent import PolicyAgent
from rlsuite.agents.registry import name_of
from rlsuite.agents.tabular.tabular_agent import TabularAgent
from rlsuite.approx.graph import ExportError, Graph
from rlsuite.arrays import Bools, Floats
from rlsuite.envs.description import describe, wrappers_of
from rlsuite.envs.wrapping import freeze_statistics
from rlsuite.errors import RlsuiteError, blaming
from rlsuite.evaluation.scoring import masks_for
from rlsuite.models.mdp import MDP
from rlsuite.origin import origin_of, spaces_of
from rlsuite.policies.export import wrappers
from rlsuite.policies.support import summary_of
from rlsuite.protocols import as_followed, controller_of, takes
from rlsuite.spaces.coordinates import Coordinates
from rlsuite.spaces.numbering import Numbering, is_continuous
from rlsuite.spaces.terms import Terms

MAX_PAIRS = 2_000_000


class Exportable:
    """The file takes the observations of `env` without its wrappers, and gives actions for that.

    The innermost `own` wrappers count as part of the environment.
    """

    def __init__(self, agent: Any, env: gym.Env | None, own: int = 0) -> None:
        self.agent, self.name, self._env = agent, name_of(agent) or type(agent).__name__, env
        if as_followed(agent):
            raise self.refusal("it follows a policy that it was given, and learns none")
        if controller_of(agent):
            raise self.refusal("it has a memory, and a file maps one observation to an action")
        added = self._checked([*wrappers_of(env)][: -own or None])
        self._observing = [each for each in added if isinstance(each, gym.ObservationWrapper)]
        self._acting = [each for each in added if isinstance(each, gym.ActionWrapper)]
        spaces, fitting = spaces_of(agent, env), summary_of(agent)
        observations = self._observing[-1].env.observation_space if self._observing else spaces[0]
        actions = self._acting[-1].env.action_space if self._acting else spaces[1]
        try:
            self.seen, self.taken = Coordinates(observations), Coordinates(actions, "action")
            self._shown, self._chosen = Coordinates(spaces[0]), Coordinates(spaces[1], "action")
        except RlsuiteError:
            raise self.refusal("its observations are not a fixed list of numbers") from None
        bare = added[-1].env if added else env
        self.terms = describe(bare).names if bare else Terms.plain(*spaces)
        if fitting:  # a log is of the wrapped environment
            self.terms = Terms(
                (self.terms if self._observing else fitting.terms).observation,
                (self.terms if self._acting else fitting.terms).action,
            )
        self._choices: Any = agent._actions if isinstance(agent, Learner) else None
        if self._choices is None and not is_continuous(spaces[1]):
            self._choices = Numbering(spaces[1], "action")
        is_choice = self._choices and not (isinstance(agent, PolicyAgent) and agent._continuous)
        self.n_actions: int = self._choices.n if self._choices and is_choice else 0
        self.is_table = self._is_small(self.seen)
        if self._acting and self.needs_masks():
            raise self.refusal("it needs masks of actions that a wrapper changes")

    def refusal(self, reason: str) -> RlsuiteError:
        return RlsuiteError(f"{self.name} cannot be exported: {reason}; use it with rlsuite.load")

    def _checked(self, added: list[Any]) -> list[Any]:
        for wrapper in reversed(added):
            name = type(wrapper).__name__
            if isinstance(wrapper, gym.ObservationWrapper):
                freeze_statistics(wrapper)
            if isinstance(wrapper, gym.wrappers.NormalizeObservation) and wrapper.obs_rms.count < 1:
                raise self.refusal(f"its run holds none of the statistics of {name}")
            if not wrappers.is_stateless(wrapper):
                raise self.refusal(
                    f"{name} changes observations or actions in a way that a file cannot repeat"
                )
        return added

    def _is_small(self, seen: Coordinates) -> bool:
        return seen.count * max(self.n_actions, 1) <= MAX_PAIRS

    def names(self, kind: Coordinates) -> list[list[str] | None]:
        """Those of the columns of `seen` or `taken`, unless they are ids."""
        naming = self.terms.observation if kind is self.seen else self.terms.action
        return [None if ids else names for ids, names in zip(kind.ids, naming.names, strict=True)]

    def needs_masks(self) -> bool:
        """Whether the agent was shown masks that a table of its choices does not already obey."""
        is_known = self.is_table and (isinstance(self.agent, TabularAgent) or self._world_masks)
        return bool(self.n_actions and origin_of(self.agent).sees_masks and not is_known)

    def _observations(self, seen: Coordinates) -> Iterator[Any]:
        """What the agent is shown for each element of `self.seen`, or of its own space."""
        between = self._observing if seen is self.seen else []
        return (wrappers.observed(between, seen.element(x)) for x in states_of(seen))

    def _as_taken(self, actions: Iterable[Any]) -> Floats:
        return np.array([self.taken.of(wrappers.acted(self._acting, each)) for each in actions])

    def best_actions(self, seen: Coordinates) -> Floats:
        """(states, size), under the world's masks."""
        observations, masks = self._observations(seen), self._world_masks
        with blaming(type(self.agent)):
            chosen = [self._ask(obs, masks and masks[s]) for s, obs in enumerate(observations)]
        return self._as_taken(chosen)

    def _ask(self, obs: Any, mask: Any) -> Any:
        if mask is None:
            return self.agent.predict(obs)
        return self.agent.predict(obs, mask=np.array(mask, np.int8))

    @cached_property
    def _world_masks(self) -> list[Bools] | None:
        if not self._env or describe(self._env).why_no_model:
            return None
        mdp = MDP.from_env(self._env)
        masks = masks_for(self.agent, mdp)
        return None if mdp.observation or masks.all() else list(masks)

    def graph(self) -> Graph:
        """Its last step gives the actions, as (n, size) coordinates."""
        g, x = Graph(self.seen.size, 0 if self._acting else self.n_actions), "observation"
        # A mask is of the environment's actions, which a wrapper may number in another way.
        mask = g("any", "Greater", np.ones((1, self.n_actions)), 0.0) if self._acting else "mask"
        if self.is_table:
            self._look_up(g, x, mask, self.seen)
            return g
        x = self._through(g, x, self._observing[::-1])
        if self._is_small(self._shown):
            self._look_up(g, x, mask, self._shown)
        elif not name_of(self.agent):
            raise self.refusal("it is a plug-in, and its observations are too many to list")
        else:
            try:
                chosen = self.agent.export(g, x, mask)
            except ExportError as error:
                raise self.refusal(str(error)) from None
            self._take(g, chosen) if self.n_actions else self._through(g, chosen, self._acting)
        return g

    def _through(self, g: Graph, x: str, chain: list[Any]) -> str:
        for wrapper in chain:
            if not (steps := wrappers.steps_of(wrapper)):
                name = type(wrapper).__name__
                raise self.refusal(f"{name} runs code of its own on values too many to list")
            x = steps(g, x, wrapper)
        return x

    def _look_up(self, g: Graph, x: str, mask: str, seen: Coordinates) -> None:
        digits = g("digits", "Sub", x, g.constant("low", seen.low))
        kept = g("kept", "Whole", g.clip("kept", digits, 0.0, _sides(seen) - 1.0))
        # An observation outside the space gets a row past the end, which is an error.
        is_within = g("is_within", "Equal", g("kept", "Real", kept), digits)
        digits = g("digits", "Where", is_within, kept, int(seen.count))
        state = g.odometer(digits, _sides(seen))
        if not self.n_actions:
            g("action", "Gather", g.constant("actions", self.best_actions(seen)), state)
            return
        masks, ranks = self._world_masks, []
        with blaming(type(self.agent)):
            for s, obs in enumerate(self._observations(seen)):
                ranks.append(self._ranks_at(obs, masks and masks[s]))
        self._choose(g, self._of_ranks(g, ranks, state), mask)

    def _ranks_at(self, obs: Any, legal: Bools | None) -> list[int]:
        agent, index = self.agent, self._choices.index
        if not takes(agent.predict, "mask"):
            return _ranks(lambda left: index(agent.predict(obs)), None, self.n_actions)
        if legal is None and isinstance(agent, TabularAgent):
            legal = agent.legal[agent._look_up(obs)]
        return _ranks(lambda left: index(self._ask(obs, left)), legal, self.n_actions)

    def _of_ranks(self, g: Graph, ranks: list[list[int]], row: str) -> str:
        return g("scores", "Real", g("ranks", "Gather", g.constant("ranks", ranks), row))

    def _choose(self, g: Graph, scores: str, allowed: str) -> None:
        self._take(g, g.best(scores, allowed))

    def _take(self, g: Graph, best: str) -> None:
        elements = map(self._choices.element, range(self.n_actions))
        g("action", "Gather", g.constant("actions", self._as_taken(elements)), best)


def states_of(seen: Coordinates) -> Floats:
    """Every element, with the last coordinate running fastest."""
    return seen.low + np.indices(_sides(seen)).reshape(seen.size, -1).T


def _sides(seen: Coordinates) -> Any:
    return (seen.high - seen.low + 1).astype(np.int64)


def _ranks(best: Any, legal: Bools | None, n_actions: int) -> list[int]:
    """Higher for the action that is chosen sooner, as each choice in turn is masked out."""
    ranks, left = np.zeros(n_actions, np.int64), np.ones(n_actions, np.bool_)
    for rank in range(n_actions - 1, 0, -1):
        a = best(left & legal if legal is not None and (left & legal).any() else left)
        ranks[a], left[a] = max(ranks[a], rank), False
    return ranks.tolist()
