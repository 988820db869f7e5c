"""A large model is built by compiled code, which must give the model that Python gives."""

import dataclasses
import enum
import functools
import math
import types
from typing import NamedTuple

import numpy as np
import pytest

import rlsuite
from rlsuite import MDP, RlsuiteError
from rlsuite.errors import NotCompiled
from rlsuite.models import functions, packed
from rlsuite.models.functions import compiled, outcomes, search

CAP, RATES, COSTS = 6, [0.2, 0.3], (1, 2.5, 4)
MOVES = {"left": -1, "right": 1, "wait": 0}
TABLE = np.array([[0.5, 0.5, 0.0], [0.1, 0.2, 0.7]])
SETTINGS = types.SimpleNamespace(fee=0.25)


@pytest.fixture(autouse=True)
def every_model_is_large(monkeypatch):
    monkeypatch.setattr(functions, "WORTH_COMPILING", 0)
    monkeypatch.setattr(compiled, "cores", lambda: 3)
    monkeypatch.setattr(compiled, "_ROUND", 200)


@pytest.fixture
def both(monkeypatch, caplog):
    """Builds a model both ways. Returns what the compiled build said, and how much Python did."""

    def refuse(sample):
        raise NotCompiled

    def build(*given, **named):
        caplog.set_level("WARNING", "rlsuite")
        deferred, explore = [], compiled.CompiledSearch._explore_in_python
        monkeypatch.setattr(
            compiled.CompiledSearch,
            "_explore_in_python",
            lambda self, s: deferred.append(s) or explore(self, s),
        )
        fast, said = MDP.from_function(*given, **named), "".join(caplog.messages)
        monkeypatch.setattr(compiled, "compiled_search", refuse)
        plain = MDP.from_function(*given, **named)
        assert repr((fast.states, fast.actions)) == repr((plain.states, plain.actions))
        for name in "offsets", "next_state", "terminated", "start":
            assert np.array_equal(getattr(fast, name), getattr(plain, name)), name
        for name in "probability", "reward", "cut_mass":
            assert getattr(fast, name) == pytest.approx(getattr(plain, name), rel=1e-12), name
        assert fast.metrics.keys() == plain.metrics.keys()
        for name, amounts in plain.metrics.items():
            assert fast.metrics[name] == pytest.approx(amounts, rel=1e-12), name
        return said, len(deferred)

    return build


def clipped(x, most=CAP):
    return min(max(x, 0), most)


def queues(lengths, served, rng, *, price=2):
    left = [clipped(n + (rng.random() < rate)) for n, rate in zip(lengths, RATES)]  # noqa: B905
    left[served] = clipped(left[served] - rng.binomial(2, 0.4))
    cost = COSTS[served] * sum(n for n in lengths) + SETTINGS.fee * price
    return (*left[1:], left[0]), -cost, any(n == CAP for n in left) and rng.integers(4) == 0


def discrete(s, a, rng):
    if a == 0:
        moved = rng.poisson(1.5) - rng.geometric(0.8) + rng.integers(-1, 1, endpoint=True)
    elif a == 1:
        moved = rng.negative_binomial(2, 0.7) - rng.hypergeometric(4, 3, 2)
    elif a == 2:
        moved = rng.choice([-2, 0, 3], p=TABLE[s % 2]) + rng.choice(2)
    else:
        moved = rng.binomial([1, 2], 0.3).sum() - rng.integers(2, size=2)[1]
    return clipped(s + moved, 12), s * a, False


def continuous(s, a, rng):
    demand = round(min(max(rng.gamma(4, 0.5), 0.2), 5)) if a else int(np.clip(rng.normal(s), -2, 9))
    u = 10 * rng.uniform(0, 1) - 5
    bonus = math.ceil(u / 3) if abs(u) > 1 else 0
    return clipped(s + 2 - demand), bonus + (rng.exponential(2) >= s), False


class Light(enum.Enum):
    OFF, ON = 1, 2


class Room(NamedTuple):
    heat: float
    light: Light
    is_open: bool


@dataclasses.dataclass
class House:
    warmth: float

    def step(self, room, move, rng, penalty=0.0):
        heat = clipped(room.heat + self.warmth * MOVES[move], 2)
        light = Light.ON if rng.random() < heat / 4 else Light.OFF
        return Room(heat, light, move == "wait"), heat - penalty * (light is Light.ON), False


def moves(room):
    """The hottest rooms are terminal."""
    return [move for move in ("wait", "right", "left") if room.heat < 2]


