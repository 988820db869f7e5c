"""The POMDP, its belief update, its environment and the built-in worlds."""

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import rlsuite
from rlsuite import MDP, POMDP, RlsuiteError
from rlsuite.models.beliefs import Dynamics, Successors
from tests.helpers import same, trained
from tests.pomdp.helpers import model_of, random_pomdp

WORLDS = ["tiger", "grid4x3-sensor", "t-maze", "rock-sample"]


def test_the_tiger_is_heard():
    tiger = model_of("tiger")
    once = tiger.update(tiger.start, "listen", "hear-left")
    assert once == pytest.approx([0.85, 0.15])
    assert tiger.update(once, 0, 0)[0] == pytest.approx(0.85**2 / (0.85**2 + 0.15**2))
    assert tiger.update(once, 0, 1) == pytest.approx([0.5, 0.5])
    assert tiger.update(once, "open-left", 0) == pytest.approx([0.5, 0.5])


def test_an_actions_own_value_is_never_taken_for_anothers_number():
    mdp = MDP.from_function(lambda s, a, rng: ((s + a) % 4, 0.0, False), 0, [1, 2, 3])
    pomdp = POMDP.from_mdp(mdp, np.ones((4, 1)))
    for action, arrival in (3, 3), ("1", 1), (0, 1):
        assert pomdp.update(pomdp.start, action, 0).tolist() == np.eye(4)[arrival].tolist()
    with pytest.raises(RlsuiteError, match="give its name"):
        pomdp.update(pomdp.start, 1, 0)


@pytest.mark.parametrize("seed", range(10))
def test_every_form_of_the_update_is_bayes_rule(seed):
    pomdp, moves, emissions, _ = random_pomdp(seed, n_states=4, n_observations=3)
    belief = np.random.default_rng(seed).dirichlet(np.ones(4))
    dynamics = Dynamics(pomdp)
    successors = Successors(dynamics)
    for a in range(2):
        joint = (belief @ moves[a])[:, None] * emissions[a]
        successors.compute(np.arange(4), belief, a)
        assert successors.prob == pytest.approx(joint.sum(axis=0))
        for o in np.flatnonzero(joint.any(axis=0)):
            expected, in_place = joint[:, o] / joint[:, o].sum(), belief.copy()
            dynamics.update(in_place, a, o)
            states, chances = successors.belief(o)
            assert pomdp.update(belief, a, o) == pytest.approx(expected)
            assert in_place == pytest.approx(expected)
            assert np.bincount(states, chances, 4) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (([0.5, 0.6], 0, 0), "sum to 1"),
        (([1, 0], 3, 0), "from 0 to 2"),
        (([1, 0], 0, 2), "pomdp.start"),
        (([1, 0], "lisen", 0), "listen"),
        (([1, 0], 0, 1), "cannot follow"),
    ],
)
def test_a_wrong_update_is_refused(arguments, said):
    with pytest.raises(RlsuiteError, match=said):
        model_of("tiger", accuracy=1).update(*arguments)


@pytest.mark.parametrize(
    ("emissions", "said"),
    [
        ([[1, 0]], "shape"),
        ([[0.5, 0.4], [0, 1]], "sum to 0.9"),
        ([[2, -1], [0, 1]], "non-negative"),
    ],
)
def test_wrong_emissions_are_refused(emissions, said):
    with pytest.raises(RlsuiteError, match=said):
        POMDP.from_mdp(MDP.from_arrays([np.eye(2)], [0, 1]), emissions)


def test_a_world_that_shows_its_state_is_no_pomdp(grid):
    with pytest.raises(RlsuiteError, match="shows its whole state"):
        POMDP.from_env(grid)


def test_the_environment_emits_with_the_models_chances():
    env = rlsuite.make_env("tiger").unwrapped
    assert env.reset(seed=0) == (2, {})
    heard = [env.step(0)[0] == env.s for _ in range(4000)]
    assert np.mean(heard) == pytest.approx(0.85, abs=0.02)


@pytest.mark.parametrize("world", WORLDS)
def test_both_engines_give_the_same_agent(world):
    check_env(rlsuite.make_env(world).unwrapped, skip_render_check=True)
    gym, compiled = (
        trained("q", rlsuite.make_env(world), steps=1500, engine=engine).agent.state_dict()
        for engine in ("gym", "compiled")
    )
    assert same(gym, compiled)


def test_the_wall_count_is_right_nine_times_in_ten():
    pomdp = model_of("grid4x3-sensor")
    two_walls = pomdp.emissions.toarray()[:11, 1]
    # Row by row. The third column and the −1 exit have one wall beside them, and the rest two.
    assert two_walls == pytest.approx([0.9, 0.9, 0.1, 0.9, 0.9, 0.1, 0.1, 0.9, 0.9, 0.1, 0.9])
    assert np.count_nonzero(pomdp.start) == 9


def test_each_wall_is_sensed_apart():
    pomdp = model_of("grid4x3", sensor="walls", sensor_error=0.2)
    corner = dict(zip(pomdp.observation_names, pomdp.emissions.toarray()[0], strict=True))
    assert corner["up+left"] == pytest.approx(0.8**4)
    assert corner["up"] == pytest.approx(0.8**3 * 0.2)
    assert corner["right+down"] == pytest.approx(0.2**4)


def test_a_sensor_error_needs_a_sensor():
    with pytest.raises(RlsuiteError, match="set sensor"):
        rlsuite.make_env("grid4x3", sensor_error=0.2)


def test_a_rock_is_sensed_better_from_near():
    pomdp = model_of("rock-sample", size=2, rocks=1, sensor_range=1)
    says_good = pomdp.emissions.toarray()[5 * 8 :, 1]
    # A good rock is under the agent, a step away twice, and across the diagonal.
    assert sorted(says_good[1::2]) == pytest.approx([(1 + 0.5**2**0.5) / 2, 0.75, 0.75, 1])
    assert says_good[::2] == pytest.approx(1 - says_good[1::2])


def test_a_chosen_start_is_the_models_too():
    env = rlsuite.make_env("tiger", start_in="tiger-right")
    assert POMDP.from_env(env).start.tolist() == [0, 1]
    env.reset(seed=0)
    env.step(0)
    assert env.reset(options={"state": "tiger-left"})[0] == 2
