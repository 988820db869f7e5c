"""A policy as a table: each observation, and the action for it."""

import csv
import io
import re
from collections.abc import Hashable, Iterator

from rlsuite.arrays import Floats
from rlsuite.errors import RlsuiteError
from rlsuite.io.names import written
from rlsuite.models.labels import key_of
from rlsuite.policies.export.exportable import Exportable
from rlsuite.spaces.terms import Naming, number_text

_NEGATIVE = re.compile(r"-[0-9.]+(?:e[+-]?[0-9]+)?")
_MOST_MEMORIES, _MOST_WORK = 2000, 500_000


def as_table(policy: Exportable, separator: str) -> bytes:
    """A random policy has a row for each action that it may take, with its `probability`.

    One for a horizon has rows for each `step`. One with any other memory is a finite-state
    controller, whose `memory` is 0 when an episode begins.
    """
    if not (policy.is_finite or policy.listing):
        raise _no_table(policy, "its observations are continuous or too many to list")
    seen, taken = policy.terms
    headings = seen.headings + taken.headings
    by_step = policy.policy.goes_by_step
    if policy.policy.controller and not by_step:
        headings, rows = ["memory", *headings, "next_memory"], [*_controller_rows(policy)]
    else:
        made = [*policy.choices()]
        choices = [
            ([str(t)] * by_step + _cells(seen, x), _cells(taken, a), p) for t, x, a, p in made
        ]
        is_random = any(p < 1 for *_, p in choices)
        headings = ["step"] * by_step + headings + ["probability"] * is_random
        # A number that no name stands for is no state.
        rows = [[*x, *a, *[number_text(p)] * is_random] for x, a, p in choices if all(x)]
        if policy.keeps_numbers and seen.names[0] and taken.names[0]:
            headings, k = [*headings, "obs_name", "action_name"], int(by_step)
            for row, (_, x, a, _) in zip(rows, made, strict=True):
                row[k:] = number_text(x[0]), number_text(a[0]), *row[k + 2 :], *row[k : k + 2]
    table = csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="\n")
    table.writerows([map(written, headings), *rows])
    return text.getvalue().encode()


def _controller_rows(policy: Exportable) -> Iterator[list[str]]:
    """A memory is what follows each observation: the node that it leads to, and the action."""
    played, (seen, taken), cases = policy.policy, policy.terms, [*policy.cases(policy.seen)]
    memories: list[list[tuple[object, object]]] = []
    numbers: dict[Hashable, int] = {}
    following: dict[Hashable, int] = {}

    def key(node: object, action: object) -> Hashable:
        return played.key(node), key_of(action)

    def number_of(nodes: list[object]) -> int:
        if len(memories) > _MOST_MEMORIES or len(following) * len(cases) > _MOST_WORK:
            raise _no_table(policy, "it can remember too many different things")
        steps = [(n, played.predict(n, mask)) for n, (_, mask) in zip(nodes, cases, strict=True)]
        number = numbers.setdefault(tuple(key(*step) for step in steps), len(memories))
        memories.extend([steps] * (number == len(memories)))
        return number

    number_of([played.first(obs) for obs, _ in cases])
    for number, steps in enumerate(memories):  # which grows as it goes
        for x, (node, action) in zip(policy.elements, steps, strict=True):
            if (step := key(node, action)) not in following:
                following[step] = number_of([played.after(node, action, obs) for obs, _ in cases])
            names = [cell or number_text(x[0]) for cell in _cells(seen, x)]
            chosen = _cells(taken, policy.as_taken([action])[0])
            yield [str(number), *names, *chosen, str(following[step])]


def _no_table(policy: Exportable, reason: str) -> RlsuiteError:
    return RlsuiteError(
        f"{policy.policy.name} cannot be exported as a table, since {reason}; "
        "give the file a name that ends in .py or .onnx"
    )


def _cells(naming: Naming, row: Floats) -> list[str]:
    """A spreadsheet must take none of them for a formula."""
    cells = naming.cells(row.tolist())
    return [cell if _NEGATIVE.fullmatch(cell) else written(cell) for cell in cells]