@pytest.mark.parametrize(
    "world",
    [
        (queues, (0, 0), range(2)),
        (discrete, lambda rng: rng.integers(3), lambda s: range(s % 3, 4)),
        (continuous, 0, [True, False]),
        (functools.partial(House(0.25).step, penalty=3), Room(0.0, Light.OFF, False), moves),
    ],
    ids=["queues", "discrete", "continuous", "names"],
)
def test_both_builders_give_one_model(both, world):
    assert both(*world) == ("", 0)


def test_what_the_machine_would_get_wrong_is_left_to_python(both):
    def step(s, a, rng):
        big = int(s == 5)
        reward = (
            (2**62 + big * 2**62) // 2**60
            + round(2.675 if s == 7 else 1.0, 2)
            + (1 << 9 * int(s) > 0)
        )
        while s == 3 and rng.integers(3) == 0:
            pass
        return min(s + rng.integers(2), 7), reward, False

    assert both(step, 0, [0]) == ("", 3)


def counts(wanted, sold):
    return dict(lost=wanted - sold, busy=wanted > 3)  # noqa: C408


def written_out(s, a, rng, *, rate=2.0):
    if s == 3:
        return s + 1, 0, False
    if s == 9:
        return 0, 1, False, {"overflow": 1}
    wanted = rng.poisson(rate)
    return s + (wanted > a), 0, False, counts(wanted, min(wanted, a))


def filled_in(s, a, rng):
    info = {"steps": 1}
    if rng.random() < 0.25:
        info["lost"] = s + a
    return min(s + 1, 9), 0, False, info


@pytest.mark.parametrize(
    ("step", "deferred"), [(functools.partial(written_out, rate=1.0), 1), (filled_in, 0)]
)
def test_metrics_are_compiled_too(both, step, deferred):
    assert both(step, 0, range(3)) == ("", deferred)


def test_states_may_turn_out_to_need_fractions(both):
    assert both(lambda s, a, rng: (s + 1 if s < 4 else 0.5, s, False), 0, [0])[0] == ""


def test_a_result_that_differs_is_noticed(both):
    def step(s, a, rng):
        flags = np.array([s > 2, s > 3])
        return min(s + 1, 6), flags[0] + flags[1], False  # which to NumPy is "or"

    said, _ = both(step, 0, [0])
    assert "step, for state" in said and "compiled, it gives another result" in said


def test_the_line_that_cannot_be_compiled_is_named(both):
    def helper(s):
        return len(f"{s:03}".encode())

    said, _ = both(lambda s, a, rng: ((s + 1) % 5, helper(s), False), 0, [0])
    assert f"py, line {helper.__code__.co_firstlineno + 1} cannot be compiled" in said


def test_states_of_several_forms_are_built_in_python(both):
    said, _ = both(lambda s, a, rng: ("won" if s in (3, "won") else s + 1, 1, s == 3), 0, [0])
    assert "cannot be compiled" in said


def test_a_fault_in_a_far_state_is_reported_as_python_has_it():
    with pytest.raises(RlsuiteError, match=r"line \d+: step, for state 900 .*ZeroDivisionError"):
        MDP.from_function(lambda s, a, rng: (s + 1, 1 / (s - 900), False), 0, [0])


def test_another_generator_in_a_far_state_is_refused():
    def step(s, a, rng):
        return min(s + 1, 50), np.random.rand() if s == 40 else 0, False  # noqa: NPY002

    with pytest.raises(RlsuiteError, match=r"draws from np\.random"):
        MDP.from_function(step, 0, [0])


def walk(s, a, rng):
    return abs(s + (1 if rng.random() < 0.25 else -1)), -s / 2, False


def test_the_limit_is_memory(monkeypatch):
    monkeypatch.setattr(
        search.psutil, "virtual_memory", lambda: types.SimpleNamespace(available=4e6)
    )
    with pytest.raises(RlsuiteError, match=r"over 0.002 GB .* latest state is \d{4}; bound"):
        MDP.from_function(walk, 0, [0])


def test_a_large_model_is_packed_and_solved(monkeypatch):
    monkeypatch.setattr(outcomes, "_MANY", 1000)

    def step(s, a, rng):
        after, reward, ends = walk(s, a, rng)
        return min(after, 150_000), reward, ends

    monkeypatch.setattr(compiled, "_ROUND", 2**15)
    mdp = MDP.from_function(step, 0, [0], 0.9)
    assert isinstance(mdp.states, packed.Packed) and mdp.reward.dtype == np.float32
    # Far from the ends, it drifts down by ½ a step: v(s) = −Σ γ^t (s − t/2) / 2.
    assert rlsuite.solve(mdp).values[70_000] == pytest.approx(-(70_000 * 10 - 45) / 2, abs=1e-5)
