"""A policy as one Python file that needs only NumPy."""

import inspect
import math
import textwrap

from gymnasium import spaces

from rlsuite.approx.graph import IN_NUMPY, Graph
from rlsuite.policies.export.exportable import Exportable
from rlsuite.policies.predicting import places_of
from rlsuite.spaces.coordinates import Coordinates

# No text of a user's is put into it but by `ascii`, which makes a literal of anything.
_FILE = '''\
"""A policy that rlsuite learned. It needs only NumPy.

predict(observation) gives an action, and predict_batch(observations) gives a list of them.
An observation is a value for each of COLUMNS, and a frame's are found by their headings.
With names=True, or if an observation holds text, both are in the names below, and not numbers.
Ids are always taken and given as they are. A mask flags the legal actions.

If MEMORY_SIZE is not 0, the policy remembers: call reset() before each episode, and then
predict once for each step. A batch is then one step of several episodes. If the policy is
random, it draws from rng.
"""

import numpy as np

AGENT = {agent}
COLUMNS = {columns}
# For each column, and each part of the action: what the numbers from 0 stand for, if anything.
OBSERVATION_NAMES = {observation_names}
ACTION_NAMES = {action_names}
OBSERVATION_IDS = {observation_ids}
ACTION_IDS = {action_ids}
ACTION_SHAPE, ACTION_TYPE, N_ACTIONS = {shape}, {dtype}, {n_actions}
MEMORY_SIZE, _memory, rng = {memory_size}, None, np.random.default_rng()
_KEYS = {keys}  # of an observation's dicts, in their order
_NUMBERS = [
    {{" ".join(str(name).split()): i for i, name in enumerate(ids or names or ())}}
    for ids, names in zip(OBSERVATION_IDS, OBSERVATION_NAMES)
]
_NUMBERS[0].update({tuples})  # states that are tuples, by their items


def reset():
    global _memory
    _memory = None


def predict(observation, mask=None, names={by_name}):
    return predict_batch([observation], None if mask is None else [mask], names)[0]


def predict_batch(observations, masks=None, names={by_name}):
    global _memory
    if hasattr(observations, "columns"):
        observations = observations.iloc[:, _places(observations.columns)].to_numpy(object).tolist()
    if isinstance(observations, (str, dict)):
        raise ValueError("predict_batch takes a list, an array or a frame")
    rows = [_flat(observation, _KEYS) for observation in observations]
    names = names or any(isinstance(value, str) for row in rows for value in row)
    x = np.array([_numbers(row, names) for row in rows], np.float64).reshape(-1, len(COLUMNS))
    if not np.isfinite(x).all():
        raise ValueError("an observation holds a NaN or an infinity")
    mask = np.ones((len(x), N_ACTIONS), bool) if masks is None else np.array(masks, bool)
    if masks is not None and (mask.shape != (len(x), N_ACTIONS) or not mask.any(axis=1).all()):
        raise ValueError(f"a mask needs {{N_ACTIONS}} flags, at least one of them set")
    if _memory is None or not MEMORY_SIZE:
        _memory = np.zeros((len(x), MEMORY_SIZE))
    elif len(_memory) != len(x):
        raise ValueError(f"{{len(_memory)}} episodes are under way; call reset() to begin others")
    try:
        actions, _memory = _actions(x, mask, _memory)
    except IndexError:
        raise ValueError("an observation is none of those that the policy knows") from None
    actions = actions.astype(ACTION_TYPE)
    own = [ids or (names and known) for ids, known in zip(ACTION_IDS, ACTION_NAMES)]
    if any(own):
        named = [[n[a] if n else a for a, n in zip(row, own)] for row in actions.tolist()]
        return [tuple(row) if row[1:] else row[0] for row in named]
    return [{action} for row in actions]


{places_of}

def _places(labels):
    places = places_of(COLUMNS, [*map(str, labels)])
    if not places:
        raise ValueError(f"the observations need the columns {{COLUMNS}}, once each")
    return places


def _flat(part, keys=None):
    if isinstance(keys, dict) and hasattr(part, "keys") and all(key in part for key in keys):
        return [value for key in keys for value in _flat(part[key], keys[key])]
    if hasattr(part, "keys"):
        labels = list(part.keys())
        return _flat([part[labels[place]] for place in _places(labels)])
    if isinstance(part, (list, tuple)):
        inner = keys if isinstance(keys, list) and len(keys) == len(part) else [None] * len(part)
        return [value for pair in zip(part, inner) for value in _flat(*pair)]
    return [part] if isinstance(part, str) else np.ravel(part).tolist()


def _numbers(row, names):
    if names and row[1:] and len(COLUMNS) == 1:
        row = ["(" + ", ".join(map(str, row)) + ")"]
    if len(row) != len(COLUMNS):
        raise ValueError(f"an observation needs a value for each of {{COLUMNS}}")
    for i, (ids, known) in enumerate(zip(OBSERVATION_IDS, _NUMBERS)):
        if ids or (names and known):
            word = " ".join(str(row[i]).split())
            row[i] = known.get(word.removesuffix(".0") if ids else word)
            if row[i] is None:
                raise ValueError(f"the policy does not know {{word!r}}")
    return row


def _actions(observation, mask, memory):
{steps}


{constants}
'''


