"""Plays the policy that an agent has learned."""

import copy
from typing import Any

from rlsuite.agents.parts.choosing import sample
from rlsuite.errors import RlsuiteError
from rlsuite.protocols import Policy, as_followed, controller_of, offers
from rlsuite.snapshots import ActedOn


def check_has_policy(agent: Any) -> None:
    if not offers(agent, Policy):
        name = type(agent).__name__
        raise RlsuiteError(f"{name} has no policy to follow; give it a predict method")


class Follower:
    """An agent that follows the policy that `leader` has learned, and teaches it nothing.

    If the leader has a memory, the follower keeps one of its own, from the steps that it observes.
    """

    per_stream = ("_node",)

    def __init__(self, leader: Any) -> None:
        check_has_policy(leader)
        # Acting draws from an agent's generator, so a copy does it.
        self._leader = copy.deepcopy(leader) if as_followed(leader) else leader
        self._controller, self._node = controller_of(self._leader), None
        self._acted_on = ActedOn()

    def act(self, obs: Any, **mask: Any) -> Any:
        leader, controller = self._leader, self._controller
        if controller is None:
            return (leader.act if as_followed(leader) else leader.predict)(obs, **mask)
        self._acted_on.keep(obs)
        node = controller.first(obs) if self._node is None else self._node
        if not as_followed(leader):
            return controller.predict(node, **mask)
        return leader._actions.element(
            sample(controller.action_probabilities(node, **mask), leader.rng)
        )

    def observe(
        self,
        obs: Any,
        action: Any,
        reward: float,
        next_obs: Any,
        terminated: bool,
        truncated: bool,
        **mask: Any,
    ) -> None:
        if controller := self._controller:
            obs = self._acted_on.as_it_was(obs)
            node = controller.first(obs) if self._node is None else self._node
            self._node = (
                None if terminated or truncated else controller.after(node, action, next_obs)
            )

    def end_episode(self) -> None:
        self._node = None
