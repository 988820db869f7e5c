"""Models derived from Gymnasium classes, against hand arithmetic, tables and real episodes."""

import collections
import dataclasses
import enum
import functools
import itertools
import logging
import random
import threading
import time
from random import random as coin

import gymnasium as gym
import numpy as np
import pygame
import pytest
from gymnasium import spaces
from scipy import stats

import rlsuite
from rlsuite import MDP, RlsuiteError
from rlsuite.envs.deriving.opaque import Relevance
from rlsuite.envs.deriving.sandbox import Sandbox
from rlsuite.envs.description import describe
from rlsuite.models.functions.branches import Branches
from tests.helpers import TAXI, recent

MODULE_RNG, CALLS = np.random.default_rng(), []
hidden = pytest.mark.filterwarnings("ignore:the observation does not determine")


class Ladder(gym.Env):
    """Action 1 climbs a rung if `works`, and each step costs 1. So the top, 2, is worth −2 / p."""

    observation_space, action_space = spaces.Discrete(3), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.rung = 0
        self.begin()
        return self.rung, {}

    def step(self, action):
        self.rung += bool(action == 1 and self.works())
        self.reward, self.terminated, self.truncated, self.info = -1, self.rung == 2, False, {}
        self.after()
        return self.rung, self.reward, self.terminated, self.truncated, self.info

    def works(self):
        return self.np_random.random() < 0.25

    def begin(self):
        pass

    after = begin


def ladder(**methods):
    return type("Ladder", (Ladder,), methods)()


def value(env, gamma=1, **options):
    return rlsuite.solve(MDP.from_env(env, gamma, **options)).start_value


def setting(**attributes):
    """A method that gives each attribute the result of its function."""
    return lambda self: [setattr(self, key, made(self)) for key, made in attributes.items()]


def redrawn(self):
    while (die := random.randint(1, 6)) > 4:
        pass
    return die == 1


def shuffled(self):
    random.shuffle(cards := [1, 2, 3, 4])
    return cards[0] == 1


@pytest.mark.parametrize(
    "methods",
    [
        {},
        {"works": lambda self: random.random() < 0.25},
        {"works": lambda self: coin() < 0.25},
        {"works": lambda self: random.choices([1, 0], weights=[1, 3])[0]},
        {"works": lambda self: random.sample("abcd", 2)[1] == "a"},
        {"works": lambda self: np.random.randint(4) == 0},  # noqa: NPY002
        {"works": lambda self: (np.random.rand(2) < 0.5).all()},  # noqa: NPY002
        {"works": lambda self: np.random.choice(2, p=[0.75, 0.25])},  # noqa: NPY002
        {"works": lambda self: MODULE_RNG.integers(4) == 0},
        {"works": lambda self: np.random.default_rng().integers(4) == 0},
        {"works": lambda self: self.action_space.sample() and self.action_space.sample()},
        {"works": lambda self: spaces.Discrete(4).sample() == 0},
        {"works": lambda self: stats.bernoulli.rvs(0.25)},
        {"works": lambda self: stats.binom.rvs(2, 0.5, random_state=self.np_random) == 0},
        {"works": lambda self: self.rng.randrange(4) == 0, "rng": random.Random(1)},
        {"works": lambda self: self.rng.rand() < 0.25, "rng": np.random.RandomState(1)},
        {"works": lambda self: self.draw() < 0.25, "draw": np.random.default_rng(1).random},
        {
            "works": lambda self: self.rng.random() < 0.25,
            "begin": setting(rng=lambda self: np.random.RandomState(None)),
        },
        {"works": redrawn},
        {"works": shuffled},
    ],
)
def test_every_source_of_randomness_is_enumerated(methods):
    assert value(ladder(**methods)) == pytest.approx(-8)


