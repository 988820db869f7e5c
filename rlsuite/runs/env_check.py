"""What an environment's exact model tells its author, each with a shortest way to see it."""

import collections
import dataclasses
import itertools
from collections.abc import Iterator

import gymnasium as gym
import numpy as np

from rlsuite.arrays import Bools, rows_of_entries
from rlsuite.envs.checking import described
from rlsuite.envs.deriving import way
from rlsuite.envs.deriving.sampling import sampled_observations
from rlsuite.envs.description import describe
from rlsuite.envs.reachability import reachable
from rlsuite.models import graphs
from rlsuite.models.mdp import MDP
from rlsuite.models.observed import Observed, hidden_in, observed_in
from rlsuite.models.pomdp import pomdp_of
from rlsuite.planning.solving import solve
from rlsuite.runs.contract import Finding
from rlsuite.terminal import counted

_RUNS, _INSIDE = "reset and step raise nothing", "observations are in their space"
_MOST_FAILURES, _ROUNDING = 5, 1e-9


def check_env(env: gym.Env) -> list[Finding]:
    """Where only part of the model was found, only what that part can show is checked."""
    world = describe(env)
    world.insist()
    if found := world.derivation:
        mdp, why, failures, is_complete = (
            found.mdp,
            found.why_not,
            found.failures,
            found.is_complete,
        )
    else:
        mdp, why, failures, is_complete = world.model, world.why_no_model, {}, True
    if mdp is None:
        return [Finding("has an exact model", "warning", str(why)), *_sampled(world.env)]
    size = f"{counted(int(reachable([mdp]).sum()), 'state')} can be reached"
    findings = [
        Finding("has an exact model", "warning", why)
        if why
        else Finding("has an exact model", "ok", size),
        _finding(_RUNS, "failed", _failures(mdp, failures)),
        _observations(mdp, failures),
    ]
    for name, check in _OF_THE_WHOLE.items():
        skipped = Finding(name, "skipped", "this needs every state")
        findings.append(_finding(name, "warning", check(mdp)) if is_complete else skipped)
    return findings[bool(failures) :]


def _sampled(env: gym.Env) -> Iterator[Finding]:
    """What random steps can show, for want of a model."""
    space = env.observation_space
    try:
        observations = sampled_observations(env)
    except Exception as error:
        yield Finding(_RUNS, "failed", described(error))
        return
    yield Finding(_RUNS, "ok", f"in {counted(len(observations), 'random step')}")
    each = np.arange(len(observations))
    seen = Observed(space, env.action_space, observations, each, each < 0, {})
    outside = (f"it shows {observations[i]!r:.80}" for i in np.flatnonzero(seen.outside())[:1])
    yield _finding(_INSIDE, "failed", (" ".join(text.split()) for text in outside))
    yield from (Finding(name, "skipped", "this needs a model") for name in _OF_THE_WHOLE)


def _finding(name: str, status: str, faults: Iterator[str]) -> Finding:
    detail = "; ".join(faults)
    return Finding(name, status if detail else "ok", detail)


def _way_to(mdp: MDP, states: Bools | list[int]) -> tuple[str, int]:
    targets = np.zeros(mdp.n_states, np.bool_)
    targets[states] = True
    actions, s = graphs.shortest_actions(mdp, targets)
    return way(mdp, actions), s


def _failures(mdp: MDP, failures: dict[int, str]) -> Iterator[str]:
    """One for each line of code."""
    by_line = collections.defaultdict(list)
    for s, how in failures.items():
        by_line[how.rpartition(" at ")[2]].append(s)
    for states in itertools.islice(by_line.values(), _MOST_FAILURES):
        steps, s = _way_to(mdp, states)
        yield f"{steps} it {failures[s]}"


def _observations(mdp: MDP, failures: dict[int, str]) -> Finding:
    """Gymnasium also objects to a float past its bounds, and to another dtype. Agents do not."""
    name = _INSIDE
    if not (seen := observed_in(mdp)):
        return Finding(name, "ok")
    for status, is_outside in ("failed", seen.outside()), ("warning", seen.outside(strictly=True)):
        is_outside[list(failures)] = False
        if is_outside.any():
            steps, s = _way_to(mdp, is_outside)
            shown = " ".join(repr(seen(s)).split())
            return Finding(
                name, status, f"{steps} it shows {shown:.80}, which is not in {seen.space}"
            )
    return Finding(name, "ok")


