"""A policy as one Python file that needs only NumPy."""

import math
import textwrap
from typing import Any

from rlsuite.offline.export.graph import IN_NUMPY, Graph
from rlsuite.offline.export.policy import Exportable

# No text of a user's is put into it but by `ascii`, which makes a literal of anything.
_FILE = '''\
"""A policy that rlsuite learned. It needs only NumPy.

predict(observation) gives an action, and predict_batch(observations) gives a list of them.
An observation is a value for each of COLUMNS. A mask flags the legal actions.
With names=True, or if an observation holds text, both are in the names below, and not numbers.
"""

import numpy as np

AGENT = {agent}
COLUMNS = {columns}
# For each column, and each part of the action: what the numbers from 0 stand for, if anything.
OBSERVATION_NAMES = {observation_names}
ACTION_NAMES = {action_names}
ACTION_SHAPE, ACTION_TYPE, N_ACTIONS = {shape}, {dtype}, {n_actions}
_NUMBERS = [known and {{name: i for i, name in enumerate(known)}} for known in OBSERVATION_NAMES]


def predict(observation, mask=None, names=False):
    return predict_batch([observation], None if mask is None else [mask], names)[0]


def predict_batch(observations, masks=None, names=False):
    rows = [_flat(observation) for observation in observations]
    names = names or any(isinstance(value, str) for row in rows for value in row)
    x = np.array([_numbers(row, names) for row in rows], np.float64).reshape(-1, len(COLUMNS))
    if not np.isfinite(x).all():
        raise ValueError("an observation holds a NaN or an infinity")
    mask = np.ones((len(x), N_ACTIONS), bool) if masks is None else np.array(masks, bool)
    if masks is not None and (mask.shape != (len(x), N_ACTIONS) or not mask.any(axis=1).all()):
        raise ValueError(f"a mask needs {{N_ACTIONS}} flags, at least one of them set")
    try:
        actions = _actions(x, mask).astype(ACTION_TYPE)
    except IndexError:
        raise ValueError("an observation is none of those that the policy knows") from None
    if names and any(ACTION_NAMES):
        named = [[n[a] if n else a for a, n in zip(row, ACTION_NAMES)] for row in actions.tolist()]
        return [tuple(row) if row[1:] else row[0] for row in named]
    return [row.reshape(ACTION_SHAPE) if ACTION_SHAPE else row.item() for row in actions]


def _flat(observation):
    if isinstance(observation, dict):
        keys = COLUMNS if set(COLUMNS) <= set(observation) else {keys}
        observation = [observation[key] for key in keys or sorted(observation)]
    if isinstance(observation, (list, tuple)):
        return [value for part in observation for value in _flat(part)]
    return [observation] if isinstance(observation, str) else np.ravel(observation).tolist()


def _numbers(row, names):
    if names and row[1:] and len(COLUMNS) == 1:
        row = ["(" + ", ".join(map(str, row)) + ")"]
    if len(row) != len(COLUMNS):
        raise ValueError(f"an observation needs a value for each of {{COLUMNS}}")
    words = [" ".join(str(value).split()) for value in row]
    for word, known in zip(words, _NUMBERS):
        if names and known and word not in known:
            raise ValueError(f"the policy does not know {{word!r}}")
    return [known[w] if names and known else x for x, w, known in zip(row, words, _NUMBERS)]


def _actions(observation, mask):
{steps}


{constants}
'''


def as_python(policy: Exportable) -> bytes:
    graph, space = policy.graph(), policy.taken.space
    keys = getattr(policy.seen.space, "spaces", None)
    fields = {
        "agent": policy.name,
        "columns": policy.terms.observation.headings,
        "observation_names": policy.terms.observation.names,
        "action_names": policy.terms.action.names,
        "shape": (policy.taken.size,) if space.shape is None else space.shape,
        "dtype": str(space.dtype or ("int64" if policy.taken.whole else "float64")),
        "n_actions": policy.n_actions,
        "keys": [*map(str, keys)] if isinstance(keys, dict) else None,
    }
    literals = {key: ascii(value) for key, value in fields.items()}
    return _FILE.format(**literals, steps=_steps(graph), constants=_constants(graph)).encode()


def _steps(graph: Graph) -> str:
    def term(name: str) -> str:
        is_number = name in graph.constants and not graph.constants[name].ndim
        return _literal(graph.constants[name].item()) if is_number else name

    lines = [
        f"{n.name} = {IN_NUMPY[n.operation].format(*map(term, n.inputs))}" for n in graph.nodes
    ]
    return textwrap.indent("\n".join([*lines, f"return {graph.nodes[-1].name}"]), "    ")


def _constants(graph: Graph) -> str:
    """As text that NumPy splits, since Python would take gigabytes to compile a long list."""
    lines = []
    for name, array in graph.constants.items():
        if array.ndim:
            numbers = [*map(repr, array.ravel().tolist())]
            rows = (" ".join(numbers[i : i + 16]) for i in range(0, len(numbers), 16))
            text = '"""' + "\n".join(rows) + '"""'
            lines.append(
                f"{name} = np.array({text}.split(), np.{array.dtype}).reshape({array.shape})"
            )
    return "\n".join(lines)


def _literal(number: Any) -> str:
    return repr(number) if math.isfinite(number) else f"{'-' * (number < 0)}np.inf"