def test_everything_is_left_as_it_was_even_after_a_refusal(capsys, caplog):
    def after(self):
        self.trail.append(self.rung)
        CALLS.append(print("step"))
        logging.getLogger("ladder").warning("step")
        time.sleep(1)

    def states():
        legacy = np.random.get_state()  # noqa: NPY002
        own = [each.bit_generator.state for each in (MODULE_RNG, env.np_random)]
        return random.getstate(), legacy[1].tolist(), legacy[2], own, random.random, print, open

    for works in redrawn, lambda self: MODULE_RNG.normal() ** 2 < 1:
        env = ladder(works=works, after=after)
        env.trail = trail = ["earlier"]
        env.reset(seed=0)
        before, attributes = states(), dict(vars(env))
        assert (describe(env).model is None) == (works is not redrawn)
        assert states() == before and vars(env) == attributes
        assert env.trail is trail and trail == ["earlier"] and not CALLS
    assert not capsys.readouterr().out and not caplog.text


def test_another_thread_keeps_its_real_generators():
    drawn = []
    thread = threading.Thread(target=lambda: drawn.append(random.random()))
    with Sandbox(Ladder(), Relevance([]), Branches(1e-12)):
        thread.start()
        thread.join()
        assert type(random.random()) is not float
    assert type(drawn[0]) is float


@dataclasses.dataclass(slots=True)
class Climber:
    height: np.ndarray
    falls: list


def bookkeeping(self):
    self.total += self.reward
    self.trail.append(self.rung)
    self.visits[self.rung] += 1
    self.counts[self.rung] = self.counts.get(self.rung, 0) + 1
    self.stats["steps"] += 1
    self.climber.falls.append(0)
    if self.total > type(self).best:
        type(self).best = self.total
    self.note = f"{self.total:.2f} after {len(self.trail)}"
    self.clock.tick()
    self.info = {"total": float(self.total), "mean": np.mean(self.trail), "trail": list(self.trail)}


def test_what_affects_nothing_is_left_out():
    begin = setting(
        total=lambda self: 0,
        trail=lambda self: [],
        visits=lambda self: np.zeros(3),
        counts=lambda self: {},
        stats=lambda self: {"steps": 0},
        climber=lambda self: Climber(np.zeros(1), []),
        episodes=lambda self: self.episodes + 1,
    )
    env = ladder(begin=begin, after=bookkeeping, best=-99, episodes=0, clock=pygame.time.Clock())
    mdp = MDP.from_env(env, 1)
    assert mdp.n_states == 3 and rlsuite.solve(mdp).values.tolist() == pytest.approx([-8, -4, 0])
    assert type(env).best == -99


class InPlace(Ladder):
    """Its rung is wherever `place` keeps it, and changes there."""

    def __init__(self, place):
        self.place = place

    def reset(self, *, seed=None, options=None):
        self.climb, self.height = self.place(self)
        return 0, {}

    def step(self, action):
        if action == 1 and self.works():
            self.climb()
        return int(self.height()), -1, bool(self.height() == 2), False, {}


def in_view(env):
    env.whole = np.zeros(4)
    env.part = env.whole[1:2]
    return lambda: env.whole.__iadd__(1), lambda: env.part[0]


def in_alias(env):
    env.one = env.other = []
    return lambda: env.one.append(0), lambda: len(env.other)


def in_helper(env):
    env.climbers = {"first one": Climber(np.zeros(1), [])}
    env.climber = env.climbers["first one"]
    return lambda: env.climbers["first one"].height.__iadd__(1), lambda: env.climber.height[0]


def in_rect(env):
    env.rects = [pygame.Rect(0, 0, 1, 1)]
    return lambda: env.rects[0].move_ip(1, 0), lambda: env.rects[0].x


def in_nones(env):
    env.rungs = [None, None]
    filled = lambda: (env.rungs[0] is not None) + (env.rungs[1] is not None)  # noqa: E731
    return lambda: env.rungs.__setitem__(filled(), "x"), filled


def in_global(env):
    global RUNGS
    RUNGS = collections.deque()
    return lambda: RUNGS.append(1), lambda: len(RUNGS)


@pytest.mark.parametrize("place", [in_view, in_alias, in_helper, in_rect, in_nones, in_global])
def test_state_that_changes_in_place_is_followed(place):
    assert value(InPlace(place)) == pytest.approx(-8)


