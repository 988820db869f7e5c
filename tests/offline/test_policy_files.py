"""`export RUN`: each file takes the agent's own actions, with no help from rlsuite."""

import csv
import io
import json
import runpy
import subprocess
import sys
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.envs.registration import EnvSpec

import rlsuite
from rlsuite.envs.description import wrappers_of
from rlsuite.origin import origin_of
from rlsuite.policies.export import FORMATS
from rlsuite.policies.export.exportable import Exportable
from rlsuite.spaces.coordinates import Coordinates
from tests.helpers import TAXI

N = 1000
AWKWARD = ["=1+1", '"""; raise SystemExit #', "{columns}", "naïve\\"]


def in_onnx(content, observations, masks=None):
    session = pytest.importorskip("onnxruntime").InferenceSession(content)
    first, *others = session.get_inputs()
    x = np.reshape(observations, (len(observations), -1))
    dtype = {"tensor(double)": "f8", "tensor(float)": "f4", "tensor(int64)": "i8"}[first.type]
    given = {"observation": x.astype(dtype)}
    return session.run(None, given | ({"mask": masks} if others else {}))[0]


def in_python(content):
    exec(content, names := {})
    return names


def assert_alike(agent, env, observations, masks=None):
    given = [{}] * len(observations) if masks is None else [{"mask": mask} for mask in masks]
    wanted = np.array([agent.predict(x, **m) for x, m in zip(observations, given, strict=True)])
    assert len(np.unique(wanted)) > 1
    policy = Exportable(agent, env)
    module = in_python(FORMATS[".py"](policy))
    assert np.array(module["predict_batch"](observations, masks)) == pytest.approx(wanted, abs=1e-4)
    assert rlsuite.predict(agent, observations, masks=masks).tolist() == wanted.tolist()
    if masks is None or policy.needs_masks():
        found = in_onnx(FORMATS[".onnx"](policy), observations, masks)
        assert found == pytest.approx(wanted, abs=1e-4)


def scattered(env, n=N):
    size = env.observation_space.shape[0]
    return (np.random.default_rng(0).normal(size=(n, size)) * 0.4).astype(np.float32)


def scrambled(name, env, **settings):
    """Every weight is random, so that each part of the policy has a say."""
    agent, rng = rlsuite.make_agent(name, env, seed=0, **settings), np.random.default_rng(1)
    encoder = agent.encoder
    (encoder.cells if "discretize" in settings else encoder.features).fit(
        scattered(env, 200).astype(float)
    )
    models = [getattr(model, "network", model) for model in getattr(agent, "models", ())]
    owners = [getattr(agent, part) for part in ("network", "policy") if part in agent._layout]
    tables = [getattr(agent, part) for part in ("w", "q") if part in agent._layout]
    for weights in [each.weights for each in models + owners] + tables:
        weights[:] = rng.normal(size=weights.shape) * 0.5
    return agent


@pytest.mark.parametrize(
    ("name", "world", "settings"),
    [
        ("linear-q", "CartPole-v1", {}),
        ("linear-q", "MountainCar-v0", {"features": "fourier:3"}),
        ("linear-sarsa", "Pendulum-v1", {"features": "polynomial:3", "levels": 5}),
        ("fqi", "CartPole-v1", {"features": "rbf:20:gmm"}),
        ("fqi", "CartPole-v1", {"model": "network", "hidden": [16]}),
        ("dqn", "Acrobot-v1", {"hidden": [8, 5]}),
        ("reinforce", "CartPole-v1", {"model": "linear", "initial_policy": [0.3, 0.7]}),
        ("ppo", "Pendulum-v1", {"hidden": [6]}),
        ("q", "CartPole-v1", {"discretize": "grid:3x2x5x4"}),
        ("q", "CartPole-v1", {"discretize": "kmeans:20"}),
    ],
)
def test_continuous_observations(name, world, settings):
    env = gym.make(world)
    assert_alike(scrambled(name, env, **settings), env, scattered(env))


