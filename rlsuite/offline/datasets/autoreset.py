"""What a vector environment leaves in a log when it resets by itself."""

import numpy as np

from rlsuite.arrays import Bools
from rlsuite.offline.datasets import episodes
from rlsuite.offline.datasets.episodes import Parts
from rlsuite.offline.datasets.log import Log
from rlsuite.offline.datasets.roles import question
from rlsuite.terminal import counted

# Gymnasium's names. It resets in a dummy step after the last one, in the last one, or never.
AUTORESETS = ("next-step", "same-step", "disabled")
_ENOUGH = 3  # ends, for a pattern after them to be more than luck


def without_dummy_steps(log: Log, parts: Parts, mode: str | None) -> Parts:
    ended = episodes.ends(parts)
    follows = np.append(False, ended[:-1])
    is_under_same_id = follows & (np.diff(parts["episode"], prepend=-1) == 0)
    follows = is_under_same_id if is_under_same_id.any() else follows
    if not follows.any():
        return parts
    chains = (parts["obs"] == np.roll(parts["next_obs"], 1, axis=0)).all(axis=1)
    suspects = follows & (parts["reward"][:, 0] == 0) & ~ended
    if "next_obs" in log.roles and suspects.any():
        before, after = episodes.numbered_states(parts)
        is_final = np.isin(before, after[parts["terminated"][:, 0]])
        suspects &= chains | (is_final & ~np.isin(before, before[~follows]))
    # Under a new id, an end may also be followed by another environment's first step.
    may_be_mixed = "next_obs" in log.roles and not is_under_same_id.any()
    is_usual = suspects.sum() > (follows.sum() / 2 if may_be_mixed else follows.sum() - 1)
    if mode == "next-step" or (not mode and is_usual and _are_dummies(log, parts, suspects)):
        dummies = counted(suspects.sum(), "dummy step")
        log.assumed.append(f"Left out {dummies}, which a vector environment takes to reset.")
        return episodes.taken(parts, ~suspects)
    if not mode and "next_obs" in log.roles and follows.sum() >= _ENOUGH and chains[follows].all():
        is_one_start = (parts["obs"][follows] == parts["obs"][0]).all()
        if is_one_start or parts["terminated"].any():
            mode = "same-step"
        elif follows.sum() > 2 * _ENOUGH:
            raise question(
                log.sheet,
                "each truncated step, as here, leads to the first observation of the next episode",
                "add --autoreset same-step if a reset gave that, or --autoreset disabled if the "
                "task went on",
                "autoreset",
                parts["line"][ended.argmax()],
            )
    if mode == "same-step":  # the next observation of a last step is the next episode's first
        parts["has_next"] = parts["has_next"] & ~ended
    return parts


def _are_dummies(log: Log, parts: Parts, suspects: Bools) -> bool:
    """A dummy step leads to a start, and a true first step leaves one, as the first row does."""
    before = episodes.numbered_states(parts)[0]
    is_foreign = ~np.isin(before[suspects], before[~suspects])  # no true step starts there
    others_pay = bool(parts["reward"][~suspects].all())
    are_enough = suspects.sum() >= _ENOUGH

    def distance_to_start(role: str) -> float:
        gaps, spread = abs(parts[role][suspects] - parts["obs"][0]), parts["obs"].std(axis=0)
        are_whole = not (parts["obs"] % 1).any()
        return float((gaps > 0 if are_whole else gaps / (spread + 1e-300)).mean())

    origin, target = distance_to_start("obs"), distance_to_start("next_obs")
    if "next_obs" in log.roles:
        is_sure = others_pay or (2 * target < origin and is_foreign.mean() > 0.5)
        is_possible = 2 * origin > target and (are_enough or is_foreign.all())
    else:
        is_sure = others_pay and are_enough
        finals = before[suspects & np.roll(parts["terminated"][:, 0], 1)]
        are_terminal = len(np.unique(finals)) < len(finals) and before[0] not in finals
        starts = (np.diff(parts["episode"], prepend=-1) != 0) & ~suspects
        is_eventful = (parts["reward"][:, 0] != 0) | episodes.ends(parts)
        is_odd = 2 * target < origin or are_terminal or is_eventful[starts].any()
        is_possible = others_pay or (are_enough and is_odd)
    if is_possible and not is_sure:
        raise question(
            log.sheet,
            "the row after an episode's end, as here, may be a vector environment's dummy step",
            "add --autoreset next-step if so, and otherwise --autoreset same-step if an end's next "
            "observation is the new episode's first, or --autoreset disabled",
            "autoreset",
            parts["line"][suspects.argmax()],
        )
    return bool(is_sure)
