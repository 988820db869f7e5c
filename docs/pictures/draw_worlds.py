"""Draws the built-in grids for docs/reference.md: python docs/pictures/draw_worlds.py"""

from pathlib import Path

from matplotlib.figure import Figure

import rlsuite

GRIDS = ["grid4x3", "grid5x5", "cliff", "windy", "dyna-maze", "blocking-maze", "shortcut-maze"]
GRIDS += ["bridge", "discount", "four-rooms", "maze"]

frames = {}
for name in GRIDS:
    env = rlsuite.make_env(name, render_mode="rgb_array")
    env.reset(seed=0)
    frames[name] = env.render()

figure = Figure(figsize=(12, 7), layout="constrained")
panels = figure.subplots(3, 4).flatten()
for panel in panels:
    panel.set_axis_off()
for panel, (name, frame) in zip(panels, frames.items(), strict=False):
    panel.imshow(frame)
    panel.set_title(name)
figure.savefig(Path(__file__).with_name("grids.png"), dpi=110)