def test_a_table_obeys_any_mask_and_by_default_its_worlds():
    env, rng = gym.make(TAXI), np.random.default_rng(0)
    agent = rlsuite.make_agent("q", env)
    agent.q[:] = rng.integers(3, size=agent.q.shape)  # with many ties
    states, masks = rng.integers(500, size=N), rng.random((N, 6)) < 0.5
    assert_alike(agent, env, states, masks | ~masks.any(axis=1, keepdims=True))

    origin_of(agent).sees_masks = True
    wanted = [agent.predict(s, mask=env.unwrapped.action_mask(s)) for s in states]
    policy = Exportable(agent, env)
    assert in_onnx(FORMATS[".onnx"](policy), states).tolist() == wanted
    rows = list(csv.DictReader(FORMATS[".csv"](policy).decode().splitlines()))
    assert [int(rows[s]["action"]) for s in states] == wanted


def test_observations_of_several_parts_and_those_outside_the_space():
    env = gym.make("Blackjack-v1")
    agent = rlsuite.make_agent("q", env)
    agent.q[:] = np.random.default_rng(0).random(agent.q.shape)
    env.observation_space.seed(0)
    assert_alike(agent, env, [env.observation_space.sample() for _ in range(N)])
    policy = Exportable(agent, env)
    predict, model = in_python(FORMATS[".py"](policy))["predict"], FORMATS[".onnx"](policy)
    for odd in (3, 11, 0), (-1, 2, 0), (3.5, 2, 0):
        with pytest.raises(ValueError, match="none of those"):
            predict(odd)
        with pytest.raises(Exception, match="out of data bounds"):
            in_onnx(model, [odd])


def test_a_fitted_agents_support_and_masks_go_with_it_and_its_steps_do_not():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 2)).astype(np.float32).astype(float)
    log = {"obs": x, "action": (x[:, 0] > 0) + rng.integers(2, size=600), "next_obs": x}
    log |= {"reward": -rng.random(600), "done": x[:, 0] < 9, "next_mask": np.ones((600, 3))}
    agent, masks = rlsuite.fit(log, features="rbf:10"), rng.random((N, 3)) < 0.7
    assert_alike(agent, None, np.resize(x, (N, 2)), masks | ~masks.any(axis=1, keepdims=True))
    stored = np.concatenate([c.ravel() for c in Exportable(agent, None).graph().constants.values()])
    assert not np.isin(x, stored).any()


@pytest.mark.usefixtures("plain_python")
def test_a_normalising_wrapper_is_part_of_the_file(cli):
    cli(
        "train --agent linear-q --env CartPole-v1 --steps 300 --out r --wrapper",
        "NormalizeObservation",
    )
    assert cli("export r --out p.py").status == 0
    saved = rlsuite.agents.checkpoint.archive.read(Path("r/agent.npz"))
    mean, variance, _ = saved["run"]["position"]["now"]["statistics"][0]
    raw, agent = scattered(gym.make("CartPole-v1")) / 4, rlsuite.load("r")
    wanted = [agent.predict(np.float32((x - mean) / np.sqrt(variance + 1e-8))) for x in raw]
    assert runpy.run_path("p.py")["predict_batch"](raw) == wanted != [*map(agent.predict, raw)]


class Shaped(gym.Wrapper):
    def step(self, action):
        obs, reward, *rest = self.env.step(action)
        return obs, reward - abs(obs[0]), *rest


class Mirrored(gym.Wrapper):
    def step(self, action):
        return self.env.step(2 - action)


class Parts(gym.ObservationWrapper):
    """The car, as an environment with observations of several kinds."""

    def __init__(self):
        super().__init__(gym.make("MountainCar-v0"))
        halves, box = spaces.MultiDiscrete([2, 2]), self.env.observation_space
        kinds = [("speed", spaces.Discrete(3, start=-1)), ("car", box), ("halves", halves)]
        self.observation_space = spaces.Dict(kinds)

    def observation(self, x):
        return {"halves": 1 * (x > [-0.5, 0]), "car": x, "speed": int(np.sign(x[1]))}


def wrapper(name, *arguments):
    if not hasattr(wrappers, name):
        return lambda env: pytest.skip(f"this Gymnasium has no {name}")
    return lambda env: getattr(wrappers, name)(env, *arguments)


def played(env, choose, steps=150):
    """The actions that reach the environment itself."""
    core, taken, is_over = env.unwrapped, [], True
    core.step = lambda action: taken.append(np.ravel(action)) or type(core).step(core, action)
    for seed in range(steps):
        if is_over or seed % 10 == 0:
            obs, _ = env.reset(seed=seed)
        obs, _, *ends, _ = env.step(choose(obs))
        is_over = any(ends)
    return np.array(taken)


