"""PPO against its objective, and against arithmetic done by hand."""

import gymnasium as gym
import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import zscore

from tests.agents.approximate.helpers import feed, gradients_followed, small
from tests.agents.approximate.test_policy_updates import log_probs_and_entropy, with_six_steps
from tests.approx.reference import check_gradient


@pytest.mark.parametrize("model", ["linear", "network"])
@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("ratio", [0.5, 0.69, 0.71, 1.0, 1.29, 1.31, 2.0])
def test_the_gradient_is_that_of_the_clipped_objective(model, continuous, ratio):
    agent = with_six_steps("ppo", continuous, model=model, clip=0.3, update_every=99)
    steps, weights = agent.evaluate(), agent.policy.weights
    advantages = agent.advantages[:6] = np.array([9.0, 1, 5, 8, 2, 7])
    agent.standardise(steps)
    agent.note_old_policy(steps)
    now, _ = log_probs_and_entropy(agent, weights)
    assert np.allclose(agent.old_log_probs[:6], now, atol=1e-5)

    old = agent.old_log_probs[:6] = now - np.log([ratio] * 5 + [1.1])
    agent.add_gradients(steps)

    def objective(weights):
        logs, total_entropy = log_probs_and_entropy(agent, weights)
        rho, a = np.exp(logs - old), zscore(advantages)
        return np.minimum(rho * a, rho.clip(0.7, 1.3) * a).sum() + 0.3 * total_entropy

    check_gradient(agent.gradient, objective, weights)


def test_advantages_stop_at_an_ending_and_look_past_a_time_limit_a_jump_and_the_rollout():
    agent = small("ppo", gamma=0.5, lam=0.5, update_every=7, critic_alpha=0)
    agent.critic.weights[:] = np.array([2, 4, 16]) / 8  # it counts in largest rewards
    feed(agent, (0, 0, 8.0, 1), (1, 0, 0.0, 2))
    feed(agent, (2, 0, 1.0, 0), (0, 0, 2.0, 2), end="truncated")
    feed(agent, (2, 0, 3.0, 1), (0, 0, 4.0, 1), (1, 0, 5.0, 2), end=None)
    # δ is 8, −4 | −14, 8 | −11 | 4, 9, and a quarter of each advantage passes back.
    assert agent.advantages[:7].tolist() == [7, -4, -12, 8, -11, 6.25, 9]

    # The episode goes on, all through the next rollout. Only its last δ is not 0.
    feed(agent, *[(2, 0, 8.0, 2)] * 6, (2, 0, 8.0, 0), end=None)
    assert agent.advantages[:7].tolist() == [-7 / 4**k for k in range(6, -1, -1)]


def test_each_epoch_takes_every_step_of_the_rollout_once_in_a_new_order():
    settings = {"update_every": 150, "epochs": 3, "batch_size": 70}
    agent = small("ppo", gym.spaces.Discrete(300), **settings)
    followed = gradients_followed(agent.critic_optimizer)
    for rollout in range(2):
        for s in range(150 * rollout, 150 * rollout + 150):
            assert len(followed) == 9 * rollout
            feed(agent, (s, 0, 1.0, s))
        epochs = np.reshape(followed[-9:], (3, 3, 2, 150))
        assert not epochs[:, :, 1 - rollout].any()
        assert epochs.sum(axis=(2, 3)).tolist() == [[70, 70, 10]] * 3
        assert (epochs[:, :, rollout].sum(axis=1) == 1).all()
        assert len({epoch.tobytes() for epoch in epochs}) == 3
    assert agent.optimizer.updates == 18


def test_the_old_policy_is_noted_for_every_step_of_a_long_rollout():
    agent = small("ppo", gym.spaces.Discrete(150), update_every=150, epochs=2)
    agent.policy.weights[::2] = logits = np.linspace(-3, 3, 150)
    for s in range(150):
        feed(agent, (s, 0, float(s), s))
    assert np.allclose(np.exp(agent.old_log_probs[:150]), expit(logits))


@pytest.mark.parametrize("clip", [0.2, 0.6])
def test_however_many_epochs_there_are_a_chance_moves_little_further_than_the_clip(clip):
    settings = {"alpha": 0.001, "entropy": 0, "update_every": 2, "batch_size": 2, "epochs": 1000}
    agent = small("ppo", clip=clip, **settings)
    feed(agent, (0, 0, 1.0, 1))
    feed(agent, (0, 1, 0.0, 1))
    assert 1 + clip < agent.action_probabilities(0)[0] / 0.5 < 1 + clip + 0.02


def test_a_rollout_that_just_fills_its_buffer_with_equal_advantages_leaves_the_policy_alone():
    agent = small("ppo", update_every=64, epochs=1, batch_size=64, entropy=0)
    for _ in range(64):
        feed(agent, (0, 0, 1.0, 1))
    assert (agent.optimizer.updates, agent.policy.weights.any()) == (1, False)
    assert agent.value(0) > 0
