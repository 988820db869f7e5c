import math

import numpy as np
from pydantic import Field

from rlsuite.agents.explaining import Explanation, Replay
from rlsuite.agents.parts.choosing import any_action, best_action, first_best
from rlsuite.agents.parts.returns import NStepWindow
from rlsuite.agents.settings import AgentSettings, LevelCount
from rlsuite.agents.tabular.given_model_agent import GivenModelAgent, ModelSource
from rlsuite.arrays import Floats, check_table_size
from rlsuite.jit import Struct, compiled, rule
from rlsuite.terminal import counted

ROOT, ABSENT = 0, -1


class SearchTree(Struct):
    """A node is a state with a number of steps left, since its values depend on both.

    The paths that reach it share it. Nodes are found through a hash table with chaining.
    """

    def __init__(self, most_nodes: int, n_actions: int) -> None:
        self.q = np.zeros((most_nodes, n_actions))
        self.n = np.zeros((most_nodes, n_actions), np.int64)
        self.state, self.steps_left, self.next_in_bucket = np.zeros((3, most_nodes), np.int64)
        self.first_in_bucket, self.size = np.full(2 * most_nodes + 1, ABSENT, np.int64), 0
        self.low, self.high = math.inf, -math.inf  # of the returns seen

    @rule
    def clear(self) -> None:
        self.first_in_bucket[:] = ABSENT
        self.size, self.low, self.high = 0, math.inf, -math.inf

    @rule
    def bucket(self, s: int, steps_left: int) -> int:
        return (s * 1_000_003 + steps_left) % len(self.first_in_bucket)

    @rule
    def find(self, s: int, steps_left: int) -> int:
        x = self.first_in_bucket[self.bucket(s, steps_left)]
        while x != ABSENT and (self.state[x] != s or self.steps_left[x] != steps_left):
            x = self.next_in_bucket[x]
        return x

    @rule
    def add(self, s: int, steps_left: int) -> None:
        x, bucket = self.size, self.bucket(s, steps_left)
        self.state[x], self.steps_left[x] = s, steps_left
        self.next_in_bucket[x], self.first_in_bucket[bucket] = self.first_in_bucket[bucket], x
        self.size += 1
        for a in range(self.q.shape[1]):
            self.q[x, a], self.n[x, a] = 0.0, 0


