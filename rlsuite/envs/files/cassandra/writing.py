"""Writes a POMDP as a .pomdp file that reads back with the same values."""

import re
import warnings
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from rlsuite.envs.files import MAX_TABLE_MB
from rlsuite.errors import RlsuiteError
from rlsuite.models.pomdp import POMDP

_SHORTEST_LINE = len("T: 0 : 0 : 0 1.0\n")
_RESERVED = re.compile(
    r"discount|values|states|actions|observations|[TOR]|uniform|identity|reward|cost"
    r"|start|include|exclude|reset"
)


def text_of(pomdp: POMDP) -> bytes:
    """The file's contents, in UTF-8."""
    too_large = RlsuiteError(
        f"this world's file would be over {MAX_TABLE_MB} MB, too large to read back; "
        "export a smaller world"
    )
    if (len(pomdp.mdp.next_state) + pomdp.emissions.nnz) * _SHORTEST_LINE > MAX_TABLE_MB * 10**6:
        raise too_large
    if pomdp.mdp.reward_std is not None:
        warnings.warn("a .pomdp file holds each reward's mean, but not its noise", stacklevel=2)
    content = "".join(f"{line}\n" for line in _lines(pomdp)).encode()
    if len(content) > MAX_TABLE_MB * 10**6:
        raise too_large
    return content


def _words(kind: str, names: Sequence[str] | None, count: int) -> list[str]:
    """Names in the letters that other programs' readers accept."""
    if names is None:
        return [str(i) for i in range(count)]
    words = [re.sub(r"[^\w-]+", "_", name).strip("_") for name in names]
    words = [w if w[:1].isalpha() and not _RESERVED.fullmatch(w) else kind + w for w in words]
    return words if len(set(words)) == len(words) else [f"{w}_{i}" for i, w in enumerate(words)]


def _lines(pomdp: POMDP) -> Iterator[str]:
    S, A = pomdp.n_states, pomdp.n_actions
    s, a = np.divmod(pomdp.row_of_outcome, A)
    # The format ends an episode in a state that nothing leaves, so one is added where needed.
    is_live = np.bincount(s, (pomdp.mdp.next_state != s) | (pomdp.mdp.reward != 0)) > 0
    s_next = np.where(pomdp.mdp.terminated & is_live[pomdp.mdp.next_state], S, pomdp.mdp.next_state)
    extra = int((s_next == S).any())
    states = _words(
        "s", pomdp.mdp.state_names and [*pomdp.mdp.state_names, *["end"] * extra], S + extra
    )
    actions = _words("a", pomdp.mdp.action_names, A)
    seen = _words("o", pomdp.observation_names, pomdp.n_observations)

    yield f"discount: {pomdp.gamma!r}"
    yield "values: reward"
    for keyword, words in ("states", states), ("actions", actions), ("observations", seen):
        yield f"{keyword}: {len(words) if words[0] == '0' else ' '.join(words)}"
    yield f"start: {' '.join(map(repr, pomdp.start.tolist() + [0.0] * extra))}\n"

    # Outcomes that share a next state become one, at their mean reward.
    cells, merged = np.unique(np.column_stack([a, s, s_next]), axis=0, return_inverse=True)
    merged = merged.ravel()
    chance = np.bincount(merged, pomdp.mdp.probability)
    share = pomdp.mdp.probability / chance[merged]
    moves = [f"{actions[i]} : {states[j]} : {states[k]}" for i, j, k in cells.tolist()]
    yield from (f"T: {move} {p!r}" for move, p in zip(moves, chance.tolist(), strict=True))
    yield from [f"T: * : {states[-1]} : {states[-1]} 1.0"] * extra
    yield ""
    for row, o, p in _entries(pomdp.emissions):
        yield f"O: {actions[row // S]} : {states[row % S]} : {seen[o]} {p!r}"
    yield from [f"O: * : {states[-1]} uniform"] * extra
    yield ""
    if pomdp.observation_model.rewards is None:
        rewards = zip(moves, np.bincount(merged, share * pomdp.mdp.reward).tolist(), strict=True)
        yield from (f"R: {move} : * {reward!r}" for move, reward in rewards if reward)
        return
    joint = pomdp.joint()
    paid = sparse.coo_array((pomdp.observation_model.rewards, (merged[joint.row], joint.col)))
    yield from (f"R: {moves[i]} : {seen[o]} {r!r}" for i, o, r in _entries(paid) if r)


def _entries(matrix: sparse.sparray) -> Iterator[tuple[int, int, float]]:
    listed = matrix.tocoo()
    return zip(listed.row.tolist(), listed.col.tolist(), listed.data.tolist(), strict=True)
