"""A rule does what the same Python would, or is refused with its file and line."""

import copy
import gc
import inspect
import math
import pickle
import sys
import weakref

import numpy as np
import pytest

import rlsuite
from rlsuite import RlsuiteError
from rlsuite.agents import QLearning
from rlsuite.jit import Struct, compiled, rule, threaded, unchecked
from rlsuite.jit.struct import unbind_all
from rlsuite.threads import in_parallel
from tests.helpers import same, small_agent, trained

BONUS, TABLE = 1.0, np.ones(2)


class Scale(Struct):
    def __init__(self):
        self.factor = 2.0

    @rule
    def times(self, x):
        return self.factor * x


class Tally(Struct):
    def __init__(self):
        self.sums, self.calls, self.odd = np.zeros((2, 3)), 0, False
        self.rng, self.scale = np.random.default_rng(5), Scale()

    @compiled
    def add(self, row: int):
        self.sums[row, 1] += self.scale.times(self.rng.random())
        self.calls += 1
        self.odd = not self.odd


def holding(function, **fields):
    """A Struct with these fields, whose `run` is `function`."""
    struct = type("Holder", (Struct,), {"run": compiled(function)})()
    for name, value in fields.items():
        setattr(struct, name, value)
    return struct


def line_of(function, offset=1):
    return f"test_struct.py, line {inspect.getsourcelines(function)[1] + offset}:"


def test_python_and_compiled_code_share_fields_and_one_random_stream():
    tally = Tally()
    tally.add(0)
    Tally.add(tally, 0)
    tally.scale.factor = 10
    tally.add(1)
    first, second, third = np.random.default_rng(5).random(3)
    assert tally.sums.tolist() == [[0, 2 * first + 2 * second, 0], [0, 10 * third, 0]]
    assert (tally.calls, tally.odd) == (3, True)


@pytest.mark.parametrize("start", [0, False])
def test_a_field_widens_to_hold_what_a_rule_puts_in_it(start):
    def run(self):
        self.total += 0.5

    struct = holding(run, total=start)
    for _ in range(10):
        struct.run()
    assert struct.total == 5


def test_a_field_widens_to_hold_what_python_puts_in_it():
    tally = Tally()
    tally.add(0)
    tally.calls += 0.5
    tally.add(0)
    assert tally.calls == 2.5


@pytest.mark.parametrize(
    "array",
    [
        np.zeros((3, 3)),
        np.zeros((3, 3), np.float32),
        np.zeros((3, 3)).T,
        np.zeros((6, 6))[::2, ::2],
    ],
)
def test_compiled_code_follows_an_array_replaced_by_any_other(array):
    tally = Tally()
    tally.add(0)
    tally.sums = array
    tally.add(2)
    assert np.flatnonzero(array).tolist() == [7]


@pytest.mark.parametrize("engine", ["compiled", "gym"])
def test_a_read_only_table_is_refused_and_a_writable_map_is_learned_in(grid, tmp_path, engine):
    agent = trained("q", grid, steps=10, engine=engine).agent
    np.save(tmp_path / "q.npy", np.zeros_like(agent.q))
    agent.q = np.load(tmp_path / "q.npy", mmap_mode="r")
    with pytest.raises(RlsuiteError, match=r"q_learning.py, line \d+: .*read-only array"):
        rlsuite.train(agent, grid, steps=10, engine=engine)
    agent.q = np.load(tmp_path / "q.npy", mmap_mode="r+")
    rlsuite.train(agent, grid, steps=10, engine=engine)
    assert np.load(tmp_path / "q.npy").any()


@pytest.mark.parametrize(
    "remove", [lambda t: delattr(t, "sums"), lambda t: setattr(t, "sums", None)]
)
def test_a_rule_cannot_reach_a_field_that_has_gone(remove):
    tally = Tally()
    tally.add(0)
    remove(tally)
    gc.collect()
    with pytest.raises(RlsuiteError, match=rf"{line_of(Tally.add, 2)} .*no field .*'sums'[^\n]*$"):
        tally.add(0)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copied_agent_learns_apart_from_the_original(grid, duplicate):
    agent = rlsuite.make_agent("q", grid, seed=0)
    agent.observe(0, 0, 1.0, 1, True, False)
    twin = duplicate(agent)
    twin.observe(2, 0, 3.0, 1, True, False)
    assert (agent.q_values.sum(), agent.steps) == (1, 1)
    assert (twin.q_values.sum(), twin.steps) == (4, 2)


@pytest.mark.parametrize("mark", [rule, lambda plain: plain])
def test_a_patched_rule_takes_effect_at_once_and_only_while_it_stands(grid, monkeypatch, mark):
    def learn(self, s, a, reward, s_next, terminated):
        self.q[s, a] = 7.0

    agent = rlsuite.make_agent("q", grid, seed=0)
    agent.observe(0, 0, 1.0, 1, True, False)
    with monkeypatch.context() as patch:
        patch.setattr(QLearning, "learn", mark(learn))
        agent.observe(0, 1, 1.0, 1, True, False)
    agent.observe(0, 2, 3.0, 1, True, False)
    assert agent.q[0].tolist() == [1, 7, 3, 0]