class MonteCarloTreeSearch(GivenModelAgent):
    """Monte Carlo tree search (UCT): before each step, it simulates episodes from where it is.

    Q(s,a) ← Q(s,a) + [G − Q(s,a)] / N(s,a),   for each step that a simulation took in the tree

    In the tree a simulation takes the largest Q(s,a) + c √(ln N(s) / N(s,a)). It adds one node,
    and goes on at random. Each step has a new tree. Kocsis & Szepesvári 2006; Sutton & Barto §8.11.
    """

    class Settings(AgentSettings):
        model: ModelSource = "auto"
        simulations: int = Field(200, ge=1, le=10**6)
        """episodes simulated before each step"""
        depth: int = Field(50, ge=1, le=10**6)
        """most steps in a simulation"""
        ucb_c: float = Field(1.0, ge=0)
        """weight c of the bonus, as a share of the range of the search's returns"""
        levels: LevelCount = 3

    per_stream = ()

    def setup(self) -> None:
        super().setup()
        self.simulations, self.depth = self.settings.simulations, self.settings.depth
        self.ucb_c = self.settings.ucb_c
        check_table_size(self.simulations, self.n_actions)
        self.scratch_tree = SearchTree(self.simulations + 1, self.n_actions)
        self.scratch_path = NStepWindow(self.depth)
        self.scratch_values = np.zeros(self.n_actions)
        # `predict` must repeat itself and change nothing, so it draws from a generator of its own.
        self.scratch_rng = np.random.default_rng(0)
        self._first_draws = self.scratch_rng.bit_generator.state
        self._searched: tuple[int, dict[tuple[int, bytes], Floats]] = 0, {}

    @rule
    def choose(self, s: int) -> int:
        for a in range(self.n_actions):
            if self.legal[s, a] and not self.learned.tried[s, a]:
                return a  # a model that is learned knows nothing of it yet
        self.search(s, self.rng)
        return best_action(self.scratch_values, self.legal[s], self.rng)

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        if not self.is_given:
            self.record(s, a, reward, s_next, terminated)

    @rule
    def search(self, s: int, rng: np.random.Generator) -> None:
        """Leaves Q(s,·) in `scratch_values`. An action that was not simulated is worth −∞."""
        tree = self.scratch_tree
        tree.clear()
        tree.add(s, self.depth)
        for _ in range(self.simulations):
            self.simulate(s, rng)
        for a in range(self.n_actions):
            self.scratch_values[a] = tree.q[ROOT, a] if tree.n[ROOT, a] else -math.inf

    @rule
    def simulate(self, s: int, rng: np.random.Generator) -> None:
        model, tree, path, g = self.learned, self.scratch_tree, self.scratch_path, 0.0
        path.length = 0
        for steps_left in range(self.depth, 0, -1):
            x = tree.find(s, steps_left)
            if x == ABSENT:
                tree.add(s, steps_left)
                g = self.roll_out(s, steps_left, rng)
                break
            a = self.select(x, s, rng)
            if not model.tried[s, a]:
                path.add(x, a, 0.0, 0.0)
                break
            i = model.sample(s, a, rng)
            path.add(x, a, model.reward[i], 0.0)
            if model.terminated[i]:
                break
            s = model.next_state[i]
        for k in range(path.length - 1, -1, -1):
            x, a, g = path.states[k], path.actions[k], path.rewards[k] + self.gamma * g
            tree.n[x, a] += 1
            tree.q[x, a] += (g - tree.q[x, a]) / tree.n[x, a]
            tree.low, tree.high = min(tree.low, g), max(tree.high, g)

    @rule
    def select(self, x: int, s: int, rng: np.random.Generator) -> int:
        tree, bounds = self.scratch_tree, self.scratch_values
        spread = tree.high - tree.low if tree.high > tree.low else 1.0
        c, log_n = self.ucb_c * spread, math.log(max(tree.n[x].sum(), 1))
        for a in range(self.n_actions):
            n = tree.n[x, a]
            bounds[a] = tree.q[x, a] + c * math.sqrt(log_n / n) if n else math.inf
        return best_action(bounds, self.legal[s], rng)

    @rule
    def roll_out(self, s: int, steps: int, rng: np.random.Generator) -> float:
        """The return of random actions. It ends early at one that the model does not know."""
        model, g, discount = self.learned, 0.0, 1.0
        for _ in range(steps):
            a = any_action(self.legal[s], rng)
            if not model.tried[s, a]:
                break
            i = model.sample(s, a, rng)
            g += discount * model.reward[i]
            discount, s = discount * self.gamma, model.next_state[i]
            if model.terminated[i]:
                break
        return g

    @compiled
    def _search(self, s: int) -> None:
        self.search(s, self.scratch_rng)

    def _preferences(self, s: int | slice) -> Floats:
        if isinstance(s, slice):
            return np.array([self._preferences(each) for each in range(self.n_states)])
        if not self.is_given and self._searched[0] != self.steps:
            self._searched = self.steps, {}
        if (key := (s, self.legal[s].tobytes())) not in (found := self._searched[1]):
            self.scratch_rng.bit_generator.state = self._first_draws
            self._search(s)
            found[key] = self.scratch_values.copy()
        return found[key]

    def _probabilities(self, s: int) -> Floats:
        return np.eye(1, self.n_actions, first_best(self._preferences(s), self.legal[s]))[0]

    @property
    def q_values(self) -> Floats:
        """(S, A): what a search from each state finds."""
        return self._preferences(slice(None))

    @property
    def values(self) -> Floats:
        return self.q_values.max(axis=1)

    def load_state_dict(self, saved: dict[str, object]) -> None:
        super().load_state_dict(saved)
        self._searched = 0, {}

    def _explain(self, replay: Replay) -> Explanation:
        note = f"It chooses by {counted(self.simulations, 'simulation')}, and keeps none of them."
        return Explanation(note=note + " The step joins its model." * (not self.is_given))
