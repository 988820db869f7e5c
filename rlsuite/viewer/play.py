"""`play`: a person takes the agent's place."""

import time
from collections.abc import Sequence

import gymnasium as gym
import pygame

from rlsuite.envs import checking
from rlsuite.envs.description import describe
from rlsuite.errors import RlsuiteError
from rlsuite.models.mdp import MDP
from rlsuite.models.observed import as_shown, hidden_in
from rlsuite.planning.bellman import expectation
from rlsuite.planning.solving import optimum
from rlsuite.plotting.cells import ARROWS
from rlsuite.plotting.learned import ShownTables, tables_of
from rlsuite.viewer.boards import Stage
from rlsuite.viewer.controls import Mode
from rlsuite.viewer.drawing import number
from rlsuite.viewer.scene import Camera, Caption, Curve, Move, Scene
from rlsuite.viewer.screen import Button
from rlsuite.viewer.window import Window

_MOVE_SECONDS = 0.15
# In the order of ARROWS. The diagonals are where a keypad has them.
_MOVE_KEYS = [pygame.K_UP, pygame.K_RIGHT, pygame.K_DOWN, pygame.K_LEFT]
_MOVE_KEYS += [pygame.K_PAGEUP, pygame.K_PAGEDOWN, pygame.K_END, pygame.K_HOME]


class PlayMode(Mode):
    """On a map the arrow keys move. Elsewhere, digits take the action of that number."""

    editing_keys: Sequence[tuple[str, str]] = ()

    def __init__(self, env: gym.Env, gamma: float | None, title: str, seed: int) -> None:
        super().__init__(Window())
        self.world, self.title, self._gamma = describe(env), title, gamma
        self.curve = Curve("Return of each episode", "episode")
        self.problem, self._choice, self._moved_at = "", 0, 0.0
        self.restart(seed)

    def show(self) -> None:
        def work() -> None:
            self.set_up(self._model())
            self.board.is_stale = True
            while self.window.is_open:
                self.frame()
                self.wait_for_frame()

        self.window.run(work)

    def _model(self) -> MDP | None:
        return None if self.world.why_no_model else self.world.require_model(self._gamma)

    def set_up(self, mdp: MDP | None, camera: Camera | None = None) -> None:
        """Find the board, and the optimum, which is not open to one who cannot see the state."""
        self._stage = Stage(self.world, mdp, None, camera)
        self.mdp, self.board, self.tables = (
            mdp and as_shown(mdp)[0],
            self._stage.board,
            ShownTables(),
        )
        try:
            if mdp and self.mdp and not hidden_in(mdp):
                solution = optimum(self.mdp)
                self.tables = self.tables if self.world.pomdp else tables_of(solution, self.mdp)
        except RlsuiteError as error:
            self.problem = str(error)

    def restart(self, seed: int | None = None) -> None:
        self._obs = checking.reset(self.world.env, seed)[0]
        self.total, self.length, self.is_over, self._heading = 0.0, 0, False, ""
        self.move: Move | None = None

    def act(self, a: int) -> None:
        world, s = self.world, self.world.state(self._obs) or 0
        if self.is_over:
            return self.restart()
        if self.mdp and not self.mdp.legal[self._stage.place(s), a]:
            return self.say(f"{self.board.name_of_action(a)} is not allowed here")
        action = a + int(world.core.action_space.start)
        self._obs, reward, terminated, truncated, _ = checking.step(world.env, action)
        self.total, self.length = self.total + float(reward), self.length + 1
        self.is_over, self._moved_at = bool(terminated or truncated), time.monotonic()
        self._heading = f"a = {a}     r = {number(float(reward), 4)}"
        if self.mdp:
            self.move = self._stage.move(s, action, world.state(self._obs) or 0)
            self._heading = self.board.heading(self.move, float(reward))
        if self.is_over:
            self.curve.extend([self.total])
        if self._stage.is_outdated:
            self.set_up(self._model(), self.board.camera)

    def keys(self) -> list[tuple[str, str]]:
        own = [("0 to 9", "take the action of that number")]
        own += [("←  →  Enter", "choose any action, and take it")]
        if self.board.directions:
            own = [("  ".join(ARROWS[:4]), "move")]
            own += [("Home PgUp End PgDn", "move diagonally")] * (len(self.board.directions) > 4)
        return [*own, ("R", "start the episode again"), *self.editing_keys, *super().keys()]

    def buttons(self) -> list[Button]:
        return [Button(pygame.K_r, "R", "restart")]

    def hint(self) -> str:
        if self.board.directions:
            return "Move with the arrow keys."
        name = self.board.name_of_action(self._choice)
        return f"Enter takes {name}; ← and → choose another. A digit takes that action."

    def press(self, key: int) -> None:
        moves = [_MOVE_KEYS[direction] for direction in self.board.directions]
        n_actions = int(self.world.core.action_space.n)
        if key == pygame.K_r:
            self.restart()
        elif key in moves:
            self.act(moves.index(key))
        elif not moves and 0 <= key - pygame.K_0 < min(n_actions, 10):
            self.act(key - pygame.K_0)
        elif not moves and key == pygame.K_RETURN:
            self.act(self._choice)
        elif key in (pygame.K_LEFT, pygame.K_RIGHT):
            self._choice = (self._choice + (1 if key == pygame.K_RIGHT else -1)) % n_actions
        else:
            super().press(key)
        self.board.is_stale = True

    def scene(self) -> Scene:
        scene = Scene(self.title, self.board, self.tables, curve=self.curve, move=self.move)
        scene.figures = [("step", f"{self.length:,}"), ("your return", number(self.total, 4))]
        scene.progress = min((time.monotonic() - self._moved_at) / _MOVE_SECONDS, 1.0)
        if self.mdp:
            scene.state = self._stage.place(self.world.state(self._obs) or 0)
            self._stage.add_belief(scene)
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
