"""Every tool takes a policy in every form, and finds the same policy in each."""

import collections
import csv
import runpy

import gymnasium as gym
import numpy as np
import pytest

import rlsuite

pytestmark = pytest.mark.usefixtures("nothing_compiles")

# Order up to 7 at a stock of 5. The states and actions are not numbered from 0, on purpose.
STOCKS, ORDERS, GAMMA = [5, 6, 7], [-1, 0, 2], 0.5
RULE = {5: 2, 6: 0, 7: 0}
NUMBERS = [2, 1, 1]
# V(5) = −2 + γ V(6), V(6) = 1 + γ V(5), V(7) = 1 + γ V(6)
VALUES = [-2.0, 0.0, 1.0]


def step(stock, order, rng):
    """Ordering costs 2, and running out or disposing costs more."""
    reward = {-1: -50.0, 0: 1.0 if stock > 5 else -50.0, 2: -2.0}[order]
    return min(max(stock + order - 1, 5), 7), reward, False


def shop():
    return rlsuite.MDP.from_function(step, lambda rng: 5 + rng.integers(3), ORDERS, GAMMA)


def shop_env():
    return gym.wrappers.TimeLimit(rlsuite.MDPEnv(shop()), 30)


class PlainAgent:
    def predict(self, obs):
        return NUMBERS[obs]


def trained():
    agent = rlsuite.make_agent("q", shop_env(), seed=0, alpha=1.0, epsilon=1.0)
    rlsuite.train(agent, shop_env(), steps=1500, seed=0, engine="gym")
    return agent


FORMS = {
    "agent": trained,
    "plug-in": PlainAgent,
    "fitted": lambda: rlsuite.fit(log(), "fqi", env=shop_env(), holdout=0, caution=0),
    "solution": lambda: rlsuite.solve(shop()),
    "actions": lambda: NUMBERS,
    "probabilities": lambda: np.eye(3)[NUMBERS],
    "dict": lambda: RULE,
    "function": lambda: RULE.__getitem__,
}


def log(seed=0):
    return rlsuite.collect(shop_env(), steps=900, seed=seed)


def by_score(policy, folder):
    found = rlsuite.score(policy, shop())
    assert (found.policy_value, found.policy_loss) == (pytest.approx(np.mean(VALUES)), 0)


def by_evaluate_policy(policy, folder):
    assert rlsuite.evaluate_policy(shop(), policy) == pytest.approx(VALUES)


def by_policy_operator(policy, folder):
    assert rlsuite.policy_operator(shop(), policy, np.zeros(3)) == pytest.approx([-2, 1, 1])


def by_collect(policy, folder):
    rlsuite.collect(shop_env(), policy, steps=300, epsilon=0).write(folder / "log.csv")
    rows = rows_of(folder / "log.csv")
    assert {(int(row["obs"]), int(row["action"])) for row in rows} == {*enumerate(NUMBERS)}


def rows_of(path):
    return [*csv.DictReader(line for line in path.read_text().splitlines() if line[0] != "#")]


def by_estimate_value(policy, folder):
    data = log(seed=1)
    starts = data.parts["obs"][data.beginnings, 0].astype(int)
    found = rlsuite.estimate_value(policy, data, env=shop_env(), gamma=GAMMA)
    assert found.value == pytest.approx(np.take(VALUES, starts).mean(), abs=1e-4)


def by_predict(policy, folder):
    assert rlsuite.predict(policy, [2, 0, 1], env=shop_env()).tolist() == [1, 2, 1]


def by_follower(policy, folder):
    assert [*map(rlsuite.agents.Follower(policy, shop_env()).act, range(3))] == NUMBERS


def by_passive_agent(policy, folder):
    agent = rlsuite.make_agent("td", shop_env(), seed=0, policy=policy, alpha=1.0)
    rlsuite.train(agent, shop_env(), steps=600, seed=0, engine="gym")
    assert agent.values == pytest.approx(VALUES)


def by_plot_policy(policy, folder):
    curve = rlsuite.plot_policy(policy, shop_env()).axes[0].lines[-1]
    assert curve.get_xydata().tolist() == [*map(list, RULE.items())]


def by_table(policy, folder):
    rlsuite.export(policy, folder / "policy.csv", shop_env())
    assert (folder / "policy.csv").read_text() == "obs,action\n5,2\n6,0\n7,0\n"


