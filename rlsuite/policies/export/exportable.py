"""What a policy does, as a table of its choices or as a graph."""

import ast
import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.approx.graph import MAX_ENTRIES, ExportError, Graph, ranks_by
from rlsuite.arrays import Bools, Floats, Ints
from rlsuite.envs.derived_env import DerivedEnv
from rlsuite.envs.description import describe, wrappers_of
from rlsuite.envs.wrapping import freeze_statistics
from rlsuite.errors import RlsuiteError, blaming
from rlsuite.models.mdp import MDP
from rlsuite.models.observed import as_shown, observed_in
from rlsuite.models.pomdp import POMDP
from rlsuite.models.validation import as_probabilities
from rlsuite.planning.bellman import legal_probabilities
from rlsuite.policies.export import wrappers
from rlsuite.policies.forms import World, model_of, names_in, policy_of, spaces_in
from rlsuite.policies.policy import AgentPolicy, Policy
from rlsuite.policies.steps import StepPolicy
from rlsuite.policies.support import unwrapped
from rlsuite.protocols import Growing, offers
from rlsuite.snapshots import snapshot
from rlsuite.spaces.coordinates import Coordinates
from rlsuite.spaces.growing import Listing
from rlsuite.spaces.terms import Naming, Terms


class Exportable:
    """The file takes the observations of `world` without its wrappers, and gives actions for that.

    The innermost `own` wrappers count as part of the environment. If that has a derived model,
    and it `may_derive` one, the file is about the observations that can be reached.
    """

    def __init__(
        self,
        given: object,
        world: World,
        own: int = 0,
        may_derive: bool = True,
        horizon: int | None = None,
    ) -> None:
        world = DerivedEnv(world) if isinstance(world, MDP) and observed_in(world) else world
        self.policy = policy = policy_of(given, world, horizon=horizon)
        self._world, spaces = world, policy.known_spaces()
        around = [*wrappers_of(world)][: -own or None] if isinstance(world, gym.Env) else []
        added = self._checked(around)
        self._observing = [each for each in added if isinstance(each, gym.ObservationWrapper)]
        self._acting = [each for each in added if isinstance(each, gym.ActionWrapper)]
        observations = self._observing[-1].env.observation_space if self._observing else spaces[0]
        actions = self._acting[-1].env.action_space if self._acting else spaces[1]
        bare = added[-1].env if added else world
        has_names = bare and spaces_in(bare) == (observations, actions)
        self.space, self.listing = observations, None
        # A policy that was fitted to a log goes by that log's columns.
        mdp = model_of(bare) if has_names and may_derive and not policy.terms else None
        self._model = as_shown(mdp)[0] if isinstance(mdp, MDP) and observed_in(mdp) else None
        try:
            if met := self._observations():
                self.listing = Listing(observations, met)
            self.seen, self.taken = self._coordinates(observations), Coordinates(actions, "action")
            self._shown = self._coordinates(spaces[0])
        except (RlsuiteError, TypeError, ValueError):
            raise self.refusal("its observations are not a fixed list of numbers") from None
        if self.listing:
            action = Naming.keyed(actions, self.taken.element(self.taken.low), "action")
            self.terms = Terms(self.listing.naming, action)
        else:
            self.terms = (
                names_in(bare) if bare and has_names else Terms.plain(observations, actions)
            )
        # Its names may only explain numbers, which are all that its environment shows and takes.
        is_decoded = isinstance(bare, gym.Env) and describe(bare).labels.decode
        models = (
            model_of(bare) if is_decoded else world,
            policy.model,
            getattr(given, "model", None),
        )
        self.keeps_numbers = any(
            isinstance(m, MDP) and m.is_observed and not m.observation for m in models
        )
        self.is_by_name = bool(has_names) and not (isinstance(world, gym.Env) or self.keeps_numbers)
        if policy.terms:  # a log is of the wrapped environment
            self.terms = Terms(
                (self.terms if self._observing else policy.terms).observation,
                (self.terms if self._acting else policy.terms).action,
            )
        self.n_actions = policy.choices.n if policy.choices else 0
        self.is_finite = bool(self._model) or self._is_small(self.seen)
        is_checked = isinstance(policy, AgentPolicy) or self._model  # whose actions are all legal
        if not is_checked and isinstance(mdp := model_of(world), MDP):
            _check_legal(policy, mdp)
        if self._acting and self.needs_masks():
            raise self.refusal("it needs masks of actions that a wrapper changes")

    def _observations(self) -> Sequence[object]:
        """Those that can be reached or, failing that, those that the agent has rows for."""
        if seen := observed_in(self._model):
            return seen.observations
        agent: Any = unwrapped(self.policy.agent) if isinstance(self.policy, AgentPolicy) else None
        return agent.observations_met() if offers(agent, Growing) and not self._observing else ()

    def _coordinates(self, space: gym.Space) -> Coordinates:
        """A space with text has none of its own."""
        if self.listing and any(names := self.listing.naming.names):
            space = gym.spaces.Box(-np.inf, np.inf, (len(names),))
        return Coordinates(space)

    def refusal(self, reason: str) -> RlsuiteError:
        cure = "; use it with rlsuite.load" * (self.policy.author is not object)
        return RlsuiteError(f"{self.policy.name} cannot be exported: {reason}{cure}")

    def _checked(self, added: list[gym.Wrapper]) -> list[gym.Wrapper]:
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
        """Features are written far sooner than a large table of what they choose."""
        most = MAX_ENTRIES // 10 if self.policy.generalises else MAX_ENTRIES
        return seen.count * max(self.n_actions, 1) <= most

    def names(self, kind: Coordinates) -> list[list[str] | None]:
        """Those of the columns of `seen` or `taken`, unless they are ids."""
        naming = self.terms.observation if kind is self.seen else self.terms.action
        return [None if ids else names for ids, names in zip(kind.ids, naming.names, strict=True)]

    def own_actions(self) -> list[Sequence[object] | None]:
        """Their names or, for a model, the very values that its `step` function takes."""
        if self.is_by_name and isinstance(self._world, MDP | POMDP):
            with contextlib.suppress(ValueError, SyntaxError):  # an object has no literal
                return [ast.literal_eval(ascii([*self._world.actions]))]
        return [*self.names(self.taken)]

    def own_states(self) -> Sequence[object]:
        """A model's, for a file that takes them."""
        return self._world.states if self.is_by_name and isinstance(self._world, MDP) else ()

    @property
    def _is_looked_up(self) -> bool:
        """Features make sense of any observation, so their file is not held to a model's list."""
        has_features = self.policy.generalises and not self._observing
        return self._is_small(self.seen) or (self.is_finite and not has_features)

    def needs_masks(self) -> bool:
        """Whether the policy was shown masks that a table of its choices does not already obey."""
        is_known = self._is_looked_up and (self.policy.remembers_masks or self._world_masks)
        return bool(self.n_actions and self.policy.sees_masks and not is_known)

    @cached_property
    def _world_masks(self) -> list[np.ndarray] | None:
        if not self.policy.sees_masks and (self._model or self.listing):
            return None
        mdp = self._model or model_of(self._world)
        is_by_row = isinstance(mdp, MDP) and (self._model or not mdp.observation)
        if not (isinstance(mdp, MDP) and is_by_row) or self.policy.masks(mdp).all():
            return None
        return list(self.policy.masks(mdp).astype(np.int8))

    def cases(self, seen: Coordinates) -> Iterator[tuple[Any, np.ndarray | None]]:
        """What the policy is shown for each element of `self.seen`, or of its own space."""
        between, masks = self._observing if seen is self.seen else [], self._world_masks
        own = self.listing.observations if self.listing else map(seen.element, elements_of(seen))
        for s, obs in enumerate(own):
            yield wrappers.observed(between, snapshot(obs)), masks[s] if masks else None

    def cases_by_step(self, seen: Coordinates) -> Iterator[list[tuple[Any, np.ndarray | None]]]:
        """The `cases` as nodes at each step, or just once if the policy does not go by the step."""
        policy, cases = self.policy, [*self.cases(seen)]
        nodes = [policy.first(obs) for obs, _ in cases]
        for _ in range((policy.goes_by_step and policy.horizon) or 1):
            yield [(node, mask) for node, (_, mask) in zip(nodes, cases, strict=True)]
            nodes = [policy.after(n, None, obs) for n, (obs, _) in zip(nodes, cases, strict=True)]

    @cached_property
    def elements(self) -> Floats:
        """The coordinates of the `cases` of `seen`."""
        return self.listing.written() if self.listing else elements_of(self.seen)

    def as_taken(self, actions: Iterable[object]) -> Floats:
        return np.array([self.taken.of(wrappers.acted(self._acting, each)) for each in actions])

    def choices(self) -> Iterator[tuple[int, Floats, Floats, float]]:
        """Each step and observation with each action that it may get, and its probability."""
        policy = self.policy
        with blaming(policy.author):
            if not policy.controller and (at_once := self._at_once(self.seen)):
                legal = self._world_masks or np.ones((len(self.elements), self.n_actions))
                chosen = self._all_taken()[at_once(np.array(legal, np.bool_))]
                yield from zip(itertools.repeat(0), self.elements, chosen, itertools.repeat(1.0))
                return
            cases = itertools.chain.from_iterable(self.cases_by_step(self.seen))
            for i, (obs, mask) in enumerate(cases):
                t, x = i // len(self.elements), self.elements[i % len(self.elements)]
                if not policy.covers(obs):
                    continue
                if not policy.is_stochastic:
                    yield t, x, self.as_taken([policy.predict(obs, mask)])[0], 1.0
                    continue
                probabilities = policy.action_probabilities(obs, mask)
                for a in np.flatnonzero(probabilities).tolist():
                    yield t, x, self.as_taken([policy.actions.element(a)])[0], probabilities[a]

    def graph(self) -> Graph:
        """Its `action` is (n, size) coordinates."""
        g, x = Graph(self.seen.size, 0 if self._acting else self.n_actions), "observation"
        # A mask is of the environment's actions, which a wrapper may number in another way.
        mask = g("any", "Greater", np.ones((1, self.n_actions)), 0.0) if self._acting else "mask"
        try:
            if self._is_looked_up and (
                isinstance(self.policy, StepPolicy) or not self.policy.controller
            ):
                g.action = self._look_up(g, x, mask, self.seen)
                return g
            x = wrappers.exported(g, x, self._observing[::-1])
            if self._is_small(self._shown) and not self.policy.controller and not self.listing:
                g.action = self._look_up(g, x, mask, self._shown)
            elif self.n_actions:
                g.action = self._action(g, self.policy.export(g, x, mask))
            else:
                g.action = wrappers.exported(g, self.policy.export(g, x, mask), self._acting)
        except ExportError as error:
            raise self.refusal(str(error)) from None
        return g

    def _look_up(self, g: Graph, x: str, mask: str, seen: Coordinates) -> str:
        policy, listing = self.policy, self.listing
        row = listing.export(g, x) if listing else g.element_number(x, seen.low, seen.high)
        with blaming(policy.author):
            steps = [*self.cases_by_step(seen)]
            cases = [case for each in zip(*steps, strict=True) for case in each]
            if policy.goes_by_step:
                row = g.by_step(row, len(steps))
            is_covered = np.array([policy.covers(obs) for obs, _ in cases])
            if not is_covered.all():  # a row past the end is an error
                cases = [case for case, covered in zip(cases, is_covered, strict=True) if covered]
                row = g.look_up(
                    "row", np.where(is_covered, is_covered.cumsum() - 1, len(cases)), row
                )
            if not self.n_actions:
                chosen = [policy.predict(obs) for obs, _ in cases]
                return g.look_up("actions", self.as_taken(chosen), row)
            table = self._scores(cases, self._at_once(seen))
        scores = g.look_up("scores", table, row)
        if policy.is_stochastic and table.max(axis=1).min() < 1:
            # Of exponential clocks with these rates, each rings first with that probability.
            times = g("times", "Log", g("draws", "RandomUniformLike", scores))
            scores = g("race", "Div", scores, g("times", "Sub", 1e-300, times))
        return self._action(g, g.best(scores, mask))

    def _at_once(self, seen: Coordinates) -> Callable[[Bools], Ints] | None:
        is_plain = isinstance(seen.space, gym.spaces.Discrete) and not self._observing
        return self.policy.at_once if is_plain and not self.listing else None

    def _scores(self, cases: list[Any], at_once: Callable[[Bools], Ints] | None) -> Floats:
        policy, choices = self.policy, self.policy.choices
        assert choices
        if policy.is_stochastic:
            return np.array([policy.action_probabilities(*case) for case in cases], np.float64)
        if not policy.takes_masks:
            chosen = np.array([choices.index(policy.predict(obs)) for obs, _ in cases])
            return 1.0 * (np.arange(self.n_actions) == chosen[:, None])

        def best(left: Bools) -> Ints:
            masks = (None if row.all() else row for row in left.astype(np.int8))
            asked = map(policy.predict, (obs for obs, _ in cases), masks)
            return np.array([*map(choices.index, asked)])

        anything = np.ones(self.n_actions, np.int8)
        return ranks_by(
            at_once or best, np.array([anything if m is None else m for _, m in cases], np.bool_)
        )

    def _action(self, g: Graph, best: str) -> str:
        if g.remembers_action:
            taken = g("taken", "Add", g.as_column("taken", best), 1.0)
            g.next_memory = g.joined("next_memory", g.next_memory, taken)
        return g.look_up("actions", self._all_taken(), best)

    def _all_taken(self) -> Floats:
        assert self.policy.choices
        return self.as_taken(map(self.policy.choices.element, range(self.n_actions)))


def _check_legal(policy: Policy, mdp: MDP) -> None:
    if not mdp.legal.all():
        anything = mdp.legal / mdp.legal.sum(axis=1, keepdims=True)
        for table in policy.tables(mdp):
            table = as_probabilities(table, *mdp.legal.shape)
            legal_probabilities(mdp, np.where(mdp.is_live[:, None], table, anything))


def elements_of(space: Coordinates) -> Floats:
    """Every element, with the last coordinate running fastest."""
    sides = (space.high - space.low + 1).astype(np.int64)
    return space.low + np.indices(sides.tolist()).reshape(space.size, -1).T
