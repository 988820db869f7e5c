"""The plain Gymnasium loop. It works with any environment and any agent."""

from typing import Any

import numpy as np
from gymnasium import spaces

from rlsuite.agents.registry import name_of
from rlsuite.training.engines.base import Engine, Progress, Transition


def _snapshot(obs: Any) -> Any:
    """Some environments hand out one array or dict, and change it at every step."""
    if isinstance(obs, np.ndarray):
        return obs.copy()
    if type(obs) in (tuple, list):
        return type(obs)(map(_snapshot, obs))
    return {key: _snapshot(part) for key, part in obs.items()} if isinstance(obs, dict) else obs


class GymEngine(Engine):
    name = "gym"

    def advance(self, max_steps: int, max_episodes: int) -> Progress:
        act, observe, step = self.agent.act, self.agent.observe, self.env.step
        is_number = isinstance(self.env.observation_space, spaces.Discrete)
        is_plugin = name_of(self.author) is None
        masks, cap, visits, keeps_trail = self.masks, self.cap, self.visits, self.keeps_trail
        returns: list[float] = []
        lengths: list[int] = []
        steps, self.last = 0, None
        while steps < max_steps and len(returns) < max_episodes:
            episode = self.episode = self.episode or self.start_episode()
            obs, mask = episode.obs if is_number else _snapshot(episode.obs), episode.mask
            action = act(obs) if mask is None else act(obs, mask=mask)
            if is_plugin:
                self._check(action, mask)
            if visits is not None:
                visits[self.core.s, action] += 1
            if keeps_trail:
                episode.actions.append(action)
            if max_steps == 1:
                state = getattr(self.core, "s", None)

            next_obs, reward, terminated, truncated, info = step(action)
            steps += 1
            episode.length += 1
            episode.total += float(reward)
            truncated = truncated or episode.length >= cap
            episode.obs = next_obs
            episode.mask = mask = info.get("action_mask") if masks else None

            if mask is None:
                observe(obs, action, reward, next_obs, terminated, truncated)
            else:
                observe(obs, action, reward, next_obs, terminated, truncated, next_mask=mask)
            if max_steps == 1:
                outcome = float(reward), next_obs, bool(terminated), bool(truncated)
                self.last = Transition(obs, action, *outcome, state, getattr(self.core, "s", None))
            if terminated or truncated:
                returns.append(episode.total)
                lengths.append(episode.length)
                self.episode = None
        return Progress(steps, np.array(returns, np.float64), np.array(lengths, np.int64))

    def _check(self, action: Any, mask: Any) -> None:
        space: Any = self.env.action_space
        if not space.contains(action) or (mask is not None and not mask[action - space.start]):
            raise self.illegal(action)