class Hashing:
    """A plug-in whose action depends on every part of its observation."""

    def __init__(self, env):
        self.observation_space, self.action_space = env.observation_space, env.action_space

    def predict(self, obs):
        flat = spaces.flatten(self.observation_space, obs)
        return int(flat @ np.arange(len(flat)) ** 2 % 7 % self.action_space.n)


CAR, PENDULUM = partial(gym.make, "MountainCar-v0"), partial(gym.make, "Pendulum-v1")
FLAT, WHOLE = wrapper("FlattenObservation"), wrapper("DtypeObservation", np.int32)
REVERSED = wrapper("TransformAction", lambda a: 1 - a, None)


@pytest.mark.filterwarnings("ignore:.*precision lowered")
@pytest.mark.parametrize(
    ("name", "make", "chain"),
    [
        ("dqn", CAR, [wrapper("RescaleObservation", -3, 2), Shaped, wrappers.NormalizeReward]),
        (
            "dqn",
            CAR,
            [wrapper("ReshapeObservation", (2, 1)), wrapper("RescaleObservation", 0, 50), WHOLE],
        ),
        ("dqn", Parts, [FLAT]),
        ("dqn", Parts, [wrapper("FilterObservation", ["halves", "car"]), FLAT]),
        ("dqn", PENDULUM, [wrapper("DiscretizeAction", 4)]),
        ("ppo", PENDULUM, [wrapper("RescaleAction", -3, 1), wrapper("ClipAction")]),
        (None, CAR, [wrapper("DiscretizeObservation", (30, 41))]),
        (None, CAR, [wrapper("DiscretizeObservation", (30, 41), True)]),
        (None, partial(gym.make, "Blackjack-v1"), [wrapper("FilterObservation", [1, 0]), REVERSED]),
        (None, partial(gym.make, TAXI), [wrapper("TransformObservation", lambda s: s // 2, None)]),
    ],
)
def test_the_file_acts_on_the_bare_environment_as_the_agent_on_the_wrapped(name, make, chain):
    bare, env = make(), make()
    for wrap in chain:
        env = wrap(env)
    agent = rlsuite.make_agent(name, env, seed=0, hidden=[16]) if name else Hashing(env)
    if name:
        kind, starts = Coordinates(env.observation_space), []
        env.action_space.seed(0)
        played(env, lambda obs: starts.append(kind.of(obs)) or env.action_space.sample())
        agent.features.fit(np.array(starts))
        weights = (agent.network if name == "dqn" else agent.policy).weights
        for seed in range(10):  # some random networks always take one action
            weights[:] = np.random.default_rng(seed).normal(size=weights.shape)
            if played(env, agent.predict).std() > 0.4:
                break
    wanted = played(env, agent.predict)
    assert len(np.unique(wanted)) > 1

    policy = Exportable(agent, env, len([*wrappers_of(bare)]))
    predict = in_python(FORMATS[".py"](policy))["predict"]
    assert played(bare, predict) == pytest.approx(wanted, abs=1e-4)
    seen = []
    played(bare, lambda obs: seen.append(policy.seen.of(obs)) or predict(obs))
    assert in_onnx(FORMATS[".onnx"](policy), seen).ravel() == pytest.approx(wanted[:, 0], abs=1e-4)


@pytest.mark.parametrize(
    ("wrap", "cause"),
    [
        (wrapper("FrameStackObservation", 2), "FrameStackObservation changes"),
        (wrapper("DelayObservation", 1), "DelayObservation changes"),
        (wrappers.TimeAwareObservation, "TimeAwareObservation changes"),
        (wrapper("MaxAndSkipObservation", 2), "MaxAndSkipObservation changes"),
        (wrapper("StickyAction", 0.25), "StickyAction changes"),
        (Mirrored, "Mirrored changes"),
        (wrapper("TransformObservation", np.tanh, None), "TransformObservation runs code"),
        (wrappers.NormalizeObservation, "none of the statistics"),
    ],
)
def test_a_wrapper_that_a_file_cannot_hold_is_refused(wrap, cause):
    env = wrap(CAR())
    with pytest.raises(rlsuite.RlsuiteError, match=cause):
        FORMATS[".py"](Exportable(rlsuite.make_agent("dqn", env, hidden=[6]), env))


@pytest.mark.usefixtures("nothing_compiles")
def test_only_a_runs_own_wrappers_go_into_its_file(cli, monkeypatch):
    command = "train --steps 3000 --eval-episodes 0 --env"
    cli(command + " forest --out flat --wrapper FlattenObservation")
    assert cli("export flat").out == "obs,action\n0,wait\n1,wait\n2,wait\n"
    cli(command + " forest --out stacked --wrapper FrameStackObservation:stack_size=2")
    assert "FrameStackObservation changes" in cli("export stacked --out p.py").error
    assert not Path("p.py").exists()

    def stacked():
        return wrappers.FrameStackObservation(rlsuite.make_env("forest"), 2)

    monkeypatch.setitem(gym.registry, "Stacked-v0", EnvSpec("Stacked-v0", stacked))
    cli(command + " Stacked-v0 --out own")
    assert cli("export own").out.startswith("obs_0,obs_1,action\n0,0,")


def test_names_stay_text_and_the_file_runs_without_rlsuite(cli):
    steps = [(s, a, int(s == a), s) for s in AWKWARD for a in AWKWARD]
    with Path("log.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("=cmd", "action", "reward", "next_=cmd"), *steps])
    cli("fit log.csv --gamma 0.5 --out run")
    for name in "p.csv", "p.py", "p.onnx":
        assert cli("export run --out", name).status == 0
    safe = ["'=1+1", *AWKWARD[1:]]
    table = list(csv.reader(Path("p.csv").read_text("utf-8").splitlines()))
    assert table == [["'=cmd", "action"], *([name, name] for name in safe)]
    script = "import json, sys; sys.modules['rlsuite'] = None; import p;"
    script += "print(json.dumps([p.predict(name) for name in json.load(sys.stdin)]))"
    given = json.dumps(AWKWARD)
    assert (
        json.loads(subprocess.check_output([sys.executable, "-c", script], input=given, text=True))
        == AWKWARD
    )
    about = {
        each.key: each.value for each in pytest.importorskip("onnx").load("p.onnx").metadata_props
    }
    assert json.loads(about["action_names"]) == [AWKWARD]


@pytest.mark.usefixtures("nothing_compiles")
def test_a_trained_run_is_written_in_its_worlds_names(cli):
    cli("train --agent q --env forest --steps 3000 --out run")
    assert cli("export run").out == "obs,action\n0,wait\n1,wait\n2,wait\n"
    Path("mine.py").write_text("precious")
    assert "--force" in cli("export run --out mine.py").error
    assert ".onnx" in cli("export run --out p.json").error
    assert "only --env" in cli("export").error
    assert "drop --gamma" in cli("export run --gamma 0.5").error


@pytest.mark.parametrize(
    ("name", "settings", "suffix", "cause"),
    [
        ("dqn", {}, ".csv", "as a table"),
        ("lookahead", {}, ".py", "plans anew"),
        ("reflex", {}, ".onnx", "support vectors"),
        ("fqi", {"model": "LinearRegression"}, ".py", "scikit-learn"),
        ("linear-q", {"features": np.tanh}, ".py", "a function"),
        ("random", {}, ".py", "learns none"),
    ],
)
def test_an_agent_that_a_format_cannot_hold_is_refused_by_name(
    name, settings, suffix, cause, tmp_path
):
    env = gym.make("CartPole-v1")
    agent = rlsuite.make_agent(name, env, **settings)
    with pytest.raises(rlsuite.RlsuiteError, match=f"^{type(agent).__name__} cannot be.*{cause}"):
        rlsuite.export(agent, tmp_path / f"policy{suffix}", env)
    assert not any(tmp_path.iterdir())


def test_a_world_is_exported_with_its_wrappers_limit(cli):
    table = cli("export --env cliff --wrapper TimeLimit:max_episode_steps=7").out
    assert "# max_episode_steps = 7\n" in table
    assert "-100" in table
    assert "-100" not in cli("export --env cliff --wrapper ClipReward:min_reward=-1").out


def test_a_name_is_known_with_the_spaces_that_the_log_gave_it(cli):
    rows = ["New  York,go,1,Paris ", "Paris ,stay,1,New  York"] * 5
    Path("log.csv").write_text("\n".join(["s,a,r,sp", *rows]))
    cli("fit log.csv --out run")
    cli("export run --out policy.py")
    predict = runpy.run_path("policy.py")["predict"]
    assert [predict("New  York"), predict("Paris ")] == ["go", "stay"]


def bandit_log(states, paying, actions):
    """Each state has one action that pays. `states` is a dict of columns."""
    rows = [(i, a) for i in range(len(paying)) for a in actions] * 10
    log = {"action": [a for _, a in rows], "reward": [1 * (a == paying[i]) for i, a in rows]}
    for heading, values in states.items():
        log[heading] = log[f"next_{heading}"] = [values[i] for i, _ in rows]
    return log | {"terminated": [True] * len(rows)}


def both_ways(log):
    agent = rlsuite.fit(log, "q", holdout=0, caution=None)
    policy = Exportable(agent, None)
    exported = in_python(FORMATS[".py"](policy))["predict_batch"]
    return policy, [exported, lambda batch: rlsuite.predict(agent, batch).tolist()]


def test_a_frames_columns_are_found_by_their_headings_or_refused():
    pd = pytest.importorskip("pandas")
    states, paying = {"x": [0, 0, 1, 1], "y": [0, 1, 0, 1]}, [0, 1, 2, 0]
    frame = pd.DataFrame(states)
    swapped = frame[["y", "x"]].assign(note="text", next_x=0.5)
    rows = [row for _, row in swapped.iterrows()]
    for predict in both_ways(bandit_log(states, paying, range(3)))[1]:
        unlabelled, capitals = pd.DataFrame(frame.to_numpy()), swapped.rename(columns=str.upper)
        for batch in frame, swapped, capitals, unlabelled, rows, swapped.to_dict("records"):
            assert predict(batch) == paying
        for labels in ["b", "a"], ["y", "z"], ["x", "x"], ["x (m)", "x (ft)"], [1, 0]:
            odd = frame.set_axis(labels, axis=1)
            for batch in odd, [odd.iloc[0]]:
                with pytest.raises((ValueError, rlsuite.RlsuiteError), match="need the columns"):
                    predict(batch)


def test_a_frame_may_hold_its_observations_as_vectors():
    pd = pytest.importorskip("pandas")
    log = pd.DataFrame(bandit_log({"obs": [[0, 1], [1, 0]]}, [1, 0], range(2)))
    for predict in both_ways(log)[1]:
        assert predict(log[:4]) == [1, 1, 0, 0]


def test_a_dict_is_read_in_its_spaces_order_at_any_depth():
    inner = spaces.Dict([("z", spaces.Discrete(3)), ("a", spaces.Discrete(3))])
    env = gym.Env()
    env.observation_space = spaces.Dict([("m", inner), ("b", spaces.Discrete(2))], seed=0)
    env.action_space = spaces.Discrete(5)
    agent, batch = Hashing(env), [env.observation_space.sample() for _ in range(30)]
    predict = in_python(FORMATS[".py"](Exportable(agent, None)))["predict_batch"]
    assert predict(batch) == rlsuite.predict(agent, batch).tolist() == [*map(agent.predict, batch)]


@pytest.mark.parametrize("far", [900_000, 2**60])
@pytest.mark.parametrize("more", [{}, {"shelf": [1, 0, 1, 0]}])
def test_a_logs_ids_are_taken_and_given_as_they_are(far, more):
    pd = pytest.importorskip("pandas")
    # The id 2 is the first, and 1 is no id, though each is the place of another.
    states, actions = {"item": [far + 1, 2, 1851, far]} | more, [1, 70_000, far + 3]
    paying = [1, far + 3, 70_000, far + 3]
    policy, ways = both_ways(bandit_log(states, paying, actions))
    frame = pd.DataFrame(states)[policy.terms.observation.headings]
    rows, unknown = frame.to_numpy(), frame.assign(item=1).to_numpy()
    for predict in ways:
        for batch in rows, rows.tolist(), frame.assign(price=0.5), frame.astype({"item": str}):
            assert predict(batch) == paying
        with pytest.raises((ValueError, rlsuite.RlsuiteError), match=r"(item|know) '?1"):
            predict(unknown)
    model = FORMATS[".onnx"](policy)
    assert in_onnx(model, rows).tolist() == paying
    with pytest.raises(Exception, match="out of data bounds"):
        in_onnx(model, unknown)
    table = pd.read_csv(io.BytesIO(FORMATS[".csv"](policy)))
    assert frame.merge(table)["action"].tolist() == paying