def counted(**more):
    def after(self):
        self.steps += 1
        setting(**more)(self)

    return ladder(begin=setting(steps=lambda self: 0), after=after)


@pytest.mark.parametrize(
    "more",
    [
        {"truncated": lambda self: self.steps >= 7},
        {"truncated": lambda self: bool(7 - self.steps == 0)},
        {"truncated": lambda self: self.steps > 6 and not self.terminated},
        {"done": lambda self: bool(int(self.steps) >= 7), "truncated": lambda self: self.done},
    ],
)
def test_a_counter_that_only_truncates_is_a_time_limit(more):
    world = describe(counted(**more))
    assert (world.model.n_states, world.episode_limit) == (3, 7)
    assert describe(gym.wrappers.TimeLimit(world.env, 5)).episode_limit == 5


@hidden
def test_a_counter_that_ends_the_episode_or_changes_a_reward_is_state():
    # The third step is paid for unless the first two both climbed.
    ending = counted(terminated=lambda self: self.terminated or self.steps == 3)
    assert value(ending) == pytest.approx(-3 + 1 / 16)
    fined = counted(
        truncated=lambda self: self.steps == 3, reward=lambda self: -10 * int(self.truncated)
    )
    assert value(fined) == pytest.approx(-10 * 15 / 16)


@hidden
def test_a_counter_that_depends_on_what_happens_is_state_though_it_only_truncates():
    def after(self):
        self.idle = 0 if self.rung > self.before else self.idle + 1
        self.before, self.truncated, self.reward = self.rung, self.idle >= 2, self.terminated

    env = ladder(begin=setting(idle=lambda self: 0, before=lambda self: 0), after=after)
    assert value(env) == pytest.approx((1 - 0.75**2) ** 2)


@hidden
def test_a_counter_that_matters_only_rarely_and_late_is_found():
    def reward(self):
        return 1e6 * (self.np_random.random() < 1e-4 and self.steps == 40)

    env = counted(reward=reward, terminated=lambda self: self.steps == 40 or self.terminated)
    assert value(env) == pytest.approx(100)


class Corridor(gym.Env):
    """Action 1 goes on and action 0 starts again, so chance seldom reaches the prize at cell 12."""

    observation_space, action_space = spaces.Discrete(13), spaces.Discrete(2)

    def __init__(self, prize):
        self.prize = prize

    def reset(self, *, seed=None, options=None):
        self.cell, self.level, self.bag, self.pair = 0, 0, ["key"], (0, 1)
        self.gems, self.row = [[Gem.RUBY]], [0]
        self.rows = [self.row]
        return 0, {}

    def step(self, action):
        self.cell = (self.cell + 1) * action
        return self.cell, self.prize(self) if self.cell == 12 else 0, self.cell == 12, False, {}


Gem = enum.Enum("Gem", "RUBY")


def by_except(env):
    try:
        env.bag.remove("coin")
    except ValueError:
        return 5
    return 0


def by_match(env):
    match env.pair:
        case (0, _):
            return 5
    return 0


def by_shared_item(env):
    before = float(env.row[0])
    env.rows[0][0] += 5
    return env.row[0] - before


@pytest.mark.parametrize(
    "prize",
    [
        lambda env: 5 * (env.gems[0][0] is Gem.RUBY),
        lambda env: 5 * ((env.level == 0) is True),
        lambda env: 5 * (type(env.level) is int),
        lambda env: {"level 0": 5}.get(f"level {env.level}", 0),
        lambda env: {"['key']": 5}.get(str(env.bag), 0),
        *(by_except, by_match, by_shared_item),
    ],
)
def test_an_attribute_is_needed_however_it_is_used(prize, monkeypatch):
    monkeypatch.setattr("rlsuite.envs.deriving._Deriver._verify", lambda *given: None)
    assert value(Corridor(prize), 0.9) == pytest.approx(5 * 0.9**11)


def test_real_episodes_reach_distant_states():
    with pytest.raises(RlsuiteError, match="real episodes disagree"):
        MDP.from_env(Corridor(lambda env: 5 * (type(random.random()) is float)))


