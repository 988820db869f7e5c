"""Frames a second in the viewer, with the Q layer on: python benchmarks/frames.py [SIDE...]

Each frame is what the window does: train a little, read the agent, draw 1280×720 pixels and present
them. Without a display they go to SDL's dummy driver. Every state has been visited, so every cell
is coloured. "Panning" moves a view that is zoomed in twice, on every frame.
"""

import math
import os
import sys
import time

import numpy as np

import rlsuite
from rlsuite.runs.config import RunConfig
from rlsuite.runs.run import Pace, Run
from rlsuite.viewer.observer import Observer
from rlsuite.viewer.run import RunMode
from rlsuite.viewer.window import Window, require_display

FRAMES, STEPS_A_FRAME = 200, 1000


def measure(side):
    env = rlsuite.make_env("maze", size=side, loops=1.0, gamma=0.99)
    agent = rlsuite.make_agent("q", env, seed=0)
    agent.q[:] = np.random.default_rng(0).uniform(-100, 0, agent.q.shape)
    agent.state_visits[:] = 1
    run = Run(agent, env, RunConfig(seed=0, steps=10**12))
    observer, window, times = Observer(run, "benchmark"), Window(), []
    mode, camera = RunMode(window, observer), observer.board.camera
    mode.view.layer, mode.speed = "q", math.inf

    def frame(run):
        observer.catch_up()
        if len(times) > FRAMES + 10:
            camera.zoom = 2.0
            camera.pan((3 if len(times) % 40 < 20 else -3, 0))
        mode.is_stale = True
        mode.frame()
        times.append(time.perf_counter())
        return Pace(steps=STEPS_A_FRAME, stop=len(times) > 2 * FRAMES + 10)

    window.run(lambda: run.go([frame]))
    return np.split(np.diff(times[10:]), 2)  # the first few frames compile


if __name__ == "__main__":
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    require_display("set SDL_VIDEODRIVER=dummy")
    print(f"{'grid':>11} {'frames/s':>9} {'slowest ms':>11} {'panning, frames/s':>18}")
    for side in [int(side) for side in sys.argv[1:]] or [50, 1000]:
        still, panning = measure(side)
        rates = f"{1 / still.mean():9.0f} {1000 * still.max():11.0f} {1 / panning.mean():18.0f}"
        print(f"{f'{side}×{side}':>11} {rates}")
