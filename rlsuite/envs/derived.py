"""The description of an environment whose model must be derived."""

import dataclasses
import warnings
from collections.abc import Mapping
from functools import cached_property

import gymnasium as gym
import numpy as np

from rlsuite.arrays import Bools
from rlsuite.envs.adapter import adapted
from rlsuite.envs.derived_env import sampling
from rlsuite.envs.deriving import Derivation, derive
from rlsuite.envs.deriving.sampling import takes_few_values
from rlsuite.envs.description import (
    IGNORED,
    WATCHING_WRAPPERS,
    Layout,
    SpaceLabels,
    WorldDescription,
    describe,
    wrappers_of,
)
from rlsuite.envs.mdp_env import MDPEnv
from rlsuite.envs.vector import Vector
from rlsuite.errors import RlsuiteError
from rlsuite.models.mdp import MDP
from rlsuite.models.observed import decoded
from rlsuite.models.pomdp import POMDP


class DerivedDescription(WorldDescription):
    """Of one whose table is missing or may not be the whole truth. `stated` knows the rest."""

    explores = True

    def __init__(self, stated: WorldDescription) -> None:
        super().__init__(stated.env, stated._known)
        self._stated = stated
        self.gamma, self.features, self.changes = stated.gamma, stated.features, stated.changes

    @cached_property
    def derivation(self) -> Derivation:
        return self._derive(is_asked=False)

    @property
    def _can_step(self) -> bool:
        """What stands for a vector environment cannot."""
        return type(self.env) is not Vector and type(self.core).step is not gym.Env.step

    def _derive(self, is_asked: bool) -> Derivation:
        if self.changes or not self._can_step:
            return Derivation(why_not=self._stated.why_no_model)
        ignored = vars(self.core).get(IGNORED, frozenset())
        return derive(adapted(self.env), ignored, is_asked)

    def insist(self) -> None:
        if "derivation" not in vars(self) or self.derivation.is_over_budget:
            self.derivation = self._derive(is_asked=True)

    @property
    def why_no_model(self) -> str | None:
        found = self.derivation
        if found.is_over_budget and not found.failures:
            return f"{found.why_not}; to explore further, use solve or --engine compiled"
        return found.why_not or found.why_outside

    def require_model(self, gamma: float | None = None) -> MDP:
        """An unfamiliar class's `P` is trusted, unless the small budget shows it to be untrue."""
        table = not self._stated._why_model_misleads
        if not table:
            self.insist()
        found = self.derivation
        if found.why_not and table:
            return self._stated.require_model(gamma)
        if found.is_faulty:
            raise RlsuiteError(f"{self.name}: {found.why_not}")
        if found.why_not:
            raise self._refusal(found.why_not)
        if found.why_outside:
            warnings.warn(f"{self.name}: {found.why_outside}", stacklevel=3)
        mdp = (table and self._table_if_true()) or self._model
        return mdp if gamma is None else mdp.with_gamma(gamma)

    def _table_if_true(self) -> MDP | None:
        try:
            table, mdp = self._stated.require_model(), self._model
        except RlsuiteError:
            return None
        if not _moves_alike(table, mdp, np.ones_like(table.legal)):
            return None
        gaps = table.start - mdp.start, (table.expected_reward - mdp.expected_reward)[mdp.is_live]
        if not all(np.allclose(gap, 0, 0, 1e-9) for gap in gaps):
            return None
        return table.with_metrics(mdp.metrics) if mdp.metrics else table

    @cached_property
    def _model(self) -> MDP:
        mdp, own = self.derivation.model, self.own_model
        if own and self._keeps_numbers:
            known = "state_names", "action_names", "own_values", "state_parts", "geometry"
            mdp = dataclasses.replace(mdp, **{key: vars(own)[key] for key in known})
            if own.metrics and _moves_alike(own, mdp, own.legal):  # as under a wrapper of rewards
                mdp = mdp.with_metrics({**own.metrics, **mdp.metrics})
        if decode := self.labels.decode:
            mdp = decoded(mdp, decode, self.labels.actions)
        return mdp if self.gamma is None else mdp.with_gamma(self.gamma)

    @cached_property
    def _keeps_numbers(self) -> bool:
        """Whether the states and actions of the model are those that the known class numbers."""
        env, core, changing = self.env, self.core, (gym.ObservationWrapper, gym.ActionWrapper)
        if any(isinstance(wrapper, changing) for wrapper in wrappers_of(env)):
            return False
        spaces = [(each.observation_space, each.action_space) for each in (env, core)]
        is_plain = not (self.own_model and self.own_model.observation)
        return is_plain and spaces[0] == spaces[1] and not self.derivation.model.observation

    @property
    def own_model(self) -> MDP | None:
        return self._stated.own_model

    @property
    def pomdp(self) -> POMDP | None:
        return self._stated.pomdp if self._stated.pomdp and self.why_no_model else None

    @property
    def labels(self) -> SpaceLabels:
        return self._stated.labels

    @property
    def layout(self) -> Layout | None:
        layout = self._stated.layout
        return layout if layout and (self.why_no_model or self._keeps_numbers) else None

    def differs_from_new(self, settings: Mapping[str, object]) -> bool:
        return self._stated.differs_from_new(settings)

    def state(self, obs: object = None) -> int | None:
        """Where several states look alike, the first. To ask does not derive the model."""
        if obs is None or "derivation" not in vars(self) or self.why_no_model:
            return None
        mdp = self._model
        return mdp.index_of_state(obs) if mdp.observation else int(obs)  # type: ignore[call-overload]

    @cached_property
    def why_no_simulator(self) -> str | None:
        watching = [w for w in wrappers_of(self.env) if isinstance(w, WATCHING_WRAPPERS)]
        if watching:
            return f"the {type(watching[0]).__name__} wrapper must see every step"
        if self.env.render_mode:
            return "only the environment itself can draw its steps"
        if self.why_no_model:
            return f"it has no exact model: {self.why_no_model}"
        return self.derivation.uses and f"its steps use {self.derivation.uses}"

    @property
    def episode_limit(self) -> int | None:
        return min(filter(None, [self.derivation.time_limit, self.time_limit]), default=None)

    def has_few_floats(self) -> bool:
        return self._can_step and (takes_few_values(adapted(self.env)) or bool(self.model))

    def simulated(self, masks: bool) -> WorldDescription:
        """One that is the same in distribution, and runs none of the user's code."""
        shows_masks = masks or isinstance(self.core, MDPEnv)
        return describe(sampling(self._model, self.episode_limit, shows_masks))


def _moves_alike(table: MDP, derived: MDP, compared: Bools) -> bool:
    """In the `compared` pairs of a state and an action."""
    if derived.observation or table.legal.shape != derived.legal.shape:
        return False
    rows = np.flatnonzero(compared & derived.is_live[:, None])
    return np.allclose((table.transitions - derived.transitions)[rows].data, 0, 0, 1e-9)