@hidden
@pytest.mark.parametrize("is_wrapped", [False, True])
def test_a_state_that_only_the_time_limit_bounds_is_finite(is_wrapped):
    class Walk(gym.Env):
        observation_space, action_space = spaces.Discrete(6), spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            self.place = self.steps = 0
            return 0, {}

        def step(self, action):
            self.place, self.steps = self.place + action, self.steps + 1
            return self.place, self.place, False, self.steps >= 5 and not is_wrapped, {}

    assert value(gym.wrappers.TimeLimit(Walk(), 5) if is_wrapped else Walk()) == 1 + 2 + 3 + 4 + 5


def test_a_hidden_state_is_named_and_its_optimum_called_an_upper_bound():
    class Doors(gym.Env):
        observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            self.prize, self.mood = int(random.random() < 0.7), random.random() < 0.5
            return 0, {}

        def step(self, action):
            return 0, float(action == self.prize), True, False, {}

    with pytest.warns(UserWarning, match="also holds prize, so .* is an upper bound"):
        mdp = MDP.from_env(Doors(), 1)
    solution = rlsuite.solve(mdp)
    assert (mdp.n_states, solution.start_value, solution.predict(0)) == (2, 1, 1)
    for policy in solution, solution.agent(), lambda obs: 1, {0: 1}, [1]:
        found = rlsuite.score(policy, mdp)
        assert (found.policy_value, found.upper_bound) == pytest.approx((0.7, 1))
    with pytest.warns(UserWarning, match="may be far off"):
        MDP.estimate(Doors(), steps=10)


def test_wrappers_are_explored_through():
    class Sticky(gym.Wrapper):
        def step(self, action):
            return self.env.step(action * (self.np_random.random() < 0.5))

    env = gym.wrappers.RecordEpisodeStatistics(gym.wrappers.TimeLimit(Sticky(Ladder()), 9))
    env = gym.wrappers.TransformReward(env, lambda reward: reward * scale)
    env = gym.wrappers.FlattenObservation(env)
    scale = 2
    solution = rlsuite.solve(MDP.from_env(env, 1))
    assert solution.start_value == pytest.approx(-32) and describe(env).episode_limit == 9
    assert solution.predict(np.array([0, 1, 0])) == 1
    scale = 3
    assert value(env) == pytest.approx(-48)


def test_an_edit_or_another_instance_gets_its_own_model():
    class Mapped(Ladder):
        def __init__(self, cost):
            self.cells, self.p = np.array([0.0, 0.0, 0.0, cost]), 0.25

        def begin(self):
            self.cells[:3] = 0

        def after(self):
            self.cells[:3] = np.arange(3) == self.rung
            self.reward = -self.cells[3]

        def works(self):
            return self.np_random.random() < self.p

    env = Mapped(1)
    assert MDP.from_env(env) is MDP.from_env(Mapped(1))
    assert [value(env), value(Mapped(2))] == pytest.approx([-8, -16])
    env.p = 0.5
    assert value(env) == pytest.approx(-4)


def test_a_wrapper_with_other_arguments_gets_its_own_model():
    for k in 1, 2:
        scaled = gym.wrappers.TransformReward(Ladder(), lambda reward, k=k: k * reward)
        clipped = gym.wrappers.ClipReward(Ladder(), max_reward=-k)
        assert [value(scaled), value(clipped)] == pytest.approx([-8 * k] * 2)


def test_a_maze_that_is_laid_out_from_a_fixed_seed_is_that_maze():
    def begin(self):
        random.seed(3)
        self.cost = random.randrange(1, 1000)

    env = ladder(begin=begin, after=setting(reward=lambda self: -self.cost))
    assert value(env) == pytest.approx(-8 * random.Random(3).randrange(1, 1000))


