"""`fit` prefers nothing that the log never tried, and departs from the log only on evidence."""

import re
from pathlib import Path

import numpy as np
import pytest

import rlsuite
from rlsuite.agents.registry import AGENTS, agent_class
from rlsuite.agents.tabular.tabular_agent import ModelLearner
from tests.helpers import small_agent

PLUG_IN = str(Path(__file__).parents[2] / "agents" / "plain_q.py")
LEARNERS = [
    name
    for name in AGENTS
    if getattr(agent_class(name), "learns_from_datasets", True)
    and name not in ("rtdp", "mcts", "latent-model")  # they need a model, or compile for long
    and not agent_class(name).scored_as_followed
]
MODEL_LEARNERS = [name for name in AGENTS if issubclass(agent_class(name), ModelLearner)]
# Everything costs, so an untried action's 0 looks best. Action 1 is never tried.
COSTS = {"s": [0, 1] * 20, "a": [2, 0] * 20, "r": [-1, -3] * 20, "sp": [1, 0] * 20}


@pytest.fixture(autouse=True)
def plain_rules(monkeypatch):
    monkeypatch.setattr(rlsuite.agents.Agent, "_compiles", False, raising=False)


@pytest.mark.parametrize("name", [*LEARNERS, PLUG_IN])
def test_no_agent_prefers_an_action_that_was_never_logged(name, tmp_path):
    gamma = None if "differential" in name else 0.5
    fitted = rlsuite.fit(COSTS, name, gamma=gamma, keep_log=name in MODEL_LEARNERS)
    rlsuite.agents.checkpoint.saving.save(fitted, tmp_path / "agent.npz")
    for agent in fitted, rlsuite.load(tmp_path, name):
        assert [agent.predict(0), agent.predict(1), agent.predict(0, mask=[1, 1, 1])] == [2, 0, 2]
        assert agent.predict(0, mask=[0, 1, 0]) == 1  # a mask still comes first


@pytest.mark.parametrize("name", ["fqi", "q", "adp"])
def test_no_value_is_backed_up_from_an_untried_action(name):
    agent = rlsuite.fit(COSTS, name, gamma=0.5, keep_log=True)
    values = [*map(agent.value, (0, 1))] if name == "fqi" else agent.values
    # V₀ = −1 + V₁/2 and V₁ = −3 + V₀/2
    assert values == pytest.approx([-10 / 3, -14 / 3], abs=0.01)
    assert rlsuite.fit(COSTS, name, gamma=0.5, caution=None, keep_log=True).predict(0) == (
        2 if name == "adp" else 0
    )


@pytest.mark.parametrize(
    ("name", "settings"),
    [("fqi", {"features": "polynomial:1"}), ("linear-q", {}), ("q", {"discretize": "grid:8"})],
)
def test_nor_where_the_states_are_continuous(name, settings):
    x = np.random.default_rng(0).uniform(-1, 1, 300)
    log = {"x": x, "a": 2 * (x > 0), "r": -1 - x**2, "next_x": -x, "done": x < 9}
    agent = rlsuite.fit(log, name, **settings)
    assert rlsuite.predict(agent, [-1, -0.5, 0.5, 1]).tolist() == [0, 0, 2, 2]


def test_continuous_actions_stay_among_those_logged():
    prices = {"s": [0] * 3, "a": [0.1, 0.25, 1.0], "r": [-3, -1, -2], "sp": [0] * 3}
    assert rlsuite.fit(prices, gamma=0.5).predict(0) == pytest.approx([0.25])
    doses = {"s": [0, 0, 1], "a": [0.1, 0.2, 0.9], "r": [-1, -1, -2], "sp": [0, 1, 0]}
    assert rlsuite.predict(rlsuite.fit(doses, "ppo"), [0, 1])[:, 0] == pytest.approx([0.2, 0.9])


@pytest.mark.parametrize("name", [n for n in LEARNERS if n in MODEL_LEARNERS])
def test_a_trained_agents_policy_is_legal_in_its_own_model(name):
    agent = small_agent(name, 2, 3, gamma=0.5)
    for step in zip(*COSTS.values(), strict=True):
        agent.observe(*step, False, False)
    values = rlsuite.evaluate_policy(agent.model(), [agent.predict(0), agent.predict(1)])
    assert values == pytest.approx([-10 / 3, -14 / 3])


def test_an_agent_with_a_memory_is_held_to_what_followed_each_history():
    log = {"s": [0, 1, 2, 1], "a": [0, 0, 0, 1], "r": [-1] * 4, "sp": [1] * 4, "done": [0, 1] * 2}
    agent = rlsuite.fit(log, "q", memory=2)
    for first, logged in (0, 0), (2, 1):
        follower = rlsuite.agents.Follower(agent)
        follower.observe(first, follower.act(first), -1, 1, False, False)
        assert follower.act(1) == logged
    with pytest.raises(rlsuite.RlsuiteError, match="has a memory"):
        rlsuite.estimate_value(agent, log)