def _hidden_state(mdp: MDP) -> Iterator[str]:
    if pomdp_of(mdp):
        yield "it is a POMDP"
    if not (hidden := hidden_in(mdp)) or not (seen := observed_in(mdp)):
        return
    is_ending = np.bincount(mdp.next_state, ~mdp.terminated, mdp.n_states) + mdp.start == 0
    is_shared = np.bincount(seen.shown, ~is_ending)[seen.shown] > 1
    first, s = _way_to(mdp, is_shared & ~is_ending)
    others = (seen.shown == seen.shown[s]) & ~is_ending & (np.arange(mdp.n_states) != s)
    second, other = _way_to(mdp, others)
    yield (
        f"it also holds {', '.join(hidden)}: {first} it may be in {mdp.name_of_state(s)}, and "
        f"{second} in {mdp.name_of_state(other)}, which looks the same"
    )


def _endless_reward(mdp: MDP) -> Iterator[str]:
    """By the best average reward among the actions that can keep an episode going for ever."""
    _, stays = graphs.end_components(mdp.transitions, mdp.legal & (mdp.ending == 0))
    stays &= reachable([mdp])[:, None]
    if not (mdp.expected_reward[stays] > 0).any():
        return
    inside = _with_only(mdp, stays)
    solution = solve(inside, criterion="average")
    assert solution.gain is not None
    followed = _with_only(inside, np.arange(mdp.n_actions) == solution.policy[:, None])
    chain = graphs.mix_rows(followed.transitions, followed.legal)
    is_looping = graphs.closed_classes(chain, ~stays.any(axis=1))[1] & (solution.gain > _ROUNDING)
    if not is_looping.any():
        return
    steps, s = _way_to(mdp, is_looping)
    # From the states that follow s, back to it.
    onward = dataclasses.replace(followed, start=chain[[s]].toarray()[0])
    back, _ = graphs.shortest_actions(onward, np.arange(mdp.n_states) == s)
    loop = way(mdp, [solution.policy[s], *back]).removeprefix("after ")
    yield (
        f"{steps}, {loop} may lead back to {mdp.name_of_state(s)}, and going on so earns "
        f"{solution.gain[s]:.4g} a step"
    )


def _with_only(mdp: MDP, actions: Bools) -> MDP:
    """A state that has none of them left stays where it is, and earns nothing."""
    rows, idle = rows_of_entries(mdp.offsets), np.flatnonzero(~actions.any(axis=1))
    kept = actions.ravel()[rows]
    return MDP.from_outcomes(
        *mdp.legal.shape,
        state=np.append(rows[kept] // mdp.n_actions, idle),
        action=np.append(rows[kept] % mdp.n_actions, 0 * idle),
        next_state=np.append(mdp.next_state[kept], idle),
        probability=np.append(mdp.probability[kept], np.ones(len(idle))),
        reward=np.append(mdp.reward[kept], np.zeros(len(idle))),
    )


def _dead_ends(mdp: MDP) -> Iterator[str]:
    moves = graphs.mix_rows(mdp.transitions, mdp.legal)
    is_stuck = reachable([mdp]) & ~graphs.can_reach(moves, mdp.ending.any(axis=1))
    if is_stuck[mdp.start > 0].all():
        yield "none can, so only a time limit ends an episode, as in a continuing task"
    elif is_stuck.any():
        steps, s = _way_to(mdp, is_stuck)
        count = counted(int(is_stuck.sum()), "state")
        yield f"{count} cannot: {steps} it may be in {mdp.name_of_state(s)}"


def _early_truncation(mdp: MDP) -> Iterator[str]:
    if (seen := observed_in(mdp)) and seen.truncates.any():
        steps, s = _way_to(mdp, seen.truncates)
        yield (
            f"{steps} it may be in {mdp.name_of_state(s)}; agents expect more reward after a "
            "truncation, so if the task ends there, terminate instead"
        )


def _twin_actions(mdp: MDP) -> Iterator[str]:
    """Those that have the same random projection of their outcomes, in every state."""
    rng, rows = np.random.default_rng(0), rows_of_entries(mdp.offsets)
    rewards = np.unique(mdp.reward, return_inverse=True)[1]
    weight = rng.random(rewards.max() + 1)[rewards] * rng.random(mdp.n_states)[mdp.next_state]
    totals = np.bincount(rows, mdp.probability * (weight + mdp.terminated), mdp.legal.size)
    # A state with no rows of its own ends at once, whichever action it is given.
    is_decided = reachable([mdp]) & (mdp.is_live | (mdp.start > 0))
    groups = collections.defaultdict(list)
    for a, column in enumerate(totals.reshape(mdp.legal.shape)[is_decided].T):
        groups[column.round(9).tobytes()].append(mdp.name_of_action(a))
    for names in groups.values():
        if names[1:]:
            yield f"{', '.join(names[:-1]):.200} and {names[-1]} do the same in every state"


_OF_THE_WHOLE = {
    "the observation determines the state": _hidden_state,
    "no loop earns reward for ever": _endless_reward,
    "every state can reach an end": _dead_ends,
    "only a time limit truncates": _early_truncation,
    "its actions differ": _twin_actions,
}
