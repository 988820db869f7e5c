"""An encoder turns observations into the rows that an agent learns on. An agent holds one.

Here are those whose rows are fixed beforehand. `growing.py` has those that add rows as they go,
and `features.py` the one for agents on features.
"""

import math
import re
from collections.abc import Sequence
from typing import Any, ClassVar, Protocol

import numpy as np
from gymnasium import spaces

from rlsuite.approx.clustering import METHODS
from rlsuite.approx.features import Lattice, RadialBasis, Sampling
from rlsuite.approx.graph import MAX_ENTRIES, ExportError, Graph
from rlsuite.approx.scaler import Scaler
from rlsuite.arrays import Bools, Floats, Ints, check_table_size
from rlsuite.errors import RlsuiteError
from rlsuite.jit import Struct, compiled, rule
from rlsuite.protocols import Controller
from rlsuite.spaces.coordinates import Coordinates
from rlsuite.spaces.numbering import Numbering
from rlsuite.terminal import counted

NOWHERE = -1
_SIZE = r"[1-9]\d{0,8}"
_SPELLING = re.compile(rf"grid:{_SIZE}(x{_SIZE})*|({'|'.join(METHODS)}):{_SIZE}")
_GRID_SAMPLE = 1000


class RowUser(Protocol):
    """What an encoder needs of its agent."""

    here: int  # the row that the open episode has got to, or NOWHERE
    legal: Bools  # the last mask shown in each row

    def resize(self, n_states: int) -> None: ...

    def predict_in(self, s: int, mask: object) -> object: ...

    def probabilities_in(self, s: int, mask: object) -> Floats: ...


class Encoder(Struct):
    """By default an observation's `index` is its row. A subclass writes what differs."""

    n: int  # the rows that the agent's tables need
    grows: ClassVar[bool] = False  # whether `n` rises as observations are met
    remembers: ClassVar[bool] = False  # whether a row depends on earlier steps too

    def index(self, obs: object) -> int:
        """The number of an observation alone, whatever came before it."""
        raise NotImplementedError

    def element(self, row: int) -> object:
        """The observation that a row is about."""
        raise NotImplementedError

    def rows_in_use(self) -> int:
        """The row after these is spare, and stands for any observation that has not been met."""
        return self.n

    def find(self, obs: object, here: int = NOWHERE) -> int:
        """The row of an observation that is only asked about, when the episode has got `here`."""
        return self.index(obs)

    def enter(self, obs: object, agent: RowUser) -> int:
        """The row of one that the agent is to act on."""
        return self.index(obs)

    def enter_step(self, obs: object, a: int, next_obs: object, agent: RowUser) -> tuple[int, int]:
        """The rows of both ends of a step."""
        return self.enter(obs, agent), self.enter(next_obs, agent)

    def enter_log(
        self, distinct: Sequence[object], which: Ints, actions: Ints, begins: Bools, agent: RowUser
    ) -> Ints:
        """The rows of `distinct[which]`, which lists each step's start and then each one's end."""
        return np.array([self.enter(obs, agent) for obs in distinct])[which]

    def may_begin(self, row: int) -> bool:
        """Whether, for all that it knows, an episode can begin in that row."""
        return True

    def controller(self, agent: RowUser) -> Controller | None:
        """The agent's policy as a function of what this remembers, if it remembers anything."""
        return None

    def refresh(self, here: int) -> None:
        """Work out again what a checkpoint leaves out."""

    def export(self, g: Graph, x: str) -> str:
        """Add `read` to a graph, where the space has too many elements to list."""
        raise ExportError(f"its table would have over {MAX_ENTRIES:,} entries")

    # Some must watch observations before they have any rows.

    @property
    def warmup(self) -> int:
        """How many more."""
        return 0

    def watch(self, obs: object) -> None:
        raise NotImplementedError

    def fit_to_log(self, points: Floats | None) -> None:
        """Give away no single row of a log, and be placed by its coordinates if they are given."""

    def check_ready(self) -> None:
        if self.warmup:
            raise RlsuiteError("the agent has not placed its cells yet; train it for longer")

    # For pictures.

    def middles(self, most: int) -> Floats:
        """If rows are cells, the coordinates of their middles: all, or else an even sample."""
        return np.zeros((0, 0))

    def axes(self) -> list[Floats]:
        """If they are those of a grid, their middles along each coordinate."""
        return []

    # For the compiled engine, which calls `read`, and then `start` or `follow`.

    def why_not_fused(self) -> str | None:
        return None

    def reads_numbers(self) -> bool:
        """Whether `read` may be skipped for an observation that is a state's number."""
        return False

    @rule
    def read(self, x: Floats) -> Any:
        """`index`, from the observation's coordinates."""
        raise NotImplementedError

    @rule
    def start(self, seen: Any, here: int, legal: Bools) -> int:
        """`enter`, for what was read."""
        return seen

    @rule
    def follow(self, s: int, a: Any, seen: Any, here: int, legal: Bools) -> int:
        """The row that a step from `s` leads to."""
        return seen

    @rule
    def is_crowded(self) -> bool:
        """Whether `make_room` must be called before the next step."""
        return False

    def make_room(self, agent: RowUser) -> None:
        raise NotImplementedError


