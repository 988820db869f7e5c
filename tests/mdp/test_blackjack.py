"""Blackjack's model, against known values and against Gymnasium's own game."""

import collections
import math

import gymnasium as gym
import pytest
from gymnasium.envs.toy_text import blackjack

import rlsuite
from rlsuite import MDP, RlsuiteError
from rlsuite.envs.description import describe
from rlsuite.viewer.boards import board_of
from tests.envs.helpers import outcomes

STICK, HIT = range(2)


@pytest.mark.parametrize(("options", "value"), [({}, -0.043113), ({"sab": False}, -0.046556)])
def test_the_optimal_value(options, value):
    mdp = MDP.from_env(gym.make("Blackjack-v1", **options), 1)
    assert rlsuite.solve(mdp).start_value == pytest.approx(value, abs=1e-6)


@pytest.mark.parametrize(("natural", "sab"), [(False, False), (True, False), (True, True)])
@pytest.mark.parametrize(
    ("hand", "action"), [([1, 10], STICK), ([1, 5, 5], STICK), ([10, 8], STICK), ([10, 5], HIT)]
)
def test_a_step_is_as_gymnasium_deals_it(natural, sab, hand, action):
    env = gym.make("Blackjack-v1", natural=natural, sab=sab)
    mdp, core, state, n = MDP.from_env(env), env.unwrapped, describe(env).state, 500
    env.reset(seed=0)
    counts = collections.Counter()
    for _ in range(n):
        core.player, core.dealer = list(hand), [1, blackjack.draw_card(core.np_random)]
        s, seen = state(), core._get_obs()
        _, reward, terminated, *_ = core.step(action)
        counts[state(), reward, terminated] += 1
    exact = outcomes(mdp, s, action)
    assert mdp.observation(s) == seen and counts.keys() <= exact.keys()
    for outcome, p in exact.items():
        assert abs(counts[outcome] - n * p) <= 4 * math.sqrt(n * p * (1 - p))


def test_an_agent_is_scored_by_what_it_sees():
    class LikeTheDealer:
        def predict(self, obs):
            return int(obs[0] < 17)

    # Each ends on 17 or more alike, but the player loses when both go bust, as 28.16% of hands do.
    mdp = MDP.from_env(gym.make("Blackjack-v1", sab=False), 1)
    assert rlsuite.score(LikeTheDealer(), mdp).policy_value == pytest.approx(-(0.2816**2), abs=1e-4)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [("deck", [1, 2], "deck"), ("is_bust", lambda hand: False, "is_bust")],
)
def test_another_game_has_no_model(name, value, cause, monkeypatch):
    monkeypatch.setattr(blackjack, name, value)
    with pytest.raises(RlsuiteError, match=cause):
        MDP.from_env(gym.make("Blackjack-v1"))


def test_the_policy_is_printed_as_sutton_and_bartos_figure_5_2(cli):
    hard, soft, *_ = cli("solve --env Blackjack-v1 --gamma 1").out.split("\n\n")
    assert hard.splitlines()[10].split() == ["12", *["hit"] * 3, *["stick"] * 3, *["hit"] * 4]
    assert soft.splitlines()[8].split() == ["18", "hit", *["stick"] * 7, "hit", "hit"]


def test_its_heat_map_has_a_panel_for_each_kind_of_hand():
    mdp = MDP.from_env(gym.make("Blackjack-v1", sab=False))
    places = board_of(mdp).grid_map.positions
    hands = (4, 1, 0), (21, 10, 0), (12, 1, 1)
    found = [places[mdp.states.index(hand)].tolist() for hand in hands]
    assert found == [[18, 0], [1, 9], [10, 11]]  # sums run up, under a row for the panels' titles