def bandit(tries, gain):
    """The usual action pays 0 ± 1, a thousand times, and the other pays `gain` ± 1."""
    action = np.repeat([0, 1], [1000, tries])
    reward = gain * action + np.resize([1, -1], len(action))
    return {"s": 0 * action, "a": action, "r": reward, "sp": 0 * action, "done": action < 2}


def test_another_action_must_be_better_by_three_standard_errors():
    def choice(tries, gain, **care):
        return rlsuite.fit(bandit(tries, gain), holdout=0, **care).predict(0)

    # With 16 tries the error is about 1/4, which is 0.22 more than the usual action's.
    assert [choice(16, 0.6), choice(16, 0.75), choice(100, 0.6)] == [0, 1, 1]
    assert [choice(4, 100), choice(5, 100)] == [0, 1]
    assert [choice(16, 0.6, caution=2), choice(16, 0.01, caution=0)] == [1, 1]


def test_a_log_that_shows_no_way_to_be_better_gives_no_policy():
    steps = {"s": [0, 1] * 2, "a": [0, 0, 1, 0], "sp": [1, 0] * 2}
    for reward, done in (0, [0, 1] * 2), (-1, [0] * 4):
        log = steps | {"r": [reward] * 4, "done": done}
        with pytest.raises(rlsuite.RlsuiteError, match=f"every reward is {reward}.*--caution 0"):
            rlsuite.fit(log)
        assert rlsuite.fit(log, caution=0).predict(1) == 0
    # Equal costs do tell actions apart, where one ends the episode sooner.
    assert rlsuite.fit(steps | {"r": [-1] * 4, "done": [0, 0, 1, 0]}, gamma=0.9).predict(0) == 1


@pytest.mark.parametrize("name", ["td", "due", "adp-passive", "linear-td", "linear-due"])
def test_a_passive_agent_must_be_told_whose_steps_it_is_given(name):
    with pytest.raises(rlsuite.RlsuiteError, match="--set policy="):
        rlsuite.fit(COSTS, name)


def test_the_only_reward_is_never_held_back():
    action = np.arange(50) % 2
    log = {"s": 0 * action, "a": action, "r": np.eye(50)[1], "sp": 0 * action, "done": action < 2}
    agents = [rlsuite.fit(log, seed=seed) for seed in range(10)]
    assert {agent.steps for agent in agents} == {40, 50}
    assert {agent.largest_reward for agent in agents} == {1}


def test_a_state_that_was_never_acted_in_is_no_prize_and_acts_as_its_neighbour_does():
    log = {"s": [0, 0, 5, 5], "a": [0, 1, 2, 2], "r": [-1, -2, -1, -1], "sp": [0, 4, 5, 5]}
    agent = rlsuite.fit(log, gamma=0.9)
    assert [agent.predict(0), agent.predict(4)] == [0, 2]


def test_an_agent_that_goes_on_learning_may_prefer_what_it_finds():
    agent = rlsuite.fit(COSTS, "q", gamma=0.5)
    twin = small_agent("q", 2, 3, gamma=0.5)
    twin.load_state_dict(agent.state_dict())
    assert agent.legal.all() and twin.predict(0) == 2
    agent.observe(0, 1, 5.0, 0, True, False)
    assert agent.predict(0) == 1


def test_steps_taken_at_once_give_the_agent_that_observing_them_gives(grid):
    data = rlsuite.collect(grid, steps=150)
    at_once = rlsuite.fit(data, env=grid, caution=None, keep_log=True, iterations=50)
    # A table of features goes through least squares, and too little memory goes step by step.
    in_turn = rlsuite.make_agent("fqi", grid, features=np.eye(11), iterations=50)
    for step in data.in_spaces(grid.observation_space, grid.action_space):
        in_turn.observe(*step[:6])
    in_turn.end_episode()
    in_turn.fit()
    assert [*map(at_once.value, range(11))] == pytest.approx([*map(in_turn.value, range(11))])
    assert at_once.buffer.following.tolist() == in_turn.buffer.following[:150].tolist()
    assert (at_once.steps, at_once.episodes) == (in_turn.steps, in_turn.episodes)


