"""`distill`: teaches a reflex agent to imitate a policy."""

from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.agents.fitted.reflex import Reflex
from rlsuite.offline.recording import record
from rlsuite.origin import origin_of
from rlsuite.policies.forms import policy_of
from rlsuite.runs.config import RunConfig
from rlsuite.threads import one_thread

_ROUNDS = 4
# Neighbouring steps are nearly alike, so only some of those taken become examples.
_STEPS_PER_EXAMPLE = 5
_EPSILON = 0.2


@one_thread()
def distill(
    teacher: object, student: Reflex, env: gym.Env, samples: int, config: RunConfig
) -> None:
    """The teacher labels the states that it reaches, and then those that the student reaches.

    Ross, Gordon & Bagnell 2011. `config` gives the seed, the masks and the limit on an episode.
    """
    expert = policy_of(teacher, env)
    expert.refuse_memory()
    origin_of(student).sees_masks = config.masks
    rng = np.random.default_rng(config.seed)
    observations: list[Any] = []
    actions: list[Any] = []
    for share in np.array_split(range(samples), min(_ROUNDS, samples)):
        driver = student if actions else expert
        steps, seed = len(share) * _STEPS_PER_EXAMPLE, int(rng.integers(2**62))
        seen = record(env, driver, _EPSILON, config.updated("distill", steps=steps, seed=seed))
        for step in (seen[i] for i in rng.choice(steps, len(share), replace=False)):
            observations.append(step.obs)
            actions.append(expert.predict(step.obs, step.mask))
        student.imitate(observations, actions)