def test_ignore_leaves_out_what_cannot_be_shown_to_affect_nothing(monkeypatch):
    def after(self):
        self.trail.append(self.rung)
        self.info = {"trail": np.array(self.trail)}

    monkeypatch.setattr("rlsuite.envs.deriving.search.MAX_STATES", 50)
    env = ladder(begin=setting(trail=lambda self: []), after=after)
    with pytest.raises(RlsuiteError, match=r"over 50 states.* Ladder.trail has taken.*--ignore"):
        MDP.from_env(env)
    assert value(env, ignore=["trail"]) == pytest.approx(-8)
    with pytest.raises(RlsuiteError, match="did you mean 'rung'"):
        MDP.from_env(Ladder(), ignore=["rungs"])
    ending = counted(terminated=lambda self: self.terminated or self.steps == 9)
    with pytest.raises(RlsuiteError, match="real episodes disagree"):
        MDP.from_env(ending, ignore=["steps"])


def writes(self):
    with open("log.txt", "a") as file:  # noqa: PTH123
        file.write("step")


@pytest.mark.parametrize(
    ("methods", "cause"),
    [
        ({"works": lambda self: self.np_random.normal() ** 2 < 1}, r"line \d+, a continuous"),
        ({"after": setting(reward=lambda self: random.random())}, "continuous"),
        ({"works": lambda self: random.SystemRandom().random() < 1e-9}, "system's generator"),
        ({"works": lambda self: time.perf_counter_ns() % 7 < 3}, "different results|disagree"),
        ({"works": redrawn, "begin": lambda self: random.seed(1)}, "fixed seed"),
        (
            {"works": lambda self: next(self.flips), "flips": (n % 2 for n in itertools.count())},
            "cannot be copied",
        ),
        ({"works": functools.cache(lambda self: random.random() < 0.5)}, "remembers its draws"),
        ({"rngs": (random.Random(),)}, "rngs holds a Random where it cannot be replaced"),
        ({"begin": lambda self: gym.Env.reset(self, seed=1)}, "fixed seed"),
        ({"after": writes}, "writes the file log.txt"),
        ({"after": lambda self: [0, 0][self.rung]}, r"actions \[1, 1\] step raises IndexError"),
        (
            {
                "games": 0,
                "begin": setting(games=lambda self: self.games + 1),
                "works": lambda self: self.games < 10**6,
            },
            "reset does not restore Ladder.games",
        ),
        (
            {
                "has_won": False,
                "after": setting(has_won=lambda self: self.has_won or self.terminated),
                "works": lambda self: self.has_won or self.np_random.random() < 1e-6,
            },
            "depends on the one before",
        ),
    ],
)
def test_a_model_that_might_be_wrong_is_refused(methods, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(RlsuiteError, match=cause):
        MDP.from_env(ladder(**methods))
    assert not [*tmp_path.iterdir()]


def test_other_probabilities_in_real_episodes_are_noticed():
    env = ladder(works=lambda self: (u := random.random()) < (0.9 if type(u) is float else 0.1))
    with pytest.raises(RlsuiteError, match="other probabilities"):
        MDP.from_env(env)


def test_an_action_that_raises_is_illegal_if_the_mask_says_so():
    def step(self, action):
        assert action == 1 or self.rung == 0
        return *Ladder.step(self, action)[:4], {"action_mask": np.int8([self.rung == 0, 1])}

    assert MDP.from_env(ladder(step=step)).legal[:2].tolist() == [[True, True], [False, True]]


def test_a_table_that_step_does_not_follow_gives_way():
    table = {s: {a: [(1.0, min(s + a, 2), -1, s + a >= 2)] for a in (0, 1)} for s in range(3)}
    assert value(ladder(P=table)) == pytest.approx(-8)


def through_step(env):
    return gym.wrappers.TransformReward(env, lambda reward: reward)


@pytest.mark.parametrize(
    "make",
    [
        lambda: gym.make("FrozenLake-v1"),
        lambda: gym.make(rlsuite.envs.registry.gym_id("grid4x3")),
        recent(lambda: gym.make("CliffWalkingSlippery-v1")),
        lambda: gym.make(TAXI),
    ],
)
def test_a_model_derived_from_step_has_the_tables_values(make):
    table, derived = MDP.from_env(make()), MDP.from_env(through_step(make()))
    live = derived.is_live
    assert derived is not table and live[table.start > 0].all()
    assert rlsuite.solve(derived).values[live] == pytest.approx(rlsuite.solve(table).values[live])
