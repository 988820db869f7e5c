import numpy as np
from pydantic import Field

from rlsuite.agents.approximate import ApproximateSettings, Hidden, Scaling, ValueAgent
from rlsuite.agents.parts.choosing import first_best
from rlsuite.agents.parts.replay import ReplayBuffer, check_room
from rlsuite.agents.parts.schedules import schedule
from rlsuite.agents.settings import Alpha, Epsilon, LevelCount
from rlsuite.approx.graph import Graph
from rlsuite.approx.network import Adam, Network
from rlsuite.arrays import Floats, Ints, Singles
from rlsuite.jit import rule
from rlsuite.terminal import counted

_MOST_STEPS = 2**63 - 1


class DQN(ValueAgent):
    """Deep Q-network: Q-learning with a network, on replayed steps, toward a frozen copy Q⁻.

    y = r₁ + γ r₂ + … + γᵐ Q⁻(sₘ, a*),   minimise ½ [y − Q(s,a)]²

    a* is the best action by Q⁻ or, with `double`, by Q. m = 1 is the original algorithm.
    Mnih et al. 2015; van Hasselt, Guez & Silver 2016; Hessel et al. 2018.
    """

    class Settings(ApproximateSettings):
        scaling: Scaling = "running"
        hidden: Hidden = [64, 64]  # noqa: RUF012
        alpha: Alpha = "0.002/(1+(step/30000)^2)"
        epsilon: Epsilon = "max(0.1,1-step/10000)"
        double: bool = True
        """choose the next action by the network, and value it by the target network"""
        n_steps: int = Field(5, ge=1, le=1000)
        """steps m of reward in each target; above 1, it includes some of the cost of exploring"""
        buffer_size: int = Field(200_000, ge=1)
        """steps kept for replay"""
        batch_size: int = Field(64, ge=1, le=100_000)
        """steps replayed in each update"""
        warmup: int = Field(500, ge=0, le=_MOST_STEPS)
        """steps before the first update"""
        update_every: int = Field(4, ge=1, le=_MOST_STEPS)
        """steps between updates"""
        target_every: int = Field(200, ge=1, le=_MOST_STEPS)
        """steps between copies to the target network"""
        levels: LevelCount = 3

    _unsaved = (*ValueAgent._unsaved, "double", "n_steps", "warmup", "update_every", "target_every")

    def setup(self) -> None:
        super().setup()
        settings, n, width = self.settings, self.settings.batch_size, self.features.width
        check_room("buffer_size", settings.buffer_size, size := self.encoder.coordinates.size)
        check_room("batch_size", n, max([width, self.n_actions, *settings.hidden]))
        self.alpha, self.warmup = schedule(settings.alpha), settings.warmup
        self.double, self.n_steps = settings.double, settings.n_steps
        self.update_every, self.target_every = settings.update_every, settings.target_every
        sizes = [self.features.n, *settings.hidden, self.n_actions]
        self.network = Network(sizes, self.rng, rows=n)
        self.target, self.adam = self.network.twin(), Adam(len(self.network.weights))
        self.buffer = ReplayBuffer(size, self.n_actions, settings.buffer_size)
        self.scratch_gradient = self.network.new_gradient()
        self.scratch_phi = self.features.vectors(n)
        self.scratch_first, self.scratch_last = np.zeros((2, n), np.int64)
        self.scratch_y, self.scratch_discount = np.zeros((2, n))

    @rule
    def action_values(self, s: int) -> Singles:
        return self.network.output(self.phi, s)

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        self.store(self.buffer, s, a, reward, s_next, terminated)
        t, rows = self.steps + 1, self.scratch_first
        if self.replays_at(t):
            self.buffer.draw(rows, self.rng)
            self.add_gradient(rows, self.targets(rows))
            self.adam.ascend(self.network.weights, self.scratch_gradient, self.rate_now(self.alpha))
        if t % self.target_every == 0:
            self.target.imitate(self.network)

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        self.buffer.end_episode()

    @rule
    def replays_at(self, t: int) -> bool:
        return t >= self.warmup and t % self.update_every == 0

    @rule
    def targets(self, rows: Ints) -> Floats:
        """y, for each of these rows of the buffer."""
        buffer, phi, y = self.buffer, self.scratch_phi, self.scratch_y
        last, discount = self.scratch_last[: len(rows)], self.scratch_discount
        buffer.spans(rows, self.n_steps, self.gamma, last, y, discount)
        self.features.encode_rows(buffer.x_next, last, phi)
        self.target.forward(phi, 0, len(rows))
        if self.double:
            self.network.forward(phi, 0, len(rows))
        judge = self.network if self.double else self.target
        for k in range(len(rows)):
            if not buffer.terminated[last[k]]:
                best = first_best(judge.outputs(k), buffer.legal_next[last[k]])
                y[k] += discount[k] * self.target.outputs(k)[best]
        return y

    @rule
    def add_gradient(self, rows: Ints, y: Floats) -> None:
        """The mean of [y − Q(s,a)] ∇Q(s,a)."""
        buffer, phi, network = self.buffer, self.scratch_phi, self.network
        self.features.encode_rows(buffer.x, rows, phi)
        network.forward(phi, 0, len(rows))
        for k in range(len(rows)):
            taken, slopes = buffer.action[rows[k]], network.slopes(k)
            error = y[k] - network.outputs(k)[taken]
            self.check_size(error)
            for a in range(len(slopes)):
                slopes[a] = error / len(rows) if a == taken else 0.0
        network.backward(phi, len(rows), self.scratch_gradient)

    def _account(self) -> tuple[str, str]:
        if not self.replays_at(self.steps):
            return "", "The step was only stored, to be replayed later."
        batch_size = self.settings.batch_size
        return "", f"It replayed {batch_size:,} of {counted(self.buffer.size(), 'stored step')}."

    def _export_outputs(self, g: Graph, x: str) -> str:
        return self.network.export(g, x, self.features)
