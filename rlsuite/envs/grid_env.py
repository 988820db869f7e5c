"""A grid as a Gymnasium environment that can be drawn."""

from typing import TYPE_CHECKING, Any

from rlsuite.envs.grid import Grid
from rlsuite.envs.mdp_env import MDPEnv

if TYPE_CHECKING:
    from rlsuite.viewer.window import Window


class GridEnv(MDPEnv):
    metadata = MDPEnv.metadata | {"render_modes": ["ansi", "rgb_array", "human"]}

    def __init__(self, grid: Grid, render_mode: str | None = None) -> None:
        super().__init__(grid.to_mdp(), render_mode)
        self.grid = grid
        self._window: Window | None = None

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        if self.render_mode == "ansi":
            rows = [list(row) for row in self.grid.rows]
            row, column = self.grid.positions[self.s]
            rows[row][column] = "@"
            return "".join(" ".join(row) + "\n" for row in rows)

        from rlsuite.viewer.grid_picture import draw_grid
        from rlsuite.viewer.window import Window

        frame = draw_grid(self.grid, self.s)
        if self.render_mode == "rgb_array":
            return frame
        self._window = self._window or Window()
        self._window.show(frame, seconds=1 / self.metadata["render_fps"])
        return None

    def close(self) -> None:
        if self._window:
            self._window.close()
            self._window = None
