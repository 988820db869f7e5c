"""Numbered items waiting to be backed up, the most urgent first."""

import numpy as np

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
