"""A learned policy earns the same returns on both engines, and is left as it was."""

import gymnasium as gym
import pytest

import rlsuite
from rlsuite.agents.tabular.q_learning import QLearning
from rlsuite.runs.trials import Trials
from tests.helpers import TAXI, same

MANY = 10**6  # planned episodes, so that all but the first are compiled


def both(agent, world, masks=False):
    """The compiled trials' engine, once their returns are known to be the gym engine's."""
    tried = [Trials(agent, world(), 3, 30, masks, may, MANY) for may in (True, False)]
    assert [*tried[0].returns(6)] == [*tried[1].returns(6)]
    assert same(*(each.engine.history.lengths for each in tried))
    return tried[0].engine.name


def trained(name, env, masks=False, **settings):
    agent = rlsuite.make_agent(name, env, seed=0, **settings)
    return rlsuite.train(agent, env, steps=300, seed=0, masks=masks).agent


@pytest.mark.parametrize(
    ("name", "world", "settings", "engine"),
    [
        ("q", "gambler", {}, "compiled"),
        ("adp", TAXI, {"masks": True}, "compiled"),
        ("q", "Blackjack-v1", {}, "compiled"),
        ("q", "tiger", {}, "compiled"),
        ("q", "Pendulum-v1", {"discretize": "grid:3"}, "compiled"),
        ("linear-q", "gambler", {}, "compiled"),
        ("linear-q", "CartPole-v1", {"features": "coordinates"}, "compiled"),
        ("es", "CartPole-v1", {"hidden": [], "pairs": 2}, "compiled"),
        ("reinforce", "Pendulum-v1", {"hidden": []}, "compiled"),
        ("q", "tiger", {"memory": 2}, "gym"),
        ("td", "grid4x3", {}, "gym"),
    ],
)
def test_the_engines_agree(name, world, settings, engine, plain):
    agent = trained(name, rlsuite.make_env(world), **settings)
    before = agent.state_dict()
    assert both(agent, lambda: rlsuite.make_env(world), "masks" in settings) == engine
    assert same(agent.state_dict(), before)


def test_what_the_compiled_engine_cannot_follow_is_left_to_the_gym_engine(grid):
    class Contrary(QLearning):
        def predict(self, obs, *, mask=None):
            return (super().predict(obs, mask=mask) + 1) % 4

    def doubled():
        return gym.wrappers.TransformReward(rlsuite.make_env("grid4x3"), lambda r: 2 * r)

    assert both(Contrary(grid.observation_space, grid.action_space), lambda: grid) == "gym"
    assert both(trained("q", grid), doubled) == "gym"


def test_a_curve_follows_the_policy_as_it_changes_and_a_short_trial_compiles_nothing(grid):
    agent = trained("q", grid)
    trials, brief = (Trials(agent, rlsuite.make_env("grid4x3"), 0, planned=n) for n in (MANY, 0))
    first = trials.mean(20)
    rlsuite.train(agent, grid, episodes=10_000, seed=0)
    assert first != trials.mean(20) == brief.mean(20)
    assert (trials.engine.name, brief.engine.name) == ("compiled", "gym")
    assert trials.mean(20_000) == pytest.approx(
        rlsuite.score(agent, grid.unwrapped.mdp).policy_value, abs=0.01
    )