def marked_log(is_finite):
    """Each number is unique. The last episode is cut short, and one observation lies far out."""
    rng, n = np.random.default_rng(0), 120
    x = rng.integers(2, size=n + 1) if is_finite else rng.normal(size=n + 1)
    reward = rng.normal(size=n)
    reward[0] = 9  # the largest is kept, as a scale
    if not is_finite:
        x[50] = 40.123
    log = {"s": x[:-1], "a": rng.integers(2, size=n), "r": reward, "sp": x[1:]}
    return log | {"done": np.arange(n) % 7 == 6}, np.append(reward[1:], x[x % 1 != 0])


def saved_numbers(agent, path):
    agent.save(path)
    with np.load(path) as saved:
        written = re.findall(rb"-?\d+\.\d+", saved["index"].tobytes())
        return np.concatenate([[*map(float, written)], *(saved[name].ravel() for name in saved)])


def among(numbers, marks):
    return marks[np.isin(np.float32(marks), np.float32(numbers))].tolist()


@pytest.mark.parametrize(
    ("name", "is_finite", "settings"),
    [
        (name, True, {})
        for name in AGENTS
        if name not in ("es", "reflex", "latent-model", *MODEL_LEARNERS)
    ]
    + [(name, True, {"n_steps": 3}) for name in ("q", "sarsa", "td")]
    + [(name, False, {}) for name in ("fqi", "dqn", "ppo", "reinforce", "linear-due")]
    + [("linear-sarsa", False, {"features": "rbf:30"}), ("sarsa", False, {"discretize": "gmm:9"})],
)
def test_a_checkpoint_holds_no_row_of_the_log(name, is_finite, settings, tmp_path):
    log, marks = marked_log(is_finite)
    if "policy" in agent_class(name).Settings.model_fields:
        settings = settings | {"policy": "random"}
    if name == "sarsa":
        settings = settings | {"alpha": 0.5}  # or a value that one step made is its reward
    agent, whole = (rlsuite.fit(log, name, keep_log=keep, **settings) for keep in (False, True))
    assert among(saved_numbers(agent, tmp_path / "agent.npz"), marks) == []
    loaded, seen = rlsuite.load(tmp_path), log["s"][:20]
    assert np.array_equal(rlsuite.predict(loaded, seen), rlsuite.predict(whole, seen))
    for obs in seen[:3, None][:, 0 if is_finite else slice(None)]:
        loaded.observe(obs, 0, 1.0, obs, False, False)
    assert loaded.steps == agent.steps + 3


def test_no_cluster_is_centred_on_a_row():
    agent = rlsuite.fit(marked_log(False)[0], features="rbf:100")
    scaler, cells = agent.features.scaler, agent.log_summary.support.cells
    centres = np.append(scaler.original(agent.features.centres), cells.points)
    assert among(centres, marked_log(False)[1]) == []


def test_the_rows_are_kept_if_asked_for_and_a_model_made_of_them_must_ask(tmp_path):
    log, marks = marked_log(False)
    agent = rlsuite.fit(log, keep_log=True, model="Ridge", iterations=1)
    assert among(saved_numbers(agent, tmp_path / "agent.npz"), marks) == marks.tolist()
    with pytest.raises(rlsuite.RlsuiteError, match="--keep-log"):
        rlsuite.fit(log, model="Ridge")
    for name in MODEL_LEARNERS:
        followed = {"policy": "random"} if name == "adp-passive" else {}
        with pytest.raises(rlsuite.RlsuiteError, match=r"every distinct row.*--keep-log"):
            rlsuite.fit(COSTS, name, **followed)


def test_fit_estimates_its_policy_from_episodes_that_it_never_saw(cli):
    cli("collect --env grid4x3 --steps 4000 --out log.csv")
    found = cli("fit log.csv --env grid4x3 --out run --json").json
    estimate, agent = found["estimate"], rlsuite.load("run")
    assert estimate["episodes"] == round(found["episodes"] / 5)
    assert agent.steps == found["coverage"]["steps"] == 4000 - found["held_back_steps"]
    assert estimate["low"] < found["policy_value"] < estimate["high"]
    assert estimate["value"] == pytest.approx(found["policy_value"], abs=0.1)
    assert cli("eval run --data log.csv --json").json == estimate | {"assumptions": []}
    assert "add --data" in cli("eval run --method dr").error
    assert "holdout is 1" in cli("fit log.csv --holdout 1").error
    assert "No estimate" in cli("fit log.csv --holdout 0 --out alone").out
    assert "eval --data" in cli("eval alone").error


@pytest.mark.parametrize("name", ["dqn", "ppo"])
def test_a_short_log_still_teaches_an_agent_that_waits_for_its_first_update(name):
    actions = np.arange(400) % 2
    log = {"s": [0] * 400, "a": actions, "sp": [0] * 400, "done": [1] * 400}
    for best in 0, 1:
        agent = rlsuite.fit(log | {"r": actions == best}, name, caution=None, holdout=0)
        assert agent.predict(0) == best
