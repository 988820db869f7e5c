"""States where nothing more can happen end an episode, and change no value."""

import gymnasium as gym
import numpy as np
import pytest

import rlsuite
from rlsuite import MDP, POMDP
from rlsuite.envs.description import describe
from rlsuite.envs.mdp_env import suit_criterion
from rlsuite.envs.recipe import fingerprint
from tests.envs.helpers import model
from tests.helpers import table, trained

# A machine pays 1 if used with care. Used hard it pays 10, and may break, and then rusts for ever.
MACHINE = [
    *[(0, 0, 0, 1, 1), (0, 1, 0, 0.5, 10), (0, 1, 1, 0.5, 10)],
    *[(s, a, 2, 1, 0) for s in (1, 2) for a in (0, 1)],
]


def hard_use(env):
    """Whether each step ends the episode, up to the one that breaks the machine."""
    env.reset(seed=0)
    ends = []
    while env.unwrapped.s == 0:
        ends.append(env.step(1)[2])
    return ends


@pytest.fixture(params=["npz", "csv", "py", "hidden"])
def machine(request, tmp_path, write):
    mdp = table(MACHINE, gamma=0.5)
    if request.param == "hidden":
        return rlsuite.MDPEnv(POMDP.from_mdp(mdp, np.ones((3, 1))))
    P = mdp.transitions.toarray().reshape(3, 2, 3)
    np.savez(tmp_path / "m.npz", P=P, R=mdp.expected_reward, start=0)
    rows = "".join(",".join(map(str, row)) + "\n" for row in MACHINE)
    write("m.csv", "state,action,next_state,probability,reward\n" + rows)
    write(
        "m.py",
        "start, actions = 0, [0, 1]\ndef step(s, a, rng):\n"
        "    return (2, 0, False) if s else (a * int(rng.integers(2)), 1 + 9 * a, False)",
    )
    return rlsuite.make_env(tmp_path / f"m.{request.param}", gamma=0.5)


def test_breaking_ends_the_episode_and_keeps_both_optima(machine):
    *before, last = hard_use(machine)
    assert last and not any(before)
    mdp = MDP.from_env(machine)
    assert rlsuite.solve(mdp).values == pytest.approx([10 / 0.75, 0, 0])
    # If breaking brought a new machine, hard use would gain 10 a step.
    assert rlsuite.solve(mdp, criterion="average").gain == pytest.approx([1, 0, 0])
    assert rlsuite.score([1, 1, 1], mdp, criterion="average").policy_value == 0


def test_the_average_criterion_stays_absorbed_in_the_same_world(machine):
    before = fingerprint(describe(machine))
    suit_criterion(machine, None, True)
    assert not any(hard_use(machine))
    assert fingerprint(describe(machine)) == before
    suit_criterion(machine, None, False)
    assert hard_use(machine)[-1]


@pytest.mark.parametrize("engine", ["gym", "compiled"])
def test_an_agent_spends_no_step_absorbed(engine):
    history = trained("q", rlsuite.MDPEnv(table(MACHINE, 0.5)), episodes=20, engine=engine)
    assert (history.returns >= history.lengths).all()


@pytest.mark.parametrize("is_vector", [False, True])
def test_a_run_under_the_average_criterion_stays_absorbed(is_vector):
    def make():
        return rlsuite.MDPEnv(table(MACHINE, 0.5))

    env = gym.vector.SyncVectorEnv([make] * 2) if is_vector else make()
    assert trained("differential-q", env, steps=300, engine="gym").episodes == 0
    assert trained("q", env, steps=300, engine="gym").episodes > 0


def test_a_run_that_was_begun_with_no_ends_resumes(tmp_path, monkeypatch):
    P, path = table(MACHINE).transitions.toarray().reshape(3, 2, 3), tmp_path / "m.npz"
    np.savez(path, P=P, R=[[1, 10], [0, 0], [0, 0]], start=0)
    with monkeypatch.context() as patch:
        patch.setattr("rlsuite.envs.mdp_env.ended", lambda mdp: mdp)
        env = rlsuite.make_env(path)
        agent = rlsuite.make_agent("q", env, seed=0)
        assert rlsuite.train(agent, env, steps=500, seed=0, out=tmp_path / "run").episodes == 0
    assert rlsuite.resume(tmp_path / "run", steps=1000).episodes > 10


def test_a_world_that_never_pays_goes_on():
    assert not model("baird").terminated.any()


def test_a_state_that_can_still_pay_or_end_is_not_absorbing():
    rows = [(0, 0, 1, 1, 0), (1, 0, 1, 1, 0), (1, 1, 2, 1, 0), (2, 0, 3, 1, 5), (3, 0, 3, 1, 0)]
    rows += [(0, 1, 4, 1, 0), (4, 0, 4, 0.5, 0), (4, 0, 0, 0.5, 0, True)]
    ending = MDP.from_env(rlsuite.MDPEnv(table(rows))).ending
    assert ending.tolist() == [[0, 0], [0, 0], [1, 0], [1, 0], [0.5, 0]]