def test_a_rule_sees_its_globals_as_they_are_now(monkeypatch):
    def run(self):
        return BONUS + TABLE[1]

    monkeypatch.setattr(sys.modules[__name__], "TABLE", np.ones(2))
    struct = holding(run)
    assert struct.run() == 2
    monkeypatch.setattr(sys.modules[__name__], "BONUS", 10.0)
    assert struct.run() == 11
    TABLE[1] = 5
    assert struct.run() == 15


def test_an_exploration_function_sees_its_globals_as_they_are_now(monkeypatch):
    def f(u, n):
        return u + BONUS * n

    def favourite():
        agent = small_agent("q", exploration=f)
        agent._compiles, agent.visits[0, 1] = True, 1
        assert agent.why_not_compiled() is None
        return agent.act(0)

    assert favourite() == 1
    monkeypatch.setattr(sys.modules[__name__], "BONUS", -1.0)
    assert favourite() == 0


def test_two_agents_share_no_schedule():
    first, second = small_agent("q", alpha=0.5), small_agent("q", alpha=0.5)
    first.alpha.value = 0.1
    assert second.step_size(0, 0) == 0.5


def out_of_bounds(self):
    return self.table[self.n + 2]


def by_zero(self):
    return 1 / self.n


def log_of_zero(self):
    return math.log(self.n)


def unassigned(self):
    if self.n:
        found = 1.0
    return found


@pytest.mark.parametrize(
    ("function", "kind", "words", "line"),
    [
        (out_of_bounds, IndexError, "in self.table", 1),
        (by_zero, ZeroDivisionError, "by zero", 1),
        (log_of_zero, ValueError, "math", 1),
        (unassigned, UnboundLocalError, "found", 3),
    ],
)
def test_a_rule_fails_where_python_would_and_names_the_place(function, kind, words, line):
    struct = holding(function, table=np.zeros(2), n=0)
    with pytest.raises(kind):
        function(struct)
    with pytest.raises(kind, match=f"{line_of(function, line)} .*{words}") as caught:
        struct.run()
    assert isinstance(caught.value, RlsuiteError)


def overflowing(self):
    return (self.n + 10) ** 30


def negative_power(self):
    return (self.n + 2) ** (self.n - 1)


def with_a_dict(self):
    return self.counts[0]


def with_text(self):
    self.n = "many"


def replacing(self):
    self.table = self.table + 1


def recursive(self):
    return self.run() if self.n else 0


@pytest.mark.parametrize(
    "function", [overflowing, negative_power, with_a_dict, with_text, replacing, recursive]
)
def test_what_cannot_be_done_as_in_python_is_refused_in_one_line(function):
    struct = holding(function, table=np.zeros(2), n=0, counts={0: 1})
    with pytest.raises(RlsuiteError, match=rf"{line_of(function)} [^\n]+$"):
        struct.run()


def test_an_array_field_can_be_updated_in_place():
    def run(self):
        self.table *= 0.5
        self.table += 1

    struct = holding(run, table=np.array([2.0, 4.0]))
    struct.run()
    assert same(struct.table, [2, 3])


def test_a_hook_with_an_extra_argument_is_named(grid):
    class Eager(QLearning):
        @rule
        def learn(self, s, a, reward, s_next, terminated, truncated):
            pass

    with pytest.raises(RlsuiteError, match=f"{line_of(Eager.learn, 0)} learn is .*'truncated'"):
        trained(Eager, grid, steps=1)


def test_a_struct_may_die_while_another_is_rebound():
    unbind_all()
    dying, calls = Tally(), []
    dying.add(0)

    def meanwhile():
        unbind_all()
        calls.append("returned")

    weakref.finalize(dying, meanwhile)
    del dying
    gc.collect()
    assert calls == ["returned"]


def test_only_an_unchecked_rule_reads_past_the_end():
    class Reader(Struct):
        @compiled
        def careful(self, i: int):
            return self.items[i]

        @compiled
        @unchecked
        def hasty(self, i: int):
            return self.items[i]

    reader = Reader()
    reader.items = np.arange(5.0)[:2]
    assert reader.hasty(3) == 3
    with pytest.raises(IndexError):
        reader.careful(3)


def test_a_threaded_method_gives_each_thread_its_own_result():
    class Sums(Struct):
        @threaded
        def up_to(self, n: int):
            return np.arange(n).sum()

    sums = Sums()
    assert in_parallel(lambda n: sums.up_to(n), [4, 5, 101]) == [6, 10, 5050]