def by_python(policy, folder):
    rlsuite.export(policy, folder / "policy.py", shop_env())
    assert runpy.run_path(folder / "policy.py")["predict_batch"]([0, 1, 2]) == NUMBERS


def by_onnx(policy, folder):
    rlsuite.export(policy, folder / "policy.onnx", shop_env())
    found = session(folder / "policy.onnx").run(None, {"observation": np.float32([[0], [1], [2]])})
    assert found[0].tolist() == NUMBERS


def session(path):
    return pytest.importorskip("onnxruntime").InferenceSession(path)


TOOLS = {name[3:]: tool for name, tool in list(globals().items()) if name.startswith("by_")}


@pytest.fixture(scope="module")
def made():
    return {}


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("form", FORMS)
def test_every_tool_takes_every_form(form, tool, made, tmp_path):
    if form not in made:
        made[form] = FORMS[form]()
    TOOLS[tool](made[form], tmp_path)


def exported(policy, folder, env=None):
    """Writes both graphs, and returns the Python file's names."""
    for name in "policy.py", "policy.onnx":
        rlsuite.export(policy, folder / name, env)
    return runpy.run_path(folder / "policy.py")


def table(policy, folder, env=None):
    rlsuite.export(policy, folder / "policy.csv", env)
    return rows_of(folder / "policy.csv")


@pytest.mark.parametrize("form", ["solution", "dict"])
def test_with_no_environment_a_file_takes_and_gives_the_users_own_values(form, tmp_path):
    policy = FORMS[form]()
    assert [*map(exported(policy, tmp_path)["predict"], RULE)] == [*RULE.values()]
    assert rlsuite.predict(policy, [*RULE]).tolist() == [*RULE.values()]
    assert {int(row["obs"]): int(row["action"]) for row in table(policy, tmp_path)} == RULE


def test_a_rule_may_use_names_or_numbers():
    env = rlsuite.make_env("envs/recycling_robot.csv", gamma=0.9)
    mdp = rlsuite.MDP.from_env(env)
    named = {"high": "search", "low": "recharge"}
    numbered = [mdp.actions.index(named[state]) for state in mdp.states]
    wanted = rlsuite.evaluate_policy(mdp, numbered)
    by_test = lambda state: "search" if state == "high" else "recharge"  # noqa: E731
    for rule in named, by_test, numbered.__getitem__, dict(enumerate(numbered)):
        assert rlsuite.evaluate_policy(mdp, rule).tolist() == wanted.tolist()
        assert [*map(rlsuite.agents.Follower(rule, env).act, range(2))] == numbered


def prices():
    """Each price pays itself once. The states and the prices overlap their own indices."""
    mdp = rlsuite.MDP.from_function(lambda s, p, rng: (s % 3 + 1, p, False), 1, [1, 2, 3], GAMMA)
    return mdp, gym.wrappers.TimeLimit(rlsuite.MDPEnv(mdp), 6)


def test_a_rule_that_makes_sense_in_two_numberings_is_read_in_neither():
    mdp, env = prices()
    for rule, paid in (lambda s: 2, [2, 2, 2]), (lambda s: 1 + (s <= 1), [2, 1, 1]):
        with pytest.raises(rlsuite.RlsuiteError, match="both numberings"):
            rlsuite.collect(env, rule, steps=3)
        own = rlsuite.agents.Follower(rule, mdp)
        assert rlsuite.collect(env, own, steps=3, epsilon=0).reward.tolist() == paid
    # These make sense in only one, though not from their first answer.
    for rule in {1: 1, 2: 2, 3: 3}, [0, 1, 2].__getitem__:
        assert rlsuite.collect(env, rule, steps=3, epsilon=0).reward.tolist() == [1, 2, 3]
    with pytest.raises(rlsuite.RlsuiteError, match="no action 0"):
        rlsuite.score(lambda s: 0, mdp)


def test_a_saved_solutions_file_takes_the_users_own_numbers(cli, tmp_path):
    world = "start, actions = 1, [1, 2, 3]\nstep = lambda s, p, rng: (s % 3 + 1, s == p, False)"
    (tmp_path / "prices.py").write_text(world)
    assert cli("solve --env prices.py --out best").status == 0
    assert cli("export best --out rule.py").status == 0
    assert runpy.run_path("rule.py")["predict_batch"]([3, 1, 2]) == [3, 1, 2]


