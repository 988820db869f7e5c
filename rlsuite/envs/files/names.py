"""The names of a table's states and actions: as written, as read, and their numbering."""

import re
import unicodedata
from collections.abc import Iterable

# A spreadsheet takes these for a formula, and we take # for a comment, unless ' comes first.
_UNSAFE = re.compile(r"'*[=+\-@#]")


def written(name: str) -> str:
    return f"'{name}" if _UNSAFE.match(name) else name


def as_read(cell: str) -> str:
    name = " ".join(unicodedata.normalize("NFC", cell).split())
    return name[1:] if name.startswith("'") and _UNSAFE.match(name) else name


def numbered(names: Iterable[str]) -> dict[str, int]:
    """In order of first appearance, unless the names are exactly the numbers from 0 up."""
    order = dict.fromkeys(names)
    if all(str(i) in order for i in range(len(order))):
        return {str(i): i for i in range(len(order))}
    return {name: i for i, name in enumerate(order)}


def unless_numbers(numbering: dict[str, int]) -> list[str] | None:
    return None if all(name == str(i) for name, i in numbering.items()) else list(numbering)


def lookalikes(names: Iterable[str]) -> list[tuple[str, str]]:
    """Each name that differs from an earlier one only as a slip of typing might, with that one."""
    first: dict[str, str] = {}
    pairs = []
    for name in names:
        key = unicodedata.normalize("NFKC", name).casefold().rstrip(".") or name
        if (earlier := first.setdefault(key, name)) != name:
            pairs.append((name, earlier))
    return pairs
