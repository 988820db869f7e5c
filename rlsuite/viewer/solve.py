"""Shows a planner's iterations, as a callback of `solve`."""

import contextlib
import dataclasses
from collections.abc import Callable
from pathlib import Path

import gymnasium as gym
import numpy as np

from rlsuite.arrays import Floats
from rlsuite.envs.description import describe
from rlsuite.models.pomdp import underlying
from rlsuite.planning.bellman import action_values, expectation
from rlsuite.planning.solution import Solution
from rlsuite.planning.solving import chosen_method
from rlsuite.plotting.learned import ShownTables, tables_of
from rlsuite.viewer.boards import board_in
from rlsuite.viewer.controls import Playback
from rlsuite.viewer.drawing import number
from rlsuite.viewer.gif import GifWriter
from rlsuite.viewer.scene import Caption, Curve, Scene
from rlsuite.viewer.window import Window

_BACKUP = "V(s) ← max_a Σ P(s'|s,a) [r + γ V(s')]"
_FROM_ZERO = "For the textbook's sweeps, use --method vi-textbook."
# Each method's name, its equation, and a note.
METHODS = {
    "vi": ("Tuned value iteration", _BACKUP, f"In place, from the best reward out. {_FROM_ZERO}"),
    "vi-textbook": ("Value iteration", _BACKUP, "Every state at once, starting from zero."),
    "pi": (
        "Policy iteration",
        "V ← V^π,   π(s) ← argmax_a Σ P(s'|s,a) [r + γ V(s')]",
        "The colours are the last policy's values, and the arrows are the next policy.",
    ),
    "mpi": (
        "Modified policy iteration",
        "π ← greedy(V),   then a few times V(s) ← Σ P(s'|s,π(s)) [r + γ V(s')]",
        "",
    ),
    "lp": (
        "Linear program",
        "minimise Σ V(s), with V(s) ≥ Σ P(s'|s,a) [r + γ V(s')] for all s and a",
        "The solver gives its answer in one go.",
    ),
    "horizon": ("Backward induction", _BACKUP, "Iteration k gives the values with k steps to go."),
}
_FIRST_SPEED = 2
_GROWTH = 1.07  # of the iterations between a recording's frames


def show_solving(
    env: gym.Env,
    title: str,
    method: str,
    solution: Solution,
    plan: Callable[..., object],
    record: Path | None,
    render: bool,
) -> None:
    """`plan(callback=...)` finds `solution` again."""
    if record:
        _record(SolveScenes(env, title, method, solution), plan, record)
    if render:
        mode = SolveMode(SolveScenes(env, title, method, solution))
        with contextlib.suppress(_ClosedError):
            mode.window.run(lambda: mode.follow(plan))


class SolveScenes:
    """A planner's way to a known solution, as scenes."""

    def __init__(self, env: gym.Env, world: str, method: str, solution: Solution) -> None:
        mdp = underlying(solution.model)
        assert mdp
        self._mdp, self._board, self._exact = mdp, board_in(describe(env), mdp), solution.values
        method = chosen_method(mdp, method) if solution.policies is None else "horizon"
        self._from_zero = method in ("horizon", "vi-textbook")
        name, self._equation, self._note = METHODS[method]
        self._title = f"{name} · {world}"
        self._final = dataclasses.replace(tables_of(solution, mdp), exact=solution.values)
        self.count, self.total = 0, solution.iterations
        self._curve = Curve("Value of the start", "iteration", smooths=False)
        self._values = self._before = np.zeros(mdp.n_states)
        self._scene: Scene | None = None

    def take(self, values: Floats) -> None:
        self.count += 1
        self._before, self._values, self._scene = self._values, values.copy(), None
        self._curve.extend([float(expectation(self._mdp.start, values))])

    def scene(self, status: str = "", is_over: bool = False) -> Scene:
        self._scene = self._scene or self._new_scene()
        if is_over:
            self._scene.tables, self._scene.highlighted = self._final, ()
        self._scene.status = status
        return self._scene

    def _new_scene(self) -> Scene:
        mdp, values, exact = self._mdp, self._values, self._exact
        scene = Scene(self._title, self._board, curve=self._curve, highlight_means="changed most")
        scene.caption = Caption("", self._equation, "", self._note)
        scene.figures = [(f"iteration, of {self.total:,}", f"{self.count:,}")]
        if not self.count:
            values = np.full(mdp.n_states, 0.0 if self._from_zero else np.nan)
            scene.tables = ShownTables(values=values, exact=exact)
            return scene
        # With k steps to go, Q looks ahead to the values with k − 1.
        q = action_values(mdp, self._before if self._from_zero else values)
        scene.tables = dataclasses.replace(self._final, q=q, values=values, policy=q)
        error = np.abs(values - exact).max(where=np.isfinite(exact), initial=0)
        scene.figures += [
            ("γ, discount", number(mdp.gamma, 6)),
            ("value of the start", number(float(expectation(mdp.start, values)), 5)),
            ("largest error", number(error, 2)),
        ]
        if self.count > 1 or self._from_zero:
            s = int(np.abs(values - self._before).argmax())
            old, new = number(self._before[s], 5), number(values[s], 5)
            text = "no value changed"
            if values[s] != self._before[s]:
                scene.highlighted, name = [s], self._board.name_of_state(s)
                text = f"largest change: V({name}) from {old} to {new}"
                if old == new:
                    text = f"largest change: V({name}) by {number(values[s] - self._before[s], 2)}"
            scene.caption = scene.caption._replace(numbers=text)
        return scene


def _record(iterations: SolveScenes, plan: Callable[..., object], path: Path) -> None:
    gif, due, growth = GifWriter(path), 1.0, max(_GROWTH, iterations.total ** (1 / 100))

    def step(values: Floats) -> None:
        nonlocal due
        iterations.take(values)
        if iterations.count >= int(due):
            due = max(iterations.count + 1, due * growth)
            gif.add(iterations.scene(), max(0.1, 0.8 / iterations.count**0.5))

    gif.add(iterations.scene(), 0.8)
    plan(callback=step)
    gif.add(iterations.scene("finished", is_over=True), 0)
    gif.close()


class SolveMode(Playback):
    unit, skips = "iteration", ("ten iterations", "a tenth of the way")

    def __init__(self, iterations: SolveScenes) -> None:
        super().__init__(Window(), _FIRST_SPEED, accelerates=True)
        self._iterations, self._target = iterations, 0

    def scene(self) -> Scene:
        return self._iterations.scene(self.status, self.is_over)

    def skip(self, is_long: bool) -> None:
        self._target = self._iterations.count + (self._iterations.total // 10 if is_long else 10)

    def follow(self, plan: Callable[..., object]) -> None:
        plan(callback=self._step)
        self.show_end()

    def _step(self, values: Floats) -> None:
        self.is_skipping &= self._iterations.count < self._target
        self.wait()
        if not self.window.is_open:
            raise _ClosedError
        self._iterations.take(values)
        self.spend(1)


class _ClosedError(Exception):
    """Ends the planner, whose answer is already known."""