Machine = collections.namedtuple("Machine", "wear spare")


def test_named_tuples_are_found_by_heading_in_a_file_and_in_a_log(tmp_path):
    def step(state, action, rng):
        return Machine(*state[::-1]), float((action == "buy") == (state.spare == 0)), False

    mdp = rlsuite.MDP.from_function(step, Machine(0, 2), ["run", "buy"], GAMMA)
    solution, frame = rlsuite.solve(mdp), pytest.importorskip("pandas").DataFrame
    swapped = frame({"spare": [0, 2], "wear": [2, 0]})
    assert rlsuite.predict(solution, swapped).tolist() == ["buy", "run"]
    assert exported(solution, tmp_path)["predict_batch"]([Machine(2, 0), (0, 2)]) == ["buy", "run"]
    data = rlsuite.collect(gym.wrappers.TimeLimit(rlsuite.MDPEnv(mdp), 10), steps=200)
    best = {Machine(2, 0): "buy", Machine(0, 2): "run"}
    assert rlsuite.estimate_value(best, data, gamma=GAMMA).value == pytest.approx(2)


def test_a_rule_must_be_legal_where_there_is_a_choice_and_need_be_nothing_at_the_end(tmp_path):
    legal = {"fit": ["train", "rest"], "hurt": ["rest"], "retired": []}
    after = {"fit": "hurt", "hurt": "retired"}
    mdp = rlsuite.MDP.from_function(lambda s, a, rng: (after[s], 1, False), "fit", legal.get, 1)
    for rule in lambda s: legal[s][0], lambda s: "rest":
        assert rlsuite.score(rule, mdp).policy_value == 2
        assert len(table(rule, tmp_path, rlsuite.MDPEnv(mdp))) >= 2
    for tool in table, lambda rule, _, env: rlsuite.collect(env, rule, steps=9, epsilon=0):
        with pytest.raises(rlsuite.RlsuiteError, match="action train in state hurt"):
            tool(lambda s: "train", tmp_path, rlsuite.MDPEnv(mdp))


def test_a_rule_for_a_pomdp_has_a_row_for_the_reset(tmp_path):
    tiger = rlsuite.POMDP.from_env(rlsuite.make_env("tiger"))
    rows = table(lambda heard: "listen", tmp_path, tiger)
    assert [row["obs"] for row in rows] == ["hear-left", "hear-right", "nothing yet"]


def test_a_rule_on_a_gymnasium_environment_takes_its_observations(tmp_path):
    env = gym.make("Blackjack-v1")
    mdp = rlsuite.MDP.from_env(env, 1.0)
    solution = rlsuite.solve(mdp)
    assert rlsuite.score(solution.predict, mdp).policy_value == pytest.approx(-0.043113, abs=1e-6)
    for rule in lambda obs: int(obs[0] < 20), lambda obs: (lambda n, _, ace: int(n < 20))(*obs):
        assert rlsuite.score(rule, mdp).policy_loss > 0.2
    predict = exported(solution, tmp_path, env)["predict"]
    assert [predict((20, 10, 0)), predict((16, 10, 0)), predict((16, 6, 0))] == [0, 1, 0]


def test_a_dict_may_leave_out_only_the_states_that_it_never_reaches(tmp_path):
    mdp = rlsuite.MDP.from_function(step, 5, ORDERS, GAMMA)
    assert rlsuite.score({5: 2, 6: 0}, mdp).policy_value == pytest.approx(-2)
    with pytest.raises(rlsuite.RlsuiteError, match="no action for 7"):
        rlsuite.score({5: 2, 6: 2}, mdp)
    assert len(table({5: 2, 6: 0}, tmp_path, mdp)) == 2
    with pytest.raises(ValueError, match="none of those"):
        exported({5: 2, 6: 0}, tmp_path, mdp)["predict"](7)


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        (lambda stock: 9, "answer to 5.*9"),
        (lambda stock: 1 / 0, "failed on 5: ZeroDivisionError"),
        (lambda stock: None, "answer to 5"),
        (lambda stock, rng=np.random.default_rng(0): rng.choice(ORDERS), "the probability of each"),  # noqa: B008
        ("policy.csv", "a policy must be"),
        ([0, 1], r"shape \(2,\)"),
        (rlsuite.agents.QLearning, "is a class"),
    ],
)
def test_a_faulty_policy_gets_one_line(policy, cause):
    with pytest.raises(rlsuite.RlsuiteError, match=cause):
        rlsuite.score(policy, shop())


