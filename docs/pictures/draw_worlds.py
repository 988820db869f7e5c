"""Draws the pictures of docs/worlds.md: python docs/pictures/draw_worlds.py"""

from pathlib import Path

import pygame

import rlsuite
from rlsuite.envs.registry import WORLDS


def save(env, name):
    frame = pygame.surfarray.make_surface(env.render().swapaxes(0, 1))
    pygame.image.save(frame, Path(__file__).with_name(f"{name}.png"))


for name in WORLDS:
    env = rlsuite.make_env(name, render_mode="rgb_array")
    env.reset(seed=0)
    save(env, name)
    if env.unwrapped.changes:
        env.unwrapped.clock = env.unwrapped.change_at
        save(env, f"{name}-changed")