def as_python(policy: Exportable) -> bytes:
    graph, space = policy.graph(), policy.taken.space
    fields = {
        "agent": policy.policy.name,
        "by_name": policy.is_by_name,
        "memory_size": graph.memory_size,
        "columns": policy.terms.observation.headings,
        "observation_names": policy.names(policy.seen),
        "action_names": policy.own_actions(),
        "observation_ids": policy.seen.ids,
        "action_ids": policy.taken.ids,
        "shape": (policy.taken.size,) if space.shape is None else space.shape,
        "dtype": str(space.dtype or ("int64" if policy.taken.whole else "float64")),
        "n_actions": policy.n_actions,
        "keys": _keys(policy.space),
        "tuples": _tuples(policy),
    }
    literals = {key: ascii(value) for key, value in fields.items()}
    code = {"steps": _steps(graph), "constants": _constants(graph)}
    code["action"] = "row.reshape(ACTION_SHAPE) if ACTION_SHAPE else row.item()"
    if policy.listing and isinstance(space, spaces.Dict | spaces.Tuple):
        code["action"] = _nested(space, 0)
    return _FILE.format(**literals, **code, places_of=inspect.getsource(places_of)).encode()


def _nested(space: spaces.Space, first: int) -> str:
    """Code that makes an element of `space` from `row[first:]`."""
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        numbers = f"row[{first}:{first + Coordinates(space).size}]"
        array = f"{numbers}.astype({str(space.dtype)!a}).reshape({space.shape})"
        return f"int(row[{first}])" if isinstance(space, spaces.Discrete) else array
    is_keyed, code = isinstance(space, spaces.Dict), ""
    for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
        code += f"{key!a}: " * is_keyed + f"{_nested(part, first)}, "
        first += Coordinates(part).size
    return f"{{{code}}}" if is_keyed else f"({code})"


def _tuples(policy: Exportable) -> dict[str, int]:
    """Each as the file spells it, where that is not its name."""

    def items(part: object) -> list[str]:
        return [x for each in part for x in items(each)] if isinstance(part, tuple) else [str(part)]

    names, found = policy.names(policy.seen)[0], {}
    for s, state in enumerate(policy.own_states() if names else ()):
        first, *more = items(state) or [""]
        text = " ".join((f"({', '.join([first, *more])})" if more else first).split())
        if isinstance(state, tuple) and names and text != names[s]:
            found[text] = s
    return found


def _keys(space: spaces.Space) -> dict[str, object] | list[object] | None:
    if isinstance(space, spaces.Dict):
        return {str(key): _keys(part) for key, part in space.items()}
    return [*map(_keys, space)] if isinstance(space, spaces.Tuple) else None


def _steps(graph: Graph) -> str:
    def term(name: str) -> str:
        is_number = name in graph.constants and not graph.constants[name].ndim
        return _literal(graph.constants[name].item()) if is_number else name

    lines = [
        f"{n.name} = {IN_NUMPY[n.kind].format(*map(term, n.inputs))}" for n in graph.operations
    ]
    lines.append(f"return {graph.action}, {graph.next_memory}")
    return textwrap.indent("\n".join(lines), "    ")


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


def _literal(number: float) -> str:
    return repr(number) if math.isfinite(number) else f"{'-' * (number < 0)}np.inf"
