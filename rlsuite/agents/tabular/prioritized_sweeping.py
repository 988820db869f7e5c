import math

import numpy as np
from pydantic import Field

from rlsuite.agents.parts.choosing import best_value
from rlsuite.agents.tabular.active_agent import ActiveSettings, Strategy, Tries
from rlsuite.agents.tabular.planning_agent import PlanningAgent
from rlsuite.jit import Struct, rule


class PriorityQueue(Struct):
    """A binary heap, counted from 1, in which an item appears at most once."""

    def __init__(self, n_items: int) -> None:
        self.priority = np.zeros(n_items)
        self.heap = np.zeros(n_items + 1, np.int64)
        self.place = np.zeros(n_items, np.int64)  # 0 for an item that is not waiting
        self.size = 0

    @rule
    def raise_priority(self, item: int, amount: float, threshold: float) -> None:
        """Small amounts add up, and `item` joins the queue once they pass the threshold."""
        self.priority[item] += amount
        i = self.place[item]
        if i == 0:
            if self.priority[item] <= threshold:
                return
            i = self.size = self.size + 1
        while i > 1 and self.priority[self.heap[i // 2]] < self.priority[item]:
            self.put(self.heap[i // 2], i)
            i //= 2
        self.put(item, i)

    @rule
    def pop(self) -> int:
        top, last = self.heap[1], self.heap[self.size]
        self.size -= 1
        i = 1
        while 2 * i <= self.size:
            child = 2 * i
            if child < self.size:
                child += self.priority[self.heap[child + 1]] > self.priority[self.heap[child]]
            if self.priority[self.heap[child]] <= self.priority[last]:
                break
            self.put(self.heap[child], i)
            i = child
        self.put(last, i)
        self.place[top], self.priority[top] = 0, 0.0
        return top

    @rule
    def put(self, item: int, i: int) -> None:
        self.heap[i], self.place[item] = item, i


class PrioritizedSweeping(PlanningAgent):
    """Prioritized sweeping: ADP that backs up the most affected actions first.

    Q⁺(s,a) ← f(Σ P(s'|s,a) [r + γ U⁺(s')], N(s,a)),   U⁺(s) ← max Q⁺(s,·)
    priority(p,b) ← priority(p,b) + P(s|p,b) |ΔU⁺(s)|,  for each p and b that lead to s

    Moore & Atkeson 1993; Sutton & Barto §8.4.
    """

    class Settings(ActiveSettings):
        exploration: Strategy = "optimistic"
        n_e: Tries = 300
        planning_steps: int = Field(20, ge=0, le=10**6)
        """most actions backed up after each step, besides the one taken"""
        theta: float = Field(1e-6, ge=0)
        """smallest change worth a backup, as a share of the action's value"""

    def setup(self) -> None:
        super().setup()
        self.planning_steps, self.theta = self.settings.planning_steps, self.settings.theta
        self.q_plus = np.zeros((self.n_states, self.n_actions))
        self.queue = PriorityQueue(self.q_plus.size)
        self.r_plus = 0.0  # R⁺, as last backed up

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        self.record(s, a, reward, s_next, terminated)
        self.follow_r_plus()
        if self.state_visits[s] == 1:
            self.q_plus[s, :] = self.r_plus
        if not terminated and self.state_visits[s_next] == 0:
            self.u[s_next] = self.r_plus
        self.sweep(s, a)
        for _ in range(self.planning_steps):
            if self.queue.size == 0:
                break
            state, action = divmod(self.queue.pop(), self.n_actions)
            self.sweep(state, action)

    @rule
    def sweep(self, s: int, a: int) -> None:
        model, before = self.learned, self.u[s]
        self.q_plus[s, a] = self.back_up(s, a)
        self.u[s] = best_value(self.q_plus[s], self.legal[s])
        if self.u[s] != before:
            for i in model.ways_into(s):
                p, b = model.state[i], model.action[i]
                self.enqueue(p, b, model.count[i] / model.total[p, b] * abs(self.u[s] - before))

    @rule
    def enqueue(self, s: int, a: int, priority: float) -> None:
        threshold = self.theta * abs(self.q_plus[s, a])
        self.queue.raise_priority(s * self.n_actions + a, priority, threshold)

    @rule
    def follow_r_plus(self) -> None:
        """A record reward raises the default R⁺, and with it the value of every untried action."""
        r_plus = self.exploration.optimistic_value(self, 0.0, 0)
        if r_plus != self.r_plus and math.isfinite(r_plus):
            for s in self.learned.known[: self.learned.n_known]:
                for a in range(self.n_actions):
                    self.enqueue(s, a, abs(r_plus - self.r_plus))
            self.r_plus = r_plus
