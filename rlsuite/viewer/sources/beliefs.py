"""What a scene shows of a hidden state: the belief by the true model, and the last observation."""

import dataclasses
from typing import Any

import gymnasium as gym

from rlsuite.models.tables import traits_of
from rlsuite.viewer.scene import Scene


class BeliefSource:
    """Does nothing in a world that shows its state."""

    def __init__(self, env: gym.Env, has_model: bool) -> None:
        core: Any = env.unwrapped
        self._core, self._pomdp = core, traits_of(env).pomdp if has_model else None
        if self._pomdp:
            core._track_belief()

    def add_to(self, scene: Scene, is_placed: bool = True) -> None:
        """Unless it `is_placed`, the agent is shown waiting for the next episode."""
        if pomdp := self._pomdp:
            belief = self._core._belief if is_placed else pomdp.start
            scene.tables = dataclasses.replace(scene.tables, belief=belief)
            seen = pomdp.name_of_observation(self._core.seen if is_placed else pomdp.blank)
            scene.figures = [*scene.figures, *[("observed", seen)] * (pomdp.n_observations > 1)]