class IndexEncoder(Encoder):
    """A row for each element of a space that can be listed."""

    _unsaved = ("n",)

    def __init__(self, space: spaces.Space) -> None:
        self._numbering, self._box = Numbering(space, "observation"), Coordinates(space)
        self.n, self.lattice = self._numbering.n, Lattice(self._box.low, self._box.high)

    def index(self, obs: object) -> int:
        return self._numbering.index(obs)

    def enter(self, obs: object, agent: RowUser) -> int:
        return self._numbering.index(obs)

    def enter_step(self, obs: object, a: int, next_obs: object, agent: RowUser) -> tuple[int, int]:
        return self._numbering.index(obs), self._numbering.index(next_obs)

    def element(self, row: int) -> object:
        return self._numbering.element(row)

    def reads_numbers(self) -> bool:
        return self._numbering.space.shape == ()

    def export(self, g: Graph, x: str) -> str:
        return g.element_number(x, self._box.low, self._box.high)

    @rule
    def read(self, x: Floats) -> int:
        return self.lattice.index(x)


class BlindEncoder(Encoder):
    """One row for all observations."""

    n = 1

    def index(self, obs: object) -> int:
        return 0

    def element(self, row: int) -> object:
        raise RlsuiteError("this agent learns nothing, so all observations share its one row")

    @rule
    def read(self, x: Floats) -> int:
        return 0


class CellEncoder(Encoder):
    """A row for each cell of the space, as the setting `discretize` describes them."""

    _unsaved = ("n",)

    def __init__(self, given: object, space: spaces.Space, rng: np.random.Generator) -> None:
        if not _SPELLING.fullmatch(text := "".join(str(given).lower().split())):
            raise RlsuiteError(
                f"discretize is {given!r:.60}; write it like grid:10, grid:3x3x6x6, kmeans:200, "
                "soft-kmeans:200 or gmm:50"
            )
        if isinstance(space, spaces.Discrete):
            raise RlsuiteError(f"the observations, {space}, are already states; drop discretize")
        self._coordinates = box = Coordinates(space)
        method, size = text.split(":")
        self.cells: EqualCells | RadialBasis
        if method == "grid":
            sides = [*map(int, size.split("x"))]
            if len(sides) not in (1, box.size):
                raise RlsuiteError(
                    f"discretize is {text}, but an observation has {counted(box.size, 'number')}; "
                    "give one size for all, or one each"
                )
            sides *= box.size // len(sides)
            check_table_size(math.prod(sides), 1)
            self.cells = EqualCells(box.scaler(trust_bounds=True), sides)
        else:
            self.cells = RadialBasis(box.scaler(trust_bounds=True), int(size), method, rng)
        self.n = self.cells.n

    def index(self, obs: object) -> int:
        return self.cells.cell_of(self._coordinates.latest(obs))

    def element(self, row: int) -> object:
        return self._coordinates.element(self.cells.middle(row))

    @property
    def warmup(self) -> int:
        needed = len(self.cells.sample)
        return needed and needed - self.cells.sampled

    def watch(self, obs: object) -> None:
        self.cells.watch(self._coordinates.of(obs))
        if self.cells.is_full():
            self.cells.place()

    def fit_to_log(self, points: Floats | None) -> None:
        self.cells.fit_to_log(points)

    def export(self, g: Graph, x: str) -> str:
        self.check_ready()
        return self.cells.export_cell(g, x)

    def middles(self, most: int) -> Floats:
        rows = np.linspace(0, self.n - 1, min(self.n, most)).round().astype(int)
        return np.array([self.cells.middle(row) for row in rows])

    def axes(self) -> list[Floats]:
        if not isinstance(grid := self.cells, EqualCells):
            return []
        return [*map(np.linspace, grid.middle(0), grid.middle(self.n - 1), grid.sides)]

    @rule
    def read(self, x: Floats) -> int:
        return self.cells.cell_of(x)


class EqualCells(Sampling):
    """A grid between each coordinate's bounds or, lacking those, across ±3 deviations."""

    def __init__(self, scaler: Scaler, sides: list[int]) -> None:
        super().__init__(scaler, _GRID_SAMPLE if scaler.running.any() else 0, math.prod(sides), 1)
        self.sides = np.array(sides)

    @compiled
    def cell_of(self, x: Floats) -> int:
        index = 0
        for i in range(len(x)):
            side = self.sides[i]
            index = index * side + min(int(self.scaler.unit(x, i) * side), side - 1)
        return index

    def middle(self, cell: int) -> Floats:
        unit = (np.array(np.unravel_index(cell, self.sides.tolist())) + 0.5) / self.sides
        return self.scaler.original((2 * unit - 1) * self.scaler.reach)

    def export_cell(self, g: Graph, x: str) -> str:
        place = g("place", "Mul", self.scaler.export_unit(g, x), 1.0 * self.sides)
        return g.odometer(g("place", "Min", g("place", "Whole", place), self.sides - 1), self.sides)
