"""`play`: a person takes the agent's place."""

import time
from typing import Any

import gymnasium as gym
import pygame

from rlsuite.envs import checking
from rlsuite.envs.description import describe
from rlsuite.errors import RlsuiteError
from rlsuite.models.mdp import MDP
from rlsuite.models.pomdp import observes_in_part
from rlsuite.planning.bellman import expectation
from rlsuite.planning.solving import optimum
from rlsuite.viewer.boards import board_of
from rlsuite.viewer.controls import Controls
from rlsuite.viewer.drawing import number
from rlsuite.viewer.grid_map import ARROWS
from rlsuite.viewer.observer import BeliefSource
from rlsuite.viewer.scene import Caption, Curve, Move, Scene, heading_of
from rlsuite.viewer.screen import Button
from rlsuite.viewer.tables import Tables, tables_of
from rlsuite.viewer.window import Window

_MOVE_SECONDS = 0.15
# In the order of ARROWS. The diagonals are where a keypad has them.
_MOVE_KEYS = [pygame.K_UP, pygame.K_RIGHT, pygame.K_DOWN, pygame.K_LEFT]
_MOVE_KEYS += [pygame.K_PAGEUP, pygame.K_PAGEDOWN, pygame.K_END, pygame.K_HOME]


class PlayMode:
    """On a map the arrow keys move. Elsewhere, digits take the action of that number."""

    pans_with = 0

    def __init__(self, env: gym.Env, gamma: float | None, title: str, seed: int) -> None:
        self.env, self.title, self._gamma = env, title, gamma
        self.curve = Curve("Return of each episode", "episode")
        self.problem = self._heading = ""
        self._choice, self._moved_at = 0, 0.0
        self._move: Move | None = None
        self.restart(seed)

    @property
    def core(self) -> Any:
        return self.env.unwrapped

    def _state(self) -> int:
        """Looked up each time, since an edit replaces the environment."""
        return describe(self.env).state() or 0

    def set_up(self) -> None:
        """Find the board, and the optimum if there is one."""
        self._table = describe(self.env).own_model
        self.mdp = None if describe(self.env).why_no_model else MDP.from_env(self.env, self._gamma)
        self.board, self.tables = board_of(self.env, self.mdp), Tables()
        self._beliefs = BeliefSource(self.env, self.mdp is not None)
        try:
            if self.mdp and not observes_in_part(self.mdp):
                self.tables = tables_of(optimum(self.mdp), self.mdp)
        except RlsuiteError as error:
            self.problem = str(error)

    def restart(self, seed: int | None = None) -> None:
        checking.reset(self.env, seed)
        self.total, self.length, self.is_over, self._move = 0.0, 0, False, None
        self._heading = ""

    def act(self, a: int) -> None:
        if self.is_over:
            self.restart()
            return
        core, s = self.core, self._state() if self.mdp else 0
        if self.mdp and not self.mdp.legal[s, a]:
            self.controls.say(f"{self.board.name_of_action(a)} is not allowed here")
            return
        _, reward, terminated, truncated, _ = checking.step(
            self.env, a + int(core.action_space.start)
        )
        self.total, self.length = self.total + float(reward), self.length + 1
        self.is_over, self._moved_at = bool(terminated or truncated), time.monotonic()
        self._heading = f"a = {a}     r = {number(float(reward), 4)}"
        if self.mdp:
            self._move = Move(s, a, self._state())
            self._heading = heading_of(self.board, self._move, float(reward))
        if self.is_over:
            self.curve.extend([self.total])
        if describe(self.env).own_model is not self._table:
            camera = self.board.camera
            self.set_up()
            self.board.camera = camera

    def keys(self) -> list[tuple[str, str]]:
        restart = "R", "start the episode again"
        if not self.board.directions:
            by_number = "0 to 9", "take the action of that number"
            return [by_number, ("←  →  Enter", "choose any action, and take it"), restart]
        diagonals = [("Home PgUp End PgDn", "move diagonally")] * (len(self.board.directions) > 4)
        return [("  ".join(ARROWS[:4]), "move"), *diagonals, restart]

    def buttons(self) -> list[Button]:
        return [Button(pygame.K_r, "R", "restart")]

    def hint(self) -> str:
        if self.board.directions:
            return "Move with the arrow keys."
        name = self.board.name_of_action(self._choice)
        return f"Enter takes {name}; ← and → choose another. A digit takes that action."

    def handle(self, event: pygame.Event) -> None:
        if event.type != pygame.KEYDOWN:
            return
        key, n_actions = event.key, int(self.core.action_space.n)
        if key == pygame.K_r:
            self.restart()
        elif moves := [_MOVE_KEYS[direction] for direction in self.board.directions]:
            if key in moves:
                self.act(moves.index(key))
        elif 0 <= key - pygame.K_0 < min(n_actions, 10):
            self.act(key - pygame.K_0)
        elif key in (pygame.K_LEFT, pygame.K_RIGHT):
            self._choice = (self._choice + (1 if key == pygame.K_RIGHT else -1)) % n_actions
        elif key == pygame.K_RETURN:
            self.act(self._choice)

    def update(self) -> None:
        """Called once the waiting events have been handled."""
        self.board.refresh()

    def scene(self) -> Scene:
        scene = Scene(self.title, self.board, self.tables, curve=self.curve, move=self._move)
        scene.figures = [("step", f"{self.length:,}"), ("your return", number(self.total, 4))]
        scene.progress = min((time.monotonic() - self._moved_at) / _MOVE_SECONDS, 1.0)
        if self.mdp:
            scene.state = int(self._state())
            self._beliefs.add_to(scene)
        if self.mdp and self.tables.values is not None:
            scene.status = "the values and the policy are the optimal ones"
            start = float(expectation(self.mdp.start, self.tables.values))
            scene.figures += [("γ, discount", number(self.mdp.gamma, 6))]
            scene.figures += [("value of the start", number(start, 4))]
        note = "The episode is over; any move starts another." if self.is_over else self.hint()
        scene.caption = Caption(self._heading, note=note)
        if self.problem:
            scene.caption = Caption("This world cannot be solved", note=self.problem, is_alarm=True)
        return scene

    def show(self) -> None:
        window = Window()

        def work() -> None:
            self.set_up()
            self.update()
            self.controls = Controls(window, self.keys(), self.pans_with)
            while window.is_open:
                events = self.controls.show(self.scene, self.buttons())
                for event in events:
                    self.handle(event)
                if events:
                    self.update()
                self.controls.wait_for_frame()

        window.run(work)
