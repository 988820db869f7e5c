"""What the viewer is told of each step."""

import pytest

import rlsuite
from rlsuite.agents.explaining import Explainer
from rlsuite.agents.registry import agent_class
from tests.helpers import uncompiled


def explained(name, steps, **settings):
    """The explanation of each step along 0, 1, 0, 1, … with a reward of 2."""
    env = rlsuite.make_env("grid4x3")
    agent, told = uncompiled(rlsuite.make_agent(name, env, seed=0, gamma=0.5, **settings)), []
    for t in range(steps):
        explainer, step = Explainer(agent, t % 2), (t % 2, 0, 2.0, 1 - t % 2, t == steps - 1, False)
        agent.observe(*step)
        told.append(explainer.explain(*step))
    return told


@pytest.mark.parametrize("name", ["linear-q", "linear-td"])
def test_a_linear_agent_shows_its_td_error(name):
    assert [told.numbers for told in explained(name, 3, alpha=0.5)] == [
        "δ: 2 + 0.5 × 0 − 0 = 2",
        "δ: 2 + 0.5 × 1 − 0 = 2.5",
        "δ: 2 + 0.5 × 0 − 1 = 1",
    ]


def test_linear_sarsa_says_which_step_its_error_is_for():
    first, second, last = explained("linear-sarsa", 3, alpha=0.5)
    assert "waits for the next step" in first.note
    assert (second.numbers, "step before" in second.note) == ("δ: 2 + 0.5 × 0 − 0 = 2", True)
    assert (last.numbers, last.note) == ("δ: 2 + 0.5 × 0 − 1 = 1", "")


@pytest.mark.parametrize(
    ("name", "settings", "waiting", "done"),
    [
        ("linear-due", {}, "until the episode ends", "own return"),
        ("dqn", {"warmup": 4}, "only stored", "64 of 4 stored"),
        ("fqi", {"warmup": 4}, "next fit: 1.", "remembered: 4."),
        ("reinforce", {"update_every": 2}, "next update: 3.", "Update 1 moved"),
        ("actor-critic", {"update_every": 2}, "next update: 1.", "Update 2 moved"),
        ("ppo", {"update_every": 2, "epochs": 3}, "next update: 1.", "Update 6 moved"),
        ("es", {}, "pair 1 of 10: θ + σε", "pair 1 of 10: θ − σε"),
    ],
)
def test_an_agent_that_learns_now_and_then_says_where_it_has_got_to(name, settings, waiting, done):
    *_, before, last = explained(name, 4, **settings)
    assert waiting in before.note
    assert done in last.note


def test_a_subclass_does_not_borrow_an_account():
    class Other(agent_class("es")):
        pass

    assert "does not show" in explained(Other, 1)[0].note


def test_a_differential_agent_shows_the_gain_in_its_target_and_says_when_it_waits():
    _, second, last = explained("differential-q", 3, alpha=0.5, eta=0.5)
    assert "2 − 0.5 + 1 − 0" in second.numbers and second.numbers.endswith("= 1.25")
    assert (second.note, second.step) == ("g moves η times as far, to 1.125.", None)
    assert last.note.endswith("shows where the next episode starts.")

    first, _, last = explained("differential-sarsa", 3, alpha=0.5, eta=0.5)
    assert first.note.endswith("shows a'.")
    assert (last.numbers, last.step) == (second.numbers, (1, 0, 0))
