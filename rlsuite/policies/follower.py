"""Plays a policy in an environment."""

from typing import Any

import numpy as np

from rlsuite.policies.forms import World, policy_of
from rlsuite.policies.policy import HoldsPolicy
from rlsuite.snapshots import ActedOn


class Follower(HoldsPolicy):
    """An agent that follows a policy in any form, and teaches it nothing.

    If the policy has a memory, the follower keeps it, from the steps that it observes. `env` is
    needed for a dict or a function in your own names. `seed` is for a policy that is random.
    """

    per_stream = ("_node",)

    def __init__(self, leader: object, env: World = None, *, seed: int | None = None) -> None:
        self.policy, self._rng = policy_of(leader, env), np.random.default_rng(seed)
        self._node, self._acted_on = None, ActedOn()

    def act(self, obs: Any, *, mask: Any = None) -> Any:
        return self.policy.sample(self.node_at(obs), mask, self._rng)

    def node_at(self, obs: Any) -> Any:
        """What the policy is asked about, when `obs` is to be acted on."""
        if not self.policy.controller:
            return obs
        self._acted_on.keep(obs)
        return self.policy.first(obs) if self._node is None else self._node

    def observe(
        self,
        obs: object,
        action: object,
        reward: float,
        next_obs: object,
        terminated: bool,
        truncated: bool,
        *,
        next_mask: object = None,
    ) -> None:
        if self.policy.controller:
            node = self.node_at(self._acted_on.as_it_was(obs))
            is_over = terminated or truncated
            self._node = None if is_over else self.policy.after(node, action, next_obs)

    def end_episode(self) -> None:
        self._node = None
