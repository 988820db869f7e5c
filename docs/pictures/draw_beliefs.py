"""Draws the pictures of docs/hidden-state.md: python docs/pictures/draw_beliefs.py"""

from pathlib import Path

import pygame

import rlsuite
from rlsuite.agents import Follower
from rlsuite.runs.config import RunConfig
from rlsuite.runs.run import Pace, Run
from rlsuite.viewer.observer import Observer
from rlsuite.viewer.screen import Screen

HERE = Path(__file__).parent


def solved(env):
    return rlsuite.solve(rlsuite.POMDP.from_env(env), seconds=2)


(HERE / "tiger-policy.png").write_bytes(solved(rlsuite.make_env("tiger"))._repr_png_())

env = rlsuite.make_env("grid4x3-sensor")
agent = solved(env).agent()
run = Run(Follower(agent), env, RunConfig().updated("draw", steps=119, seed=0))
observer = Observer(run, "Solved policy · grid4x3-sensor", agent)


def watch(run):
    observer.catch_up()
    return Pace(steps=1)


run.go([watch])
scene = observer.scene(explains=False, is_urgent=True)
pygame.image.save(Screen((880, 544)).draw(scene), HERE / "belief.png")
