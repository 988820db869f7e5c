"""What the commands that open a window or record a GIF share."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym

from rlsuite.errors import RlsuiteError
from rlsuite.io.files import check_output


def check(render: bool, record: Path | None, otherwise: str = "use --record FILE.gif") -> None:
    """Refuse what cannot be done, before any work."""
    if not (render or record):
        return
    check_output(record, [".gif"], flag="--record")
    from rlsuite.viewer.window import require_display

    # Gymnasium's environments start all of pygame, which complains of each device it lacks.
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    if render:
        require_display(otherwise)
    else:
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")


def drawing(make: Callable[..., gym.Env]) -> gym.Env:
    """An environment that will give us its pictures, if it has any."""
    try:
        return make(render_mode="rgb_array")
    except RlsuiteError:
        return make()


def title(agent: Any, env: str | None, run_dir: Path | None) -> str:
    """A docstring such as "SARSA: learns…" names its agent better than the class does."""
    named = re.match(r"([^:.,\n]{1,40}):", type(agent).__doc__ or "")
    world = Path(env or "its world")
    if run_dir and world.stem == "world" and world.suffix:  # a run's copy has lost its own name
        world = run_dir.resolve()
    return f"{named[1] if named else type(agent).__name__} · {world.name}"
