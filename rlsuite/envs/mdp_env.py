"""Any MDP as a Gymnasium environment."""

from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.errors import RlsuiteError, unknown
from rlsuite.mdp.model import MDP


class MDPEnv(gym.Env):
    """Samples its `mdp` as the compiled engine does: one uniform draw a reset and one a step,
    then one normal draw if the reward is noisy. The current state is `s`.
    """

    metadata: dict[str, Any] = {"render_modes": ["ansi"], "render_fps": 8}  # noqa: RUF012

    def __init__(self, mdp: MDP, render_mode: str | None = None) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise unknown("render mode", str(render_mode), self.metadata["render_modes"])
        self.mdp = mdp
        self.render_mode = render_mode
        self.observation_space: gym.Space = gym.spaces.Discrete(mdp.n_states)
        self.action_space = gym.spaces.Discrete(mdp.n_actions)
        self.s = int(mdp.start.argmax())
        self._masks = None if mdp.legal.all() else mdp.legal.astype(np.int8)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        states, cumulative = self.mdp.start_table
        self.s = states.item(cumulative[:-1].searchsorted(self.np_random.random(), side="right"))
        return self._arrive()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        mdp = self.mdp
        if not 0 <= action < mdp.n_actions or action != int(action):
            raise RlsuiteError(f"action {action!r} is outside {self.action_space}")
        row = self.s * mdp.n_actions + int(action)
        i, last = mdp.offsets.item(row), mdp.offsets.item(row + 1) - 1
        if i > last:
            raise RlsuiteError(
                f"action {mdp.name_of_action(action)} is illegal in state "
                f"{mdp.name_of_state(self.s)}; choose among info['action_mask']"
            )
        draw = self.np_random.random()
        while i < last and mdp.cumulative.item(i) <= draw:
            i += 1
        reward = mdp.reward.item(i)
        if mdp.reward_std is not None and (spread := mdp.reward_std.item(i)):
            reward += spread * self.np_random.standard_normal()
        self.s = mdp.next_state.item(i)
        observation, info = self._arrive()
        return observation, reward, mdp.terminated.item(i), False, info

    def _arrive(self) -> tuple[Any, dict[str, Any]]:
        if self.render_mode == "human":
            self.render()
        see = self.mdp.observation
        info = {} if self._masks is None else {"action_mask": self._masks[self.s].copy()}
        return self.s if see is None else see(self.s), info

    def render(self) -> Any:
        return f"state {self.mdp.name_of_state(self.s)}\n" if self.render_mode else None
