import numpy as np

from rlsuite import MDP


def dense_model(seed, gamma=0.9, n_states=5, n_actions=3):
    """Every state follows every other, and there are two metrics. Also gives P, as (S, A, S)."""
    rng = np.random.default_rng(seed)
    P = rng.dirichlet(np.full(n_states, 0.7), (n_states, n_actions))
    start, (R, risk, wear) = rng.dirichlet(np.ones(n_states)), rng.random((3, n_states, n_actions))
    mdp = MDP.from_arrays(P, R, gamma, start=start)
    return mdp.with_metrics({"risk": risk, "wear": wear}), P


def play(mdp, policy, steps, episodes, rng):
    """Each episode's discounted reward and metrics, by sampling the outcomes one at a time."""
    s, weight = rng.choice(mdp.n_states, episodes, p=mdp.start), np.ones(episodes)
    totals = {name: np.zeros(episodes) for name in ("reward", *mdp.metrics)}
    cumulative = np.append(0, mdp.probability.cumsum())
    for _ in range(steps):
        a = (policy[s].cumsum(axis=1) > rng.random((episodes, 1))).argmax(axis=1)
        first, end = mdp.offsets[s * mdp.n_actions + a], mdp.offsets[s * mdp.n_actions + a + 1]
        i = (cumulative.searchsorted(cumulative[first] + rng.random(episodes)) - 1).clip(
            first, end - 1
        )
        totals["reward"] += weight * mdp.reward[i]
        for name, amounts in mdp.metrics.items():
            totals[name] += weight * amounts[s, a]
        s, weight = mdp.next_state[i], weight * mdp.gamma * ~mdp.terminated[i]
    return totals
