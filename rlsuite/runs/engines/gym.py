"""The plain Gymnasium loop. It works with any environment and any agent."""

import logging
from functools import cached_property
from typing import Any

import numpy as np

from rlsuite.agents.registry import name_of
from rlsuite.envs import checking
from rlsuite.runs.engines.engine import Engine, Progress, Transition
from rlsuite.snapshots import snapshot
from rlsuite.spaces.numbering import Numbering

log = logging.getLogger("rlsuite")


class GymEngine(Engine):
    """What passes between the agent and the environment is copied, since either may reuse it."""

    name = "gym"

    def advance(self, max_steps: int, max_episodes: int) -> Progress:
        choose, observe, step, env = self.choose, self.agent.observe, checking.step, self.env
        masks, cap, visits, keeps_trail = self.masks, self.cap, self.visits, self.keeps_trail
        returns: list[float] = []
        lengths: list[int] = []
        steps, failure, self.last = 0, None, None
        try:
            while steps < max_steps and len(returns) < max_episodes:
                episode = self.episode = self.episode or self.start_episode()
                obs = episode.obs
                if (action := episode.pending) is None:
                    action = episode.pending = choose(obs, episode.mask)
                if visits is not None or max_steps == 1:
                    state = self.state()

                given = action if type(action) is int else snapshot(action)
                next_obs, reward, terminated, truncated, info = step(env, given)
                if type(next_obs) is not int:
                    next_obs = snapshot(next_obs)
                steps += 1
                episode.length += 1
                episode.total += reward
                truncated = truncated or episode.length >= cap
                episode.obs, episode.pending = next_obs, None
                episode.mask = mask = snapshot(info.get("action_mask")) if masks else None
                if visits is not None:
                    visits[state, action] += 1
                if keeps_trail:
                    episode.actions.append(action)

                if mask is None:
                    observe(obs, action, reward, next_obs, terminated, truncated)
                else:
                    observe(obs, action, reward, next_obs, terminated, truncated, next_mask=mask)
                if max_steps == 1:
                    outcome = reward, next_obs, terminated, truncated
                    self.last = Transition(obs, action, *outcome, state, self.state())
                if terminated or truncated:
                    returns.append(episode.total)
                    lengths.append(episode.length)
                    self.episode = None
        except Exception as error:
            if not checking.is_environments(error):
                raise
            failure = error
        except KeyboardInterrupt as stop:
            if checking.is_environments(stop):
                log.warning("Interrupted at %s.", checking.own_frames(stop))
            raise
        return Progress(steps, np.array(returns, np.float64), np.array(lengths, np.int64), failure)

    def choose(self, obs: Any, mask: Any) -> Any:
        action = self.agent.act(obs) if mask is None else self.agent.act(obs, mask=mask)
        if self._is_plugin:
            self._check(action, mask)
        return action if type(action) is int else snapshot(action)

    @cached_property
    def _is_plugin(self) -> bool:
        return name_of(self.author) is None

    @cached_property
    def _actions(self) -> Numbering:
        return Numbering(self.env.action_space, "action")

    def _check(self, action: Any, mask: Any) -> None:
        if not self.env.action_space.contains(action) or (
            mask is not None and not self._actions.flags(mask)[self._actions.index(action)]
        ):
            raise self.illegal(action)
