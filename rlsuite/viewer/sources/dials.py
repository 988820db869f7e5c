"""The numbers of a grid that keys turn up and down: its discount, noise and living reward."""

from typing import Any

from rlsuite.envs.grid.model import Grid

_TENTHS = [k / 10 for k in range(1, 10)]
_SIZES = [0.01, 0.02, 0.03, 0.04, 0.1, 0.2, 0.4, 0.5, 1, 2, 5, 10]
STOPS: dict[str, list[float]] = {
    "discount": [0, *_TENTHS, 0.95, 0.99, 1],
    "noise": [0, 0.01, 0.02, 0.05, *_TENTHS, 1],
    "living reward": sorted([0, *_SIZES, *(-size for size in _SIZES)]),
}


def reading(grid: Grid, dial: str) -> float:
    noise = round(sum(grid.slips[1:]), 9)
    return {"discount": grid.gamma, "noise": noise, "living reward": grid.step_reward}[dial]


def turned(grid: Grid, dial: str, up: bool) -> dict[str, Any]:
    """The fields of the grid that change at the dial's next stop. None do at its end."""
    now = reading(grid, dial)
    beyond = [stop for stop in STOPS[dial] if (stop > now if up else stop < now)]
    if not beyond:
        return {}
    value = beyond[0 if up else -1]
    if dial != "noise":
        return {"gamma" if dial == "discount" else "step_reward": value}
    shares = [slip / sum(grid.slips[1:]) for slip in grid.slips[1:]] if now else [0.5, 0, 0.5]
    return {"slips": (1 - value, *(value * share for share in shares))}
