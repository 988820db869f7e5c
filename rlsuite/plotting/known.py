"""What the numbers of Gymnasium's observations and actions mean, which its spaces do not say."""

from collections.abc import Sequence
from typing import NamedTuple

import gymnasium as gym

from rlsuite.models.blackjack import PARTS


class Names(NamedTuple):
    parts: Sequence[str] = ()
    actions: Sequence[str] = ()
    axes: Sequence[int] = ()  # the two parts that say most: up, and across
    decodes: bool = False  # whether a state is one number, which `decode` splits


_CAR = Names(("position", "velocity"), ("left", "coast", "right"), (1, 0))
_BY_CLASS = {
    "BlackjackEnv": Names(PARTS, ("stick", "hit"), (0, 1)),
    "TaxiEnv": Names(
        ("row", "column", "passenger", "destination"),
        ("south", "north", "east", "west", "pick up", "drop off"),
        (0, 1),
        decodes=True,
    ),
    "CartPoleEnv": Names(
        ("position", "velocity", "angle", "angular_velocity"), ("left", "right"), (3, 2)
    ),
    "MountainCarEnv": _CAR,
    "Continuous_MountainCarEnv": _CAR._replace(actions=()),
    "PendulumEnv": Names(("cos_angle", "sin_angle", "angular_velocity"), (), (2, 1)),
    "AcrobotEnv": Names(
        ("cos_1", "sin_1", "cos_2", "sin_2", "velocity_1", "velocity_2"), ("-1", "0", "1"), (5, 4)
    ),
}


def names_in(env: gym.Env) -> Names:
    """Empty for any other environment, and where a wrapper has changed a space."""
    core = env.unwrapped
    known = _BY_CLASS.get(type(core).__name__, Names())
    if env.action_space != core.action_space:
        known = known._replace(actions=())
    return known if env.observation_space == core.observation_space else Names((), known.actions)