def test_a_solution_is_refused_in_another_world(grid):
    with pytest.raises(rlsuite.RlsuiteError, match="solve this one"):
        rlsuite.collect(grid, rlsuite.solve(shop()))
    with pytest.raises(rlsuite.RlsuiteError, match="solve this one"):
        rlsuite.score(rlsuite.solve(shop()), prices()[0])  # of the same size
    for policy in rlsuite.solve(shop(), horizon=3), rlsuite.agents.Follower(RULE, shop()):
        with pytest.raises(rlsuite.RlsuiteError, match="solve this one"):
            rlsuite.score(policy, prices()[0])
        with pytest.raises(rlsuite.RlsuiteError, match="solve this one"):
            rlsuite.collect(prices()[1], policy, steps=3)


def test_a_random_policy_stays_random_in_its_files(tmp_path):
    mixed = [[0.25, 0, 0.75], [0, 1, 0], [0, 1, 0]]
    rows = table(mixed, tmp_path, shop_env())
    assert [[*row.values()] for row in rows[:3]] == [
        ["5", "-1", "0.25"],
        ["5", "2", "0.75"],
        ["6", "0", "1"],
    ]
    module, x = exported(mixed, tmp_path, shop_env()), np.zeros((20_000, 1), np.float32)
    in_onnx = session(tmp_path / "policy.onnx").run(None, {"observation": x})[0]
    follower = rlsuite.agents.Follower(mixed, seed=0)
    for drawn in module["predict_batch"](x), in_onnx, [follower.act(0) for _ in x]:
        # Seven standard errors, since the files seed themselves.
        assert np.bincount(drawn) / len(x) == pytest.approx(mixed[0], abs=0.022)


def remembering(kind):
    env = rlsuite.make_env("tiger")
    if kind == "belief":
        return env, rlsuite.solve(rlsuite.POMDP.from_env(env), "qmdp")
    if kind == "step":
        env = rlsuite.make_env("forest", max_episode_steps=6)
        return env, rlsuite.solve(rlsuite.MDP.from_env(env), horizon=6)
    agent = rlsuite.make_agent("q", env, seed=0, memory=kind, epsilon=1.0)
    rlsuite.train(agent, env, steps=150, seed=0, engine="gym")
    agent.q[:] = np.random.default_rng(0).normal(size=agent.q.shape)
    return env, agent


@pytest.mark.parametrize("kind", [1, 3, "belief", "step"])
def test_each_file_of_a_policy_with_a_memory_acts_as_the_policy_does(kind, tmp_path):
    env, policy = remembering(kind)
    module, follower = exported(policy, tmp_path, env), rlsuite.agents.Follower(policy)
    model, rows, answers = session(tmp_path / "policy.onnx"), table(policy, tmp_path, env), set()
    names, n = rlsuite.MDP.from_env(env).actions, env.observation_space.n
    for episode in range(4):
        (obs, _), is_over, node = env.reset(seed=episode), False, 0
        memory = np.zeros((1, module["MEMORY_SIZE"]))
        module["reset"]()
        while not is_over:
            action, row = follower.act(obs), rows[node * n + obs]
            given = {"observation": np.float32([[obs]]), "memory": memory}
            in_onnx, memory = model.run(None, given)
            assert [module["predict"](obs), in_onnx[0], names.index(row["action"])] == [action] * 3
            answers.add((obs, action))
            next_obs, reward, terminated, truncated, _ = env.step(action)
            follower.observe(obs, action, reward, next_obs, terminated, truncated)
            obs, is_over = next_obs, terminated or truncated
            node = int(row["step"]) + 1 if kind == "step" else int(row["next_memory"])
    assert kind == 1 or len(answers) > len(dict(answers))  # or it would need no memory


def test_export_leaves_the_users_wrappers_as_they_were(tmp_path):
    env = gym.wrappers.NormalizeObservation(gym.make("CartPole-v1"))
    env.reset(seed=0)
    rlsuite.export(rlsuite.make_agent("linear-q", env), tmp_path / "policy.py", env)
    assert env.update_running_mean
    assert "normalised" in (tmp_path / "policy.py").read_text()
