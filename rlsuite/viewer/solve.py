"""Shows a planner's iterations, as a callback of `solve`."""

import contextlib
import dataclasses
from collections.abc import Callable
from pathlib import Path

import numpy as np

from rlsuite.arrays import Floats
from rlsuite.models.mdp import MDP
from rlsuite.planning.bellman import action_values, expectation
from rlsuite.planning.solving import Solution, chosen_method
from rlsuite.viewer.controls import PlaybackControls
from rlsuite.viewer.drawing import number
from rlsuite.viewer.export import GifWriter
from rlsuite.viewer.scene import Board, Caption, Curve, Scene
from rlsuite.viewer.tables import Tables, tables_of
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


class SolveMode:
    """`plan(callback=...)` solves the model again, to the known `solution`."""

    def __init__(
        self,
        mdp: MDP,
        board: Board,
        method: str,
        world: str,
        solution: Solution,
        plan: Callable[..., object],
    ) -> None:
        self._mdp, self._board, self._solution, self._plan = mdp, board, solution, plan
        method = chosen_method(mdp, method) if solution.policies is None else "horizon"
        self._from_zero = method in ("horizon", "vi-textbook")
        name, self._equation, self._note = METHODS[method]
        self._title = f"{name} · {world}"
        self._final = dataclasses.replace(tables_of(solution, mdp), exact=solution.values)

    def _begin(self) -> None:
        self._count, self._curve = 0, Curve("Value of the start", "iteration", smooths=False)
        self._values = self._before = np.zeros(self._mdp.n_states)
        self._scene: Scene | None = None

    def _take(self, values: Floats) -> None:
        self._count += 1
        self._before, self._values, self._scene = self._values, values.copy(), None
        self._curve.extend([float(expectation(self._mdp.start, values))])

    def scene(self, status: str, is_over: bool = False) -> Scene:
        self._scene = self._scene or self._new_scene()
        if is_over:
            self._scene.tables, self._scene.highlighted = self._final, ()
        self._scene.status = status
        return self._scene

    def _new_scene(self) -> Scene:
        mdp, values, exact = self._mdp, self._values, self._solution.values
        scene = Scene(self._title, self._board, curve=self._curve, highlight_means="changed most")
        scene.caption = Caption("", self._equation, "", self._note)
        scene.figures = [(f"iteration, of {self._solution.iterations:,}", f"{self._count:,}")]
        if not self._count:
            values = np.full(mdp.n_states, 0.0 if self._from_zero else np.nan)
            scene.tables = Tables(values=values, exact=exact)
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
        if self._count > 1 or self._from_zero:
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

    def record(self, path: Path) -> None:
        gif, due = GifWriter(path), 1.0
        growth = max(_GROWTH, self._solution.iterations ** (1 / 100))

        def recorder(values: Floats) -> None:
            nonlocal due
            self._take(values)
            if self._count >= int(due):
                due = max(self._count + 1, due * growth)
                gif.add(self.scene(""), max(0.1, 0.8 / self._count**0.5))

        self._begin()
        gif.add(self.scene(""), 0.8)
        self._plan(callback=recorder)
        gif.add(self.scene("finished", is_over=True), 0)
        gif.save()

    def show(self) -> None:
        window = Window()
        skips = "ten iterations", "a tenth of the way"
        controls = PlaybackControls(window, "iteration", _FIRST_SPEED, skips, accelerates=True)
        target = 0

        def skip(how_far: str) -> None:
            nonlocal target
            target = self._count + (10 if how_far == "short" else self._solution.iterations // 10)

        def scene() -> Scene:
            return self.scene(controls.status, controls.is_over)

        def step(values: Floats) -> None:
            controls.is_skipping &= self._count < target
            controls.wait(scene)
            if not window.is_open:
                raise _ClosedError
            self._take(values)
            controls.spend(1)

        def work() -> None:
            with contextlib.suppress(_ClosedError):
                self._plan(callback=step)
                controls.show_end(scene)

        controls.on_skip = skip
        self._begin()
        window.run(work)


class _ClosedError(Exception):
    """Ends the planner, whose answer is already known."""
